"""A 3×3 convolution and the 2×2 max pool after it, by Winograd's minimal filtering F(4×4, 3×3).

Inputs and weights are transformed so that a tile of 4×4 outputs takes 36 multiplications for each pair of
channels, in place of 144: one matrix product for each of 36 points. Images lie as (row, column, sample,
channel), so that all other steps run along every sample and channel at once.
"""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from augworth.models.winograd.kernels import PATCH, POINTS, TILE, pool, product, transform, unpool
from augworth.models.winograd.memory import LINE, KernelCall, cut, empty, zeros

_SIDE = 3
_GROUP_FLOATS = 2**17
"""Tiles go through all steps in groups whose products take about this much, to stay in the second cache."""


class PooledConvolution:
    """The calls that take a batch through a convolution and its pool, and back.

    Weights are (row, column, before, after). The images go into `padded`, from its second row and column on.
    `forward` leaves its result in the first rows and columns of `pooled`, where `backward` expects the gradient.
    """

    def __init__(self, height: int, width: int, samples: int, weights: np.ndarray) -> None:
        self._tiling = tiling = _tiling(height, width, samples, *weights.shape[2:])
        self.padded, self.pooled = zeros(tiling.padded), empty(tiling.pooled)
        self._winners, self._weights = np.empty(self.pooled.size, np.uint8), weights
        self.room = sum(tiling.scratch) + 2 * tiling.weights
        """The floats that the calls need for what they pass to each other."""

    def forward(self, room: np.ndarray) -> Iterator[KernelCall]:
        tiling, padded, pooled = self._tiling, self.padded.ravel(), self.pooled.ravel()
        samples, before, after = tiling.samples, tiling.before, tiling.after
        inputs, products, outputs, weights = cut(room, *tiling.scratch, tiling.weights)
        plain, points = _weight_layouts(before * after)
        yield transform("weights"), (self._weights.ravel(), plain, weights, points, before * after)
        for group in tiling.groups:
            yield transform("inputs"), (padded, group.patches, inputs, group.inputs, samples * before)
            yield product(before, after), (inputs, weights, products, group.rows, False)
            yield transform("outputs"), (products, group.products, outputs, group.outputs, samples * after)
            yield pool, (outputs, pooled, self._winners, group.pooled, samples * after)

    def backward(
        self, room: np.ndarray, of_weights: np.ndarray, of_padded: np.ndarray
    ) -> Iterator[KernelCall]:
        """They write the gradient of the weights, and that of `padded`."""
        tiling, padded, pooled = self._tiling, self.padded.ravel(), self.pooled.ravel()
        samples, before, after = tiling.samples, tiling.before, tiling.after
        inputs, products, outputs, weights, summed = cut(
            room, *tiling.scratch, tiling.weights, tiling.weights
        )
        plain, points = _weight_layouts(before * after)
        of_padded, lanes = of_padded.ravel(), samples * after
        # Until the last call, `of_weights` is free to hold the transposed weights.
        yield np.copyto, (of_weights.reshape(self._weights.mT.shape), self._weights.mT)
        yield transform("weights"), (of_weights.ravel(), plain, weights, points, before * after)
        yield of_padded.fill, (0,)
        for number, group in enumerate(tiling.groups):
            yield unpool, (outputs, pooled, self._winners, group.pooled, lanes)
            yield transform("outputs", True), (outputs, group.outputs, products, group.products, lanes)
            yield product(after, before), (products, weights, inputs, group.rows, False)
            yield (
                transform("inputs", True),
                (inputs, group.inputs, of_padded, group.patches, samples * before),
            )
            yield transform("inputs"), (padded, group.patches, inputs, group.inputs, samples * before)
            yield product(before, after, True), (inputs, products, summed, group.rows, number > 0)
        yield transform("weights", True), (summed, points, of_weights.ravel(), plain, before * after)


class _Group(NamedTuple):
    """Tiles that are worked on together: the rows that they fill of each matrix, and their layout in each array."""

    rows: int
    patches: np.ndarray
    inputs: np.ndarray
    products: np.ndarray
    outputs: np.ndarray
    pooled: np.ndarray


class _Tiling:
    """How a batch of one shape is cut up. Images are filled up to whole tiles."""

    def __init__(self, height: int, width: int, samples: int, before: int, after: int) -> None:
        # The pool drops a last odd row or column.
        high, wide = (math.ceil(side // 2 * 2 / TILE) for side in (height, width))
        self.samples, self.before, self.after = samples, before, after
        self.padded = TILE * high + 2, TILE * wide + 2, samples, before
        self.pooled = TILE // 2 * high, TILE // 2 * wide, samples, after
        most = max(_GROUP_FLOATS // (POINTS * max(samples, 1) * after), 1)
        split = np.array_split(np.arange(high * wide), math.ceil(high * wide / most))
        rows = len(split[0]) * samples
        self._planes = _plane(rows * before), _plane(rows * after)
        self.scratch = POINTS * self._planes[0], POINTS * self._planes[1], TILE**2 * rows * after
        """The floats of a group's transformed inputs, of its products and of its outputs."""
        self.weights = POINTS * _plane(before * after)
        """The floats of the transformed weights."""
        self.groups = [self._group(*np.divmod(tiles, wide)) for tiles in split]

    def _group(self, y: np.ndarray, x: np.ndarray) -> _Group:
        lanes_in, lanes_out, within = self.samples * self.before, self.samples * self.after, np.arange(len(x))
        padded_row, pooled_row = self.padded[1] * lanes_in, self.pooled[1] * lanes_out
        plane_in, plane_out = self._planes
        return _Group(
            rows=len(x) * self.samples,
            patches=_layout(padded_row, lanes_in, TILE * (y * padded_row + x * lanes_in)),
            inputs=_layout(PATCH * plane_in, plane_in, within * lanes_in),
            products=_layout(PATCH * plane_out, plane_out, within * lanes_out),
            outputs=_layout(TILE * lanes_out, lanes_out, within * TILE**2 * lanes_out),
            pooled=_layout(pooled_row, lanes_out, TILE // 2 * (y * pooled_row + x * lanes_out)),
        )


_tiling = functools.lru_cache(_Tiling)


@functools.cache
def _weight_layouts(lanes: int) -> tuple[np.ndarray, np.ndarray]:
    """As they are, and transformed."""
    return _layout(_SIDE * lanes, lanes, [0]), _layout(PATCH * _plane(lanes), _plane(lanes), [0])


def _layout(down: int, across: int, starts: Iterable[int]) -> np.ndarray:
    return np.array([down, across, *starts], np.int64)


def _plane(floats: int) -> int:
    """The room for one point's matrix. A power of two apart, all 36 would compete for a few places in the cache."""
    return floats + LINE
