"""`augworth plan`."""

from dataclasses import replace

from joblib import cpu_count
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from augworth.jobs.forecast import Cost, Forecaster
from augworth.jobs.schedule import Schedule
from augworth.plan.gpus import try_gpus
from augworth.plan.plan import Plan, PlannedStudy
from augworth.plan.pools import free_bytes
from augworth.text import duration, listed

_COLUMNS = ("runs", "done", "jobs", "steps", "disk", "files", "time")


def show_forecast(plan: Plan, *, timed: bool) -> None:
    print(plan.opening())
    # A study bound for a cluster's GPUs can be counted here, but not timed.
    timed &= all(study.engine.device == "cpu" or try_gpus().usable for study in plan.studies if study.pending)
    forecaster = Forecaster(Schedule(plan).add_rounds(), timed=timed)
    costs = [_in_parallel(forecaster.cost(study), study) for study in plan.studies]

    table = Table(box=box.SIMPLE, show_footer=True)
    table.add_column("study", "total", no_wrap=True)
    for title, total in zip(_COLUMNS, _cells(plan.studies, sum(costs, Cost()), timed), strict=True):
        table.add_column(title, total, justify="right", no_wrap=True)
    for study, cost in zip(plan.studies, costs, strict=True):
        table.add_row(study.name, *_cells([study], cost, timed))
    Console(width=120).print(table)
    free = decimal(free_bytes(plan.results.folder))
    print(f"From jobs on, the columns count what is left. {free} of disk is free.")
    for study, cost in zip(plan.studies, costs, strict=True):
        if study.to_train and study.most_runs > study.runs:
            factor = 1 + (study.most_runs - study.runs) / study.to_train
            limits = [f"{study.most_runs:,} runs", decimal(round(cost.bytes * factor))]
            limits += [duration(cost.seconds * factor)] if timed else []
            print(f"That is one round of {study.name}. With all rounds it may come to {listed(limits)}.")
    if timed:
        print(f"Times are for this machine, which has {cpu_count()} cores.")


def _cells(studies: list[PlannedStudy], cost: Cost, timed: bool) -> list[str]:
    runs = sum(study.runs for study in studies)
    done = runs - sum(study.to_train for study in studies)
    counts = [f"{count:,}" for count in (runs, done, cost.jobs, cost.steps)]
    return [*counts, decimal(round(cost.bytes)), f"{cost.files:,}", duration(cost.seconds) if timed else "–"]


def _in_parallel(cost: Cost, study: PlannedStudy) -> Cost:
    """With the seconds spread over the cores, or the GPUs, that the study's jobs can fill."""
    if not study.pending:
        return cost
    recipe = study.arms[0].spec.recipe
    places = len(try_gpus().usable) if study.engine.device == "cuda" else cpu_count() // recipe.threads
    return replace(cost, seconds=cost.seconds / max(min(places // recipe.gpus, cost.jobs), 1))
