"""What the jobs of a call will take: steps, disk, files and, from a short probe, time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from augworth.draw.op import OpContext
from augworth.evaluate import sizes as extent
from augworth.jobs.job import PoolWork, PrepareWork, TrainWork
from augworth.jobs.schedule import Schedule
from augworth.plan import sizing
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.budget import PoolSize
from augworth.plan.plan import PendingRun, PlannedStudy
from augworth.pool.layout import PREVIEW_SAMPLES, PREVIEW_VARIANTS, PoolTask, pixel_bytes
from augworth.train.spec import PROBE_SAMPLES, Pace

# Measured on the embedded studies: a file of metadata, a source's name, and a figure with its copies.
_METADATA_BYTES, _SOURCE_BYTES, _FIGURE_BYTES = 500, 24, 170_000
_START_SECONDS = {"prepare": 2, "pool": 1.5, "train": 4, "aggregate": 6, "report": 1, "download": 0}


@dataclass(frozen=True)
class Forecast:
    study: PlannedStudy
    jobs: int
    steps: int
    bytes: int
    files: int
    seconds: float | None
    """Summed over the jobs; None where the models were not timed."""


def forecasts(schedule: Schedule, pace: Callable[[Arm], Pace], *, timed: bool) -> Iterator[Forecast]:
    """What two studies share is counted for the one that comes first."""
    plan = schedule.plan
    data = {each.path: each for each in plan.data.values()}
    held = dict(schedule.pools.existing)
    for study in schedule.order:
        pending = {each.id: each for each in study.pending}
        jobs = [job for job in schedule.jobs.values() if job.study == study.name]
        total: Any = Counter()
        for job in jobs:
            total.update(seconds=_START_SECONDS[job.work.stage])
            match job.work:
                case PrepareWork(part=None, path=path):
                    total.update(_base(data[path]), seconds=job.seconds * job.threads)
                case PoolWork(part=(0, _), pools=pools):
                    total.update(seconds=job.seconds * job.work.part[1])
                    for task in pools:
                        total.update(_pool(task, data[task.base], held.get(task.path)))
                        held[task.path] = PoolSize(task.variants, task.stored)
                case TrainWork(arms=arms):
                    for runs in ([pending[run.id] for run in arm.runs] for arm in arms):
                        paced = pace(runs[0].arm)
                        for each in runs:
                            total.update(_records(each, paced) | _work(each, paced))
                case _ if job.rule == "aggregate":
                    total.update(_tables(study))
        seconds = total["seconds"] if timed else None
        yield Forecast(
            study, len(jobs), round(total["steps"]), round(total["bytes"]), round(total["files"]), seconds
        )


def _base(data: SurveyedDataset) -> dict[str, Any]:
    sizes, block = data.survey.sizes, sizing.block_bytes(data) // data.survey.form.nbytes
    files = 5 + sum(math.ceil(samples / block) + 5 for samples in sizes.values())
    return {"bytes": sizing.base_bytes(data) + sum(sizes.values()) * (4 + _SOURCE_BYTES), "files": files}


def _pool(task: PoolTask, data: SurveyedDataset, held: PoolSize | None) -> dict[str, Any]:
    form, samples, before = data.survey.form, data.train_samples, held or PoolSize()
    context = OpContext(form.kind, form.shape, task.spec.shape, ())
    draws = [np.zeros(1, np.int32), np.zeros(1, np.float32)]
    for op in task.spec.augmentation.ops:
        for choice in op.choices():
            optional = {"applied": np.zeros(1, bool)} if choice is not op or op.p < 1 else {}
            draws += (choice.draw(np.zeros(1, np.uint64), context) | optional).values()
    variants, stored = max(task.variants - before.variants, 0), max(task.stored - before.stored, 0)
    blocks = math.ceil(samples / (sizing.block_bytes(data) // form.nbytes))
    chunks = variants * len(draws) + stored * blocks
    size = stored * pixel_bytes(form, task.spec.shape, samples) + variants * samples * sum(
        d.itemsize for d in draws
    )
    fixed = 0 if held else len(draws) + 9
    if task.stored < task.variants and before.stored == before.variants:
        previews = min(PREVIEW_VARIANTS, task.variants)
        size, chunks = (
            size + previews * pixel_bytes(form, task.spec.shape, PREVIEW_SAMPLES),
            chunks + previews + 1,
        )
    size += fixed * _METADATA_BYTES + 55 * chunks + (0 if held else samples * (4 + _SOURCE_BYTES))
    return {"bytes": size, "files": chunks + fixed}


def _records(pending: PendingRun, pace: Pace) -> dict[str, Any]:
    survey, spec = pending.arm.data.survey, pending.arm.spec
    form, classes, baseline = survey.form, survey.classes, spec.regime == "none"
    shrink = 1 if form.kind == "points" else min(extent.SHEET_SIDE / min(form.view[:2]), 1) ** 2
    examples = (1 + extent.EXAMPLE_VARIANTS) * extent.example_samples(form)
    sheet = pixel_bytes(form, form.view, examples) * shrink + 4000
    size = len(pending.probes) * (600 + sheet * (pending.seed == 0))
    files = len(pending.probes) * (1 + (pending.seed == 0))
    if pending.trains:
        held_out = sum(survey.sizes.values()) - survey.sizes["train"]
        size += 3000 + 12 * classes + 57 * spec.recipe.epochs + held_out * (6 if classes <= 128 else 8)
        size += extent.has_plane(form, classes) * (2 * extent.PLANE_SIDE**2 * classes + 2000)
        size += baseline * pace.weight_bytes
        files += 2 + baseline
    return {"bytes": size, "files": files}


def _work(pending: PendingRun, pace: Pace) -> dict[str, Any]:
    spec, samples, tested = pending.arm.spec, pending.arm.samples, pending.arm.data.survey.sizes["test"]
    epochs, measured = spec.recipe.epochs, samples + tested
    seconds = measured * (len(pending.probes) * (pace.forward + pace.render) + pace.forward)
    if not pending.trains:
        return {"seconds": seconds}
    probed = epochs * min(samples, PROBE_SAMPLES) * (2 if spec.k else 1)
    predicted = probed + 2 * min(tested, extent.LINEARITY_PAIRS) + measured * bool(spec.k)
    renders = (spec.regime == "mrr") * (spec.augment_prob or 0) + bool(spec.base_augmentation)
    seconds += 0.02 + predicted * pace.forward + epochs * samples * renders * pace.render
    seconds += epochs * spec.visits(samples) * pace.train / spec.recipe.gpus
    return {"seconds": seconds, "steps": spec.steps(samples)}


def _tables(study: PlannedStudy) -> dict[str, Any]:
    if study.outline.folder.exists():
        return {}
    settings = {(arm.data.name, arm.model) for arm in study.arms}
    pictured = {arm.data.name for arm in study.arms if arm.data.survey.form.kind != "points"}
    figures = 5 + len(settings) + len(pictured) * (1 + len(study.outline.augmentations))
    return {"bytes": figures * _FIGURE_BYTES + 400 * study.runs, "files": 2 * figures + 10}
