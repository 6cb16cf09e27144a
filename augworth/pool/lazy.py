"""An array whose values are fetched when it is indexed."""

from collections.abc import Callable
from typing import Any

import numpy as np


class LazyArray:
    """An array that reads only what an index touches. Lists select along each axis on its own.

    `read` takes a flat array of positions for each of the first `rank` axes.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: str, rank: int, read: Callable[..., np.ndarray]
    ) -> None:
        self.shape, self.dtype, self._rank, self._read = shape, np.dtype(dtype), rank, read

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        if any(part is Ellipsis for part in key):
            at = next(n for n, part in enumerate(key) if part is Ellipsis)
            key = (*key[:at], *[slice(None)] * (len(self.shape) - len(key) + 1), *key[at + 1 :])
        key = (*key, *[slice(None)] * (self._rank - len(key)))
        picks = [np.arange(length)[part] for length, part in zip(self.shape[: self._rank], key, strict=False)]
        flat = [grid.ravel() for grid in np.meshgrid(*picks, indexing="ij")]
        leading = tuple(length for pick in picks for length in pick.shape)
        values = self._read(*flat) if len(flat[0]) else np.empty(0, self.dtype)
        values = values.reshape(*leading, *self.shape[self._rank :])
        return values[(*[slice(None)] * len(leading), *key[self._rank :])]
