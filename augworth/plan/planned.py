"""A study as the plan hands it on: its arms, and the runs that it still lacks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from augworth.analyse.study import StudyOutline
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.cost import Pace, guessed_pace, probe_seconds, run_seconds
from augworth.plan.description import DESCRIPTION_FILE, StudyDescription, read_stamp
from augworth.plan.engines import Engine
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
    description: StudyDescription
    most_runs: int
    """More than `runs` where `seeds: auto` or a search may yet add some."""
    scored: list[SurveyedDataset]
    """The stores whose held-out samples its tables are about: not a search's own folds."""

    @property
    def runs(self) -> int:
        return sum(len(arm.run_ids) for arm in self.arms)

    @property
    def to_train(self) -> int:
        return sum(run.trains for run in self.pending)

    @cached_property
    def seconds(self) -> float:
        return sum(run.seconds() for run in self.pending)

    @property
    def datasets(self) -> list[SurveyedDataset]:
        """Those of its datasets' folds that some run holds out."""
        return distinct([*self.scored, *(arm.data for arm in self.arms)])

    def has_current_tables(self) -> bool:
        """Whether its folder holds the tables of all its runs, and no record is newer."""
        folder = self.outline.folder
        stamp = read_stamp(folder)
        if self.pending or not stamp or not stamp.finished or stamp.stamp != self.description.stamp:
            return False
        inputs = [folder / DESCRIPTION_FILE, *(data.held_out for data in self.scored)]
        if not all(path.exists() for path in inputs):
            return False
        written = (folder / "summary.csv").stat().st_mtime
        return all(
            record.path.stat().st_mtime <= written for record in (*self.outline.runs, *self.outline.probes)
        )


def distinct(datasets: Iterable[SurveyedDataset]) -> list[SurveyedDataset]:
    return list({(data.name, data.id): data for data in datasets}.values())
