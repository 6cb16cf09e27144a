"""Adding up what a schedule's jobs take, and what later rounds may add."""

from collections.abc import Iterator
from dataclasses import replace

from augworth.jobs.forecast import disk
from augworth.jobs.forecast.disk import Cost
from augworth.jobs.forecast.later import later_rounds, runs_of
from augworth.jobs.forecast.paces import Paces
from augworth.jobs.forecast.tally import Tally
from augworth.jobs.job import CollectWork, HeldOutWork, Job, PoolWork, PrepareWork, TrainWork, TrialWork
from augworth.jobs.packing import TRAINING_START_SECONDS
from augworth.jobs.schedule import Schedule
from augworth.plan.arms import Arm
from augworth.plan.cost import Pace
from augworth.plan.planned import PendingRun, PlannedStudy
from augworth.pool.layout import PoolTask
from augworth.prepare.decode.audio import AudioKeys

# What a job takes under Snakemake before it does any work, in imports of the training code.
_START_UP = {
    "prepare": 0.7,
    "pool": 0.7,
    "train": TRAINING_START_SECONDS,
    "collect": 3.0,
    "held_out": 0.6,
    "trial": 1.2,
}
_FIGURES_PER_ARM = 0.05
_PLANNING_A_ROUND = 0.5
_TRIAL_CALLS, _LONGEST_TRIAL = 512, 20


class Forecaster:
    """Adds up a schedule's costs. With `timed`, each distinct model and augmentation is timed once."""

    def __init__(self, schedule: Schedule, *, timed: bool) -> None:
        self._schedule, self._plan = schedule, schedule.plan
        self._paces = Paces(self._plan.results.cache, timed=timed)
        self._stores = {data.path: data for data in self._plan.surveyed()}
        self.tally = Tally(self._paces, schedule.pools.existing)
        self._filling = Cost()
        """Of the pools that the current job has a part of."""
        self.job_seconds: dict[str, tuple[float, float]] = {}
        """For each job that has been counted: its start-up, and its work on one core."""

    def pace(self, arm: Arm) -> Pace:
        """The arm's pace on this machine."""
        return self._paces.pace(arm)

    def cost(self, study: PlannedStudy) -> Cost:
        """Of the study's current round. What two studies share is counted for the one whose job does it."""
        self._note_finished(study)
        total = Cost()
        for job in (job for job in self._schedule.jobs.values() if job.study == study.name):
            work, start = sum(self._work(job, study), Cost()), self._start(job, study)
            self.job_seconds[job.key] = start, work.seconds
            total += work + Cost(jobs=1, seconds=start)
        return total

    def later(self, study: PlannedStudy, places: int) -> Cost:
        """After `cost`: the rest of a search, or all that `seeds: auto` may add.

        Its seconds are those that one waits, where `places` jobs train at once.
        """
        total, unit = Cost(), self._paces.importing
        for runs in later_rounds(study, self._plan.config.studies[study.name]):
            length = self._schedule.job_length(study, sum(map(PendingRun.seconds, runs)))
            regimes = dict.fromkeys(run.arm.spec.regime for run in runs)
            alike = ([run for run in runs if run.arm.spec.regime == regime] for regime in regimes)
            jobs = [
                self._later_job(pack) for each in alike for pack in length.packs(each, PendingRun.seconds)
            ]
            together = sum(jobs, Cost())
            waiting = max(together.seconds / places, *(job.seconds for job in jobs))
            total += replace(together, seconds=waiting + _PLANNING_A_ROUND * unit)
        return total

    def _later_job(self, runs: list[PendingRun]) -> Cost:
        """With the pools that it reads."""
        total = Cost(
            jobs=1, seconds=_START_UP["train"] * self._paces.importing + self._imports([runs[0].arm])
        )
        for run in runs:
            arm, seed, k = run.arm, run.seed, run.arm.spec.k
            if arm.spec.regime == "lrr":
                path = self._plan.results.pool(arm, seed)
                task = PoolTask(path=path, base=arm.data.path, spec=arm.pool, seed=seed, variants=k, stored=k)
                total += self.tally.pool(arm, task)
            total += self.tally.run(run)
        return total

    def _note_finished(self, study: PlannedStudy) -> None:
        """Finished runs have filled the cache of embeddings, unless that has been deleted since."""
        results = self._plan.results
        for arm in study.arms if study.pending else ():
            if any(folder.exists() for folder in results.embeddings([arm])):
                seeds = [seed for seed, run_id in arm.run_ids.items() if run_id in results.finished]
                for run in runs_of(arm, seeds, with_probes=False):
                    self.tally.note_finished(run)

    def _start(self, job: Job, study: PlannedStudy) -> float:
        unit = self._paces.importing
        start = _START_UP.get(job.work.stage, 0) * unit
        match job.work:
            case PrepareWork(dataset=AudioKeys()):
                # Spectrograms are taken with torch.
                return start + unit
            case CollectWork():
                arms_drawn = {(arm.augmentation, arm.spec.k) for arm in study.arms}
                return start + _FIGURES_PER_ARM * len(arms_drawn) * unit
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
            case TrialWork(dataset=dataset, augmentations=specs):
                arm = next(arm for arm in study.arms if arm.data.source == dataset)
                tried = [self._paces.augmentation(spec, arm) for spec in specs if spec.code and not spec.kept]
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
                    pools = (self.tally.pool(self._arm_of(task, study), task) for task in tasks)
                    self._filling = sum(pools, Cost())
                    yield replace(self._filling, seconds=0)
                yield Cost(seconds=self._filling.seconds / parts)
            case TrainWork(arms=arms):
                pending = {run.id: run for run in study.pending}
                for run in (run for arm in arms for run in arm.runs):
                    unstored = 1 - run.pool.stored / run.pool.variants if run.pool else 0
                    yield self.tally.run(replace(pending[run.id], probes=run.probes), unstored)
            case CollectWork():
                yield disk.tables(study)

    def _arm_of(self, task: PoolTask, study: PlannedStudy) -> Arm:
        with_k = (arm for arm in study.arms if arm.spec.regime == "lrr" and arm.spec.k == task.variants)
        return next(arm for arm in with_k if arm.pool == task.spec)
