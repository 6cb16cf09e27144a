"""Adding up what a schedule's jobs take, and what later rounds may add."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from augworth.evaluate.sizes import EXAMPLE_VARIANTS, example_samples
from augworth.jobs.forecast import disk
from augworth.jobs.forecast.disk import Cost
from augworth.jobs.forecast.embeddings import EmbeddingCount
from augworth.jobs.forecast.later import later_runs, runs_of
from augworth.jobs.forecast.paces import Paces
from augworth.jobs.job import CollectWork, HeldOutWork, Job, PoolWork, PrepareWork, TrainWork, TrialWork
from augworth.jobs.packing import job_seconds
from augworth.jobs.schedule import Schedule
from augworth.plan import cost
from augworth.plan.arms import Arm
from augworth.plan.cost import Pace
from augworth.plan.plan import PendingRun, PlannedStudy
from augworth.plan.pools import PoolSize
from augworth.pool.layout import PoolTask, pixel_bytes
from augworth.prepare.variants.pixels import decoded_folder
from augworth.render.spec import AugmentationSpec

# Under Snakemake, measured on the embedded studies.
_START_SECONDS = {"prepare": 2, "pool": 1.5, "train": 4, "collect": 6, "held_out": 1, "trial": 3}
_RUNS_PER_LATER_JOB = 4
_TRIAL_CALLS, _LONGEST_TRIAL = 512, 20


class TransformCost(NamedTuple):
    """An augmentation that calls the user's code: how many variants it is to make, and the seconds for each."""

    name: str
    variants: int
    seconds: float


class Forecaster:
    """Adds up a schedule's costs. With `timed`, each distinct model and augmentation is timed once."""

    def __init__(self, schedule: Schedule, *, timed: bool) -> None:
        self._schedule, self._plan = schedule, schedule.plan
        self._paces = paces = Paces(self._plan.results.cache, timed=timed)
        self._stores = {data.path: data for data in self._plan.surveyed()}
        self._pools = dict(schedule.pools.existing)
        self._embeddings = EmbeddingCount(lambda spec, arm: paces.augmentation(spec, arm).variety)
        self._called: Counter[tuple[str, float]] = Counter()
        self._decoded: dict[Path, int] = {}
        self._filling = Cost()
        """Of the pools that the current job has a part of."""
        self.job_seconds: dict[str, tuple[float, float]] = {}
        """For each job that has been counted: its start-up, and its work on one core."""

    def pace(self, arm: Arm) -> Pace:
        """The arm's pace on this machine."""
        return self._paces.pace(arm)

    def _measure(self, arm: Arm) -> tuple[None, Pace]:
        return None, self.pace(arm)

    def cost(self, study: PlannedStudy) -> Cost:
        """Of the study's current round. What two studies share is counted for the one whose job does it."""
        self._note_finished(study)
        total = Cost()
        for job in (job for job in self._schedule.jobs.values() if job.study == study.name):
            work, start = sum(self._work(job, study), Cost()), self._start(job, study)
            self.job_seconds[job.key] = start, work.seconds
            total += work + Cost(jobs=1, seconds=start)
        return total

    def later_rounds(self, study: PlannedStudy) -> Cost:
        """After `cost`: the rest of a search, or all that `seeds: auto` may add."""
        runs = later_runs(study, self._plan.config.studies[study.name])
        total = Cost()
        for run in runs:
            arm, k = run.arm, run.arm.spec.k
            if arm.spec.regime == "lrr":
                path = self._plan.results.pool(arm, run.seed)
                task = PoolTask(
                    path=path, base=arm.data.path, spec=arm.pool, seed=run.seed, variants=k, stored=k
                )
                total += self._pool(arm, task)
            total += self._run(run)
        if not runs:
            return total
        longest = job_seconds(total.seconds, slow_start=study.engine.device == "cuda")
        jobs = round(max(total.seconds / longest, min(len(runs) / _RUNS_PER_LATER_JOB, len(study.arms)), 1))
        start = _START_SECONDS["train"] + self._imports([runs[-1].arm])
        return total + Cost(jobs=jobs, seconds=jobs * start)

    def transforms(self) -> list[TransformCost]:
        """Of all that has been counted so far."""
        return [
            TransformCost(name, round(count), seconds)
            for (name, seconds), count in self._called.items()
            if count
        ]

    def _note_finished(self, study: PlannedStudy) -> None:
        """Finished runs have filled the cache of embeddings, unless that has been deleted since."""
        results = self._plan.results
        for arm in study.arms if study.pending else ():
            if any(folder.exists() for folder in results.embeddings([arm])):
                seeds = [seed for seed, run_id in arm.run_ids.items() if run_id in results.finished]
                for run in runs_of(arm, seeds, with_probes=False):
                    self._embeddings.add(run, 0)

    def _start(self, job: Job, study: PlannedStudy) -> float:
        start = _START_SECONDS.get(job.work.stage, 0)
        match job.work:
            case TrialWork(dataset=dataset):
                return start + self._imports([arm for arm in study.arms if arm.data.source == dataset])
            case TrainWork(arms=tasks):
                specs = [task.spec for task in tasks]
                return start + self._imports([arm for arm in study.arms if arm.spec in specs])
            case PoolWork(pools=tasks):
                arms = [self._arm_of(task, study) for task in tasks]
                return start + max(self._paces.augmentation(arm.pool.augmentation, arm).start for arm in arms)
        return start

    def _imports(self, arms: list[Arm]) -> float:
        """The seconds to load these arms' models, and the workers of those transforms that run during training."""
        paces = self._paces
        rendered = [
            (spec, arm)
            for arm in arms
            for spec in arm.rendered
            if not (spec.kept and spec is arm.spec.augmentation)
        ]
        workers = max((paces.augmentation(*pair).start for pair in rendered), default=0)
        return workers + max((paces.model(arm).start for arm in arms), default=0)

    def _work(self, job: Job, study: PlannedStudy) -> Iterator[Cost]:
        match job.work:
            case TrialWork(augmentations=augmentations):
                arm = next(arm for arm in study.arms if arm.data.source == job.work.dataset)
                tried = (
                    self._paces.augmentation(spec, arm)
                    for spec in augmentations
                    if spec.code and not spec.kept
                )
                yield Cost(seconds=sum(min(_TRIAL_CALLS * each.seconds, _LONGEST_TRIAL) for each in tried))
            case PrepareWork(waveform_ops=[_, *_] as ops, stores=stores):
                folds = [self._stores[path] for path in stores]
                yield disk.waveforms(folds, ops) + Cost(seconds=self._paces.decoding(folds[0]))
            case PrepareWork(part=None, stores=stores):
                yield Cost(seconds=self._paces.decoding(self._stores[next(iter(stores))]))
                yield from (disk.base_store(self._stores[path]) for path in stores)
            case HeldOutWork(stores=stores):
                datasets = {self._stores[store.base].name: self._stores[store.base] for store in stores}
                yield Cost(seconds=sum(map(self._paces.decoding, datasets.values())))
            case PoolWork(part=(part, parts), pools=tasks):
                if not part:
                    self._filling = sum(
                        (self._pool(self._arm_of(task, study), task) for task in tasks), Cost()
                    )
                    yield replace(self._filling, seconds=0)
                yield Cost(seconds=self._filling.seconds / parts)
            case TrainWork(arms=arms):
                pending = {run.id: run for run in study.pending}
                for run in (run for arm in arms for run in arm.runs):
                    unstored = 1 - run.pool.stored / run.pool.variants if run.pool else 0
                    yield self._run(replace(pending[run.id], probes=run.probes), unstored)
            case CollectWork():
                yield disk.tables(study)

    def _arm_of(self, task: PoolTask, study: PlannedStudy) -> Arm:
        with_k = (arm for arm in study.arms if arm.spec.regime == "lrr" and arm.spec.k == task.variants)
        return next(arm for arm in with_k if arm.pool == task.spec)

    def _pool(self, arm: Arm, task: PoolTask) -> Cost:
        before = self._pools.get(task.path, PoolSize())
        self._pools[task.path] = PoolSize(
            max(task.variants, before.variants), max(task.stored, before.stored)
        )
        new = {
            "variants": max(task.variants - before.variants, 0),
            "stored": max(task.stored - before.stored, 0),
        }
        self._note_calls(arm.augmentation, task.spec.augmentation, arm, new["stored"] * arm.samples)
        seconds = cost.pool_seconds(arm, task.model_copy(update=new), self.pace(arm))
        return disk.pool(task, arm.data, before) + Cost(seconds=seconds) + self._decoding_files(arm)

    def _decoding_files(self, arm: Arm) -> Cost:
        """Ready-made variants are decoded once for all seeds and folds, about as fast as the dataset's own files."""
        ties, data = arm.pool.augmentation.ties, arm.data
        if not ties:
            return Cost()
        if ties not in self._decoded:
            kept = decoded_folder(ties, data.info.spec).glob("*.bin")
            self._decoded[ties] = sum(file.stat().st_size for file in kept) // data.info.form.nbytes
        new = max(disk.decoded_files(ties, data, arm.spec.k) - self._decoded[ties], 0)
        self._decoded[ties] += new
        seconds = self._paces.decoding(data) / sum(data.info.sizes.values())
        return Cost(bytes=new * data.info.form.nbytes, seconds=new * seconds)

    def _run(self, run: PendingRun, unstored: float = 0) -> Cost:
        """`unstored` is the share of its pool's variants that it renders again."""
        arm, spec, model = run.arm, run.arm.spec, self._paces.model(run.arm)
        pace = self.pace(arm)._replace(embed=0)
        total = disk.records(run, model.weight_bytes)
        if run.trains:
            again = unstored * cost.variant_visits(arm)
            total += Cost(seconds=cost.run_seconds(arm, pace) + again * pace.render)
            self._note_training_calls(arm, again)
        total = sum(self._probes(run, pace), total)
        if spec.model.is_frozen:
            passes, kept = self._embeddings.add(run, model.embedding_batch)
            total += Cost(seconds=passes * model.pace.embed, bytes=kept * model.embedding_bytes)
        return total

    def _probes(self, run: PendingRun, pace: Pace) -> Iterable[Cost]:
        arm, form = run.arm, run.arm.data.info.form
        for probe in run.probes:
            spec = probe.augmentation
            render, variants = self._paces.augmentation(spec, arm).seconds, cost.air_variants(arm, spec)
            examples = EXAMPLE_VARIANTS * example_samples(form) if run.seed == 0 and not spec.kept else 0
            self._note_calls(probe.name, spec, arm, variants + examples)
            yield Cost(
                seconds=cost.probe_seconds(arm, pace._replace(render=render), spec) + examples * render
            )
            if spec.kept:
                yield Cost(files=4, bytes=pixel_bytes(form, arm.spec.variant_shape(form), variants))

    def _note_training_calls(self, arm: Arm, again: float) -> None:
        spec = arm.spec
        if own := spec.augmentation:
            fresh = (0 if own.kept else cost.air_variants(arm, own)) + again
            self._note_calls(
                arm.augmentation, own, arm, fresh + (cost.variant_visits(arm) if spec.regime == "mrr" else 0)
            )
        if spec.base_augmentation:
            visits = spec.recipe.epochs * spec.visits(arm.samples)
            self._note_calls("The base augmentation", spec.base_augmentation, arm, visits)

    def _note_calls(self, name: str, spec: AugmentationSpec, arm: Arm, variants: float) -> None:
        if spec.code:
            self._called[name, self._paces.augmentation(spec, arm).seconds] += round(variants)
