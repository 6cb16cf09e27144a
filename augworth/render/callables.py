"""Users' callables, run in worker processes.

They draw from global generators, so seeding those per sample in the training process would change
its dropout, and from two threads would change each other's output.
"""

import functools
import math
import os
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np

from augworth.draw.ops.custom import Call
from augworth.draw.primitives import HostCall
from augworth.draw.samples import centre
from augworth.errors import AugworthError
from augworth.processes import ONE_THREAD, end_with_parent
from augworth.render.user import exchange

_TASK_BYTES = 2**22
# Enough that no worker is left alone with a long task at the end, and one waits while another is done.
_TASKS_PER_WORKER, _WAITING_PER_WORKER = 4, 2
_FEWEST_IN_A_TASK = 32
_IDLE_SECONDS = 3600
# With a fixed hash seed, a set of strings has the same order in every worker.
_ENVIRONMENT = ONE_THREAD | {"NO_ALBUMENTATIONS_UPDATE": "1", "PYTHONHASHSEED": "0"}

_starting = threading.Lock()
_in_use: WeakSet[Executor] = WeakSet()


def apply_calls(
    steps: Sequence[HostCall],
    samples: np.ndarray,
    index: np.ndarray,
    shape: tuple[int, ...],
    workers: int,
    *,
    replay: bool = True,
    sample_rate: int | None = None,
) -> np.ndarray:
    """`samples[index]` after the steps that apply to them, cropped to `shape`.

    `sample_rate` is for waveforms. For `replay`, see `user.worker.variants`.
    """
    out = np.empty((len(index), *shape), samples.dtype)
    applies = np.any([step.applied for step in steps], axis=0)
    out[~applies] = centre(samples, shape)[index[~applies]]
    ops = [Call.model_validate_json(step.spec) for step in steps]

    def work(part: np.ndarray) -> None:
        with exchange.lent((len(part), *samples.shape[1:]), (len(part), *shape), samples.dtype) as shared:
            given, made = shared.arrays()
            # Any other mode would copy twice, to leave `given` alone if an index were wrong.
            samples.take(index[part], axis=0, out=given, mode="clip")
            _in_worker(ops, workers, "variants", [step[part] for step in steps], shared, replay, sample_rate)
            out[part] = made

    chosen = np.flatnonzero(applies)
    length = _task_length(ops, len(chosen), samples[0].nbytes, workers)
    with ThreadPoolExecutor(_WAITING_PER_WORKER * workers) as threads:
        list(threads.map(work, (chosen[start : start + length] for start in range(0, len(chosen), length))))
    return out


def try_call(op: Call, samples: np.ndarray, shape: tuple[int, ...], sample_rate: int | None = None) -> None:
    """Raises unless the transform makes sound variants of `shape` from these stored samples, if there are any."""
    _in_worker([op], 1, "trial", op, samples, shape, sample_rate)


def end_workers() -> None:
    """In a user's own process, joblib would take them for its own, and they would miss an edit to a module."""
    while _in_use:
        _in_use.pop().shutdown()
    _gpu_worker.cache_clear()


def _task_length(ops: list[Call], samples: int, sample_bytes: int, workers: int) -> int:
    """How many samples a worker is given at once: whole batches, where a transform takes them."""
    share = math.ceil(samples / workers)
    length = min(share, max(share // _TASKS_PER_WORKER, _FEWEST_IN_A_TASK), _TASK_BYTES // sample_bytes)
    batch = max(op.batch or 1 for op in ops)
    return max(length // batch, 1) * batch


def _in_worker(ops: list[Call], workers: int, name: str, *arguments: Any) -> Any:
    """The result of the function `name` of `user.worker`."""
    try:
        with _starting:
            # Under the lock, or a thread would use this subpackage while another still imports the rest of joblib.
            from joblib.externals.loky import get_reusable_executor

            executor = (
                _gpu_worker(os.environ.get("CUDA_VISIBLE_DEVICES"))
                if any(op.gpu for op in ops)
                else get_reusable_executor(workers, **_settings(CUDA_VISIBLE_DEVICES=""))
            )
            _in_use.add(executor)
            future = executor.submit(_work, Path.cwd(), name, arguments)
        return future.result()
    except BrokenExecutor as error:
        _gpu_worker.cache_clear()
        raise AugworthError(
            f"The process that ran {' and '.join(op.path for op in ops)} died. The transform crashed it, called "
            "os._exit, or ran out of memory; try it on one sample in a script of your own."
        ) from error


@functools.lru_cache(maxsize=1)
def _gpu_worker(cards: str | None) -> Executor:
    """One process on the job's own cards, as each would hold a copy of the transform's model there."""
    from joblib.externals.loky import ProcessPoolExecutor

    executor: Executor = ProcessPoolExecutor(1, **_settings())
    return executor


def _settings(**environment: str) -> dict[str, Any]:
    return {
        "timeout": _IDLE_SECONDS,
        "env": _ENVIRONMENT | environment,
        "initializer": _start_worker,
        "initargs": (os.getpid(),),
    }


def _work(folder: Path, name: str, arguments: tuple[Any, ...]) -> Any:
    # Imported here, so that only workers load torch and OpenCV for it.
    from augworth.render.user import worker

    # Workers are reused, and may have been started from another working folder.
    os.chdir(folder)
    return getattr(worker, name)(*arguments)


def _start_worker(parent: int) -> None:
    import cv2

    cv2.setNumThreads(1)
    end_with_parent(parent)
