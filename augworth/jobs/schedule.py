"""The jobs for what is pending, and which waits for which."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from augworth.draw.ops.custom import uses_gpu
from augworth.draw.sound.planning import is_prepared, waveform_ops
from augworth.jobs.job import (
    CollectWork,
    DownloadWork,
    HeldOutWork,
    Job,
    PoolWork,
    PrepareWork,
    StoreTask,
    TrainWork,
    TrialWork,
    Work,
    job_file,
)
from augworth.jobs.packing import balanced_seconds, job_seconds, packs, parts_of
from augworth.jobs.tables import describe
from augworth.plan import cost
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.description import StudyDescription, read_contents
from augworth.plan.gpus import try_gpus
from augworth.plan.plan import PendingRun, Plan, PlannedStudy
from augworth.plan.pools import PoolBudget
from augworth.pool.layout import PoolTask
from augworth.prepare.own_data import OwnData
from augworth.store.base import complete_marker
from augworth.store.identity import digest
from augworth.text import counted, listed
from augworth.train.spec import ArmTask, RunTask

# Rules by rising priority: the longest chain goes first, or its end would run alone.
_RULES = ("other", "train_lrr", "pool", "prepare", "try_batch", "aggregate")
_COSTLIEST_CLASS = 12
_SHARED_DECODING_SECONDS, _LONGEST_DECODING_SECONDS = 3, 450


class _Filling(NamedTuple):
    """The jobs that bring a pool up to so many variants."""

    variants: int = 0
    keys: tuple[str, ...] = ()


class Schedule:
    """The jobs that a plan calls for, by key, each after those that it waits for."""

    def __init__(self, plan: Plan, cores: int = 1) -> None:
        self.plan, self.pools, self.cores = plan, PoolBudget(plan), cores
        self.jobs: dict[str, Job] = {}
        self.collecting: dict[str, Job] = {}
        """By study, the job that ends its current round. A study whose tables are current has none."""
        self._made_by: dict[Path | str, list[str]] = {}
        """The jobs that make a download, a base store, a held-out file or, by its hash, a record."""
        self._filling: dict[Path, _Filling] = defaultdict(_Filling)
        self._undescribed: dict[str, StudyDescription] = {}

    def add_rounds(self, studies: list[PlannedStudy] | None = None, *, train: bool = True) -> "Schedule":
        """All that must happen before the tables of these studies, or of the plan's, can be made."""
        studies = sorted(self.plan.studies if studies is None else studies, key=_cost_class)
        stale = [study for study in studies if not (train and study.has_current_tables())]
        if train:
            self.pools.allot(_lrr_runs(run for study in stale for run in study.pending))
        for study in stale:
            self._undescribed[study.name] = study.description
            after = self._train(study) if train else []
            after += self._held_out(study)
            if train and self.plan.config.studies[study.name].choose:
                # choice.py is written from what this store says of its samples.
                after += self._prepare(study, study.scored[0])
            after += [key for data in study.datasets for key in self._try_batch(study, data.name)]
            key = self._add(study, "collect_runs", f"{study.name}: all runs are in", CollectWork(), after)
            self.collecting[study.name] = self.jobs[key]
        return self

    def describe(self) -> None:
        """Before the new rounds' jobs start: let the results folder and its report say what they are."""
        results, contents = self.plan.results, self.plan.report_contents()
        if self._undescribed or not results.report.exists() or read_contents(results.folder) != contents:
            describe(results.folder, self._undescribed, contents)
            self._undescribed = {}

    def end_round(self, name: str) -> None:
        """Once the jobs of a study's round are done. Under `seeds: auto`, or in a search, another may follow."""
        del self.collecting[name]
        if study := self.plan.next_round(name):
            self.add_rounds([study])

    def add_pools(self, studies: list[PlannedStudy]) -> list[str]:
        """Also those of finished runs, which training itself never builds again."""
        runs = {
            study.name: [
                (arm, seed) for arm in study.arms if arm.spec.regime == "lrr" for seed in arm.run_ids
            ]
            for study in studies
        }
        self.pools.allot(itertools.chain(*runs.values()))
        for study in studies:
            self._fill_pools(study, runs[study.name])
        paths = (self.plan.results.pool(*run) for run in itertools.chain(*runs.values()))
        return list(dict.fromkeys(key for path in paths for key in self._filling[path].keys))

    def add_base_stores(self) -> None:
        """Those that exist are checked and repaired."""
        for study in self.plan.studies:
            for data in study.datasets:
                self._prepare(study, data, again=True)

    def _add(
        self, study: PlannedStudy, rule: str, summary: str, work: Work, after: Iterable[str], **costs: Any
    ) -> str:
        plan, after = self.plan, list(dict.fromkeys(after))
        job = Job(
            results=plan.results.folder,
            study=study.name,
            rule=rule,
            name=digest([work.model_dump(mode="json"), after]),
            summary=summary,
            work=work,
            after=after,
            priority=priority(study, rule),
            cluster=plan.config.cluster if plan.on_cluster else None,
            cards=try_gpus().usable if costs.get("gpu_slots") and not plan.on_cluster else (),
            **costs,
        )
        # The same work may have been done before, and its result deleted since.
        while job_file(job.results, job.key, ".done").exists():
            job = job.model_copy(update={"name": digest(job.name)})
        self.jobs[job.key] = job
        return job.key

    def _download(self, study: PlannedStudy, data: SurveyedDataset) -> list[str]:
        items = data.source.downloads()
        for item in items:
            if item.path not in self._made_by:
                work = DownloadWork(item=item)
                self._made_by[item.path] = [self._add(study, "download", f"download {item.path}", work, [])]
        return [key for item in items for key in self._made_by[item.path]]

    def _try_batch(self, study: PlannedStudy, dataset: str) -> list[str]:
        """Users' transforms and models are tried on a few samples, once, before anything long starts."""
        trial = f"trial of {study.name} on {dataset}"
        if trial not in self._made_by:
            self._made_by[trial] = []
            arms = [arm for arm in study.arms if arm.data.name == dataset]
            arms = [arm for arm in arms if arm.calls_user_code or arm.spec.model_code]
            work = TrialWork.of(arms, self.plan.results.cache) if arms else None
            if work and not work.passed.exists():
                summary, after = (
                    f"{study.name}: try one batch of {dataset}",
                    self._download(study, arms[0].data),
                )
                gpu = int(study.engine.device == "cuda" and any(uses_gpu(arm.ops) for arm in arms))
                costs = {"mem_mb": 2 * cost.TORCH_MB + gpu * cost.CUDA_MB, "gpus": gpu, "gpu_slots": gpu}
                self._made_by[trial] = [self._add(study, "try_batch", summary, work, after, **costs)]
        return self._made_by[trial]

    def _prepare(self, study: PlannedStudy, data: SurveyedDataset, *, again: bool = False) -> list[str]:
        """What to wait for before using this base store. A dataset's folds are decoded together."""
        tried = [] if again else self._try_batch(study, data.name)
        folds = {
            fold.path: fold.info.spec
            for fold in study.datasets
            if (fold.name, fold.source) == (data.name, data.source) and fold.path not in self._made_by
            if again or not complete_marker(fold.path).exists()
        }
        if data.path in folds:
            keys = self._decode(study, data, folds, tried + self._download(study, data))
            self._made_by |= dict.fromkeys(folds, keys)
        return tried + self._made_by.get(data.path, []) + self._waveforms(study, data, again=again)

    def _waveforms(self, study: PlannedStudy, data: SurveyedDataset, *, again: bool) -> list[str]:
        """The job that adds to a dataset's base stores what the round's ops on the waveform read."""
        name = f"waveforms of {data.name}, {data.source.inner_folds}, for {study.runs} runs of {study.name}"
        if name not in self._made_by:
            self._made_by[name] = []
            arms = [arm for arm in study.arms if (arm.data.name, arm.data.source) == (data.name, data.source)]
            ops = waveform_ops(op for arm in arms for op in arm.ops)
            folds = {arm.data.path: arm.data.info.spec for arm in arms} if ops else {}
            if folds := {path: spec for path, spec in folds.items() if again or not is_prepared(ops, path)}:
                work = PrepareWork(
                    dataset=data.source, stores=folds, cache=self.plan.results.cache, waveform_ops=ops
                )
                after = [key for arm in arms for key in self._prepare(study, arm.data, again=again)]
                threads, seconds = _decoding(data)
                costs = {"threads": threads, "mem_mb": cost.prepare_mb(data, threads), "seconds": seconds}
                summary = f"prepare the waveforms of {data.name}"
                after += self._download(study, data)
                self._made_by[name] = [self._add(study, "prepare", summary, work, after, **costs)]
        return self._made_by[name]

    def _decode(
        self, study: PlannedStudy, data: SurveyedDataset, specs: dict[Path, Any], after: list[str]
    ) -> list[str]:
        threads, seconds = _decoding(data)
        parts = parts_of(seconds, _LONGEST_DECODING_SECONDS) if self.plan.on_cluster else 1
        costs = {"threads": threads, "mem_mb": cost.prepare_mb(data, threads), "seconds": seconds / parts}

        def add(stores: dict[Path, Any], part: tuple[int, int] | None, after: list[str]) -> str:
            work = PrepareWork(dataset=data.source, stores=stores, cache=self.plan.results.cache, part=part)
            summary = f"prepare {listed(map(str, stores), 2)}{_of(part)}"
            return self._add(study, "prepare", summary, work, after, **costs)

        if parts > 1:
            after = [
                add({path: specs[path]}, (part, parts), after) for path in specs for part in range(parts)
            ]
        return [add(specs, None, after)]

    def _held_out(self, study: PlannedStudy) -> list[str]:
        lacking = {data.held_out: data for data in study.scored if not data.held_out.exists()}
        if new := [data for path, data in lacking.items() if path not in self._made_by]:
            tasks = [
                StoreTask(dataset=d.source, spec=d.info.spec, base=d.path, held_out=d.held_out) for d in new
            ]
            threads, seconds = max(map(_decoding, new))
            key = self._add(
                study,
                "find_copies",
                f"{study.name}: groups and copies among the held-out samples",
                HeldOutWork(stores=tasks, cache=self.plan.results.cache),
                [key for data in new for key in self._prepare(study, data) + self._download(study, data)],
                threads=threads,
                seconds=seconds,
                mem_mb=max(cost.prepare_mb(data, threads) for data in new),
            )
            self._made_by |= {data.held_out: [key] for data in new}
        return [key for path in lacking for key in self._made_by[path]]

    def _target_seconds(self, study: PlannedStudy) -> float:
        slow_start = self.plan.on_cluster or study.engine.device == "cuda"
        usual = job_seconds(study.seconds, slow_start=slow_start)
        # Runs side by side take as long however few they are, and each frozen job loads its backbone.
        if slow_start or any(arm.spec.side_by_side > 1 or arm.spec.model.is_frozen for arm in study.arms):
            return usual
        return min(usual, balanced_seconds(study.seconds, self.cores))

    def _fill_pools(self, study: PlannedStudy, runs: Iterable[tuple[Arm, int]]) -> None:
        largest: dict[Path, tuple[Arm, PoolTask]] = {}
        for arm, seed in sorted(runs, key=lambda run: run[0].spec.k):
            task = self.pools.task(arm, seed)
            if not self.pools.is_filled(task) and self._filling[task.path].variants < task.variants:
                largest[task.path] = arm, task

        target, (device, renderer) = self._target_seconds(study), study.engine
        gpu = device == "cuda" and (renderer == "dali" or any(uses_gpu(arm.ops) for arm in study.arms))
        ordered = [largest[path] for path in sorted(largest)]
        for pack in packs(ordered, lambda pool: cost.pool_seconds(*pool), target):
            arms, tasks = [arm for arm, _ in pack], [task for _, task in pack]
            seconds = sum(itertools.starmap(cost.pool_seconds, pack))
            after = [key for arm in arms for key in self._prepare(study, arm.data)]
            after += [key for task in tasks for key in self._filling[task.path].keys]
            parts = parts_of(seconds, target)
            keys = tuple(
                self._add(
                    study,
                    "pool",
                    f"{study.name}: fill {counted(len(tasks), 'pool')}{_of((part, parts))}",
                    PoolWork(pools=tasks, part=(part, parts)),
                    after,
                    threads=max(map(cost.pool_threads, arms)),
                    mem_mb=max(cost.pool_mb(arm, gpu=gpu) for arm in arms),
                    seconds=seconds / parts,
                    gpus=int(gpu),
                    gpu_slots=int(gpu),
                )
                for part in range(parts)
            )
            self._filling |= {task.path: _Filling(task.variants, keys) for task in tasks}

    def _train(self, study: PlannedStudy) -> list[str]:
        """The jobs that the study waits for; some may be an earlier study's, where the two share runs."""
        kinds: dict[tuple[str, int, int], dict[str, PendingRun]] = defaultdict(dict)
        for run in study.pending:
            if any(record not in self._made_by for record in _record_ids(run)):
                alike = kinds[run.arm.spec.regime, run.arm.spec.recipe.gpus, cost.gpu_slots(run.arm)]
                # Two names for one dataset share a baseline, which is measured for both.
                same = alike.get(run.id)
                alike[run.id] = replace(same, probes=same.probes + run.probes) if same else run
        self._fill_pools(study, _lrr_runs(run for alike in kinds.values() for run in alike.values()))
        for alike in kinds.values():
            ordered = sorted(alike.values(), key=lambda run: (run.arm.data.name, run.arm.model, run.seed))
            for pack in packs(ordered, PendingRun.seconds, self._target_seconds(study)):
                self._train_job(study, pack)
        return [key for run in study.pending for record in _record_ids(run) for key in self._made_by[record]]

    def _train_job(self, study: PlannedStudy, pack: list[PendingRun]) -> None:
        config, first = self.plan.config, pack[0].arm
        tasks: dict[int, ArmTask] = {}
        after: list[str] = []
        for run in pack:
            arm = run.arm
            if id(arm) not in tasks:
                names = {"dataset": arm.data.name, "model": arm.model, "augmentation": arm.augmentation}
                held_out = arm.data.held_out if _has_own_split(arm.data) else None
                tasks[id(arm)] = ArmTask(
                    spec=arm.spec, base=arm.data.path, held_out=held_out, runs=[], **names
                )
                after += self._prepare(study, arm.data) + (self._held_out(study) if held_out else [])
            pool = self.pools.task(arm, run.seed) if arm.spec.regime == "lrr" else None
            after += self._filling[pool.path].keys if pool else ()
            after += self._made_by.get(run.id, [])
            path = self.plan.results.run(arm, run.seed)
            tasks[id(arm)].runs.append(
                RunTask(id=run.id, path=path, seed=run.seed, pool=pool, probes=run.probes)
            )
        memory = round(config.memory_gb * 1e9)
        kind = "baseline" if first.spec.regime == "none" else first.spec.regime.upper()
        key = self._add(
            study,
            f"train_{kind.lower()}",
            f"{study.name}: {counted(len(pack), f'{kind} run')}",
            TrainWork(
                arms=list(tasks.values()),
                memory_bytes=memory,
                checkpoint_seconds=60 * config.checkpoint_minutes,
            ),
            after,
            threads=max(cost.train_threads(run.arm) for run in pack),
            mem_mb=max(cost.train_mb(run.arm, memory) for run in pack),
            seconds=sum(run.seconds() for run in pack),
            gpus=first.spec.recipe.gpus if first.spec.device == "cuda" else 0,
            gpu_slots=cost.gpu_slots(first),
        )
        for record in (record for run in pack for record in _record_ids(run)):
            self._made_by.setdefault(record, [key])


def priority(study: PlannedStudy, rule: str) -> int:
    return len(_RULES) * (_COSTLIEST_CLASS - _cost_class(study)) + _RULES.index(
        rule if rule in _RULES else "other"
    )


def _cost_class(study: PlannedStudy) -> int:
    """Cheap studies go first; those within a factor of ten keep the config's order."""
    return min(int(math.log10(study.seconds + 10)), _COSTLIEST_CLASS)


def _decoding(data: SurveyedDataset) -> tuple[int, float]:
    """The threads for one pass over a dataset's files, and its seconds."""
    seconds = cost.prepare_seconds(data)
    threads = cost.WORKERS if seconds > _SHARED_DECODING_SECONDS else 1
    return threads, seconds / threads


def _has_own_split(data: SurveyedDataset) -> bool:
    """Only then can there be copies to leave out: augworth's splits part none, and benchmarks are scored whole."""
    spec = data.info.spec
    return isinstance(data.source, OwnData) and "inner" not in spec and "seed" not in spec.get("split", {})


def _lrr_runs(runs: Iterable[PendingRun]) -> list[tuple[Arm, int]]:
    return [(run.arm, run.seed) for run in runs if run.arm.spec.regime == "lrr"]


def _record_ids(run: PendingRun) -> list[str]:
    return [*([run.id] if run.trains else []), *(probe.id for probe in run.probes)]


def _of(part: tuple[int, int] | None) -> str:
    return f", part {part[0] + 1} of {part[1]}" if part and part[1] > 1 else ""
