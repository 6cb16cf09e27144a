"""`augworth plan`."""

from dataclasses import replace

from joblib import cpu_count
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from augworth.jobs.forecast import Cost, Forecaster
from augworth.jobs.forecast.waiting import wall_seconds
from augworth.jobs.schedule import Schedule
from augworth.plan.gpus import try_gpus
from augworth.plan.plan import Plan
from augworth.plan.planned import PlannedStudy
from augworth.plan.pools import free_bytes
from augworth.text import duration

_COLUMNS = ("runs", "done", "jobs", "steps", "disk", "files", "time")


class Forecast:
    """What a call will take, with its seconds as those that one waits on this machine."""

    def __init__(self, plan: Plan, *, timed: bool) -> None:
        self._schedule = Schedule(plan, cpu_count()).add_rounds()
        self._forecaster = forecaster = Forecaster(self._schedule, timed=timed)
        first = {study.name: forecaster.cost(study) for study in plan.studies}
        searches = {study.name: self._later(study) for study in plan.studies if _searches(plan, study)}
        self.transforms = forecaster.tally.transforms()
        self.studies = {
            name: replace(cost, seconds=self._waiting(name)) + searches.get(name, Cost())
            for name, cost in first.items()
        }
        """Of a search, all rounds; under `seeds: auto`, the next one."""
        self.total = sum(
            searches.values(), replace(sum(first.values(), Cost()), seconds=self._waiting(*first))
        )
        self.most = {
            study.name: self.studies[study.name] + self._later(study)
            for study in plan.studies
            if study.pending and study.most_runs > study.runs and study.name not in searches
        }
        """For `seeds: auto`, with all the rounds that it may take."""

    def _waiting(self, *studies: str) -> float:
        jobs = [job for job in self._schedule.jobs.values() if job.study in studies]
        gpus = len(try_gpus().usable) if any(job.gpus for job in jobs) else 0
        return wall_seconds(jobs, self._forecaster.job_seconds, cpu_count(), gpus)

    def _later(self, study: PlannedStudy) -> Cost:
        recipe = study.arms[0].spec.recipe
        places = len(try_gpus().usable) if study.engine.device == "cuda" else cpu_count() // recipe.threads
        return self._forecaster.later(study, max(places // recipe.gpus, 1))


def show_forecast(plan: Plan, *, timed: bool) -> None:
    print(plan.opening())
    # A study bound for a cluster's GPUs can be counted here, but not timed.
    timed &= all(study.engine.device == "cpu" or try_gpus().usable for study in plan.studies if study.pending)
    forecast = Forecast(plan, timed=timed)

    table = Table(box=box.SIMPLE, show_footer=True)
    table.add_column("study", "total", no_wrap=True)
    for title, total in zip(_COLUMNS, _cells(plan, plan.studies, forecast.total, timed), strict=True):
        table.add_column(title, total, justify="right", no_wrap=True)
    for study in plan.studies:
        table.add_row(study.name, *_cells(plan, [study], forecast.studies[study.name], timed))
    Console(width=120).print(table)
    free = decimal(free_bytes(plan.results.folder))
    print(f"From jobs on, the columns count what is left. {free} of disk is free.")
    for name, most in forecast.most.items():
        study, least = plan.study(name), forecast.studies[name]
        time = f", in {duration(least.seconds)} to {duration(most.seconds)}" if timed else ""
        print(
            f"That is one round of {name}. Until its verdicts are settled it takes {study.runs:,} to "
            f"{study.most_runs:,} runs and {decimal(round(least.bytes))} to {decimal(round(most.bytes))}{time}."
        )
    for name, variants, seconds in forecast.transforms:
        each = f"{1000 * seconds:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"
        time = f", at {each} each: {duration(variants * seconds)} on one core" if timed else ""
        print(f"{name} runs your transform for {variants:,} variants{time}.")
    if timed:
        print(f"Times are for `snakemake --cores all` on this machine, which has {cpu_count()} cores.")


def _searches(plan: Plan, study: PlannedStudy) -> bool:
    return plan.config.studies[study.name].choose is not None


def _cells(plan: Plan, studies: list[PlannedStudy], cost: Cost, timed: bool) -> list[str]:
    runs = sum(study.most_runs if _searches(plan, study) else study.runs for study in studies)
    done = sum(study.runs - study.to_train for study in studies)
    counts = [f"{count:,}" for count in (runs, done, cost.jobs, cost.steps)]
    return [*counts, decimal(round(cost.bytes)), f"{cost.files:,}", duration(cost.seconds) if timed else "–"]
