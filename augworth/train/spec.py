"""All that decides a run, and what a training job is handed."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from augworth.errors import AugworthError
from augworth.models.architectures import AnyModel
from augworth.models.architectures.small import Mlp
from augworth.models.model import Model
from augworth.pool.layout import PoolTask
from augworth.pool.order import WINDOW_BLOCKS
from augworth.render.spec import AugmentationSpec, Device
from augworth.settings import Settings
from augworth.store.base import SampleFormat
from augworth.store.identity import digest, slug
from augworth.store.records import Frozen, Regime
from augworth.train.recipe import Recipe

ALGORITHM_VERSION = 1
"""Raise it with any change to what training or measuring gives; every run is then redone."""

CURVE_SAMPLES = 256
"""The training samples on which the loss curves are taken."""

SIDE_BY_SIDE = 64
"""How many tiny runs train as one. A multiple of every vector width, so that no run falls into a kernel's
differently rounded tail."""

HEADS_SIDE_BY_SIDE = 16
"""The same for frozen models' heads, of which a job has fewer."""

# The most that a run may have, to train side by side.
_TINY_MULTIPLY_ADDS = 5000
_BRIEF_SAMPLES = 2048
_BRIEF_VISITS = 250_000


class ArmSpec(Settings):
    """All that decides the runs of one arm, apart from their seeds.

    What does not bear on an arm is None, so that studies share it.
    """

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

    @model_validator(mode="after")
    def _frozen_in_one_process(self) -> Self:
        if self.model.is_frozen and self.recipe.gpus > 1:
            raise AugworthError("A frozen model trains in one process. Give it `train: {gpus: 1}`.")
        return self

    def visits(self, samples: int) -> int:
        """How many samples an epoch trains on, counting an appended variant as one."""
        return samples * (2 if self.lrr_originals == "append" else 1)

    def steps(self, samples: int) -> int:
        return self.recipe.epochs * (len(self.recipe.batch_edges(self.visits(samples))) - 1)

    def variant_shape(self, form: SampleFormat) -> tuple[int, ...]:
        """The shape of a variant. It keeps the stored margin where a base augmentation is to crop it."""
        return form.shape if self.base_augmentation else form.view

    def identity(self) -> dict[str, Any]:
        """What a run's name is the hash of, with its seed. `model_code` stands in for a weights file's path."""
        spec = self.spec()
        spec["model"].pop("weights", None)
        return spec

    def embeddings(self, form: SampleFormat) -> Path:
        """The folder, within the results, of a frozen model's embeddings. Datasets of one size share it."""
        model, recipe = self.identity()["model"], self.recipe
        backbone = [
            model,
            self.model_code,
            form.kind,
            form.view,
            self.device,
            recipe.precision,
            recipe.threads,
        ]
        return Path("embeddings", f"{slug(model['path'])}-{digest(backbone)}")

    def keeps_embeddings(self, samples: int) -> bool:
        """Whether all that the run trains on is cached. Variants that are drawn afresh could fill any disk."""
        draws_afresh = self.regime == "mrr" or self.base_augmentation is not None
        return not draws_afresh or samples * self.recipe.epochs <= _BRIEF_VISITS


def side_by_side(model: Model, form: SampleFormat, samples: int, recipe: Recipe, blocks: int = 1) -> int:
    """How many such runs train in one loop.

    More than one only where they take a moment: a group is padded to full width, and keeps no checkpoint.
    And only on data of one window, as each seed takes several in an order of its own.
    """
    tiny = (
        isinstance(model, Mlp) and form.kind == "points" and model.multiply_adds(form) <= _TINY_MULTIPLY_ADDS
    )
    brief = samples <= _BRIEF_SAMPLES and samples * recipe.epochs <= _BRIEF_VISITS
    plain = recipe.gpus == 1 and not recipe.compile
    width = HEADS_SIDE_BY_SIDE if model.is_frozen else SIDE_BY_SIDE if tiny else 1
    return width if brief and plain and blocks <= WINDOW_BLOCKS else 1


class ProbeTask(Frozen):
    """A probe record to write: a baseline's model, measured under one augmentation."""

    id: str
    path: Path
    name: str
    augmentation: AugmentationSpec


class RunTask(Frozen):
    """One seed of an arm to train, with the place of its record."""

    id: str
    path: Path
    seed: int
    pool: PoolTask | None = None
    probes: list[ProbeTask] = []

    @property
    def checkpoint(self) -> Path:
        return self.path.with_suffix(".checkpoint.pt")

    @property
    def weights(self) -> Path:
        """A baseline's final weights, kept so that an augmentation added later needs no new baseline."""
        return self.path.with_suffix(".weights.pt")


class ArmTask(Frozen):
    """The runs of one arm that a job is to complete, with the names that their records get."""

    spec: ArmSpec
    base: Path
    dataset: str
    model: str
    augmentation: str
    runs: list[RunTask]
    held_out: Path | None = None
    """Where the data has its own split, the file that says which test samples are copies."""

    def augmentations(self) -> list[AugmentationSpec]:
        """All that the job renders for this arm: its own, the base augmentation and its probes'."""
        probed = (probe.augmentation for run in self.runs for probe in run.probes)
        specs = filter(None, [self.spec.augmentation, self.spec.base_augmentation, *probed])
        return list({spec.model_dump_json(): spec for spec in specs}.values())

    def check_code(self) -> None:
        """Raise if the user's code is no longer what these runs were planned with."""
        for augmentation in self.augmentations():
            augmentation.check_code()
        if self.spec.model.code() != self.spec.model_code:
            raise AugworthError(f"The model {self.model} has changed since this call began. Run it again.")


class Limits(Frozen):
    """What a job may use. None of it changes a result."""

    memory_bytes: int = 2**32
    workers: int = 1
    gpu_share: float = 1.0


def probe_spec(run_id: str, augmentation: dict[str, Any]) -> dict[str, Any]:
    """What a probe record's name is the hash of."""
    return {"baseline": run_id, "augmentation": augmentation}
