"""What scripts for any kind of data may need. A sample has its channels, or its features, first."""

from functools import partial  # noqa: F401
from pkgutil import resolve_name  # noqa: F401
from typing import Any

import numpy as np
import torch
from torch import Tensor


def uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def integer(low: int, high: int) -> int:
    """Both ends included."""
    return int(torch.randint(low, high + 1, ()))


def chance(p: float) -> bool:
    return float(torch.rand(())) < p


def per_channel(values: Any, x: Tensor) -> Tensor:
    return torch.as_tensor(values).reshape(-1, *[1] * (x.ndim - 1))


def like(values: Tensor, x: Tensor) -> Tensor:
    """The values in the type of `x`, rounded if that is uint8."""
    return ((values + 0.5).clamp(0, 255) if x.dtype == torch.uint8 else values).to(x.dtype)


def random_box(x: Tensor, *lengths: int) -> tuple[slice, ...]:
    """The index of a box about a random centre, clipped at the borders."""
    spans = [slice(None)]
    for side, length in zip(x.shape[1:], lengths, strict=True):
        start = integer(0, side - 1) - length // 2
        spans.append(slice(max(start, 0), start + length))
    return tuple(spans)


def cutout(x: Tensor, size: int, fill: list[float]) -> Tensor:
    x = x.clone()
    x[random_box(x, *[size] * (x.ndim - 1))] = per_channel(fill, x).to(x)
    return x


def gaussian_noise(x: Tensor, scale: list[float]) -> Tensor:
    return like(x + per_channel(scale, x) * torch.randn(x.shape), x)


def uniform_noise(x: Tensor, scale: list[float]) -> Tensor:
    return like(x + per_channel(scale, x) * (2 * torch.rand(x.shape) - 1), x)


def mixup(x: Tensor, partner: Tensor, alpha: float) -> tuple[Tensor, float]:
    share = float(torch.distributions.Beta(float(alpha), float(alpha)).sample())
    share = max(share, 1 - share)
    return like(share * x + (1 - share) * partner, x), share


def sample_pairing(x: Tensor, partner: Tensor) -> tuple[Tensor, float]:
    return like(0.5 * x + 0.5 * partner, x), 1.0


def cutmix(x: Tensor, partner: Tensor, alpha: float) -> tuple[Tensor, float]:
    area = float(torch.distributions.Beta(float(alpha), float(alpha)).sample())
    box = random_box(x, *(int(side * area ** (1 / (x.ndim - 1))) for side in x.shape[1:]))
    x = x.clone()
    x[box] = partner[box]
    return x, 1 - x[box].numel() / x.numel()


def taken_back(result: Any, x: Tensor, unit: Any = 1, offset: Any = 0) -> Tensor:
    """What a library made of `x`, in the layout, units and type of `x`."""
    if not isinstance(result, Tensor):
        result = torch.from_numpy(np.array(result))
        result = result.movedim(-1, 0) if result.ndim == x.ndim else result
    result = result.reshape(-1, *result.shape[result.ndim - x.ndim + 1 :])
    if result.dtype != torch.uint8:
        result = result * per_channel(unit, result) + per_channel(offset, result)
    if len(result) != len(x):
        result = result.float().mean(0, keepdim=True).expand(len(x), *result.shape[1:])
    return like(result, x)
