"""Jobs' claims on the GPUs of this machine."""

import getpass
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from augworth.errors import AugworthError
from augworth.plan.gpus import SLOTS_PER_GPU


@contextmanager
def claim_gpus(slots: int, gpus: Sequence[str]) -> Iterator[None]:
    """Wait for free slots, and show this process their GPUs alone. Snakemake would put all jobs on the first."""
    if not slots:
        yield
        return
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


def _try_claim(folder: Path, gpus: Sequence[str], slots: int, held: ExitStack) -> list[str]:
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
