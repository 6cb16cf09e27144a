"""What Snakemake's rules run: one job, with its warnings and the cause of a failure in its log."""

import gc
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from augworth.jobs.execute import execute
from augworth.jobs.failure import explain, noting_failure
from augworth.jobs.gpu_claims import claim_gpus
from augworth.jobs.job import Job

# Importing torch makes a million objects, which the collector would walk over and over.
_ALLOCATIONS_PER_COLLECTION = 200_000


def run_job(marker: Path, threads: int, minutes: float | None) -> None:
    job = Job.model_validate_json(marker.with_suffix(".json").read_bytes())
    # SLURM hands a job its own GPUs.
    with noting_failure(job.results, job.study), claim_gpus(0 if job.cluster else job.gpu_slots, job.cards):
        execute(job, threads, minutes)
    marker.touch()


@contextmanager
def logged(log: Path) -> Iterator[None]:
    handlers: list[logging.Handler] = [logging.StreamHandler(), logging.FileHandler(log, encoding="utf-8")]
    logging.basicConfig(format="augworth: %(message)s", handlers=handlers)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    except Exception as error:
        with suppress(OSError), log.open("a", encoding="utf-8") as file:
            print(explain(error) or traceback.format_exc(), file=file)
        raise
    gc.freeze()
