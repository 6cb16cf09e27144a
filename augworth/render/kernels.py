"""Compiled loops over whole batches, where a library call per sample would cost more than its work.

A sample is (height, width × channels), and a box's left and right count along that second axis.
"""

import numpy as np
from numba import float32, int32, uint8, uint64

from augworth.draw.uniforms import STEP, scramble
from augworth.render.jit import copy, inline, kernel

_PICKS_PER_WORD = 4
# Noise is made for this many elements at a time, which are whole words and whole pixels.
_NOISE_ELEMENTS = 768
_scramble = inline(scramble)


@kernel
def fill(boxes: np.ndarray, line: np.ndarray, samples: np.ndarray) -> None:
    """Covers each sample's box with the same columns of `line`."""
    length = samples.shape[2]
    for sample in range(len(samples)):
        target = samples[sample].reshape(-1)
        top, bottom, left, right = boxes[sample]
        for y in range(top, bottom):
            copy(line, left, target, y * length + left, right - left)


@kernel
def mix(
    data: np.ndarray,
    index: np.ndarray,
    partners: np.ndarray,
    shares: np.ndarray,
    boxes: np.ndarray,
    rounding: np.float32,
    out: np.ndarray,
) -> None:
    """Blends each sample with its partner, and pastes the partner's box. A `rounding` of 0.5 rounds pixels."""
    length = out.shape[2]
    for sample in range(len(out)):
        own = data[index[sample]].reshape(-1)
        other = data[partners[sample]].reshape(-1)
        target = out[sample].reshape(-1)
        share = shares[sample]
        rest = float32(1) - share
        if share == 1:
            copy(own, 0, target, 0, len(target))
        else:
            for at in range(len(target)):
                target[at] = share * float32(own[at]) + rest * float32(other[at]) + rounding
        top, bottom, left, right = boxes[sample]
        for y in range(top, bottom):
            copy(other, y * length + left, target, y * length + left, right - left)


@kernel
def wrap_rows(source: np.ndarray, target: np.ndarray, shift: int, length: int) -> None:
    """`target` is the flattened `source` moved by `shift`. Put what each row pushed into its neighbour back.

    Taken from that neighbour, and not from `source`, it takes half the cache lines. Rows are `length` long.
    """
    last = len(source) - length
    if shift >= 0:
        for start in range(0, last, length):
            copy(target, start + length, target, start, shift)
        copy(source, len(source) - shift, target, last, shift)
    else:
        for end in range(len(source), length, -length):
            copy(target, end - length + shift, target, end + shift, -shift)
        copy(source, 0, target, length + shift, -shift)


@kernel
def add_noise(keys: np.ndarray, applied: np.ndarray, levels: np.ndarray, images: np.ndarray) -> None:
    """Adds `noise_field` to flattened images and clamps them, without ever holding the field whole."""
    words = np.empty(_NOISE_ELEMENTS // _PICKS_PER_WORD, np.uint64)
    picks = words.view(np.uint16)
    noise = np.empty(_NOISE_ELEMENTS, np.int16)
    channels = len(levels)
    for sample in np.flatnonzero(applied):
        key = keys[sample]
        for start in range(0, images.shape[1], _NOISE_ELEMENTS):
            for word in range(len(words)):
                words[word] = _scramble(key + uint64(start // _PICKS_PER_WORD + word + 1) * STEP)
            for channel in range(channels):
                table = levels[channel]
                for pixel in range(_NOISE_ELEMENTS // channels):
                    at = uint64(pixel * channels + channel)
                    noise[at] = table[picks[at]]
            target = images[sample, start : start + _NOISE_ELEMENTS]
            for at in range(len(target)):
                target[at] = uint8(min(max(int32(target[at]) + int32(noise[at]), int32(0)), int32(255)))
