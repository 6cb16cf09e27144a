"""From a `call`'s import path and `args` to something that takes a sample."""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from augworth.draw.ops.custom import Call
from augworth.errors import AugworthError
from augworth.render.user.pipelines import Pipeline
from augworth.render.user.seeding import seeded
from augworth.store import code

_MIXING_ADVICE = "To mix samples and their labels, use the built-in `mixup` or `cutmix`."
_RATE_NAMES = ("sample_rate", "sr")


class Built(NamedTuple):
    """A transform, and the arguments for each call of it."""

    pipeline: Pipeline
    each_call: dict[str, Any]
    was_made: bool
    """Whether the import path names a class or a factory, and not the transform itself."""


def build(op: Call, sample_rate: int | None = None, *, seed: bool = True) -> Built:
    """`sample_rate` is that of waveforms. Only a worker may `seed`, as that takes over a process's generators."""
    for name in _RATE_NAMES if sample_rate else ():
        if op.args.get(name, sample_rate) != sample_rate:
            raise AugworthError(
                f"{op.path} has `{name}: {op.args[name]}`, but the dataset's clips are resampled to "
                f"{sample_rate}. Make the two equal."
            )
    # Seeded, so that whatever is drawn at import or construction is the same in every worker.
    run: Callable[..., Any] = partial(seeded, 0) if seed else operator.call
    named = run(lambda: code.load(op.path))
    target, args = named, dict(op.args)
    if inspect.isclass(named) or _is_factory(named, args, run):
        with code.blaming(f"{op.path} could not be built with its `args`"):
            target, args = run(lambda: named(**op.args)), {}
    if not callable(target):
        how = "is" if target is named else "takes no sample, and returns"
        raise AugworthError(
            f"{op.path} {how} a {type(target).__name__}, not a transform. Name one transform, with its steps "
            "in a Compose, or a function that takes a sample and returns its variant."
        )
    pipeline = Pipeline(target)
    if mixer := pipeline.batch_mixer():
        raise AugworthError(
            f"{op.path}: {mixer} works on whole batches and their labels, which a `call` does not get. {_MIXING_ADVICE}"
        )
    if sample_rate:
        args |= {name: sample_rate for name in _RATE_NAMES if pipeline.takes(name)}
    given: dict[str, Any] = args | ({"seeds": []} if op.batch and pipeline.takes("seeds") else {})
    if inspect.isfunction(target) and (problem := _refusal(target, "sample", **given)):
        raise AugworthError(
            f"{op.path} cannot be called with a sample and its `args`: {problem}. Correct `args`; labels are "
            f"not passed. {_MIXING_ADVICE}"
        )
    return Built(pipeline, args, target is not named)


def _is_factory(named: Any, args: dict[str, Any], run: Callable[..., Any]) -> bool:
    """Whether it is a function that makes a transform from `args`."""
    if not inspect.isroutine(named) or _refusal(named, **args):
        return False
    if _refusal(named, "sample", **args):
        return True
    # `get_transforms(train=True)` and `apply(*images)` can be called either way.
    try:
        with code.blaming(""):
            return callable(run(lambda: named(**args)))
    except code.UserCodeError:
        return False


def _refusal(function: Any, /, *positional: Any, **args: Any) -> str | None:
    """Why its signature does not take these arguments."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*positional, **args)
    except TypeError as error:
        return str(error)
    except ValueError:
        # Compiled functions may have no signature.
        return None
    return None
