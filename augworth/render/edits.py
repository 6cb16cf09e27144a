"""The edits of `trivial_augment` and `rand_augment`, on uint8 images that are (height, width × channels).

They round as torchvision does on tensors: levels are cut off, and positions go to the nearest pixel.
"""

import math

import numpy as np
from numba import float32, int32, uint8, uint16, uint64

from augworth.draw.primitives import EditKind
from augworth.render.jit import copy, inline, kernel

_LEVELS, _WHITE = 256, 255
_MOVES = tuple(
    EditKind[name].value for name in ("shear_x", "shear_y", "translate_x", "translate_y", "rotate", "zoom")
)
_NEED_COLOUR = tuple(EditKind[name].value for name in ("color", "hue", "grayscale"))
# Sharpness blends with a blur that counts a pixel five times, and each of its eight neighbours once.
_BLUR_CENTRE, _BLUR_TOTAL = 5, 13


@kernel
def edit(
    data: np.ndarray,
    index: np.ndarray,
    kinds: np.ndarray,
    magnitudes: np.ndarray,
    channels: int,
    out: np.ndarray,
) -> None:
    """Writes each of `data[index]` into `out`, with an edit of its own."""
    for sample in range(len(out)):
        image, kind, magnitude = data[index[sample]], kinds[sample], magnitudes[sample]
        source, target = image.reshape(-1), out[sample].reshape(-1)
        factor = float32(1) + magnitude
        if kind == EditKind.identity or (channels == 1 and kind in _NEED_COLOUR):
            copy(source, 0, target, 0, len(target))
        elif kind in _MOVES:
            matrix = _matrix(kind, magnitude, image.shape[1] // channels, len(image))
            _resample(image, matrix, channels, out[sample])
        elif kind == EditKind.brightness:
            _blend(source, float32(0), factor, target)
        elif kind == EditKind.contrast:
            _blend(source, _mean_luma(source, channels), factor, target)
        elif kind == EditKind.color:
            _saturate(source, factor, target)
        elif kind == EditKind.grayscale:
            _saturate(source, float32(0), target)
        elif kind == EditKind.sharpness:
            _sharpen(image, factor, channels, out[sample])
        elif kind == EditKind.posterize:
            _posterize(source, round(magnitude), target)
        elif kind == EditKind.solarize:
            _solarize(source, float32(_WHITE) * (float32(1) - magnitude), target)
        elif kind == EditKind.invert:
            _solarize(source, float32(0), target)
        elif kind == EditKind.hue:
            _turn_hue(source, magnitude, target)
        elif kind == EditKind.auto_contrast:
            _stretch_levels(image, channels, out[sample])
        else:
            _equalize(source, channels, target)


@kernel
def _matrix(kind: int, magnitude: float, width: int, height: int) -> tuple[float, ...]:
    """The 2×3 map from the output to the input, both measured from the top left corner."""
    xx, xy, x1, yx, yy, y1 = 1.0, 0.0, 0.0, 0.0, 1.0, 0.0
    if kind == EditKind.shear_x:
        xy = magnitude
    elif kind == EditKind.shear_y:
        yx = magnitude
    elif kind == EditKind.translate_x:
        x1 = -np.trunc(magnitude)
    elif kind == EditKind.translate_y:
        y1 = -np.trunc(magnitude)
    else:
        if kind == EditKind.rotate:
            angle = magnitude * math.pi / 180
            xx, yx = math.cos(angle), math.sin(angle)
        else:
            xx = 1 / (1 + magnitude)
        xy, yy = -yx, xx
        # The centre stays.
        x1, y1 = (width - xx * width - xy * height) / 2, (height - yx * width - yy * height) / 2
    return xx, xy, x1, yx, yy, y1


@kernel
def _resample(image: np.ndarray, matrix: tuple[float, ...], channels: int, out: np.ndarray) -> None:
    """Takes the nearest pixel, and black from outside. Positions have a pass of their own, which vectorises."""
    xx, xy, x1, yx, yy, y1 = matrix
    height, length = image.shape
    width, source = length // channels, image.reshape(-1)
    offsets = np.empty(width, np.int32)
    for y in range(height):
        first_column = float32(xx / 2 + xy * (y + 0.5) + x1)
        first_row = float32(yx / 2 + yy * (y + 0.5) + y1)
        for x in range(width):
            column = first_column + float32(xx) * float32(int32(x))
            row = first_row + float32(yx) * float32(int32(x))
            inside = (column >= 0) & (column < float32(width)) & (row >= 0) & (row < float32(height))
            offsets[x] = int32(row) * int32(length) + int32(column) * int32(channels) if inside else -1
        if channels == 3:
            _gather(source, offsets, 3, out[y])
        else:
            _gather(source, offsets, 1, out[y])


@inline
def _gather(source: np.ndarray, offsets: np.ndarray, channels: int, row: np.ndarray) -> None:
    for x in range(len(offsets)):
        offset = offsets[x]
        for channel in range(channels):
            row[uint64(channels * x + channel)] = source[uint64(offset + channel)] if offset >= 0 else 0


@kernel
def _blend(source: np.ndarray, grey: float, factor: float, target: np.ndarray) -> None:
    for at in range(len(target)):
        target[at] = _away_from(grey, source[at], factor)


@kernel
def _mean_luma(source: np.ndarray, channels: int) -> float:
    total = 0
    if channels == 1:
        for at in range(len(source)):
            total += source[at]
    else:
        for pixel in range(len(source) // 3):
            total += _luma(source[3 * pixel], source[3 * pixel + 1], source[3 * pixel + 2])
    return float32(total * channels / len(source))


@kernel
def _saturate(source: np.ndarray, factor: float, target: np.ndarray) -> None:
    for pixel in range(len(source) // 3):
        red, green, blue = source[3 * pixel], source[3 * pixel + 1], source[3 * pixel + 2]
        grey = float32(_luma(red, green, blue))
        target[3 * pixel] = _away_from(grey, red, factor)
        target[3 * pixel + 1] = _away_from(grey, green, factor)
        target[3 * pixel + 2] = _away_from(grey, blue, factor)


@kernel
def _sharpen(image: np.ndarray, factor: float, channels: int, out: np.ndarray) -> None:
    """The outermost pixels stay as they are."""
    copy(image.reshape(-1), 0, out.reshape(-1), 0, image.size)
    columns = np.empty(image.shape[1], np.uint16)
    for y in range(1, len(image) - 1):
        above, row, below, target = image[y - 1], image[y], image[y + 1], out[y]
        for at in range(len(row)):
            columns[at] = uint16(above[at]) + uint16(row[at]) + uint16(below[at])
        for left in range(len(row) - 2 * channels):
            at, right = uint64(left + channels), uint64(left + 2 * channels)
            level = float32(row[at])
            around = float32(columns[left]) + float32(columns[at]) + float32(columns[right])
            blurred = np.rint((around + float32(_BLUR_CENTRE - 1) * level) * float32(1 / _BLUR_TOTAL))
            target[at] = _cut(level + (blurred - level) * (float32(1) - factor))


@kernel
def _posterize(source: np.ndarray, dropped_bits: int, target: np.ndarray) -> None:
    mask = uint8(_WHITE << dropped_bits)
    for at in range(len(target)):
        target[at] = source[at] & mask


@kernel
def _solarize(source: np.ndarray, threshold: float, target: np.ndarray) -> None:
    lowest = uint8(math.ceil(threshold))
    for at in range(len(target)):
        target[at] = ~source[at] if source[at] >= lowest else source[at]


@kernel
def _turn_hue(source: np.ndarray, turns: float, target: np.ndarray) -> None:
    """In HSV, with the hue counted in sixths of a turn from red."""
    for pixel in range(len(source) // 3):
        at = 3 * pixel
        red, green, blue = float32(source[at]), float32(source[at + 1]), float32(source[at + 2])
        value = max(red, green, blue)
        chroma = value - min(red, green, blue)
        if value == red:
            primary, lead = float32(0), green - blue
        elif value == green:
            primary, lead = float32(2), blue - red
        else:
            primary, lead = float32(4), red - green
        hue = primary + lead / max(chroma, float32(1)) + float32(6) * turns
        for channel in range(3):
            # A channel is full within a sixth of its own hue, and empty from two sixths on.
            offset = hue - float32(2 * channel)
            distance = abs(offset - float32(6) * np.rint(offset * float32(1 / 6)))
            level = value - chroma * min(max(distance - float32(1), float32(0)), float32(1))
            # torchvision turns 0 to 1 into levels by cutting off at just under 256 times the value.
            target[at + channel] = _cut(level * float32((_LEVELS - 1e-3) / _WHITE))


@kernel
def _stretch_levels(image: np.ndarray, channels: int, out: np.ndarray) -> None:
    """Makes each channel's darkest level black and its brightest white. It goes by columns, which vectorises."""
    length = image.shape[1]
    darkest, brightest, steps = image[0].copy(), image[0].copy(), np.empty(length, np.float32)
    for y in range(len(image)):
        row = image[y]
        for at in range(length):
            darkest[at], brightest[at] = min(darkest[at], row[at]), max(brightest[at], row[at])
    for channel in range(channels):
        low, high = darkest[channel], brightest[channel]
        for at in range(channel, length, channels):
            low, high = min(low, darkest[at]), max(high, brightest[at])
        step = float32(high - low) * float32(1 / _WHITE)
        for at in range(channel, length, channels):
            darkest[at], steps[at] = (low, step) if low < high else (uint8(0), float32(1))
    for y in range(len(image)):
        row, target = image[y], out[y]
        for at in range(length):
            target[at] = _cut((float32(row[at]) - float32(darkest[at])) / steps[at])


@kernel
def _equalize(source: np.ndarray, channels: int, target: np.ndarray) -> None:
    """Flattens each channel's histogram, unless it has too few pixels below its brightest level."""
    counts, tables = np.zeros((channels, _LEVELS), np.int32), np.empty((channels, _LEVELS), np.uint8)
    if channels == 3:
        _count(source, 3, counts)
    else:
        _count(source, 1, counts)
    for channel in range(channels):
        brightest = _WHITE
        while not counts[channel, brightest]:
            brightest -= 1
        pixels_per_level = (len(source) // channels - counts[channel, brightest]) // _WHITE
        darker = pixels_per_level // 2
        for level in range(_LEVELS):
            tables[channel, level] = min(darker // pixels_per_level, _WHITE) if pixels_per_level else level
            darker += counts[channel, level]
    if channels == 3:
        _look_up(source, tables, 3, target)
    else:
        _look_up(source, tables, 1, target)


@inline
def _count(source: np.ndarray, channels: int, counts: np.ndarray) -> None:
    for pixel in range(len(source) // channels):
        for channel in range(channels):
            counts[channel, source[uint64(channels * pixel + channel)]] += 1


@inline
def _look_up(source: np.ndarray, tables: np.ndarray, channels: int, target: np.ndarray) -> None:
    for pixel in range(len(source) // channels):
        for channel in range(channels):
            at = uint64(channels * pixel + channel)
            target[at] = tables[channel, source[at]]


@inline
def _luma(red: int, green: int, blue: int) -> int:
    return int32(
        float32(red) * float32(0.2989) + float32(green) * float32(0.587) + float32(blue) * float32(0.114)
    )


@inline
def _away_from(grey: float, level: int, factor: float) -> int:
    return _cut(float32(level) * factor + grey * (float32(1) - factor))


@inline
def _cut(level: float) -> int:
    return uint8(int32(min(max(level, float32(0)), float32(_WHITE))))
