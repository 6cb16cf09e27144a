"""The jobs that fill pools and train runs."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from augworth.draw.ops.custom import uses_gpu
from augworth.jobs.job import PoolWork, TrainWork
from augworth.jobs.packing import JobLength, parts_of
from augworth.jobs.schedule.graph import JobGraph, part_suffix
from augworth.jobs.schedule.stores import StoreJobs
from augworth.plan import cost
from augworth.plan.arms import Arm
from augworth.plan.planned import PendingRun, PlannedStudy
from augworth.plan.pools import PoolBudget
from augworth.pool.layout import PoolTask
from augworth.text import counted
from augworth.train.spec import ArmTask, RunTask


class _Filling(NamedTuple):
    """The jobs that bring a pool up to so many variants."""

    variants: int = 0
    keys: tuple[str, ...] = ()


class RunJobs:
    """Packs a study's pending pools and runs into jobs. `length` says how long a study's jobs are."""

    def __init__(
        self,
        graph: JobGraph,
        stores: StoreJobs,
        pools: PoolBudget,
        length: Callable[[PlannedStudy], JobLength],
    ) -> None:
        self._graph, self._plan, self._stores = graph, graph.plan, stores
        self._pools, self._length = pools, length
        self._made_by: dict[str, list[str]] = {}
        """The job that makes a record, by the record's hash."""
        self._filling: dict[Path, _Filling] = defaultdict(_Filling)

    def fill_pools(self, study: PlannedStudy, runs: Iterable[tuple[Arm, int]]) -> None:
        largest: dict[Path, tuple[Arm, PoolTask]] = {}
        for arm, seed in sorted(runs, key=lambda run: run[0].spec.k):
            task = self._pools.task(arm, seed)
            if not self._pools.is_filled(task) and self._filling[task.path].variants < task.variants:
                largest[task.path] = arm, task

        length, (device, renderer) = self._length(study), study.engine
        gpu = device == "cuda" and (renderer == "dali" or any(uses_gpu(arm.ops) for arm in study.arms))
        ordered = [largest[path] for path in sorted(largest)]
        if any(cost.pool_threads(arm) > 1 for arm, _ in ordered):
            length = length.for_wide_jobs()
        for pack in length.packs(ordered, lambda pool: cost.pool_seconds(*pool)):
            arms, tasks = [arm for arm, _ in pack], [task for _, task in pack]
            seconds = sum(itertools.starmap(cost.pool_seconds, pack))
            after = [key for arm in arms for key in self._stores.prepare(study, arm.data)]
            after += [key for task in tasks for key in self._filling[task.path].keys]
            parts = parts_of(seconds, length.seconds)
            keys = tuple(
                self._graph.add(
                    study,
                    "pool",
                    f"{study.name}: fill {counted(len(tasks), 'pool')}{part_suffix((part, parts))}",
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

    def filling(self, pool: Path) -> tuple[str, ...]:
        """The jobs that a reader of this pool waits for."""
        return self._filling[pool].keys

    def train(self, study: PlannedStudy) -> list[str]:
        """The jobs that the study waits for; some may be an earlier study's, where the two share runs."""
        kinds: dict[tuple[str, int, int], dict[str, PendingRun]] = defaultdict(dict)
        for run in study.pending:
            if any(record not in self._made_by for record in _record_ids(run)):
                alike = kinds[run.arm.spec.regime, run.arm.spec.recipe.gpus, cost.gpu_slots(run.arm)]
                # Two names for one dataset share a baseline, which is measured for both.
                same = alike.get(run.id)
                alike[run.id] = replace(same, probes=same.probes + run.probes) if same else run
        self.fill_pools(study, lrr_runs(run for alike in kinds.values() for run in alike.values()))
        for alike in kinds.values():
            ordered = sorted(alike.values(), key=lambda run: (run.arm.data.name, run.arm.model, run.seed))
            for pack in self._length(study).packs(ordered, PendingRun.seconds):
                self._train_job(study, pack)
        return [key for run in study.pending for record in _record_ids(run) for key in self._made_by[record]]

    def _train_job(self, study: PlannedStudy, pack: list[PendingRun]) -> None:
        config, first = self._plan.config, pack[0].arm
        tasks: dict[int, ArmTask] = {}
        after: list[str] = []
        for run in pack:
            arm = run.arm
            if id(arm) not in tasks:
                names = {"dataset": arm.data.name, "model": arm.model, "augmentation": arm.augmentation}
                held_out = arm.data.held_out if arm.data.info.has_given_split else None
                tasks[id(arm)] = ArmTask(
                    spec=arm.spec, base=arm.data.path, held_out=held_out, runs=[], **names
                )
                after += self._stores.prepare(study, arm.data) + (
                    self._stores.held_out(study) if held_out else []
                )
            pool = self._pools.task(arm, run.seed) if arm.spec.regime == "lrr" else None
            after += self._filling[pool.path].keys if pool else ()
            after += self._made_by.get(run.id, [])
            path = self._plan.results.run(arm, run.seed)
            tasks[id(arm)].runs.append(
                RunTask(id=run.id, path=path, seed=run.seed, pool=pool, probes=run.probes)
            )
        memory = round(config.memory_gb * 1e9)
        kind = "baseline" if first.spec.regime == "none" else first.spec.regime.upper()
        key = self._graph.add(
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


def lrr_runs(runs: Iterable[PendingRun]) -> list[tuple[Arm, int]]:
    return [(run.arm, run.seed) for run in runs if run.arm.spec.regime == "lrr"]


def _record_ids(run: PendingRun) -> list[str]:
    return [*([run.id] if run.trains else []), *(probe.id for probe in run.probes)]
