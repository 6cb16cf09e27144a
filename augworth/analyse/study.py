"""What aggregation is told about a study: the runs that it should have, and where their records are."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from augworth.settings import Settings
from augworth.store.choice import SearchResult
from augworth.store.records import Frozen, Regime

Metric = Literal["accuracy", "balanced_accuracy", "auroc"]


class Expected(Frozen):
    """A record that the study calls for. Its file does not exist while the run is unfinished."""

    path: Path
    dataset: str
    model: str
    augmentation: str
    seed: int


class ExpectedRun(Expected):
    """A run that the study calls for."""

    regime: Regime
    k: int
    epochs: int
    fraction: float = 1.0
    """Not 1 only for the extra baselines of the learning curve, which are no arms of the study."""
    fold: int | None = None
    """The fold that it holds out; None where the dataset has a single split."""
    held_out: Path
    """The file that describes its held-out samples."""


class Published(Settings):
    """One cell group of a published table, to be shown beside ours."""

    dataset: str = Field(description="One of the study's.")
    augmentation: str = Field(description="One of the study's, or `none`.")
    regime: Regime = Field(description="`lrr` is shown beside the smallest k.")
    accuracy: tuple[float, float] = Field(description="Mean and standard deviation, in percent.")
    air: tuple[float, float] | None = Field(None, description="Mean and standard deviation.")
    aw: float | None = Field(None, description="The augmentation worth.")


class Sweep(Frozen):
    """An augmentation with swept parameters, which stands for one augmentation for each of their values."""

    name: str
    parameters: list[str]
    values: dict[str, list[str]]
    """By the augmentations that it stands for, each parameter's value as text."""

    def setting(self, augmentation: str) -> str:
        return ", ".join(map("{}={}".format, self.parameters, self.values[augmentation]))

    def numbers(self, position: int) -> dict[str, float]:
        """By augmentation, one parameter's value; empty unless all its values are numbers."""
        try:
            return {name: float(values[position]) for name, values in self.values.items()}
        except ValueError:
            return {}


class VariantFiles(Frozen):
    """What the report says of one augmentation's ready-made variants, on one dataset."""

    dataset: str
    augmentation: str
    ties: str
    """The file in the results folder's cache that says where they are."""
    remarks: list[str]
    doubts: list[str]
    """The same in a clause each, which names no file."""


class StudyOutline(Frozen):
    """A study as plain data: all that its tables and figures need beside the records."""

    name: str
    description: str
    folder: Path
    """Where its tables and figures go."""
    runs: list[ExpectedRun]
    probes: list[Expected]
    augmentations: list[str]
    mixing: dict[str, list[str]]
    """By dataset, the augmentations that have a mixing op."""
    colours: dict[str, int]
    """A number per augmentation that is the same in every study, and distinct within this one."""
    augment_prob: float
    lrr_originals: Literal["mix", "append"]
    base_augmentation: str | None
    metric: Metric | Literal["auto"]
    margin: float
    """In points of `metric`: a difference that is shown to be smaller than this is negligible."""
    max_seeds: int | None = None
    """Set under `seeds: auto`, where augmentations have different numbers of runs."""
    search: SearchResult | None = None
    """Set where the study chooses. Its runs are then those of the confirmation."""
    sweeps: list[Sweep] = []
    variant_files: list[VariantFiles] = []
    published: list[Published]
    config: dict[str, Any]
    """The part of the config that defines this study, for the report's provenance."""
