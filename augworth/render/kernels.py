"""Compiled loops over whole batches, where a library call per sample would cost more than its work.

Samples are (height, width × channels), and so are boxes.
"""

from typing import Any

import numpy as np
from numba import float32, int32, uint8, uint64

from augworth.draw.uniforms import STEP, scramble
from augworth.render.compiled import copy, copy_row, inline, kernel

# Elements of noise at a time: whole words and whole pixels.
_STRETCH = 768
_scramble = inline(scramble)


@kernel
def fill(boxes: np.ndarray, line: np.ndarray, out: np.ndarray) -> None:
    height, length = out.shape[1:]
    for sample in range(len(out)):
        top, bottom, left, right = boxes[sample]
        for y in range(top, bottom):
            copy(line, left, out, (sample * height + y) * length + left, right - left)


@kernel
def take_and_fill(
    data: np.ndarray, index: np.ndarray, boxes: np.ndarray, line: np.ndarray, out: np.ndarray
) -> None:
    """Each row of a box is filled as it is copied, while the next rows are on their way from memory."""
    length = out.shape[2]
    for sample in range(len(out)):
        source, target, (top, bottom, left, right) = data[index[sample]], out[sample], boxes[sample]
        copy_row(source, 0, target, 0, top * length)
        for start in range(top * length, bottom * length, length):
            copy_row(source, start, target, start, length)
            copy(line, left, target, start + left, right - left)
        copy_row(source, bottom * length, target, bottom * length, source.size - bottom * length)


@kernel
def mix(
    data: np.ndarray,
    index: np.ndarray,
    partners: np.ndarray,
    shares: np.ndarray,
    boxes: np.ndarray,
    half: Any,
    out: np.ndarray,
) -> None:
    """`half` is added before the result is stored: 0.5 rounds pixels."""
    length = out.shape[2]
    for sample in range(len(out)):
        own, other, target = (
            data[index[sample]].reshape(-1),
            data[partners[sample]].reshape(-1),
            out[sample].reshape(-1),
        )
        share = shares[sample]
        rest = float32(1) - share
        if share == 1:
            copy(own, 0, target, 0, len(target))
        else:
            for at in range(len(target)):
                target[at] = share * float32(own[at]) + rest * float32(other[at]) + half
        top, bottom, left, right = boxes[sample]
        for y in range(top, bottom):
            copy(other, y * length + left, target, y * length + left, right - left)


@kernel
def roll(data: np.ndarray, index: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    height, length = out.shape[1:]
    for sample in range(len(out)):
        source, target, shift = data[index[sample]], out[sample], shifts[sample]
        for start in range(0, height * length, length):
            copy_row(source, start, target, start + shift, length - shift)
            copy_row(source, start + length - shift, target, start, shift)


@kernel
def add_levels(keys: np.ndarray, applied: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """`noise_field` for images, added and clamped without ever being held whole. `out` is (sample, element)."""
    words, noise = np.empty(_STRETCH // 4, np.uint64), np.empty(_STRETCH, np.int16)
    picks, channels = words.view(np.uint16), len(levels)
    for sample in np.flatnonzero(applied):
        key = keys[sample]
        for start in range(0, out.shape[1], _STRETCH):
            for word in range(len(words)):
                words[word] = _scramble(key + uint64(start // 4 + word + 1) * STEP)
            for channel in range(channels):
                table = levels[channel]
                for pixel in range(_STRETCH // channels):
                    at = uint64(pixel * channels + channel)
                    noise[at] = table[picks[at]]
            target = out[sample, start : start + _STRETCH]
            for at in range(len(target)):
                target[at] = uint8(min(max(int32(target[at]) + int32(noise[at]), int32(0)), int32(255)))
