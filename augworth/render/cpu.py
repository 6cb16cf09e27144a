"""The CPU renderer. Numba and OpenCV are imported by the steps that use them, as points need neither."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from augworth.draw.primitives import Colour, Fill, Mix, Noise, Primitive, Roll, TimeWarp, Warp
from augworth.render.noise import grey_levels, noise_field
from augworth.store.block_cache import BlockCache

# Hashing goes over its words nine times, so they must stay in the cache.
_NOISE_BYTES = 2**17


class CpuRenderer:
    def __init__(self, budget: int) -> None:
        self.block_cache = BlockCache(budget)

    def apply(
        self,
        steps: list[Primitive],
        data: np.ndarray,
        index: np.ndarray,
        partners: np.ndarray | None,
        shape: tuple[int, ...],
    ) -> np.ndarray:
        data = np.ascontiguousarray(data)
        for number, step in enumerate(steps):
            if type(step) in _IN_PLACE and (number or type(step) not in _COPYING):
                data = data if number else data.take(index, axis=0)
                _IN_PLACE[type(step)](step, data)
            else:
                out = np.empty((len(index), *shape), data.dtype)
                if isinstance(step, Mix):
                    _mix(step, data, index, partners, out)
                else:
                    _COPYING[type(step)](step, data, index, out)
                data = out
            index = np.arange(len(index))
        return data

    def close(self) -> None:
        pass


def _lines(samples: np.ndarray) -> np.ndarray:
    return samples.reshape(*samples.shape[:2], -1)


def _in_elements(boxes: np.ndarray, channels: int) -> np.ndarray:
    return boxes * np.array([1, 1, channels, channels])


def _opencv() -> Any:
    import cv2

    # A job owns one core, and OpenCV's threads only slow samples this small.
    cv2.setNumThreads(1)
    return cv2


def _warp(step: Warp, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    from augworth.render.warping import warp

    warp(
        _lines(data),
        index,
        step.in_pixels(data.shape[1:], out.shape[1:], first_centre=0),
        out.shape[3],
        _lines(out),
    )


def _roll(step: Roll, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    from augworth.render.kernels import roll

    roll(_lines(data), index, step.shift, _lines(out))


def _time_warp(step: TimeWarp, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    cv2, (bands, frames) = _opencv(), out.shape[1:3]
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    cuts, early, late = step.halves(frames)
    late[:, 0, 2] += late[:, 0, 0] * cuts
    for row, cut, first, second, target in zip(index, cuts.tolist(), early, late, out, strict=True):
        cv2.warpAffine(data[row], first, (cut, bands), target[:, :cut], *how)
        cv2.warpAffine(data[row], second, (frames - cut, bands), target[:, cut:], *how)


def _mix(step: Mix, data: np.ndarray, index: np.ndarray, partners: Any, out: np.ndarray) -> None:
    if data.ndim == 2:
        share = step.share[:, None]
        out[...] = share * data[index] + (1 - share) * data[partners]
        return
    from augworth.render.kernels import mix

    half = np.float32(0.5 if data.dtype == np.uint8 else 0)
    mix(_lines(data), index, partners, step.share, _in_elements(step.box, out.shape[3]), half, _lines(out))


def _colour(step: Colour, samples: np.ndarray) -> None:
    cv2, images = _opencv(), list(samples)
    sums = np.array(list(map(cv2.sumElems, images)))[:, : samples.shape[3], None]
    offsets = step.pivot @ sums / math.prod(samples.shape[1:3])
    for image, matrix in zip(
        images, np.concatenate([step.matrix, offsets], axis=2, dtype=np.float32), strict=True
    ):
        cv2.transform(image, matrix, image)


def _boxes_and_line(step: Fill, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    line = np.array(step.value, samples.dtype)[None].repeat(samples.shape[2], 0)
    return _in_elements(step.box, samples.shape[3]), line


def _fill(step: Fill, samples: np.ndarray) -> None:
    from augworth.render.kernels import fill

    fill(*_boxes_and_line(step, samples), _lines(samples))


def _take_and_fill(step: Fill, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    from augworth.render.kernels import take_and_fill

    take_and_fill(_lines(data), index, *_boxes_and_line(step, out), _lines(out))


def _noise(step: Noise, samples: np.ndarray) -> None:
    if samples.dtype == np.uint8:
        from augworth.render.kernels import add_levels

        add_levels(
            step.key,
            step.applied,
            grey_levels(step.distribution, step.scale),
            samples.reshape(len(samples), -1),
        )
        return
    length = max(_NOISE_BYTES // samples[0].nbytes, 1)
    for start in range(0, len(samples), length):
        samples[start : start + length] += noise_field(
            step[start : start + length], samples.shape[1:], image=False
        )


_COPYING: dict[type, Callable[[Any, np.ndarray, np.ndarray, np.ndarray], None]] = {
    Warp: _warp,
    Roll: _roll,
    Fill: _take_and_fill,
    TimeWarp: _time_warp,
}
_IN_PLACE: dict[type, Callable[[Any, np.ndarray], None]] = {Colour: _colour, Fill: _fill, Noise: _noise}
