"""The two things that a worker process is asked for: variants, and a trial of one transform."""

import functools

import numpy as np

from augworth.draw.ops.custom import Call
from augworth.draw.primitives import HostCall
from augworth.draw.samples import centre
from augworth.draw.uniforms import keys_for
from augworth.errors import AugworthError
from augworth.render.user.ranges import check_range
from augworth.render.user.transform import Transform

_REPLAYS = 2


def variants(steps: list[HostCall], samples: np.ndarray, shape: tuple[int, ...], replay: bool) -> np.ndarray:
    """Each sample through the steps that apply to it, then cropped to `shape` about its centre."""
    transforms = [_transform(step.spec, samples.dtype == np.uint8) for step in steps]
    out = np.empty((len(samples), *shape), samples.dtype)
    for row, sample in enumerate(samples):
        for step, transform in zip(steps, transforms, strict=True):
            if step.applied[row]:
                key = int(step.key[row])
                given, sample = sample, transform(sample, key, shape)
                if replay and row < _REPLAYS:
                    _check_replay(transform, given, key, sample)
        out[row] = centre(sample, shape)
    return out


def trial(op: Call, samples: np.ndarray, shape: tuple[int, ...]) -> None:
    """Raises unless the transform makes variants of `shape` that can be replayed and keep the signal."""
    transform = _transform(op.model_dump_json(), samples.dtype == np.uint8)
    given = samples if op.stored else centre(samples, shape)
    keys = keys_for(("trial",), np.arange(len(samples))).tolist()
    draws = [(sample, key, transform(sample, key, shape)) for sample, key in zip(given, keys, strict=True)]
    for draw in reversed(draws):
        _check_replay(transform, *draw)
    check_range(transform, given, keys)
    changes_nothing = all(np.array_equal(sample, result) for sample, _, result in draws)
    if changes_nothing and given.shape != samples.shape and transform.unrounded(samples[0], 0).shape == shape:
        raise AugworthError(
            f"{op.path} crops to {shape}, but is handed images that are already that small, so it does nothing. "
            "To crop from the stored image, make it the first op, and leave `stored` unset."
        )


@functools.cache
def _transform(spec: str, image: bool) -> Transform:
    return Transform(Call.model_validate_json(spec), image)


def _check_replay(transform: Transform, sample: np.ndarray, key: int, result: np.ndarray) -> None:
    if not np.array_equal(transform(sample, key, result.shape), result):
        raise AugworthError(
            f"{transform.path} gave two results for one seed, so its variants cannot be replayed. Let it draw "
            "from the global generators (random, np.random, torch) and not from one of its own, and keep no state."
        )
