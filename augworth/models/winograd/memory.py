"""The arrays that the compiled loops work on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

LINE = 16
"""The floats of a cache line."""

KernelCall = tuple[Callable[..., Any], tuple[Any, ...]]
"""A function and its arguments. It writes to arrays among them."""


def empty(shape: Any) -> np.ndarray:
    """Floats that start at a cache line, as torch's do and NumPy's do not. A vector across two loads slowly."""
    return torch.empty(shape, dtype=torch.float32).numpy()


def zeros(shape: Any) -> np.ndarray:
    return torch.zeros(shape, dtype=torch.float32).numpy()


def cut(room: np.ndarray, *sizes: int) -> list[np.ndarray]:
    """Arrays of these sizes from the start of `room`."""
    return np.split(room, np.cumsum(sizes))[:-1]
