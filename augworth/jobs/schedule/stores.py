"""The jobs that come before any pool: downloads, trials, base stores and held-out files."""

from pathlib import Path
from typing import Any

from augworth.draw.ops.custom import uses_gpu
from augworth.draw.sound.planning import is_prepared, waveform_ops
from augworth.jobs.job import DownloadWork, HeldOutWork, PrepareWork, StoreTask, TrialWork
from augworth.jobs.packing import parts_of
from augworth.jobs.schedule.graph import JobGraph, part_suffix
from augworth.plan import cost
from augworth.plan.arms import SurveyedDataset
from augworth.plan.planned import PlannedStudy
from augworth.store.base import complete_marker
from augworth.text import listed

_SHARED_DECODING_SECONDS, _LONGEST_DECODING_SECONDS = 3, 450


class StoreJobs:
    """Adds each such job once, and says which of them another job must wait for."""

    def __init__(self, graph: JobGraph) -> None:
        self._graph, self._plan = graph, graph.plan
        self._made_by: dict[Path | str, list[str]] = {}
        """The jobs that make a file or a store, or that do what a phrase says."""

    def _download(self, study: PlannedStudy, data: SurveyedDataset) -> list[str]:
        items = data.source.downloads()
        for item in items:
            if item.path not in self._made_by:
                work = DownloadWork(item=item)
                self._made_by[item.path] = [
                    self._graph.add(study, "download", f"download {item.path}", work, [])
                ]
        return [key for item in items for key in self._made_by[item.path]]

    def try_batch(self, study: PlannedStudy, dataset: str) -> list[str]:
        """Users' transforms and models are tried on a few samples, once, before anything long starts."""
        trial = f"trial of {study.name} on {dataset}"
        if trial not in self._made_by:
            self._made_by[trial] = []
            arms = [arm for arm in study.arms if arm.data.name == dataset]
            arms = [arm for arm in arms if arm.calls_user_code or arm.spec.model_code]
            work = TrialWork.of(arms, self._plan.results.cache) if arms else None
            if work and not work.passed.exists():
                summary, after = (
                    f"{study.name}: try one batch of {dataset}",
                    self._download(study, arms[0].data),
                )
                gpu = int(study.engine.device == "cuda" and any(uses_gpu(arm.ops) for arm in arms))
                costs = {"mem_mb": 2 * cost.TORCH_MB + gpu * cost.CUDA_MB, "gpus": gpu, "gpu_slots": gpu}
                self._made_by[trial] = [self._graph.add(study, "try_batch", summary, work, after, **costs)]
        return self._made_by[trial]

    def prepare(self, study: PlannedStudy, data: SurveyedDataset, *, again: bool = False) -> list[str]:
        """What to wait for before using this base store. A dataset's folds are decoded together."""
        tried = [] if again else self.try_batch(study, data.name)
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
                    dataset=data.source, stores=folds, cache=self._plan.results.cache, waveform_ops=ops
                )
                after = [key for arm in arms for key in self.prepare(study, arm.data, again=again)]
                summary = f"prepare the waveforms of {data.name}"
                after += self._download(study, data)
                self._made_by[name] = [
                    self._graph.add(study, "prepare", summary, work, after, **_costs([data]))
                ]
        return self._made_by[name]

    def _decode(
        self, study: PlannedStudy, data: SurveyedDataset, specs: dict[Path, Any], after: list[str]
    ) -> list[str]:
        costs = _costs([data])
        parts = parts_of(costs["seconds"], _LONGEST_DECODING_SECONDS) if self._plan.on_cluster else 1
        costs["seconds"] /= parts

        def add(stores: dict[Path, Any], part: tuple[int, int] | None, after: list[str]) -> str:
            work = PrepareWork(dataset=data.source, stores=stores, cache=self._plan.results.cache, part=part)
            summary = f"prepare {listed(map(str, stores), 2)}{part_suffix(part)}"
            return self._graph.add(study, "prepare", summary, work, after, **costs)

        if parts > 1:
            after = [
                add({path: specs[path]}, (part, parts), after) for path in specs for part in range(parts)
            ]
        return [add(specs, None, after)]

    def held_out(self, study: PlannedStudy) -> list[str]:
        """What to wait for before reading the study's held-out files."""
        lacking = {data.held_out: data for data in study.scored if not data.held_out.exists()}
        if new := [data for path, data in lacking.items() if path not in self._made_by]:
            tasks = [
                StoreTask(dataset=d.source, spec=d.info.spec, base=d.path, held_out=d.held_out) for d in new
            ]
            key = self._graph.add(
                study,
                "find_copies",
                f"{study.name}: groups and copies among the held-out samples",
                HeldOutWork(stores=tasks, cache=self._plan.results.cache),
                [key for data in new for key in self.prepare(study, data) + self._download(study, data)],
                **_costs(new),
            )
            self._made_by |= {data.held_out: [key] for data in new}
        return [key for path in lacking for key in self._made_by[path]]


def _costs(datasets: list[SurveyedDataset]) -> dict[str, Any]:
    """Of a job that passes over these datasets' files, as `Job` takes them."""
    seconds = max(map(cost.prepare_seconds, datasets))
    threads = cost.WORKERS if seconds > _SHARED_DECODING_SECONDS else 1
    mem_mb = max(cost.prepare_mb(data, threads) for data in datasets)
    return {"threads": threads, "seconds": seconds / threads, "mem_mb": mem_mb}
