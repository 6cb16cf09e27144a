"""What a call has left to do: each selected study's arms, set against what is on disk."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from augworth.analyse.study import StudyOutline
from augworth.config.schema import Config, Study
from augworth.plan.arms import Arm, SurveyedDataset, check_fit, expand
from augworth.plan.cost import Pace, guessed_pace, probe_seconds, run_seconds
from augworth.plan.engines import Engine, allowed_engines, best_engine, check_engine
from augworth.plan.outline import outline, probe_path
from augworth.plan.results import Results
from augworth.plan.selection import select
from augworth.store.identity import digest
from augworth.train.spec import ProbeTask


@dataclass(frozen=True)
class PendingRun:
    """A run that has no record, or a finished baseline that has augmentations to be measured under."""

    arm: Arm
    seed: int
    trains: bool
    probes: list[ProbeTask]

    @property
    def id(self) -> str:
        return self.arm.run_ids[self.seed]

    def seconds(self, pace: Pace | None = None) -> float:
        pace = pace or guessed_pace(self.arm)
        training = run_seconds(self.arm, pace) if self.trains else 0
        return training + len(self.probes) * probe_seconds(self.arm, pace)


@dataclass(frozen=True)
class PlannedStudy:
    """A study's arms, and those of their runs that are still to be done."""

    name: str
    engine: Engine
    arms: list[Arm]
    pending: list[PendingRun]
    outline: StudyOutline

    @property
    def runs(self) -> int:
        return len(self.outline.runs)

    @property
    def to_train(self) -> int:
        return sum(pending.trains for pending in self.pending)

    @cached_property
    def seconds(self) -> float:
        return sum(run.seconds() for run in self.pending)


class Plan:
    """The studies of one call, set against what the results folder already holds."""

    def __init__(
        self, config: Config, targets: Iterable[str] = ("all",), *, on_cluster: bool = False
    ) -> None:
        self.config, self.on_cluster, self.results = config, on_cluster, Results(config.results)
        self.data: dict[str, SurveyedDataset] = {}
        self._slower_because: str | None = None
        chosen, self.skipped = select(config, targets)
        self.studies = [self._study(name) for name in chosen]

    def surveyed(self) -> list[SurveyedDataset]:
        return list(self.data.values())

    def check_hardware(self) -> None:
        for study in self.studies:
            if study.pending:
                gpus = max(pending.arm.spec.recipe.gpus for pending in study.pending)
                check_engine(study.name, study.engine, gpus, on_cluster=self.on_cluster)

    def opening(self) -> str:
        lines = []
        for study in self.studies:
            device = "the GPU" if study.engine.device == "cuda" else "the CPU"
            state = (
                f"{study.to_train:,} of {study.runs:,} runs to train"
                if study.pending
                else f"all {study.runs:,} runs done"
            )
            lines.append(f"{study.name}: {state}, on {device} with the {study.engine.renderer} renderer.")
        if self._slower_because:
            lines.append(self._slower_because)
        for why in dict.fromkeys(self.skipped.values()):
            names = " and ".join(name for name, reason in self.skipped.items() if reason == why)
            lines.append(f"{names}: skipped. {why}".replace("\n", "\n  "))
        return "\n".join(
            ["augworth", *(f"  {line}" for line in lines), f"  The report goes to {self.results.report}."]
        )

    def _survey(self, name: str) -> SurveyedDataset:
        if name not in self.data:
            source = self.config.datasets[name].source
            survey = source.survey(self.results.cache)
            base_id = digest(survey.spec)
            self.data[name] = SurveyedDataset(name, source, survey, base_id, self.results.base(name, base_id))
        return self.data[name]

    def _study(self, name: str) -> PlannedStudy:
        study = self.config.studies[name]
        datasets = [self._survey(dataset) for dataset in study.datasets]
        check_fit(self.config, name, datasets)
        engine, arms = self._choose_engine(study, datasets)
        pending = [pending for arm in arms for pending in self._pending(arm)]
        return PlannedStudy(name, engine, arms, pending, outline(self.config, name, arms, self.results))

    def _choose_engine(self, study: Study, datasets: list[SurveyedDataset]) -> tuple[Engine, list[Arm]]:
        """Under `auto`, a study stays with the device and renderer of most of its finished runs."""
        finished, done = self.results.finished, dict.fromkeys(allowed_engines(self.config), 0)
        for engine in done if finished else ():
            arms = expand(self.config, study, datasets, engine)
            recorded = [run_id in finished for arm in arms for run_id in arm.run_ids]
            if all(recorded):
                return engine, arms
            done[engine] = sum(recorded)
        most = [engine for engine, count in done.items() if count == max(done.values())]
        engine, problem = best_engine(most, on_cluster=self.on_cluster)
        self._slower_because = problem or self._slower_because
        return engine, expand(self.config, study, datasets, engine)

    def _pending(self, arm: Arm) -> Iterable[PendingRun]:
        finished, probe_ids = self.results.finished, {name: arm.probe_ids(name) for name in arm.probed}
        for seed, run_id in enumerate(arm.run_ids):
            probes = [
                ProbeTask(
                    id=ids[seed],
                    path=probe_path(self.results, arm, name, seed, ids[seed]),
                    name=name,
                    augmentation=arm.probed[name],
                )
                for name, ids in probe_ids.items()
                if ids[seed] not in finished
            ]
            if probes or run_id not in finished:
                yield PendingRun(arm, seed, run_id not in finished, probes)
