"""The CPU renderer: one OpenCV call per sample and step, on tiles that stay in the cache."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from augworth.draw.primitives import Colour, Fill, Mix, Noise, Primitive, Roll, TimeWarp, Warp
from augworth.render.noise import noise_field
from augworth.store.memory import Memory

_TILE_BYTES = 2**20
_NOISE_BYTES = 2**16
_LINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

Images = Sequence[np.ndarray] | np.ndarray


class CpuRenderer:
    def __init__(self, budget: int) -> None:
        self.memory = Memory(budget)
        # Jobs own one core each, and OpenCV's threads only slow images this small.
        cv2.setNumThreads(1)

    def apply(
        self,
        steps: list[Primitive],
        data: np.ndarray,
        index: np.ndarray,
        partners: np.ndarray | None,
        shape: tuple[int, ...],
    ) -> np.ndarray:
        out = np.empty((len(index), *shape), data.dtype)
        length = max(_TILE_BYTES // (math.prod(shape) * data.itemsize), 1)
        for start in range(0, len(index), length):
            span = slice(start, start + length)
            tile = out[span]
            for number, whole_step in enumerate(steps):
                step = whole_step[span]
                if isinstance(step, Mix):
                    assert partners is not None
                    _mix(step, data, index[span], partners[span], tile)
                elif type(step) in _RESAMPLE:
                    source = tile.copy() if number else [data[row] for row in index[span].tolist()]
                    _RESAMPLE[type(step)](step, source, tile)
                else:
                    if not number:
                        _copy(data, index[span], tile)
                    _IN_PLACE[type(step)](step, tile)
        return out

    def close(self) -> None:
        pass


def _copy(data: np.ndarray, index: np.ndarray, out: np.ndarray) -> np.ndarray:
    # With the default mode NumPy fills a second buffer first.
    return data.take(index, axis=0, out=out, mode="clip")


def _warp(step: Warp, source: Images, out: np.ndarray) -> None:
    matrices = step.in_pixels(source[0].shape, out.shape[1:], first_centre=0)
    if (np.abs(matrices[:, :, :2]) == np.eye(2)).all() and (matrices[:, :, 2] % 1 == 0).all():
        _move(matrices.astype(int), source, out)
        return
    size = out.shape[2:0:-1]
    for image, matrix, target in zip(source, matrices, out, strict=True):
        cv2.warpAffine(image, matrix, size, target, _LINEAR)


def _move(matrices: np.ndarray, source: Images, out: np.ndarray) -> None:
    """Flips and whole-pixel shifts as copies: the same pixels as resampling, many times sooner."""
    sign, offset = matrices[:, [0, 1], [0, 1]], matrices[:, :, 2]
    have, want = np.array(source[0].shape[1::-1]), np.array(out.shape[2:0:-1])
    low = np.where(sign > 0, offset, offset - want + 1)
    start, stop = np.clip(low, 0, have), np.clip(low + want, 0, have)
    landing = np.clip(np.where(sign > 0, start - low, low + want - stop), 0, want)
    if (stop - start != want).any():
        out[...] = 0
    if (stop - start != have).any() or (have != want).any():
        corners = np.hstack([start, stop, landing, landing + stop - start]).tolist()
        source = [image[c[1] : c[3], c[0] : c[2]] for image, c in zip(source, corners, strict=True)]
        targets: Images = [out[n, c[5] : c[7], c[4] : c[6]] for n, c in enumerate(corners)]
    else:
        targets = out
    flips = ((sign[:, 0] < 0) + 2 * (sign[:, 1] < 0)).tolist()
    for image, flip, target in zip(source, flips, targets, strict=True):
        if flip and image.size:
            cv2.flip(image, (0, 1, 0, -1)[flip], target)
        else:
            target[...] = image


def _roll(step: Roll, source: Images, out: np.ndarray) -> None:
    frames = out.shape[2]
    for image, shift, target in zip(source, step.shift.tolist(), out, strict=True):
        target[:, shift:] = image[:, : frames - shift]
        target[:, :shift] = image[:, frames - shift :]


def _time_warp(step: TimeWarp, source: Images, out: np.ndarray) -> None:
    bands, frames = out.shape[1:3]
    cuts, early, late = step.halves(frames)
    late[:, 0, 2] += late[:, 0, 0] * cuts
    for image, cut, first, second, target in zip(source, cuts.tolist(), early, late, out, strict=True):
        cv2.warpAffine(image, first, (cut, bands), target[:, :cut], _LINEAR, cv2.BORDER_REPLICATE)
        cv2.warpAffine(image, second, (frames - cut, bands), target[:, cut:], _LINEAR, cv2.BORDER_REPLICATE)


def _mix(step: Mix, data: np.ndarray, index: np.ndarray, partners: np.ndarray, out: np.ndarray) -> None:
    if data.ndim == 2:
        share = step.share[:, None]
        out[...] = share * data[index] + (1 - share) * data[partners]
        return
    others = partners.tolist()
    if (step.share == 1).all():
        _copy(data, index, out)
    else:
        for own, other, share, target in zip(index.tolist(), others, step.share.tolist(), out, strict=True):
            cv2.addWeighted(data[own], share, data[other], 1 - share, 0, target)
    if step.box.any():
        for n, (other, (top, bottom, left, right)) in enumerate(zip(others, step.box.tolist(), strict=True)):
            out[n, top:bottom, left:right] = data[other, top:bottom, left:right]


def _colour(step: Colour, tile: np.ndarray) -> None:
    images = list(tile)
    means = np.array(list(map(cv2.sumElems, images)))[:, : tile.shape[3], None] / math.prod(tile.shape[1:3])
    matrices = np.concatenate([step.matrix, step.pivot @ means], axis=2, dtype=np.float32)
    for image, matrix in zip(images, matrices, strict=True):
        cv2.transform(image, matrix, image)


def _fill(step: Fill, tile: np.ndarray) -> None:
    # Rows of merged channels copy far faster than a colour broadcasts.
    count, height, width, channels = tile.shape
    rows, line = tile.reshape(count, height, -1), np.tile(np.array(step.value, tile.dtype), width)
    for n, (top, bottom, left, right) in enumerate((step.box * [1, 1, channels, channels]).tolist()):
        rows[n, top:bottom, left:right] = line[left:right]


def _noise(step: Noise, tile: np.ndarray) -> None:
    length = max(_NOISE_BYTES // tile[0].nbytes, 1)
    for start in range(0, len(tile), length):
        part = tile[start : start + length]
        field = noise_field(step[start : start + length], tile.shape[1:], image=tile.dtype == np.uint8)
        field += part
        part[...] = field.clip(np.int16(0), np.int16(255), out=field) if tile.dtype == np.uint8 else field


_RESAMPLE: dict[type, Callable[[Any, Images, np.ndarray], None]] = {
    Warp: _warp,
    Roll: _roll,
    TimeWarp: _time_warp,
}
_IN_PLACE: dict[type, Callable[[Any, np.ndarray], None]] = {Colour: _colour, Fill: _fill, Noise: _noise}
