"""Batch norm and ReLU in one step, and back. In a small batch, torch's calls cost more than their arithmetic.

Images lie as (row, column and sample, channel). Only their first `height` rows and `entries` of the second
axis are real. The activations and their gradients start at `corner`, within the next convolution's padding.
"""

from typing import Any

import numpy as np
from numba import uint64

from augworth.render.jit import kernel

NORM_ROWS = 4
MEAN, INVERSE_DEVIATION, SCALE, SHIFT = range(NORM_ROWS)
"""The rows of a normalisation, which has a column for each channel."""


@kernel
def moments(x: Any, height: int, entries: int, running: Any, momentum: float, out: Any) -> None:
    """Each channel's mean and variance. The `running` mean, variance and count of batches follow."""
    channels, total = x.shape[2], height * entries
    running_mean, running_variance, batches = running
    mean, variance = np.zeros(channels), np.zeros(channels)
    for row in range(height):
        for at in range(entries):
            for channel in range(channels):
                value = np.float64(x[uint64(row), uint64(at), uint64(channel)])
                mean[uint64(channel)] += value
                variance[uint64(channel)] += value * value
    for channel in range(channels):
        mean[channel] /= total
        variance[channel] = abs(variance[channel] / total - mean[channel] ** 2)
        running_mean[channel] += momentum * (mean[channel] - running_mean[channel])
        unbiased = variance[channel] * total / (total - 1)
        running_variance[channel] += momentum * (unbiased - running_variance[channel])
        out[0, channel], out[1, channel] = mean[channel], variance[channel]
    batches[0] += 1


@kernel
def normalisation(mean: Any, variance: Any, weight: Any, bias: Any, epsilon: float, rows: Any) -> None:
    for channel in range(len(mean)):
        inverse = 1 / np.sqrt(variance[channel] + epsilon)
        scale = weight[channel] * inverse
        rows[MEAN, channel], rows[INVERSE_DEVIATION, channel] = mean[channel], inverse
        rows[SCALE, channel], rows[SHIFT, channel] = scale, bias[channel] - mean[channel] * scale


@kernel
def activate(x: Any, height: int, entries: int, norm: Any, out: Any, corner: Any) -> None:
    zero = np.float32(0)
    for row in range(height):
        for at in range(entries):
            y, place = uint64(corner[0] + row), uint64(corner[1] + at)
            for channel in range(x.shape[2]):
                c = uint64(channel)
                value = x[uint64(row), uint64(at), c] * norm[SCALE, c] + norm[SHIFT, c]
                out[y, place, c] = zero if value <= 0 else value


@kernel
def activate_backward(
    x: Any, height: int, entries: int, norm: Any, gradient: Any, corner: Any, batch: bool, out: Any
) -> None:
    """Replace `x` by its gradient, and write the weight's and the bias's to `out`. It overwrites `gradient` too.

    With `batch`, `norm` came from `x`.
    """
    channels, zero = x.shape[2], np.float32(0)
    of_weight, of_bias = np.zeros(channels, np.float32), np.zeros(channels, np.float32)
    slope, offset = np.zeros(channels, np.float32), np.zeros(channels, np.float32)
    for row in range(height):
        for at in range(entries):
            y, place = uint64(corner[0] + row), uint64(corner[1] + at)
            for channel in range(channels):
                c = uint64(channel)
                value, passed = x[uint64(row), uint64(at), c], gradient[y, place, c]
                passed = zero if value * norm[SCALE, c] + norm[SHIFT, c] <= 0 else passed
                of_weight[c] += passed * (value - norm[MEAN, c])
                of_bias[c] += passed
                gradient[y, place, c] = passed
    for channel in range(channels):
        of_weight[channel] *= norm[INVERSE_DEVIATION, channel]
        out[0, channel], out[1, channel] = of_weight[channel], of_bias[channel]
        if batch:
            slope[channel] = of_weight[channel] * norm[INVERSE_DEVIATION, channel] / (height * entries)
            offset[channel] = of_bias[channel] / (height * entries)
    for row in range(height):
        for at in range(entries):
            y, place = uint64(corner[0] + row), uint64(corner[1] + at)
            for channel in range(channels):
                c = uint64(channel)
                through_norm = slope[c] * (x[uint64(row), uint64(at), c] - norm[MEAN, c]) + offset[c]
                x[uint64(row), uint64(at), c] = (gradient[y, place, c] - through_norm) * norm[SCALE, c]
