"""Users' callables, run in worker processes.

They draw from global generators, so seeding those per sample in the training process would change
its dropout, and from two threads would change each other's output.
"""

import math
import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

import numpy as np

from augworth.draw.ops.custom import Call
from augworth.draw.primitives import HostCall
from augworth.draw.samples import centre
from augworth.errors import AugworthError

# Larger messages move through a pipe at half the speed, and leave workers idle at the end.
_TASK_BYTES = 2**20
_IDLE_SECONDS = 3600
# Snakemake sets each of these to the job's cores, which the workers already fill.
_THREADS = ("OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "GOTO_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREADS} | {
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "CUDA_VISIBLE_DEVICES": "",
    # So that a set of strings has the same order in every worker.
    "PYTHONHASHSEED": "0",
}


def apply_calls(
    steps: Sequence[HostCall], samples: np.ndarray, shape: tuple[int, ...], workers: int
) -> np.ndarray:
    """The samples after the steps that apply to them, cropped to `shape`. `samples` may be overwritten."""
    out = np.ascontiguousarray(centre(samples, shape))
    chosen = np.flatnonzero(np.any([step.applied for step in steps], axis=0))
    if not len(chosen):
        return out
    count = max(workers, math.ceil(len(chosen) * samples[0].nbytes / _TASK_BYTES))
    parts = np.array_split(chosen, min(count, len(chosen)))
    tasks = (
        ([step[part] for step in steps], samples[part], shape, number < workers)
        for number, part in enumerate(parts)
    )
    paths = [Call.model_validate_json(step.spec).path for step in steps]
    for part, result in zip(parts, _in_workers("variants", tasks, workers, paths), strict=True):
        out[part] = result
    return out


def try_call(op: Call, samples: np.ndarray, shape: tuple[int, ...]) -> None:
    """Raises unless the transform makes sound variants of `shape` from these stored samples."""
    _in_workers("trial", [(op, samples, shape)], 1, [op.path])


def _in_workers(name: str, tasks: Iterable[tuple[Any, ...]], workers: int, paths: list[str]) -> list[Any]:
    """The result of the function `name` of `user.worker` for each task's arguments."""
    from joblib.externals.loky import get_reusable_executor

    executor = get_reusable_executor(
        workers, timeout=_IDLE_SECONDS, env=_ENVIRONMENT, initializer=_start_worker
    )
    try:
        futures = [executor.submit(_work, Path.cwd(), name, task) for task in tasks]
        return [future.result() for future in futures]
    except BrokenExecutor as error:
        raise AugworthError(
            f"The process that ran {' and '.join(paths)} died. The transform crashed it, called os._exit, or ran "
            "out of memory; try it on one sample in a script of your own."
        ) from error


def _work(folder: Path, name: str, arguments: tuple[Any, ...]) -> Any:
    # Imported here, so that only workers load torch and OpenCV for it.
    from augworth.render.user import worker

    # Workers are reused, and may have been started from another working folder.
    os.chdir(folder)
    return getattr(worker, name)(*arguments)


def _start_worker() -> None:
    """Keeps a worker to one thread, and ends it with its parent: it would outlive a job that was killed."""
    import cv2
    import psutil

    def watch(parent: psutil.Process) -> None:
        while parent.is_running() and os.getppid() == parent.pid:
            threading.Event().wait(1)
        os._exit(1)

    cv2.setNumThreads(1)
    threading.Thread(target=watch, args=(psutil.Process(os.getppid()),), daemon=True).start()
