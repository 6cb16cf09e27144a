"""Checking DALI's output against the CPU renderer's, on this machine and on the user's own samples."""

from collections.abc import Callable

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.primitives import HostCall, Mix, Primitive, TimeWarp, Warp, stages
from augworth.draw.samples import centre
from augworth.errors import AugworthError
from augworth.render.cpu import CpuRenderer

Apply = Callable[[list[Primitive], np.ndarray, np.ndarray, np.ndarray | None, tuple[int, ...]], np.ndarray]
"""A backend's `apply`, from host memory to host memory."""

_SAMPLES = 8
_GREY_LEVELS = 1
_RELATIVE_ERROR = 1e-4
_DRIFT = 2**-15
"""How far off a resampled position may be, as a share of the longer side. DALI adds positions up in float32,
256 at a time and along two axes, which at a sharp edge in a large image comes to several grey levels."""


def check_agreement(augmentation: Augmentation, dali: Apply) -> None:
    """Raise, naming the op, where `dali` is further from the CPU renderer than rounding explains."""
    samples, shape = augmentation.samples, augmentation.context.shape
    rows = samples.block_rows(0)[:_SAMPLES]
    originals = samples.block_cache.to_host(samples.take(rows, samples.form.shape))
    # Each op alone and on every sample, as the chain folds ops together and may skip one.
    ops = [choice.model_copy(update={"p": 1.0}) for op in augmentation.ops for choice in op.choices()]
    trials = [(f"the op `{op.name}`", Augmentation([op], samples, shape, seed=0)) for op in ops]
    if len(ops) > 1:
        trials.append((f"the chain {', '.join(f'`{op.name}`' for op in ops)}", augmentation))
    for name, trial in trials:
        for steps in trial.lower(trial.draw(np.zeros_like(rows), rows)):
            for chain, target in stages(steps, samples.form.shape, shape):
                if not isinstance(chain[0], HostCall):
                    _compare(name, chain, originals, target, dali)


def _compare(
    name: str, chain: list[Primitive], originals: np.ndarray, shape: tuple[int, ...], dali: Apply
) -> None:
    """The CPU renderer takes each step from DALI's result so far, so that no step enlarges an earlier rounding."""
    index = np.arange(len(originals))
    partners = np.roll(index, 1) if isinstance(chain[0], Mix) else None
    start = originals if isinstance(chain[0], Warp) else np.ascontiguousarray(centre(originals, shape))
    before = start
    for done, step in enumerate(chain, 1):
        expected = CpuRenderer(0).apply([step], before, index, partners, shape)
        rendered = dali(chain[:done], start, index, partners, shape)
        error, allowed = np.abs(rendered - expected.astype(float)).max(), _tolerance(step, before, expected)
        # Written so that NaN fails too.
        if not error <= allowed:
            unit = " grey levels" if expected.dtype == np.uint8 else ""
            raise AugworthError(
                f"DALI renders {name} wrongly on this machine: it is {error:.3g}{unit} from the CPU renderer, "
                f"where rounding explains {allowed:.3g}. Set `renderer: cpu`."
            )
        before = rendered


def _tolerance(step: Primitive, before: np.ndarray, after: np.ndarray) -> float:
    largest = float(max(np.abs(before).max(), np.abs(after).max()))
    rounding = _GREY_LEVELS if after.dtype == np.uint8 else _RELATIVE_ERROR * largest
    if not isinstance(step, Warp | TimeWarp):
        return rounding
    # A warp also has an edge against the zeros outside.
    sharpest_edge = largest if isinstance(step, Warp) else float(np.ptp(before))
    return rounding + _DRIFT * max(before.shape[1:3]) * sharpest_edge
