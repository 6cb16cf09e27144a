"""What a worker does with a job, and how it says how far it is."""

import importlib
import os
import signal
import struct
import sys
from contextlib import ExitStack
from pathlib import Path

from augworth.jobs.execute import execute
from augworth.jobs.gpu_claims import claim_gpus
from augworth.jobs.job import CollectWork, Job
from augworth.jobs.tables import make_tables
from augworth.progress import reporting_to

_FRACTION = struct.Struct("d")


def do(job: Job, threads: int, gauge: Path | None) -> None:
    """`gauge` is a file that gets the fraction done. The job that ends a study's last round makes its tables."""
    if isinstance(job.work, CollectWork):
        make_tables(job.results, job.study)
        return
    with ExitStack() as stack:
        if gauge:
            file = stack.enter_context(gauge.open("wb")).fileno()

            def write(fraction: float) -> None:
                os.pwrite(file, _FRACTION.pack(fraction), 0)

            stack.enter_context(reporting_to(write))
        execute(job, threads)


def do_in_worker(text: str, threads: int, gauge: Path | None, folder: Path, search_path: list[str]) -> None:
    """`text` is the job as JSON. The worker may have been started by a call from another folder."""
    os.chdir(folder)
    sys.path[:] = search_path
    importlib.invalidate_caches()
    job = Job.model_validate_json(text)
    # Being asked to stop ends the job, and leaves the process to end in order.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with claim_gpus(job.gpu_slots, job.cards):
            do(job, threads, gauge)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def read_gauge(gauge: Path) -> float:
    content = gauge.read_bytes() if gauge.exists() else b""
    return _FRACTION.unpack(content)[0] if content else 0.0
