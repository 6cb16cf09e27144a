"""Bilinear warps of uint8 images, each (height, width × channels).

A row is resampled in passes (positions, loads, arithmetic), so that all but the loads are vectorised.
That needs the number of channels as a constant, which is why calls are spelt out for 3 and for 1.
"""

import numpy as np
from numba import float32, int32, uint8, uint32, uint64

from augworth.render.jit import copy, inline, kernel

# A black rim around the image stands in for every test of a border: one pixel before it, two after.
_RIM = 3
_PAIR_BYTES = 8


def warp(data: np.ndarray, index: np.ndarray, matrices: np.ndarray, channels: int, out: np.ndarray) -> None:
    """Resamples `data[index]` into `out`. Each 2×3 matrix maps an output pixel (x, y, 1) to the input."""
    height, length = data.shape[1:]
    padded = np.empty((height + _RIM, length + _RIM * channels + _PAIR_BYTES), np.uint8)
    # pairs[n] is the eight bytes of `padded` from byte n on: a pixel and its right neighbour in one load.
    pairs = np.ndarray(padded.size - _PAIR_BYTES + 1, np.uint64, buffer=padded, strides=(1,))
    _warp_each(data, index, matrices, channels, padded, pairs, out)


@kernel
def _warp_each(
    data: np.ndarray,
    index: np.ndarray,
    matrices: np.ndarray,
    channels: int,
    padded: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each sample takes the cheapest way that its own matrix allows."""
    height, length = data.shape[1:]
    width, stride = length // channels, padded.shape[1]
    rim_is_black = False
    for sample in range(len(out)):
        image, matrix = data[index[sample]], matrices[sample]
        upright = matrix[0, 1] == 0 and matrix[1, 0] == 0
        unscaled = abs(matrix[0, 0]) == 1 and abs(matrix[1, 1]) == 1
        if upright and unscaled and matrix[0, 2] % 1 == 0 and matrix[1, 2] % 1 == 0:
            _move(image, matrix, channels, out[sample])
            continue
        if not rim_is_black:
            padded[:] = 0
            rim_is_black = True
        source, target = image.reshape(-1), padded.reshape(-1)
        for y in range(height):
            copy(source, y * length, target, (y + 1) * stride + channels, length)
        if upright:
            _stretch(pairs, stride, height, width, channels, matrix, out[sample])
        else:
            _turn(pairs, stride, height, width, channels, matrix, out[sample])


@kernel
def _move(image: np.ndarray, matrix: np.ndarray, channels: int, out: np.ndarray) -> None:
    """Flips, and shifts by whole pixels."""
    height, length = image.shape
    out_length = out.shape[1]
    source, target = image.reshape(-1), out.reshape(-1)
    mirrored = matrix[0, 0] < 0
    # An output row shows the input's columns from `left` on, of which `count` from `start` exist.
    left = int(matrix[0, 2]) * channels
    if mirrored:
        left -= out_length - channels
    start = max(left, 0)
    count = min(left + out_length, length) - start
    landing = left + out_length - start - count if mirrored else start - left
    first_row, row_step = int(matrix[1, 2]), int(matrix[1, 1])
    last_row = first_row + row_step * (len(out) - 1)
    if count < out_length or not (0 <= first_row < height and 0 <= last_row < height):
        target[:] = 0
    for y in range(len(out)):
        row = first_row + row_step * y
        if not 0 <= row < height:
            continue
        here, there = row * length + start, y * out_length + landing
        if not mirrored:
            copy(source, here, target, there, count)
        elif channels == 3:
            _mirror(source, here, target, there, count, 3)
        else:
            _mirror(source, here, target, there, count, 1)


@inline
def _mirror(
    source: np.ndarray, start: int, target: np.ndarray, landing: int, count: int, channels: int
) -> None:
    """As `copy`, with the pixels in reverse order. Memory is read faster forward than backward."""
    last = landing + count - channels
    for x in range(count // channels):
        for channel in range(channels):
            target[uint64(last - channels * x + channel)] = source[uint64(start + channels * x + channel)]


@kernel
def _turn(
    pairs: np.ndarray,
    stride: int,
    height: int,
    width: int,
    channels: int,
    matrix: np.ndarray,
    out: np.ndarray,
) -> None:
    """Any affine map."""
    count = out.shape[1] // channels
    offsets = np.empty(count, np.uint32)
    across, down = np.empty(count, np.float32), np.empty(count, np.float32)
    upper, lower = np.empty(count, np.uint64), np.empty(count, np.uint64)
    column_step, row_step = float32(matrix[0, 0]), float32(matrix[1, 0])
    for y in range(len(out)):
        first_column = float32(matrix[0, 1] * y + matrix[0, 2] + 1)
        first_row = float32(matrix[1, 1] * y + matrix[1, 2] + 1)
        for x in range(count):
            column, across[x] = _locate(first_column + column_step * float32(int32(x)), width)
            row, down[x] = _locate(first_row + row_step * float32(int32(x)), height)
            offsets[x] = row * int32(stride) + column * int32(channels)
        for x in range(count):
            offset = uint64(offsets[x])
            upper[x], lower[x] = pairs[offset], pairs[offset + uint64(stride)]
        if channels == 3:
            _blend_row(upper, lower, across, down, 3, out[y])
        else:
            _blend_row(upper, lower, across, down, 1, out[y])


@inline
def _blend_row(
    upper: np.ndarray, lower: np.ndarray, across: np.ndarray, down: np.ndarray, channels: int, row: np.ndarray
) -> None:
    for x in range(len(upper)):
        # Read once: for all that the compiler knows, writing to `row` could change them.
        upper_pair, lower_pair, right_share, lower_share = upper[x], lower[x], across[x], down[x]
        for channel in range(channels):
            above = _blend_pair(upper_pair, right_share, channel, channels)
            below = _blend_pair(lower_pair, right_share, channel, channels)
            row[channels * x + channel] = _rounded(_lerp(above, below, lower_share))


@kernel
def _stretch(
    pairs: np.ndarray,
    stride: int,
    height: int,
    width: int,
    channels: int,
    matrix: np.ndarray,
    out: np.ndarray,
) -> None:
    """A crop and resize, for which each input row is stretched only once."""
    length = out.shape[1]
    count = length // channels
    offsets, across = np.empty(count, np.uint64), np.empty(count, np.float32)
    for x in range(count):
        column, across[x] = _locate(float32(matrix[0, 2] + 1 + matrix[0, 0] * x), width)
        offsets[x] = column * channels
    loaded = np.empty(count, np.uint64)
    # The last even and the last odd input row that were stretched, and which rows those are.
    lines, held = np.empty((2, length), np.float32), np.full(2, -1)
    for y in range(len(out)):
        top, down = _locate(float32(matrix[1, 2] + 1 + matrix[1, 1] * y), height)
        for row in range(top, top + 2):
            if held[row % 2] == row:
                continue
            held[row % 2] = row
            for x in range(count):
                loaded[x] = pairs[uint64(row * stride) + offsets[x]]
            if channels == 3:
                _stretch_row(loaded, across, 3, lines[row % 2])
            else:
                _stretch_row(loaded, across, 1, lines[row % 2])
        above, below, target = lines[top % 2], lines[1 - top % 2], out[y]
        for at in range(length):
            target[at] = _rounded(_lerp(above[at], below[at], down))


@inline
def _stretch_row(loaded: np.ndarray, across: np.ndarray, channels: int, line: np.ndarray) -> None:
    for x in range(len(loaded)):
        pair, right_share = loaded[x], across[x]
        for channel in range(channels):
            line[channels * x + channel] = _blend_pair(pair, right_share, channel, channels)


@inline
def _locate(position: float, side: int) -> tuple[int, float]:
    """A position in the padded image, kept within it, as a pixel and the share of the next one."""
    position = min(max(position, float32(0)), float32(side + 1))
    return int32(position), position - float32(int32(position))


@inline
def _blend_pair(pair: int, right_share: float, channel: int, channels: int) -> float:
    """One channel, between the two pixels that are packed in `pair`."""
    left_pixel, right_pixel = uint32(pair), uint32(pair >> uint64(8 * channels))
    left = float32(int32(uint8(left_pixel >> uint32(8 * channel))))
    right = float32(int32(uint8(right_pixel >> uint32(8 * channel))))
    return _lerp(left, right, right_share)


@inline
def _lerp(start: float, end: float, share: float) -> float:
    return start + share * (end - start)


@inline
def _rounded(level: float) -> int:
    return uint8(int32(level + float32(0.5)))
