"""Means and standard deviations, gathered block by block."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SLAB_VALUES = 2**17
FLOAT32_PRECISION = 1e-7


class Moments(NamedTuple):
    """The count, mean and variance of the values at each channel, band or feature."""

    n: int
    mean: np.ndarray
    variance: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        """The standard deviation, or 1 for what is constant up to rounding."""
        std = np.sqrt(self.variance)
        return np.where(std > FLOAT32_PRECISION * np.abs(self.mean), std, 1.0)


def moments(block: np.ndarray, axis: int) -> Moments:
    """A block's moments at each position along `axis`, which for images must be the last."""
    if block.dtype == np.uint8:
        import cv2

        mean, std = cv2.meanStdDev(block.reshape(-1, *block.shape[2:]))
        return Moments(block.size // block.shape[-1], mean.ravel(), std.ravel() ** 2)
    others = tuple(other for other in range(block.ndim) if other != axis % block.ndim)
    # Slabs, because a whole block in float64 would triple the memory and miss the cache.
    step = max(SLAB_VALUES // block[0].size, 1)
    slabs = (block[start : start + step].astype(np.float64) for start in range(0, len(block), step))
    return merge([Moments(x.size // x.shape[axis], x.mean(others), x.var(others)) for x in slabs])


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of all the parts' values together."""
    counts, means, variances = (np.array(column) for column in zip(*parts, strict=True))
    mean = np.average(means, 0, counts)
    variance = np.average(variances + (means - mean) ** 2, 0, counts)
    return Moments(int(counts.sum()), mean, variance)
