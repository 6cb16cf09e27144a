"""Every key of the config. Datasets, ops, models and recipes bring their own from their stages."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    model_validator,
)

from augworth.analyse.study import Metric, Published, Sweep
from augworth.config.sweeps import expand_sweeps
from augworth.draw.augmentation import mixes
from augworth.draw.op import Op
from augworth.draw.ops import AnyOp
from augworth.models.architectures import AnyModel
from augworth.prepare.dataset import Dataset
from augworth.prepare.sources import dataset_types
from augworth.settings import Settings, as_list, choose
from augworth.train.recipe import Recipe

Item = TypeVar("Item")

STUDY_NAME = r"\w[\w.-]*"
_MOST_SEEDS = 10_000
FEWEST_RUNS, _MOST_RUNS = 14, 1000


def _distinct(values: list[Item]) -> list[Item]:
    return list(dict.fromkeys(values))


def _one_mix(ops: list[Op]) -> list[Op]:
    if sum(mixes([op]) for op in ops) > 1:
        raise ValueError("a variant has at most one mixing op. Remove one, or put them in a `one_of`.")
    return ops


def parse_dataset(settings: Any) -> Dataset:
    if isinstance(settings, Dataset):
        return settings
    if not isinstance(settings, dict) or "type" not in settings:
        raise ValueError(f"a dataset needs a `type`: {', '.join(dataset_types())}.")
    return choose("dataset type", settings["type"], dataset_types()).parse(settings)


Several = Annotated[list[Item], BeforeValidator(as_list), AfterValidator(_distinct)]
Ops = Annotated[
    list[AnyOp], Field(min_length=1, max_length=32), BeforeValidator(as_list), AfterValidator(_one_mix)
]
AnyDataset = Annotated[Dataset, BeforeValidator(parse_dataset), PlainSerializer(Dataset.spec)]


class DatasetEntry(Settings):
    """A dataset as the config names it, with the augmentations that it defines for itself."""

    source: AnyDataset
    augmentations: dict[str, Ops] = Field(
        {}, description="Augmentations that this dataset defines for itself."
    )


class ModelEntry(Settings):
    """A model as the config names it, with its own changes to a study's recipe."""

    source: AnyModel
    train: dict[str, Any] = Field({}, description="`train` keys that override a study's for this model.")


def _beside(key: str) -> BeforeValidator:
    """Users write `key` among the source's own settings."""

    def split(settings: Any) -> Any:
        if not isinstance(settings, dict):
            return {"source": settings}
        return {"source": {k: v for k, v in settings.items() if k != key}, key: settings.get(key) or {}}

    return BeforeValidator(split)


class Choose(Settings):
    """The budget of a search for the best augmentation."""

    runs: int = Field(
        80, ge=FEWEST_RUNS, le=_MOST_RUNS, description="The search's and the confirmation's together."
    )


class Study(Settings):
    """A comparison of augmentations: on which data and models, in which regimes, with how many seeds."""

    description: str = Field("", description="A sentence for the report.")
    datasets: Several[str] = Field(min_length=1, description="Names from `datasets`.")
    models: Several[str] = Field(min_length=1, description="Names from `models`.")
    augmentations: Several[str] = Field(
        [], description="Names from `augmentations`. With `choose`, they are further candidates."
    )
    choose: Choose | None = Field(
        None,
        description="Search for the best augmentation. `k` is then `[]` and `augment_prob` 1 unless set.",
    )
    k: Several[PositiveInt] = Field(
        [1], description="The variants per sample of each LRR arm; at most `epochs`."
    )
    mrr: bool = Field(
        True, description="Whether each augmentation also gets an arm with unlimited randomness."
    )
    air_samples: PositiveInt | None = Field(
        None,
        description="How many samples of each split get a fresh variant for AIR. Unset, all of them; "
        "but 256 for a frozen model, and for a `call` under `mrr: false`.",
    )
    seeds: Annotated[int, Field(ge=1, le=_MOST_SEEDS)] | Literal["auto"] = Field(
        5,
        description="Runs per arm; verdicts need 2. `auto` adds rounds of them until each verdict is settled.",
    )
    max_seeds: int = Field(20, ge=2, le=_MOST_SEEDS, description="Where `seeds: auto` stops at the latest.")
    train: Recipe = Field(Recipe(), description="The recipe.")
    augment_prob: float = Field(0.5, gt=0, le=1, description="How often a sample appears as its variant.")
    lrr_originals: Literal["mix", "append"] = Field(
        "mix", description="`append` shows both, in twice the steps."
    )
    base_augmentation: str | None = Field(
        None, description="An augmentation drawn afresh on top of every arm."
    )
    metric: Metric | Literal["auto"] = Field(
        "auto",
        description="What gains and verdicts are about. `auto` is accuracy, balanced where classes are not.",
    )
    margin: PositiveFloat = Field(
        1.0, description="The points within which a gain is negligible, and a k counts as enough."
    )
    learning_curve: Several[PositiveFloat] = Field(
        [],
        description="Multiples of the training size for extra baselines, which give the worth in real samples.",
    )
    published: list[Published] = Field([], description="A paper's figures, to show beside the study's own.")

    @model_validator(mode="before")
    @classmethod
    def _choosing_asks_about_ordinary_training(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("choose") is None:
            return values
        return {"k": [], "augment_prob": 1.0} | values

    @property
    def most_seeds(self) -> int:
        return self.max_seeds if self.seeds == "auto" else self.seeds


class Cluster(Settings):
    """The names and limits of a SLURM cluster."""

    partition: str | None = Field(None, description="For all jobs; unset is the cluster's default.")
    gpu_partition: str | None = Field(None, description="For the jobs that use a GPU, if another.")
    account: str | None = Field(None, description="The account to charge.")
    gpu_model: str | None = Field(None, pattern=r"^[\w.]+$", description="Such as `a100`; unset takes any.")
    max_minutes: PositiveInt = Field(
        1440, description="The partition's time limit. Longer runs requeue themselves."
    )
    max_memory_gb: PositiveFloat = Field(64, description="The most memory that a job may ask for.")


class Config(Settings):
    """The whole config, merged and checked."""

    run: Several[str] = Field(["auto"], description="The studies to run. `auto` is all whose data is there.")
    results: Path = Field(Path("results"), description="The folder for all that augworth writes.")
    renderer: Literal["auto", "dali", "cpu"] = Field(
        "auto", description="`auto` is DALI on a GPU, else `cpu`."
    )
    device: Literal["auto", "cuda", "cpu"] = Field(
        "auto", description="`auto` is `cuda` with a GPU or under SLURM."
    )
    disk_budget_gb: float | None = Field(
        None, ge=0, description="For pools' pixels. Unset, half the free space."
    )
    memory_gb: PositiveFloat = Field(
        4, description="For the data of one training job. What does not fit streams."
    )
    checkpoint_minutes: PositiveFloat = Field(5, description="How often a run saves its state.")
    cluster: Cluster = Field(Cluster(), description="For the SLURM profile.")
    datasets: dict[str, Annotated[DatasetEntry, _beside("augmentations")]] = Field({}, description="By name.")
    augmentations: dict[str, Ops] = Field({}, description="By name; each is a list of ops, applied in order.")
    models: dict[str, Annotated[ModelEntry, _beside("train")]] = Field({}, description="By name.")
    studies: dict[str, Study] = Field({}, description="By name.")
    _sweeps: dict[str, list[Sweep]] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _with_sweeps_written_out(cls, values: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        values, sweeps = expand_sweeps(values)
        config = handler(values)
        config._sweeps |= sweeps
        return config

    def sweeps(self, study: str) -> list[Sweep]:
        """The sweeps that some of the study's augmentations were written out from."""
        return self._sweeps.get(study, [])

    def ops(self, dataset: str) -> dict[str, list[Op]]:
        return self.augmentations | self.datasets[dataset].augmentations

    def recipe(self, study: Study, model: str) -> Recipe:
        keys = study.train.model_dump(exclude_unset=True) | self.models[model].train
        return Recipe.parse(keys, f"models.{model}.train")

    def excerpt(self, name: str) -> dict[str, Any]:
        """What defines one study, as a config would write it."""
        study = self.studies[name]
        used = [*study.augmentations, *filter(None, [study.base_augmentation])]

        def written(definitions: dict[str, list[Op]]) -> dict[str, Any]:
            return {key: [op.entry() for op in definitions[key]] for key in used if key in definitions}

        def entry(source: Settings, key: str, values: dict[str, Any]) -> dict[str, Any]:
            return source.spec() | ({key: values} if values else {})

        datasets, models = self.datasets, self.models
        return {
            "datasets": {
                key: entry(datasets[key].source, "augmentations", written(datasets[key].augmentations))
                for key in study.datasets
            },
            "augmentations": written(self.augmentations),
            "models": {key: entry(models[key].source, "train", models[key].train) for key in study.models},
            "studies": {name: study.spec("published")},
        }
