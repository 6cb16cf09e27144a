"""What the jobs of a call will take: steps, disk, files and, from a short trial, time."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np

from augworth.draw.op import OpContext
from augworth.evaluate import sizes
from augworth.jobs.job import CollectWork, PoolWork, PrepareWork, TrainWork
from augworth.jobs.schedule import Schedule
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.cost import Pace
from augworth.plan.plan import PendingRun, PlannedStudy
from augworth.plan.pools import PoolSize
from augworth.pool.layout import PREVIEW_SAMPLES, PREVIEW_VARIANTS, PoolTask, pixel_bytes

# All measured on the embedded studies.
_START_SECONDS = {"prepare": 2, "pool": 1.5, "train": 4, "collect": 6, "held_out": 1, "trial": 5}
_METADATA_BYTES, _MANIFEST_LINE_BYTES, _LABEL_AND_SOURCE_BYTES = 500, 55, 28
_RUN_RECORD_BYTES, _PROBE_RECORD_BYTES, _ARRAYS_HEADER_BYTES = 3000, 600, 4000
_CLASS_NAME_BYTES, _EPOCH_LOSSES_BYTES, _PREDICTION_BYTES = 12, 57, 6
_FIGURE_BYTES, _TABLE_ROW_BYTES = 170_000, 400
_BASE_FILES, _SPLIT_FILES, _POOL_FILES, _TABLE_FILES, _STUDY_FIGURES = 5, 5, 9, 10, 5


@dataclass(frozen=True)
class Cost:
    """What some work takes. `seconds` are summed over its jobs."""

    jobs: int = 0
    steps: int = 0
    bytes: float = 0
    files: int = 0
    seconds: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


class Forecaster:
    """Adds up a schedule's costs. With `timed`, each distinct model and augmentation is timed once."""

    def __init__(self, schedule: Schedule, *, timed: bool) -> None:
        self._schedule, self._timed = schedule, timed
        self._stores = {data.path: data for data in schedule.plan.surveyed()}
        self._pools = dict(schedule.pools.existing)
        self._models: dict[str, tuple[int, float, float]] = {}
        self._renders: dict[str, float] = {}

    def cost(self, study: PlannedStudy) -> Cost:
        """What two studies share is counted for the one whose job does it."""
        return sum(self._costs(study), Cost())

    def _costs(self, study: PlannedStudy) -> Iterator[Cost]:
        pending = {run.id: run for run in study.pending}
        for job in (job for job in self._schedule.jobs.values() if job.study == study.name):
            yield Cost(jobs=1, seconds=_START_SECONDS.get(job.work.stage, 0))
            match job.work:
                case PrepareWork(part=None, stores=stores):
                    yield Cost(seconds=job.seconds * job.threads)
                    yield from (_base_store(self._stores[path]) for path in stores)
                case PoolWork(part=(0, parts), pools=tasks):
                    yield Cost(seconds=job.seconds * parts)
                    yield from map(self._pool, tasks)
                case TrainWork(arms=arms):
                    for arm in arms:
                        weight_bytes, pace = self._measure(pending[arm.runs[0].id].arm)
                        yield from (_run(pending[run.id], weight_bytes, pace) for run in arm.runs)
                case CollectWork():
                    yield _tables(study)

    def _measure(self, arm: Arm) -> tuple[int, Pace]:
        """The size of the model's weights, and the arm's pace on this machine."""
        from augworth.jobs import timing

        spec, form, classes = arm.spec, arm.data.info.form, arm.data.info.classes
        model = str((spec.model, form, classes, spec.recipe.batch_size, spec.side_by_side))
        if model not in self._models:
            train, predict = timing.model_seconds(spec, form, classes) if self._timed else (0, 0)
            self._models[model] = timing.weight_bytes(spec, form, classes), train, predict
        weight_bytes, train, predict = self._models[model]
        render = 0.0
        for augmentation in filter(None, [spec.augmentation, spec.base_augmentation]):
            key = str((augmentation, form))
            if key not in self._renders:
                self._renders[key] = timing.render_seconds(augmentation, form) if self._timed else 0
            render += self._renders[key]
        return weight_bytes, Pace(train, predict, render)

    def _pool(self, task: PoolTask) -> Cost:
        """What growing a pool to `task` adds to it."""
        data, before = self._stores[task.base], self._pools.get(task.path, PoolSize())
        self._pools[task.path] = PoolSize(task.variants, task.stored)
        form, shape, samples = data.info.form, task.spec.shape, data.train_samples
        draws = _draw_bytes(task, data)

        # A variant has one chunk for each drawn parameter and, if it is stored, one for each block.
        new_variants = max(task.variants - before.variants, 0)
        cost = _chunks(new_variants * len(draws), new_variants * samples * sum(draws))
        new_stored = max(task.stored - before.stored, 0)
        cost += _chunks(new_stored * data.blocks(samples), new_stored * pixel_bytes(form, shape, samples))

        runs_out_of_budget = task.stored < task.variants and before.stored == before.variants
        if runs_out_of_budget:
            previews = min(PREVIEW_VARIANTS, task.variants)
            cost += _chunks(previews + 1, previews * pixel_bytes(form, shape, PREVIEW_SAMPLES))
        if not before.variants:
            files = len(draws) + _POOL_FILES
            cost += Cost(files=files, bytes=files * _METADATA_BYTES + samples * _LABEL_AND_SOURCE_BYTES)
        return cost


def _chunks(count: int, nbytes: int) -> Cost:
    return Cost(files=count, bytes=nbytes + count * _MANIFEST_LINE_BYTES)


def _draw_bytes(task: PoolTask, data: SurveyedDataset) -> list[int]:
    """The size of each parameter that one variant of one sample keeps."""
    form = data.info.form
    context = OpContext(form.kind, form.shape, task.spec.shape, ())
    partner_and_weight = [4, 4]
    parameters = []
    for op in task.spec.augmentation.ops:
        for choice in op.choices():
            drawn = choice.draw(np.zeros(1, np.uint64), context)
            if choice is not op or op.p < 1:
                drawn["applied"] = np.zeros(1, bool)
            parameters += [values.itemsize for values in drawn.values()]
    return partner_and_weight + parameters


def _base_store(data: SurveyedDataset) -> Cost:
    splits = data.info.sizes.values()
    return Cost(
        bytes=data.nbytes + sum(splits) * _LABEL_AND_SOURCE_BYTES,
        files=_BASE_FILES + sum(_SPLIT_FILES + data.blocks(samples) for samples in splits),
    )


def _run(run: PendingRun, weight_bytes: int, pace: Pace) -> Cost:
    info, spec, probes = run.arm.data.info, run.arm.spec, len(run.probes)
    cost = Cost(seconds=run.seconds(pace), files=probes, bytes=probes * _PROBE_RECORD_BYTES)
    if run.seed == 0:
        cost += Cost(files=probes, bytes=probes * _example_bytes(run.arm.data))
    if not run.trains:
        return cost
    held_out = sum(info.sizes.values()) - info.sizes["train"]
    record = _RUN_RECORD_BYTES + info.classes * _CLASS_NAME_BYTES + spec.recipe.epochs * _EPOCH_LOSSES_BYTES
    cost += Cost(steps=spec.steps(run.arm.samples), files=2, bytes=record + held_out * _PREDICTION_BYTES)
    if sizes.has_plane(info.form, info.classes):
        cost += Cost(
            bytes=np.float16().nbytes * sizes.PLANE_SIDE**2 * info.classes + _ARRAYS_HEADER_BYTES / 2
        )
    if spec.regime == "none":
        cost += Cost(files=1, bytes=weight_bytes)
    return cost


def _example_bytes(data: SurveyedDataset) -> float:
    """Of the originals and variants that seed 0's probe record keeps for the contact sheet."""
    form = data.info.form
    nbytes = pixel_bytes(form, form.view, (1 + sizes.EXAMPLE_VARIANTS) * sizes.example_samples(form))
    is_picture = form.kind in ("image", "spectrogram")
    zoom = min(sizes.SHEET_SIDE / min(form.view[:2]), 1) if is_picture else 1
    return _ARRAYS_HEADER_BYTES + nbytes * math.pow(zoom, 2)


def _tables(study: PlannedStudy) -> Cost:
    if study.outline.folder.exists():
        return Cost()
    experiments = {(arm.data.name, arm.model) for arm in study.arms}
    pictured = {arm.data.name for arm in study.arms if arm.data.info.form.kind != "points"}
    figures = _STUDY_FIGURES + len(experiments) + len(pictured) * (1 + len(study.outline.augmentations))
    return Cost(
        bytes=figures * _FIGURE_BYTES + study.runs * _TABLE_ROW_BYTES, files=2 * figures + _TABLE_FILES
    )
