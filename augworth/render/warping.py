"""Bilinear warps of uint8 images, about twice as fast as OpenCV's.

A row is resampled in passes (positions, loads, arithmetic) so that all but the loads run in vector
lanes. Images are (height, width × channels), and unsigned indices spare Numba its wrap-around checks.
"""

import numpy as np
from numba import float32, int32, uint8, uint32, uint64

from augworth.render.compiled import (
    MIRRORED_PIXELS,
    WINDOW,
    copy_row,
    eight_bytes,
    inline,
    kernel,
    mirror_rgb,
    pick,
    read_ahead,
)


@kernel
def warp(data: np.ndarray, index: np.ndarray, matrices: np.ndarray, channels: int, out: np.ndarray) -> None:
    """Each sample takes the cheapest way that its own matrix allows."""
    height, length = data.shape[1:]
    # A black rim, one pixel before and two after, stands in for every test of a border.
    padded, blank = np.empty((height + 4, length + 3 * channels + WINDOW), np.uint8), False
    for sample in range(len(out)):
        image, m = data[index[sample]], matrices[sample]
        upright = m[0, 1] == 0 and m[1, 0] == 0
        if upright and abs(m[0, 0]) == 1 and abs(m[1, 1]) == 1 and m[0, 2] % 1 == 0 and m[1, 2] % 1 == 0:
            _move(image, m, channels, out[sample])
            continue
        if not blank:
            padded[:], blank = 0, True
        ends = m[1, 2], m[1, 2] + m[1, 1] * (out.shape[1] - 1)
        for y in (
            range(max(int(min(ends)) - 1, 0), min(int(max(ends)) + 3, height)) if upright else range(height)
        ):
            copy_row(image, y * length, padded, (y + 1) * padded.shape[1] + channels, length)
        if upright:
            _stretch(padded, m, channels, length // channels, out[sample])
        else:
            _turn(padded, m, channels, length // channels, out[sample])


@kernel
def _move(image: np.ndarray, m: np.ndarray, channels: int, out: np.ndarray) -> None:
    """Flips and shifts by whole pixels."""
    (height, length), wanted, mirrored = image.shape, out.shape[1], m[0, 0] < 0
    if image.shape == out.shape and m[0, 0] == 1 and m[1, 1] == 1 and m[0, 2] == 0 and m[1, 2] == 0:
        copy_row(image, 0, out, 0, image.size)
        return
    low = int(m[0, 2]) * channels - (wanted - channels) * mirrored
    start = max(low, 0)
    count = min(low + wanted, length) - start
    landing = low + wanted - start - count if mirrored else start - low
    first, step = int(m[1, 2]), int(m[1, 1])
    if count < wanted or not (0 <= first < height and 0 <= first + step * (len(out) - 1) < height):
        out[:] = 0
    source, target, run = image.reshape(-1), out.reshape(-1), 3 * MIRRORED_PIXELS
    for y in range(len(out)):
        if count <= 0 or not 0 <= first + step * y < height:
            continue
        here, there = (first + step * y) * length + start, y * wanted + landing
        if not mirrored:
            copy_row(source, here, target, there, count)
        elif channels == 3 and count >= run:
            for at in range(0, count - run, run):
                read_ahead(source, here + at)
                mirror_rgb(source, here + at, target, there + count - run - at)
            mirror_rgb(source, here + count - run, target, there)
        else:
            for channel in range(channels):
                for x in range(0, count, channels):
                    target[uint64(there + x + channel)] = source[
                        uint64(here + count - channels - x + channel)
                    ]


@inline
def _split(position: float, last: float) -> tuple[int, float]:
    """A position in the padded image, kept within it, as a pixel and the share of the next one."""
    position = min(max(position, float32(0)), last)
    return int32(position), position - float32(int32(position))


@inline
def _lerp(start: float, end: float, share: float) -> float:
    return start + share * (end - start)


@inline
def _between(pair: int, channel: int, channels: int, share: float) -> float:
    left = float32(int32(uint8(uint32(pair) >> uint32(8 * channel))))
    right = float32(int32(uint8(uint32(pair >> uint64(8 * channels)) >> uint32(8 * channel))))
    return _lerp(left, right, share)


@inline
def _rounded(above: float, below: float, share: float) -> int:
    return uint8(int32(_lerp(above, below, share) + float32(0.5)))


@inline
def _blend_row(
    top: np.ndarray, bottom: np.ndarray, shares: np.ndarray, channels: int, row: np.ndarray
) -> None:
    for x in range(len(top)):
        upper, lower, across, down = top[x], bottom[x], shares[0, x], shares[1, x]
        for c in range(channels):
            row[channels * x + c] = _rounded(
                _between(upper, c, channels, across), _between(lower, c, channels, across), down
            )


@kernel
def _turn(padded: np.ndarray, m: np.ndarray, channels: int, width: int, out: np.ndarray) -> None:
    """Any affine map."""
    count, stride = out.shape[1] // channels, padded.shape[1]
    offsets, shares = np.empty(count, np.uint32), np.empty((2, count), np.float32)
    top, bottom = np.empty(count, np.uint64), np.empty(count, np.uint64)
    du, dv, last_u, last_v = float32(m[0, 0]), float32(m[1, 0]), float32(width + 1), float32(len(padded) - 3)
    for y in range(len(out)):
        u, v = float32(m[0, 1] * y + m[0, 2] + 1), float32(m[1, 1] * y + m[1, 2] + 1)
        for x in range(count):
            column, shares[0, x] = _split(u + du * float32(int32(x)), last_u)
            row, shares[1, x] = _split(v + dv * float32(int32(x)), last_v)
            offsets[x] = row * int32(stride) + column * int32(channels)
        for x in range(count):
            offset = uint64(offsets[x])
            top[x], bottom[x] = eight_bytes(padded, offset), eight_bytes(padded, offset + uint64(stride))
        # The channel count must be a constant for the loop to be vectorised.
        if channels == 3:
            _blend_row(top, bottom, shares, 3, out[y])
        else:
            _blend_row(top, bottom, shares, 1, out[y])


@kernel
def _windows(columns: np.ndarray, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Cuts a row into runs of pixels whose `columns` fit one window.

    Gives where each run is read and where it lands, and each byte's place within its window.
    """
    runs, order = np.empty((len(columns), 2), np.int64), np.zeros(len(columns) * channels + WINDOW, np.uint8)
    most, count, x = WINDOW // channels, 0, 0
    while x < len(columns):
        last = min(x + most, len(columns)) - 1
        while abs(columns[last] - columns[x]) >= most:
            last -= 1
        low = min(columns[x], columns[last])
        runs[count, 0], runs[count, 1] = low * channels, x * channels
        for pixel in range(x, last + 1):
            for channel in range(channels):
                order[uint64(pixel * channels + channel)] = (
                    columns[uint64(pixel)] - low
                ) * channels + channel
        count, x = count + 1, last + 1
    return runs[:count], order


@kernel
def _stretch(padded: np.ndarray, m: np.ndarray, channels: int, width: int, out: np.ndarray) -> None:
    """A crop and resize, for which each source row is stretched only once."""
    length, stride = out.shape[1], padded.shape[1]
    columns, shares = np.empty(length // channels, np.int64), np.empty(length, np.float32)
    for x in range(len(columns)):
        columns[x], share = _split(float32(m[0, 2] + 1 + m[0, 0] * x), float32(width + 1))
        for channel in range(channels):
            shares[uint64(x * channels + channel)] = share
    runs, order = _windows(columns, channels)
    left, right = np.empty(len(order), np.uint8), np.empty(len(order), np.uint8)
    lines, held = np.empty((2, length), np.float32), np.full(2, -1)
    for y in range(len(out)):
        first, down = _split(float32(m[1, 2] + 1 + m[1, 1] * y), float32(len(padded) - 3))
        for row in range(first, first + 2):
            if held[row % 2] != row:
                held[row % 2], line = row, lines[row % 2]
                for run in range(len(runs)):
                    start, at = row * stride + runs[run, 0], runs[run, 1]
                    pick(padded, start, order, at, left, at)
                    pick(padded, start + channels, order, at, right, at)
                for x in range(length):
                    line[x] = _lerp(float32(int32(left[x])), float32(int32(right[x])), shares[x])
        above, below, target = lines[first % 2], lines[1 - first % 2], out[y]
        for x in range(length):
            target[x] = _rounded(above[x], below[x], down)
