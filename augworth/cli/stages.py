"""Running jobs: one for Snakemake, or a stage's in turn without it."""

import gc
import logging
import sys
import traceback
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from augworth.cli.failure import explain
from augworth.jobs.execute import execute
from augworth.jobs.gpu_claims import claim_gpus
from augworth.jobs.job import Job

if TYPE_CHECKING:
    from augworth.plan.plan import Plan


def load_plan(studies: list[str] | None, files: list[Path] | None) -> "Plan":
    from augworth.config.load import load_config
    from augworth.plan.plan import Plan

    return Plan(load_config(files or ()), studies or ["all"])


def run_stage(stage: str, plan: "Plan") -> None:
    from joblib import cpu_count

    from augworth.jobs.schedule import Schedule

    schedule = Schedule(plan)
    match stage:
        case "prepare":
            for data in plan.data.values():
                schedule.prepare(data, again=True)
        case "pool":
            schedule.add_all_pools()
        case "train":
            plan.check_hardware()
            schedule.add_everything()
        case "report":
            schedule.add_tables()
    # One claim for all, as a process cannot change its GPUs once it has used them.
    largest = max(schedule.jobs.values(), key=lambda job: job.gpu_slots, default=None)
    with claim_gpus(largest.gpu_slots, largest.cards) if largest else nullcontext():
        for job in schedule.jobs.values():
            print(job.summary, file=sys.stderr)
            execute(job, min(job.threads, cpu_count()))
    if not schedule.jobs:
        print("Nothing to be done.", file=sys.stderr)


def run_job(marker: Path, threads: int, minutes: float | None) -> None:
    """Warnings and the cause of a failure also go to the log, which Snakemake shows from a cluster."""
    log = marker.with_suffix(".log")
    handlers: list[logging.Handler] = [logging.StreamHandler(), logging.FileHandler(log, encoding="utf-8")]
    logging.basicConfig(format="augworth: %(message)s", handlers=handlers)
    # Importing torch makes a million objects, which the collector would walk over and over.
    gc.set_threshold(200_000)
    try:
        job = Job.model_validate_json(marker.with_suffix(".json").read_bytes())
        # SLURM hands a job its own GPUs.
        with claim_gpus(0 if job.cluster else job.gpu_slots, job.cards):
            execute(job, threads, minutes)
    except Exception as error:
        with suppress(OSError), log.open("a", encoding="utf-8") as file:
            print(explain(error) or traceback.format_exc(), file=file)
        raise
    marker.touch()
    gc.freeze()
