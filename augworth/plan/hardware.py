"""The GPUs of this machine, found without torch, and jobs' claims on them."""

import functools
import getpass
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from augworth.errors import AugworthError

SLOTS_PER_GPU = 4
"""A small run takes one slot and a large run all of a GPU's."""


@functools.cache
def visible_gpus() -> tuple[str, ...]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if not shutil.which("nvidia-smi"):
        return ()
    query = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    present = tuple(query.stdout.split()) if query.returncode == 0 else ()
    if not present or (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    # CUDA stops at the first entry that is no device, such as -1.
    return tuple(itertools.takewhile(lambda name: name[:1].isalnum(), map(str.strip, chosen.split(","))))


@contextmanager
def claim_gpus(slots: int) -> Iterator[None]:
    """Wait for free slots, and show this process their GPUs alone. Snakemake would put all jobs on the first."""
    if not slots:
        yield
        return
    gpus = visible_gpus()
    if slots > SLOTS_PER_GPU * len(gpus):
        raise AugworthError(
            f"This job needs more GPUs than the {len(gpus)} here. Lower `gpus`, or set `device: cpu`."
        )
    folder = Path(tempfile.gettempdir(), f"augworth-gpus-{getpass.getuser()}")
    inherited = os.environ.get("CUDA_VISIBLE_DEVICES")
    while True:
        with ExitStack() as held:
            if claimed := _try_claim(folder, gpus, slots, held):
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(claimed)
                try:
                    yield
                finally:
                    del os.environ["CUDA_VISIBLE_DEVICES"]
                    os.environ.update({} if inherited is None else {"CUDA_VISIBLE_DEVICES": inherited})
                return
        time.sleep(1)


def _try_claim(folder: Path, gpus: tuple[str, ...], slots: int, held: ExitStack) -> list[str]:
    """The emptiest GPUs. One process chooses at a time, so two never hold half of a claim each."""
    each, count = min(slots, SLOTS_PER_GPU), max(slots // SLOTS_PER_GPU, 1)
    with FileLock(folder / "choosing"):
        locks = {
            gpu: [FileLock(folder / f"{gpu.replace('/', '-')}.{n}") for n in range(SLOTS_PER_GPU)]
            for gpu in gpus
        }
        free = {gpu: list(filter(_is_free, locks[gpu])) for gpu in gpus}
        emptiest = sorted(gpus, key=lambda gpu: -len(free[gpu]))[:count]
        if any(len(free[gpu]) < each for gpu in emptiest):
            return []
        for lock in (lock for gpu in emptiest for lock in free[gpu][:each]):
            held.enter_context(lock)
        return emptiest


def _is_free(lock: FileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return True
    except Timeout:
        return False
