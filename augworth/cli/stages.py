"""Doing a stage's jobs one after another, without Snakemake."""

import sys
from pathlib import Path

from joblib import cpu_count

from augworth.cli.running import noting_failure
from augworth.config.load import load_config
from augworth.jobs.execute import execute
from augworth.jobs.gpu_claims import claim_gpus
from augworth.jobs.job import CollectWork
from augworth.jobs.schedule import Schedule
from augworth.jobs.tables import make_tables
from augworth.plan.plan import Plan


def load_plan(studies: list[str] | None, files: list[Path] | None) -> Plan:
    return Plan(load_config(files or ()), studies or ["all"])


def run_stage(stage: str, plan: Plan) -> None:
    schedule = Schedule(plan)
    match stage:
        case "prepare":
            schedule.add_base_stores()
        case "pool":
            schedule.add_pools(plan.studies)
        case "train":
            plan.check_hardware()
            schedule.add_rounds()
        case "report":
            schedule.add_rounds(train=False)
    if stage in ("train", "report"):
        schedule.describe()
    if not schedule.jobs:
        print("Nothing to be done.", file=sys.stderr)
        return
    # One claim for all, as a process cannot change its GPUs once it has used them.
    largest = max(schedule.jobs.values(), key=lambda job: job.gpu_slots)
    with claim_gpus(largest.gpu_slots, largest.cards):
        _run_jobs(schedule, more_rounds=stage == "train")


def _run_jobs(schedule: Schedule, *, more_rounds: bool) -> None:
    done = 0
    # The end of a round may add jobs.
    while jobs := list(schedule.jobs.values())[done:]:
        done += len(jobs)
        for job in jobs:
            print(job.summary, file=sys.stderr)
            with noting_failure(job.results, job.study):
                execute(job, min(job.threads, cpu_count()))
                if isinstance(job.work, CollectWork):
                    if more_rounds:
                        schedule.end_round(job.study)
                        schedule.describe()
                    if not more_rounds or job.study not in schedule.collecting:
                        make_tables(job.results, job.study)
