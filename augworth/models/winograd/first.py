"""The first convolution with its pool, computed directly. On so few channels Winograd's transforms do not pay."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import uint64

from augworth.models.winograd.lanes import (
    NOTHING,
    add_products,
    aligned,
    handed_out,
    inlined,
    largest,
    specialised,
    strided,
)
from augworth.models.winograd.memory import KernelCall, empty, zeros

_SIDE, _WINDOW = 3, 4
"""Of the weights; and both the outputs that a pool compares, and the side of the inputs that they take."""


class FirstConvolution:
    """As a `PooledConvolution`, but its `images` are (sample, row, column, channel), and get no gradient."""

    def __init__(self, height: int, width: int, samples: int, weights: np.ndarray) -> None:
        self._padded = zeros((samples, height + 2, width + 2, weights.shape[2]))
        self.images = self._padded[:, 1:-1, 1:-1]
        self.pooled, self._weights = empty((height // 2, width // 2, samples, weights.shape[-1])), weights
        self._winners = np.empty(self.pooled.size, np.uint8)
        self._forward, self._backward = _kernels(*weights.shape[2:])

    def forward(self) -> Iterator[KernelCall]:
        yield self._forward, (self._padded, self._weights.ravel(), self.pooled.ravel(), self._winners)

    def backward(self, of_weights: np.ndarray) -> Iterator[KernelCall]:
        yield of_weights.fill, (0,)
        yield self._backward, (self._padded, of_weights.ravel(), self.pooled.ravel(), self._winners)


@functools.cache
def _kernels(channels: int, lanes: int) -> tuple[Any, Any]:
    across, down = channels * lanes, _SIDE * channels * lanes

    def forward(padded: Any, weights: Any, pooled: Any, winners: Any) -> None:
        sums, (samples, high, wide) = aligned(_WINDOW * lanes), _windows(padded)
        for sample in range(samples):
            for row in range(high):
                for column in range(wide):
                    for channel in range(channels):
                        x, keeps = _patch(padded, sample, row, column, channel), channel > 0
                        for lane in range(lanes):
                            at = channel * lanes + lane
                            w = (
                                strided(weights, at, across, _SIDE),
                                strided(weights, at + down, across, _SIDE),
                                strided(weights, at + 2 * down, across, _SIDE),
                            )
                            _add_output(sums, lane, w, x[0], x[1], x[2], keeps)
                            _add_output(sums, lanes + lane, w, x[0][1:], x[1][1:], x[2][1:], keeps)
                            _add_output(sums, 2 * lanes + lane, w, x[1], x[2], x[3], keeps)
                            _add_output(sums, 3 * lanes + lane, w, x[1][1:], x[2][1:], x[3][1:], keeps)
                    landing = ((row * wide + column) * samples + sample) * lanes
                    for lane in range(lanes):
                        a, b, c, d = strided(sums, lane, lanes, _WINDOW)[:4]
                        pooled[uint64(landing + lane)], winners[uint64(landing + lane)] = largest(a, b, c, d)

    def backward(padded: Any, of_weights: Any, pooled: Any, winners: Any) -> None:
        samples, high, wide = _windows(padded)
        for row in range(high):
            for column in range(wide):
                for sample in range(samples):
                    start = ((row * wide + column) * samples + sample) * lanes
                    for channel in range(channels):
                        x = _patch(padded, sample, row, column, channel)
                        for lane in range(lanes):
                            gradients = handed_out(
                                pooled[uint64(start + lane)], winners[uint64(start + lane)]
                            )
                            at = channel * lanes + lane
                            _add_taps(of_weights, at, across, gradients, x[0], x[1])
                            _add_taps(of_weights, at + down, across, gradients, x[1], x[2])
                            _add_taps(of_weights, at + 2 * down, across, gradients, x[2], x[3])

    name = f"first_{channels}_{lanes}"
    return specialised(forward, f"{name}_forward"), specialised(backward, f"{name}_backward")


@inlined
def _windows(padded: Any) -> Any:
    return padded.shape[0], padded.shape[1] // 2 - 1, padded.shape[2] // 2 - 1


@inlined
def _patch(padded: Any, sample: int, row: int, column: int, channel: int) -> Any:
    """The 4×4 inputs of a pool's window."""
    return (
        _four(padded, sample, 2 * row, 2 * column, channel),
        _four(padded, sample, 2 * row + 1, 2 * column, channel),
        _four(padded, sample, 2 * row + 2, 2 * column, channel),
        _four(padded, sample, 2 * row + 3, 2 * column, channel),
    )


@inlined
def _four(padded: Any, sample: int, row: int, first: int, channel: int) -> Any:
    n, y, c = uint64(sample), uint64(row), uint64(channel)
    return (
        padded[n, y, uint64(first), c],
        padded[n, y, uint64(first + 1), c],
        padded[n, y, uint64(first + 2), c],
        padded[n, y, uint64(first + 3), c],
    )


@inlined
def _add_output(sums: Any, at: int, w: Any, upper: Any, middle: Any, lower: Any, keeps: bool) -> None:
    kept = sums[uint64(at)] if keeps else NOTHING
    sums[uint64(at)] = _plus(_plus(_plus(kept, w[0], upper), w[1], middle), w[2], lower)


@inlined
def _plus(total: Any, w: Any, x: Any) -> Any:
    return total + w[0] * x[0] + w[1] * x[1] + w[2] * x[2]


@inlined
def _add_taps(of_weights: Any, at: int, across: int, gradients: Any, upper: Any, lower: Any) -> None:
    """To one row of the weights' gradient, what a window's four outputs give it."""
    add_products(of_weights, at, gradients, upper[:2] + lower[:2], True)
    add_products(of_weights, at + across, gradients, upper[1:3] + lower[1:3], True)
    add_products(of_weights, at + 2 * across, gradients, upper[2:] + lower[2:], True)
