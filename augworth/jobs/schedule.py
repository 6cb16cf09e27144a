"""The jobs for what is due, and which waits for which."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from augworth.jobs.job import AggregateWork, DownloadWork, Job, PoolWork, PrepareWork, ReportWork, TrainWork
from augworth.jobs.packing import LONGEST_JOB, job_seconds, packs
from augworth.plan import cost
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.gpus import try_gpus
from augworth.plan.outline import read_stamp, run_path, stamp_of, study_stamp
from augworth.plan.plan import PendingRun, Plan, PlannedStudy
from augworth.plan.pools import PoolBudget
from augworth.pool.layout import PoolTask
from augworth.store.base import complete_marker
from augworth.store.identity import slug
from augworth.text import counted
from augworth.train.spec import ArmTask, RunTask

# Rules by rising priority: the longest chain goes first, or its end would run alone.
_FIRST = ("other", "train_lrr", "pool", "prepare")


class Schedule:
    """The jobs that a plan calls for, by key, each after those that it waits for."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.jobs = plan, dict[str, Job]()
        self.order = sorted(plan.studies, key=_cost_class)
        self.pools = PoolBudget(plan)
        self._study: PlannedStudy | None = None
        self._prepared: dict[Path, list[str]] = {}
        self._pooled: dict[Path, tuple[int, list[str]]] = {}
        self._recorded_by: dict[str, str] = {}

    def add_everything(self) -> "Schedule":
        studies = self.plan.studies
        self.pools.allot((d.arm, d.seed) for s in studies for d in s.pending if d.arm.spec.regime == "lrr")
        aggregated = []
        for study in self.order:
            self._study = study
            aggregated += self._aggregate(study, self._train(study))
        self._study = None
        self._report(aggregated)
        return self

    def add_all_pools(self) -> "Schedule":
        """Also those of finished runs, which the workflow itself never builds again."""
        runs = {
            study.name: [
                (arm, seed)
                for arm in study.arms
                if arm.spec.regime == "lrr"
                for seed in range(len(arm.run_ids))
            ]
            for study in self.plan.studies
        }
        self.pools.allot(itertools.chain(*runs.values()))
        for study in self.plan.studies:
            self._pool(study, runs[study.name])
        return self

    def add_tables(self) -> "Schedule":
        """From the records that there are now."""
        self._report([key for study in self.plan.studies for key in self._aggregate(study, [])])
        return self

    def prepare(self, data: SurveyedDataset, *, again: bool = False) -> list[str]:
        if data.path in self._prepared or (complete_marker(data.path).exists() and not again):
            return self._prepared.get(data.path, [])
        after = [
            self._add("download", data.name, f"download {item.path}", DownloadWork(item=item), [])
            for item in data.source.downloads()
        ]
        seconds = cost.prepare_seconds(data)
        threads = cost.WORKERS if seconds > 3 else 1
        mem_mb = cost.prepare_mb(data, threads)
        parts = min(math.ceil(seconds / threads / LONGEST_JOB * 4), 64) if self.plan.on_cluster else 1
        work = PrepareWork(
            dataset=data.source, spec=data.info.spec, path=data.path, cache=self.plan.results.cache
        )

        def add(part: tuple[int, int] | None) -> str:
            share = work.model_copy(update={"part": part})
            costs = {"threads": threads, "mem_mb": mem_mb, "seconds": seconds / threads / parts}
            return self._add("prepare", data.name, f"prepare {data.path}{_of(part)}", share, after, **costs)

        after = [add((part, parts)) for part in range(parts)] if parts > 1 else after
        return self._prepared.setdefault(data.path, [add(None)])

    def _add(self, rule: str, stem: str, summary: str, work: Any, after: Iterable[str], **costs: Any) -> str:
        study = self._study
        costlier = sum(_cost_class(other) > _cost_class(study) for other in self.order) if study else 0
        job = Job(
            rule=rule,
            name=f"{slug(stem)}-{len(self.jobs) + 1}",
            summary=summary,
            work=work,
            after=list(dict.fromkeys(after)),
            study=study.name if study else None,
            priority=len(_FIRST) * costlier + _FIRST.index(rule if rule in _FIRST else "other"),
            cluster=self.plan.config.cluster if self.plan.on_cluster else None,
            cards=try_gpus().usable if costs.get("gpu_slots") and not self.plan.on_cluster else (),
            **costs,
        )
        self.jobs[job.key] = job
        return job.key

    def _target_seconds(self, study: PlannedStudy) -> float:
        return job_seconds(study.seconds, slow_start=self.plan.on_cluster or study.engine.device == "cuda")

    def _pool(self, study: PlannedStudy, runs: Iterable[tuple[Arm, int]]) -> None:
        largest: dict[Path, tuple[Arm, PoolTask]] = {}
        for arm, seed in sorted(runs, key=lambda run: run[0].spec.k):
            task = self.pools.task(arm, seed)
            if not self.pools.is_filled(task) and self._pooled.get(task.path, (0, []))[0] < task.variants:
                largest[task.path] = arm, task

        def seconds(pool: tuple[Arm, PoolTask]) -> float:
            return cost.pool_seconds(*pool)

        target, gpu = self._target_seconds(study), study.engine == ("cuda", "dali")
        for pack in packs(sorted(largest.values(), key=lambda pool: pool[1].path), seconds, target):
            arms, tasks, total = [arm for arm, _ in pack], [task for _, task in pack], sum(map(seconds, pack))
            after = [key for arm in arms for key in self.prepare(arm.data)]
            after += [key for task in tasks for key in self._pooled.get(task.path, (0, []))[1]]
            parts = min(max(math.floor(total / target), 1), 64)
            costs = {
                "threads": max(map(cost.pool_threads, arms)),
                "mem_mb": max(cost.pool_mb(arm, gpu=gpu) for arm in arms),
                "seconds": total / parts,
                "gpus": gpu,
                "gpu_slots": gpu,
            }
            summary = f"{study.name}: fill {counted(len(tasks), 'pool')}"
            shares = [(part, parts) for part in range(parts)]
            keys = [
                self._add("pool", study.name, summary + _of(s), PoolWork(pools=tasks, part=s), after, **costs)
                for s in shares
            ]
            self._pooled |= {task.path: (task.variants, keys) for task in tasks}

    def _train(self, study: PlannedStudy) -> list[str]:
        """The jobs that the study waits for; some may be an earlier study's, where the two share runs."""
        kinds: dict[tuple[str, int, int], dict[str, PendingRun]] = defaultdict(dict)
        for pending in study.pending:
            if any(key not in self._recorded_by for key in _record_ids(pending)):
                runs = kinds[
                    pending.arm.spec.regime, pending.arm.spec.recipe.gpus, cost.gpu_slots(pending.arm)
                ]
                # Two names for one dataset share a baseline, which is measured for both.
                same = runs.get(pending.id)
                runs[pending.id] = replace(same, probes=same.probes + pending.probes) if same else pending
        self._pool(
            study,
            [(d.arm, d.seed) for kind, runs in kinds.items() if kind[0] == "lrr" for d in runs.values()],
        )
        for runs in kinds.values():
            ordered = sorted(
                runs.values(), key=lambda pending: (pending.arm.data.name, pending.arm.model, pending.seed)
            )
            for pack in packs(ordered, lambda pending: pending.seconds(), self._target_seconds(study)):
                self._train_job(study, pack)
        waits = [self._recorded_by.get(key) for pending in study.pending for key in _record_ids(pending)]
        return list(filter(None, waits))

    def _train_job(self, study: PlannedStudy, pack: list[PendingRun]) -> None:
        config, first = self.plan.config, pack[0].arm
        tasks: dict[str, ArmTask] = {}
        after: list[str] = []
        for pending in pack:
            arm = pending.arm
            pool = self.pools.task(arm, pending.seed) if arm.spec.regime == "lrr" else None
            after += self.prepare(arm.data) + (self._pooled.get(pool.path, (0, []))[1] if pool else [])
            after += filter(None, [self._recorded_by.get(pending.id)])
            if arm.run_ids[0] not in tasks:
                names = {"dataset": arm.data.name, "model": arm.model, "augmentation": arm.augmentation}
                tasks[arm.run_ids[0]] = ArmTask(spec=arm.spec, base=arm.data.path, runs=[], **names)
            path = run_path(self.plan.results, arm, pending.seed)
            tasks[arm.run_ids[0]].runs.append(
                RunTask(id=pending.id, path=path, seed=pending.seed, pool=pool, probes=pending.probes)
            )
        memory, kind = round(config.memory_gb * 1e9), first.spec.regime.replace("none", "baseline")
        key = self._add(
            f"train_{kind}",
            study.name,
            f"{study.name}: " + counted(len(pack), (kind if kind == "baseline" else kind.upper()) + " run"),
            TrainWork(
                arms=list(tasks.values()),
                memory_bytes=memory,
                checkpoint_seconds=60 * config.checkpoint_minutes,
            ),
            after,
            threads=max(cost.train_threads(pending.arm) for pending in pack),
            mem_mb=max(cost.train_mb(pending.arm, memory) for pending in pack),
            seconds=sum(pending.seconds() for pending in pack),
            gpus=first.spec.recipe.gpus * (first.spec.device == "cuda"),
            gpu_slots=cost.gpu_slots(first),
        )
        for record_id in (record_id for pending in pack for record_id in _record_ids(pending)):
            self._recorded_by.setdefault(record_id, key)

    def _aggregate(self, study: PlannedStudy, after: list[str]) -> list[str]:
        outline, stamp = study.outline, study_stamp(study.outline)
        if (
            not study.pending
            and read_stamp(outline.folder, (r.path for r in (*outline.runs, *outline.probes))) == stamp
        ):
            return []
        work, summary = (
            AggregateWork(outline=outline, stamp=stamp),
            f"{study.name}: tables and figures in {outline.folder}",
        )
        costs = {"mem_mb": cost.aggregate_mb(study.arms), "seconds": 10 + study.runs / 100}
        return [self._add("aggregate", study.name, summary, work, after, **costs)]

    def _report(self, after: list[str]) -> None:
        """It covers this call's studies, and those of `run` that have tables from an earlier call."""
        config, results = self.plan.config, self.plan.results
        stamps = {study.name: study_stamp(study.outline) for study in self.plan.studies}
        for name in config.studies if "auto" in config.run else config.run:
            if (
                name not in stamps
                and name not in self.plan.skipped
                and (earlier := read_stamp(results.study(name)))
            ):
                stamps[name] = earlier
        stamp = stamp_of([stamps, self.plan.skipped])
        if after or read_stamp(results.folder) != stamp:
            folders = list(map(results.study, stamps))
            work = ReportWork(path=results.report, folders=folders, skipped=self.plan.skipped, stamp=stamp)
            self._add("report", "report", f"write {results.report}", work, after)


def _cost_class(study: PlannedStudy) -> int:
    """Cheap studies go first; those within a factor of ten keep the config's order."""
    return int(math.log10(study.seconds + 10))


def _record_ids(pending: PendingRun) -> list[str]:
    return [*([pending.id] if pending.trains else []), *(probe.id for probe in pending.probes)]


def _of(part: tuple[int, int] | None) -> str:
    return f", part {part[0] + 1} of {part[1]}" if part and part[1] > 1 else ""
