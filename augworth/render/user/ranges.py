"""Finding a transform that loses the signal because it was written for another range of values.

One that destroys it on purpose does so on any range, and passes.
"""

from typing import NamedTuple

import numpy as np

from augworth.errors import AugworthError
from augworth.render.user.transform import Transform
from augworth.render.user.waveform import WaveformTransform

_IMAGE_RANGES = ((0, 1), (0, 255))
# Noise leaves the range too, but does not move an image's mean by this many grey levels.
_RESCALED_MEAN = 50
_RESCALED_SHARE = 0.25
_UNRELATED = 0.5


class Draw(NamedTuple):
    """What a transform made of a sample under a key, before rounding."""

    sample: np.ndarray
    key: int
    result: np.ndarray


def check_range(transform: Transform, draws: list[Draw]) -> None:
    """Raises if these draws show that the transform takes the samples for data of another range."""
    if not draws or isinstance(transform, WaveformTransform):
        return
    if draws[0].sample.dtype != np.uint8:
        for draw in draws:
            _check_not_clipped(transform, *draw)
        return
    changed = [draw for draw in draws if not np.array_equal(draw.sample, draw.result)]
    results = [draw.result for draw in draws]
    if 2 * sum(_makes_white_one(transform, *trial) for trial in changed) > len(changed):
        raise AugworthError(
            f"{transform.path} clips or scales images to 0–1, but they are uint8 from 0 to 255, so they turn "
            "black. Let it return 0 to 255; or, if it is written for floats, set `input: float_numpy` or "
            "`float_tensor` and return floats."
        )
    if 2 * sum(_is_rescaled(sample, result) for sample, _, result in changed) > len(changed):
        low, high = min(map(np.min, results)) / 255, max(map(np.max, results)) / 255
        raise AugworthError(
            f"{transform.path} returns images from {low:.3g} to {high:.3g}, where white is 1, so storing them "
            "would clip much of the signal. Drop its Normalize or other scaling, as training normalises later."
        )


def _makes_white_one(transform: Transform, sample: np.ndarray, key: int, result: np.ndarray) -> bool:
    return bool(result.max() <= 1 and transform.unrounded(np.full_like(sample, 255), key).max() == 1)


def _is_rescaled(sample: np.ndarray, result: np.ndarray) -> bool:
    outside = (result < -1) | (result > 256)
    return bool(outside.mean() > _RESCALED_SHARE and abs(result.mean() - sample.mean()) > _RESCALED_MEAN)


def _check_not_clipped(transform: Transform, sample: np.ndarray, key: int, result: np.ndarray) -> None:
    """Where float data comes back within an image's range, tries the same draw on data that fits that range."""
    for low, high in _IMAGE_RANGES:
        # Undoing a Normalize leaves rounding errors.
        inside = low - 1e-5 <= result.min() and result.max() <= high + 1e-5
        if not inside or sample.clip(low, high).var() >= sample.var() / 2:
            continue
        fitted = 0.25 + 0.5 * (sample - sample.min()) / np.ptp(sample)
        control = transform.unrounded(fitted * high, key)
        if _is_mask(control):
            continue
        outside = np.mean((sample < low) | (sample > high))
        piled_up = _share_at(result, low, high) - _share_at(control, low, high) > outside / 2
        if piled_up or (high == 1 and _is_unrelated(result, control)):
            raise AugworthError(
                f"{transform.path} clips its input to {low}–{high}, the range of an image, but this data runs "
                f"from {sample.min():.3g} to {sample.max():.3g}, so most of the signal would be lost. Use a "
                "built-in op, or a transform that does not clip, or rescale around it in a function of your own."
            )


def _share_at(values: np.ndarray, low: float, high: float) -> float:
    return float(np.mean(np.isclose(values, low, atol=1e-5) | np.isclose(values, high, atol=1e-5)))


def _is_mask(values: np.ndarray) -> bool:
    """A constant or a threshold, which is made on purpose."""
    return len(np.unique(values)) <= 2


def _is_unrelated(result: np.ndarray, control: np.ndarray) -> bool:
    """As where values wrapped around in a cast to uint8."""
    if result.shape != control.shape or _is_mask(result):
        return False
    return bool(abs(np.corrcoef(result.ravel(), control.ravel())[0, 1]) < _UNRELATED)
