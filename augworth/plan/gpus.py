"""The GPUs of this machine: those that the driver lists, and those on which a kernel really runs."""

import functools
import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

SLOTS_PER_GPU = 4
"""A small run takes one slot and a large run all of a GPU's."""

_CUDA_13_CAPABILITY = 7.5
_TRIAL_SECONDS = 300


class GpuTrial(NamedTuple):
    """What came of running a kernel on each listed GPU."""

    usable: tuple[str, ...]
    problem: str | None = None
    """Why torch cannot use the others, with the install command that would fit."""
    dali_problem: str | None = None


@functools.cache
def listed_gpus() -> tuple[str, ...]:
    """As CUDA_VISIBLE_DEVICES names them. This is quick, and proves nothing about torch."""
    present = _query("uuid")
    if not present or (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    # CUDA stops at the first entry that is no device, such as -1.
    return tuple(itertools.takewhile(lambda name: name[:1].isalnum(), map(str.strip, chosen.split(","))))


@functools.cache
def try_gpus() -> GpuTrial:
    """Takes seconds where there is a GPU, so it is asked only when there are runs to train."""
    with ThreadPoolExecutor() as pool:
        failures = dict(zip(listed_gpus(), pool.map(_failure_on, listed_gpus()), strict=True))
    usable = tuple(gpu for gpu, failure in failures.items() if not failure)
    problem = next((f"{failure}. {_advice()}" for failure in failures.values() if failure), None)
    return GpuTrial(usable, problem, _failure_on(usable[0], "dali") if usable else None)


def _failure_on(gpu: str, library: str = "torch") -> str | None:
    """In a process of its own, which may crash, and which gives the card's memory back."""
    try:
        trial = subprocess.run(
            [sys.executable, "-m", "augworth.plan.first_kernel", library],
            env=os.environ | {"CUDA_VISIBLE_DEVICES": gpu},
            capture_output=True,
            text=True,
            timeout=_TRIAL_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"{library} hangs on the GPU"
    if not trial.returncode:
        return None
    return f"{library} cannot use the GPU ({trial.stdout.strip() or f'exit status {trial.returncode}'})"


def _advice() -> str:
    capabilities = [float(each) for each in _query("compute_cap") if each.replace(".", "", 1).isdecimal()]
    # uv's `auto` follows the driver alone, and builds for CUDA 12.6 are the last with kernels for old cards.
    build = "cu126" if min(capabilities, default=_CUDA_13_CAPABILITY) < _CUDA_13_CAPABILITY else "auto"
    return f"For a build that fits: uv pip install --reinstall --torch-backend={build} torch torchvision torchaudio"


def _query(field: str) -> tuple[str, ...]:
    if not shutil.which("nvidia-smi"):
        return ()
    answer = subprocess.run(
        ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"], capture_output=True, text=True
    )
    return () if answer.returncode else tuple(filter(None, map(str.strip, answer.stdout.splitlines())))
