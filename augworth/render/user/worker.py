"""The two things that a worker process is asked for: variants, and a trial of one transform."""

import functools
import time

import numpy as np

from augworth.draw.ops.custom import Call
from augworth.draw.primitives import HostCall
from augworth.draw.samples import centre
from augworth.draw.uniforms import keys_for
from augworth.errors import AugworthError
from augworth.render.user.exchange import Exchange
from augworth.render.user.ranges import Draw, check_range
from augworth.render.user.seeding import PythonWatch
from augworth.render.user.transform import Transform
from augworth.render.user.waveform import WaveformTransform

# So many samples go through each step in turn, and stay in the processor's cache.
_GROUP_BYTES = 2**19
_REPLAYS = 2
# A transform that had no trial has its first results checked instead, some at a time.
_FEWEST_CHECKED, _MOST_CHECKED = 8, 256
# A slow transform gets fewer draws in its trial.
_TRIAL_SECONDS = 10
# Kernels round otherwise on a GPU, and in a batch of another size. This is in standard deviations of a variant.
_ROUNDING = 0.01


class _Checked:
    """A transform, with the checks that this process has yet to make of it."""

    def __init__(self, op: Call, image: bool, sample_rate: int | None) -> None:
        # First, as the user's module may import `getstate` by name.
        self._watch = PythonWatch()
        self.transform = WaveformTransform(op, sample_rate) if sample_rate else Transform(op, image)
        self._replays, self._unchecked = _REPLAYS, _MOST_CHECKED
        self._draws: list[Draw] = []

    def variants(
        self, samples: list[np.ndarray], keys: list[int], shape: tuple[int, ...], replay: bool
    ) -> list[np.ndarray]:
        transform = self.transform
        transform.watch = self._watch if replay else None
        results = transform.unrounded_each(samples, keys)
        if replay and self._replays > 0:
            for draw in list(map(Draw, samples, keys, results))[::-1][: self._replays]:
                _check_replay(transform, draw)
            self._replays -= len(samples)
        elif not replay and self._unchecked > 0:
            self._draws += map(Draw, map(np.copy, samples), keys, results)
            if len(self._draws) >= _FEWEST_CHECKED:
                draws, self._draws = self._draws, []
                check_range(transform, draws)
                self._unchecked -= len(draws)
        return [
            transform.stored(result, sample, shape) for sample, result in zip(samples, results, strict=True)
        ]


_checked = functools.cache(
    lambda spec, image, sample_rate: _Checked(Call.model_validate_json(spec), image, sample_rate)
)


def variants(steps: list[HostCall], shared: Exchange, replay: bool, sample_rate: int | None) -> None:
    """Takes each sample through the steps that apply to it, then crops it about its centre.

    With `replay`, a process makes its first two variants twice. Without, no call is made that is not needed.
    """
    samples, out = shared.arrays()
    shape = out.shape[1:]
    transforms = [_checked(step.spec, samples.dtype == np.uint8, sample_rate) for step in steps]
    length = max(each.transform.batch or 0 for each in transforms) or max(
        _GROUP_BYTES // samples[0].nbytes, 1
    )
    draws = [(step.key.tolist(), step.applied.tolist()) for step in steps]
    for start in range(0, len(samples), length):
        group = dict(enumerate(samples[start : start + length], start))
        for transform, (keys, applied) in zip(transforms, draws, strict=True):
            rows = [row for row in group if applied[row]]
            made = transform.variants(
                [group[row] for row in rows], [keys[row] for row in rows], shape, replay
            )
            group.update(zip(rows, made, strict=True))
        for row, variant in group.items():
            out[row] = variant if variant.shape == shape else centre(variant, shape)


def trial(op: Call, samples: np.ndarray, shape: tuple[int, ...], sample_rate: int | None) -> None:
    """Raises unless the transform makes variants of `shape` that can be replayed and keep the signal."""
    transform = _checked(op.model_dump_json(), samples.dtype == np.uint8, sample_rate).transform
    if op.input == "auto" and samples.dtype != np.uint8 and transform.pipeline.uses("audiomentations"):
        raise AugworthError(
            f"{op.path} is made for waveforms. On sound files set `input: waveform`, and else `input: numpy`."
        )
    given = samples if op.stored else centre(samples, shape)
    keys = keys_for(("trial",), np.arange(len(samples))).tolist()
    draws, deadline = list[Draw](), time.monotonic() + _TRIAL_SECONDS
    while len(draws) < len(given) and (len(draws) < _REPLAYS or time.monotonic() < deadline):
        batch = slice(len(draws), len(draws) + (op.batch or 1))
        draws += map(
            Draw, given[batch], keys[batch], transform.unrounded_each(list(given[batch]), keys[batch])
        )
    unchanged = [
        np.array_equal(sample, transform.stored(result, sample, shape)) for sample, _, result in draws
    ]
    for draw in reversed(draws):
        _check_replay(transform, draw)
    check_range(transform, draws)
    is_cropped = bool(draws) and given.shape != samples.shape
    if is_cropped and all(unchanged) and transform.unrounded(samples[0], 0).shape == shape:
        raise AugworthError(
            f"{op.path} crops to {shape}, but is handed images that are already that small, so it does nothing. "
            "To crop from the stored image, make it the first op, and leave `stored` unset."
        )


def _check_replay(transform: Transform, draw: Draw) -> None:
    """The sample is given alone this time, also where the transform takes batches."""
    first, again = (
        transform.stored(result, draw.sample, result.shape).astype(float)
        for result in (draw.result, transform.unrounded(draw.sample, draw.key))
    )
    allowed = _ROUNDING * first.std() if transform.batch or transform.gpu else 0
    if first.shape == again.shape and np.abs(first - again).mean() <= allowed:
        return
    if transform.batch:
        raise AugworthError(
            f"{transform.path} gave a sample another variant alone than in a batch. Give it a parameter `seeds`, "
            "and draw for each sample from its own seed; or remove `batch`."
        )
    raise AugworthError(
        f"{transform.path} gave two results for one seed, so its variants cannot be replayed. Let it draw "
        "from the global generators (random, np.random, torch) and not from one of its own, and keep no state."
    )
