"""All that decides a run, and what a training job is handed."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from augworth.errors import AugworthError
from augworth.models.architectures import AnyModel
from augworth.models.architectures.small import Mlp
from augworth.models.model import Model
from augworth.pool.layout import PoolTask
from augworth.render.spec import AugmentationSpec, Device
from augworth.settings import Settings
from augworth.store.base import SampleFormat
from augworth.store.records import Frozen, Regime
from augworth.train.recipe import Recipe

ALGORITHM_VERSION = 1
"""Raise it with any change to what training or measuring gives; every run is then redone."""

PROBE_SAMPLES = 256
"""The training samples on which the loss curves are taken."""

SIDE_BY_SIDE = 64
"""A multiple of every vector width, so that no lane falls into a kernel's differently rounded tail."""


class ArmSpec(Settings):
    """A run, but for its seed. What does not bear on an arm is None, so that studies share it."""

    data: str
    train_size: int | None = None
    model: AnyModel
    model_code: dict[str, str]
    recipe: Recipe
    device: Device
    side_by_side: int
    base_augmentation: AugmentationSpec | None = None
    regime: Regime
    k: int
    augmentation: AugmentationSpec | None = None
    augment_prob: float | None = None
    lrr_originals: Literal["mix", "append"] | None = None
    version: int = Field(default_factory=lambda: ALGORITHM_VERSION)

    def visits(self, samples: int) -> int:
        """In one epoch."""
        return samples * (2 if self.lrr_originals == "append" else 1)

    def steps(self, samples: int) -> int:
        return self.recipe.epochs * (len(self.recipe.batch_edges(self.visits(samples))) - 1)

    def variant_shape(self, form: SampleFormat) -> tuple[int, ...]:
        """Under a base augmentation variants keep the stored margin, from which it then crops."""
        return form.shape if self.base_augmentation else form.view

    def identity(self) -> dict[str, Any]:
        """Where a weights file lies decides nothing: `model_code` has its hash."""
        spec = self.spec()
        spec["model"].pop("weights", None)
        return spec


def side_by_side(model: Model, form: SampleFormat, samples: int, recipe: Recipe) -> int:
    """Only runs that take a moment alone: a group is padded to full width, and keeps no checkpoint."""
    tiny = isinstance(model, Mlp) and form.kind == "points" and model.multiply_adds(form) <= 5000
    brief = samples <= 2048 and samples * recipe.epochs <= 250_000
    return SIDE_BY_SIDE if tiny and brief and recipe.gpus == 1 and not recipe.compile else 1


class ProbeTask(Frozen):
    id: str
    path: Path
    name: str
    augmentation: AugmentationSpec


class RunTask(Frozen):
    id: str
    path: Path
    seed: int
    pool: PoolTask | None = None
    probes: list[ProbeTask] = []

    @property
    def checkpoint(self) -> Path:
        return self.path.with_suffix(".checkpoint.pt")


class ArmTask(Frozen):
    spec: ArmSpec
    base: Path
    dataset: str
    model: str
    augmentation: str
    runs: list[RunTask]

    def augmentations(self) -> list[AugmentationSpec]:
        """One for each distinct piece of users' code, and one for none."""
        probed = (probe.augmentation for run in self.runs for probe in run.probes)
        specs = filter(None, [self.spec.augmentation, self.spec.base_augmentation, *probed])
        return list({str(spec.code): spec for spec in specs}.values())

    def check_code(self) -> None:
        for augmentation in self.augmentations():
            augmentation.check_code()
        if self.spec.model.code() != self.spec.model_code:
            raise AugworthError(f"The model {self.model} has changed since this call began. Run it again.")


class Limits(Frozen):
    """What a job may use. None of it changes a result."""

    memory_bytes: int = 2**32
    workers: int = 1
    gpu_share: float = 1.0


class Pace(NamedTuple):
    """The size of a model's weights, and seconds per sample."""

    weight_bytes: int
    train: float
    forward: float
    render: float


def probe_spec(run_id: str, augmentation: dict[str, Any]) -> dict[str, Any]:
    return {"baseline": run_id, "augmentation": augmentation}
