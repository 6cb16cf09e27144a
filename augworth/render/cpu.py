"""The CPU renderer. Numba and OpenCV are imported by the steps that use them, as points need neither."""

from collections.abc import Callable
from typing import Any

import numpy as np

from augworth.draw.primitives import Colour, Edit, Fill, Mix, Noise, Primitive, Rescale, Roll, TimeWarp, Warp
from augworth.render.noise import grey_levels, noise_field
from augworth.store.block_cache import BlockCache

# Hashing goes over its words nine times, so they must stay in the cache.
_NOISE_BYTES = 2**17


class CpuRenderer:
    """Applies primitives to batches of samples in the host's memory."""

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
        if len(shape) == 2:
            # A series is rendered as a picture of one row.
            return self.apply(steps, data[:, None], index, partners, (1, *shape))[:, 0]
        data = np.ascontiguousarray(data)
        for number, step in enumerate(steps):
            if type(step) in _IN_PLACE:
                out = data.take(index, axis=0) if number == 0 else data
                _IN_PLACE[type(step)](step, out)
            else:
                out = np.empty((len(index), *shape), data.dtype)
                if isinstance(step, Mix):
                    _mix(step, data, index, partners, out)
                else:
                    _COPYING[type(step)](step, data, index, out)
            data, index = out, np.arange(len(index))
        return data

    def close(self) -> None:
        pass


def _lines(samples: np.ndarray) -> np.ndarray:
    """Each sample as (height, width × channels), which is how the kernels take them."""
    return samples.reshape(*samples.shape[:2], -1)


def _in_elements(boxes: np.ndarray, channels: int) -> np.ndarray:
    """The boxes with left and right counted along `_lines`."""
    return boxes * np.array([1, 1, channels, channels])


def _opencv() -> Any:
    import cv2

    # A job owns one core, and OpenCV's threads only slow samples this small.
    cv2.setNumThreads(1)
    return cv2


def _warp(step: Warp, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    from augworth.render.warping import warp

    matrices = step.in_pixels(data.shape[1:], out.shape[1:], first_centre=0)
    warp(_lines(data), index, matrices, out.shape[3], _lines(out))


def _edit(step: Edit, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    from augworth.render.edits import edit

    edit(_lines(data), index, step.kind, step.magnitude, out.shape[3], _lines(out))


def _roll(step: Roll, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    """Moves each sample as one stretch of memory, which is fastest, then mends the columns that wrap."""
    from augworth.render.kernels import wrap_rows

    width, channels = out.shape[2:]
    sources, targets = data.reshape(len(data), -1), out.reshape(len(out), -1)
    for row, right, target in zip(index.tolist(), step.shift.tolist(), targets, strict=True):
        # The shorter way round leaves less to mend.
        source, shift = sources[row], channels * (right if 2 * right <= width else right - width)
        # A memoryview starts its copy sooner than an array does.
        if shift >= 0:
            target.data[shift:] = source.data[: len(source) - shift]
        else:
            target.data[:shift] = source.data[-shift:]
        wrap_rows(source, target, shift, width * channels)


def _time_warp(step: TimeWarp, data: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    cv2 = _opencv()
    bands, frames = out.shape[1:3]
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    cuts, early, late = step.halves(frames)
    # The late half is written to a slice, whose first column is the cut.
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

    rounding = np.float32(0.5 if data.dtype == np.uint8 else 0)
    boxes = _in_elements(step.box, out.shape[3])
    mix(_lines(data), index, partners, step.share, boxes, rounding, _lines(out))


def _colour(step: Colour, images: np.ndarray) -> None:
    cv2 = _opencv()
    height, width, channels = images.shape[1:]
    sums = np.array([cv2.sumElems(image) for image in images])[:, :channels, None]
    offsets = step.pivot @ sums / (height * width)
    matrices = np.concatenate([step.matrix, offsets], axis=2, dtype=np.float32)
    for image, matrix in zip(images, matrices, strict=True):
        cv2.transform(image, matrix, image)


def _rescale(step: Rescale, samples: np.ndarray) -> None:
    samples *= step.factor[:, None, None]
    samples += step.offset[:, None, None]


def _fill(step: Fill, samples: np.ndarray) -> None:
    from augworth.render.kernels import fill

    width, channels = samples.shape[2:]
    line = np.array(step.value, samples.dtype)[None].repeat(width, 0).ravel()
    fill(_in_elements(step.box, channels), line, _lines(samples))


def _noise(step: Noise, samples: np.ndarray) -> None:
    if samples.dtype == np.uint8:
        from augworth.render.kernels import add_noise

        levels = grey_levels(step.distribution, step.scale)
        add_noise(step.key, step.applied, levels, samples.reshape(len(samples), -1))
        return
    length = max(_NOISE_BYTES // samples[0].nbytes, 1)
    for start in range(0, len(samples), length):
        part = slice(start, start + length)
        samples[part] += noise_field(step[part], samples.shape[1:], image=False)


_COPYING: dict[type, Callable[[Any, np.ndarray, np.ndarray, np.ndarray], None]] = {
    Warp: _warp,
    Edit: _edit,
    Roll: _roll,
    TimeWarp: _time_warp,
}
_IN_PLACE: dict[type, Callable[[Any, np.ndarray], None]] = {
    Colour: _colour,
    Rescale: _rescale,
    Fill: _fill,
    Noise: _noise,
}
