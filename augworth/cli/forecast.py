"""`augworth plan`."""

from collections.abc import Callable

from joblib import cpu_count
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from augworth.jobs.forecast import Forecast, forecasts
from augworth.jobs.schedule import Schedule
from augworth.plan.arms import Arm
from augworth.plan.budget import free_bytes
from augworth.plan.gpus import try_gpus
from augworth.plan.plan import Plan
from augworth.text import duration
from augworth.train.spec import Pace


def show_forecast(plan: Plan, *, probe: bool) -> None:
    print(plan.opening())
    # A study bound for a cluster's GPUs can be counted here, but not timed.
    timed = probe and all(
        study.engine.device == "cpu" or try_gpus().usable for study in plan.studies if study.pending
    )
    rows = list(forecasts(Schedule(plan).add_everything(), pacer(timed=timed), timed=timed))
    table = Table(box=box.SIMPLE, show_footer=True)
    totals = _cells(rows)
    table.add_column("study", "total", no_wrap=True)
    for title, total in zip(("runs", "done", "jobs", "steps", "disk", "files", "time"), totals, strict=True):
        table.add_column(title, total, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(row.study.name, *_cells([row]))
    Console(width=120).print(table)
    print(
        f"From jobs on, the columns count what is left. {decimal(free_bytes(plan.results.folder))} of disk is free."
    )
    if timed:
        print(f"Times are for this machine, which has {cpu_count()} cores.")


def _cells(rows: list[Forecast]) -> list[str]:
    runs, left = sum(row.study.runs for row in rows), sum(row.study.to_train for row in rows)
    counts = [runs, runs - left, sum(row.jobs for row in rows), sum(row.steps for row in rows)]
    time = "–" if any(row.seconds is None for row in rows) else duration(sum(map(_wall_seconds, rows)))
    return [
        *(f"{n:,}" for n in counts),
        decimal(sum(r.bytes for r in rows)),
        f"{sum(r.files for r in rows):,}",
        time,
    ]


def _wall_seconds(row: Forecast) -> float:
    recipe = row.study.arms[0].spec.recipe
    places = len(try_gpus().usable) if row.study.engine.device == "cuda" else cpu_count() // recipe.threads
    return (row.seconds or 0) / max(min(places // recipe.gpus, row.jobs), 1)


def pacer(*, timed: bool) -> Callable[[Arm], Pace]:
    """Each distinct model and augmentation is timed once."""
    models: dict[str, tuple[int, float, float]] = {}
    renders: dict[str, float] = {}

    def measure(arm: Arm) -> Pace:
        from augworth.jobs import timing as pace

        spec, form, classes = arm.spec, arm.data.survey.form, arm.data.survey.classes
        model = str((spec.model, form, classes, spec.recipe.batch_size, spec.side_by_side))
        if model not in models:
            train, forward = pace.model_seconds(spec, form, classes) if timed else (0, 0)
            models[model] = pace.weight_bytes(spec, form, classes), train, forward
        render = 0.0
        for augmentation in filter(None, [spec.augmentation, spec.base_augmentation]) if timed else ():
            if (key := str((augmentation, form))) not in renders:
                renders[key] = pace.render_seconds(augmentation, form)
            render += renders[key]
        return Pace(*models[model], render)

    return measure
