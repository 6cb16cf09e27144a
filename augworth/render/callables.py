"""Users' callables, run in worker processes.

They draw from global generators, so seeding those per sample in the training process would change
its dropout, and from two threads would change each other's output.
"""

import functools
import inspect
import math
import os
import random
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from augworth.draw.ops.custom import Call
from augworth.draw.primitives import HostCall
from augworth.errors import AugworthError
from augworth.store import code

_REPLAYS = 2
# Larger messages move through a pipe at half the speed, and leave workers idle at the end.
_TASK_BYTES = 2**20
# Snakemake sets each of these to the job's cores, which the workers already fill.
_THREADS = ("OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "GOTO_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREADS}
_ENVIRONMENT |= {"NO_ALBUMENTATIONS_UPDATE": "1", "CUDA_VISIBLE_DEVICES": ""}


def call_in_workers(step: HostCall, samples: np.ndarray, workers: int) -> None:
    """Replaces, in `samples`, those that the step applies to."""
    from joblib.externals.loky import get_reusable_executor

    chosen = np.flatnonzero(step.applied)
    if not len(chosen):
        return
    executor = get_reusable_executor(workers, timeout=3600, env=_ENVIRONMENT, initializer=_exit_with_parent)
    tasks = min(max(workers, math.ceil(len(chosen) * samples[0].nbytes / _TASK_BYTES)), len(chosen))
    parts = np.array_split(chosen, tasks)
    results = executor.map(
        functools.partial(_call, Path.cwd(), step.spec),
        (samples[p] for p in parts),
        (step.key[p] for p in parts),
        (_REPLAYS * (number < workers) for number in range(tasks)),
    )
    for part, result in zip(parts, results, strict=True):
        samples[part] = result


def _exit_with_parent() -> None:
    """A worker would otherwise outlive a job that was killed."""
    import psutil

    def watch(parent: psutil.Process) -> None:
        while parent.is_running() and os.getppid() == parent.pid:
            threading.Event().wait(1)
        os._exit(1)

    threading.Thread(target=watch, args=(psutil.Process(os.getppid()),), daemon=True).start()


def _call(folder: Path, spec: str, samples: np.ndarray, keys: np.ndarray, replays: int) -> np.ndarray:
    # Workers are reused, and may have been started from another working folder.
    os.chdir(folder)
    op, transform = _build(spec)
    out = np.empty_like(samples)
    for sample, key, target in zip(samples, keys.tolist(), out, strict=True):
        try:
            result = transform(sample.copy(), key)
        except Exception as error:
            raise AugworthError(
                f"{op.path} failed with {error!r}. If it wants another type, set `input` to numpy, tensor or pil."
            ) from error
        target[...] = _checked(op, result, sample)
    for sample, key, result in zip(samples[:replays], keys.tolist(), out, strict=False):
        if not np.array_equal(
            transform(sample.copy(), key).reshape(sample.shape).astype(out.dtype), result, equal_nan=True
        ):
            raise AugworthError(
                f"{op.path} gave two results for one seed, so its variants cannot be replayed. "
                "Let it draw from the global generators (random, np.random, torch), and keep no state."
            )
    return out


def _checked(op: Call, result: np.ndarray, sample: np.ndarray) -> np.ndarray:
    if result.shape not in (sample.shape, sample.squeeze().shape):
        raise AugworthError(
            f"{op.path} turned shape {sample.shape} into {result.shape}. It must keep the shape."
        )
    if (sample.dtype == np.uint8) != (result.dtype == np.uint8):
        raise AugworthError(
            f"{op.path} turned {sample.dtype} into {result.dtype}. It must keep the type; training normalises later."
        )
    return result.reshape(sample.shape)


@functools.cache
def _build(spec: str) -> tuple[Call, Callable[[np.ndarray, int], np.ndarray]]:
    import cv2
    import torch
    from PIL import Image

    cv2.setNumThreads(1)
    op = Call.model_validate_json(spec)
    target, args = code.load(op.path), dict(op.args)
    if inspect.isclass(target):
        try:
            target, args = target(**args), {}
        except (TypeError, ValueError) as error:
            raise AugworthError(f"{op.path} refused its `args`: {error}") from error
    from_torch = isinstance(target, torch.nn.Module) or type(target).__module__.startswith("torchvision")
    form = op.input if op.input != "auto" else "tensor" if from_torch else "numpy"
    albumentations = hasattr(target, "set_random_seed")

    def transform(sample: np.ndarray, key: int) -> np.ndarray:
        random.seed(key)
        np.random.seed(key % 2**32)  # noqa: NPY002
        torch.default_generator.manual_seed(key)
        cv2.setRNGSeed(key % 2**31)
        if albumentations:
            target.set_random_seed(key)
            return np.asarray(target(image=sample, **args)["image"])
        given: Any = sample
        if form == "pil":
            given = Image.fromarray(sample[..., 0] if sample.shape[-1] == 1 else sample)
        elif form == "tensor":
            given = torch.from_numpy(sample).movedim(-1, 0)
        result = target(given, **args)
        return np.asarray(
            result.movedim(0, -1) if isinstance(result, torch.Tensor) and form != "numpy" else result
        )

    return op, transform
