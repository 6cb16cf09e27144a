"""A study, expanded into its arms and runs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from augworth.config.schema import Config, Study
from augworth.draw.augmentation import incompatibility
from augworth.draw.op import OpContext
from augworth.draw.ops.custom import settle_margins
from augworth.errors import AugworthError
from augworth.plan.engines import Engine
from augworth.pool.layout import PoolSpec
from augworth.prepare.dataset import Dataset, DatasetInfo
from augworth.render.spec import AugmentationSpec
from augworth.store.base import default_block_size
from augworth.store.identity import digest, slug
from augworth.train.recipe import Recipe
from augworth.train.spec import ArmSpec, probe_spec, side_by_side


@dataclass(frozen=True)
class SurveyedDataset:
    """A dataset of the config, or one of its folds, with what is known of its base store before that is built."""

    name: str
    source: Dataset
    info: DatasetInfo
    folds: int
    path: Path
    held_out: Path

    @cached_property
    def id(self) -> str:
        return digest(self.info.spec)

    @property
    def train_samples(self) -> int:
        return self.source.train_size or self.info.sizes["train"]

    @property
    def nbytes(self) -> int:
        return sum(self.info.sizes.values()) * self.info.form.nbytes

    @property
    def block_size(self) -> int:
        return self.source.block_size or default_block_size(self.info.form, self.info.sizes["train"])

    @property
    def block_bytes(self) -> int:
        return self.info.form.nbytes * min(self.block_size, max(self.info.sizes.values()))

    def blocks(self, samples: int) -> int:
        return math.ceil(samples / self.block_size)


@dataclass(frozen=True)
class Arm:
    """One regime of one augmentation, or a baseline, on one dataset and model: a run for each seed."""

    spec: ArmSpec
    data: SurveyedDataset
    model: str
    augmentation: str
    samples: int
    run_ids: dict[int, str]
    """By seed. With folds, these are the seeds that hold out the fold of `data`."""
    fraction: float = 1.0
    probed: dict[str, AugmentationSpec] = field(default_factory=dict)
    """For the baseline: the augmentations that it is measured under."""
    probe_ids: dict[tuple[str, int], str] = field(default_factory=dict)
    """The records of those measurements, by augmentation and seed."""

    @cached_property
    def calls_user_code(self) -> bool:
        specs = [self.spec.augmentation, self.spec.base_augmentation, *self.probed.values()]
        return any(spec.code for spec in specs if spec)

    @cached_property
    def pool(self) -> PoolSpec:
        """What an LRR arm's pools hold."""
        spec = self.spec
        assert spec.augmentation is not None
        shape = spec.variant_shape(self.data.info.form)
        return PoolSpec(
            data=spec.data, train_size=spec.train_size, shape=shape, augmentation=spec.augmentation
        )

    @cached_property
    def pool_id(self) -> str:
        return digest(self.pool.spec())

    def label(self, seed: int) -> str:
        regime = {"none": "", "lrr": f"-k{self.spec.k}", "mrr": "-mrr"}[self.spec.regime]
        return f"{slug(self.augmentation)}{regime}-seed{seed}"

    def up_to(self, seeds: Mapping[tuple[str, str, str], int]) -> "Arm":
        """With no more seeds than its dataset, model and augmentation have in `seeds`."""

        def is_wanted(augmentation: str, seed: int) -> bool:
            return seed < seeds[self.data.name, self.model, augmentation]

        return replace(
            self,
            run_ids={seed: run for seed, run in self.run_ids.items() if is_wanted(self.augmentation, seed)},
            probe_ids={key: probe for key, probe in self.probe_ids.items() if is_wanted(*key)},
        )


def check_fit(config: Config, name: str, datasets: list[SurveyedDataset]) -> None:
    study = config.studies[name]
    for data in datasets:
        for problem in _incompatibilities(config, study, data):
            raise AugworthError(f"The study {name} cannot run on the dataset {data.name}: {problem}")


def _incompatibilities(config: Config, study: Study, data: SurveyedDataset) -> Iterator[str]:
    form, available, classes = data.info.form, data.info.sizes["train"], data.info.classes
    context = OpContext(form.kind, form.shape, form.view, ())
    for name in [*study.augmentations, *filter(None, [study.base_augmentation])]:
        if problem := incompatibility(config.ops(data.name)[name], context):
            yield f"in the augmentation {name}, {problem}"
    for name in study.models:
        if problem := config.models[name].source.incompatibility(form):
            yield f"the model {name} does not fit, as {problem}."
    for fraction in (1, *study.learning_curve):
        if not classes <= (samples := round(fraction * data.train_samples)) <= available:
            key = "train_size" if fraction == 1 else f"learning_curve {fraction:g}"
            yield f"{key} asks for {samples} samples. Keep it from {classes}, one a class, to {available}."


def expand(config: Config, study: Study, datasets: list[SurveyedDataset], engine: Engine) -> list[Arm]:
    return [
        arm
        for data in datasets
        for model in study.models
        for arm in _arms(config, study, data, model, engine)
        if arm.run_ids
    ]


def _arms(config: Config, study: Study, data: SurveyedDataset, model: str, engine: Engine) -> Iterator[Arm]:
    source, recipe = config.models[model].source, config.recipe(study, model)
    form = data.info.form
    code, seeds = source.code(), range(data.info.fold or 0, study.most_seeds, data.folds)
    if recipe.precision == "auto":
        recipe = recipe.model_copy(update={"precision": "bfloat16" if engine.device == "cuda" else "float32"})

    def specify(name: str, *, on_top: bool = False) -> AugmentationSpec:
        # Under a base augmentation the others keep the stored shape, and it alone crops to the view.
        crops = on_top or not study.base_augmentation
        ops = settle_margins(config.ops(data.name)[name], has_margin=crops and form.shape != form.view)
        return AugmentationSpec.of(ops, engine.renderer, engine.device)

    def arm(name: str, samples: int, recipe: Recipe, **keys: Any) -> Arm:
        spec = ArmSpec(
            data=data.id,
            train_size=data.source.train_size if samples == data.train_samples else samples,
            model=source,
            model_code=code,
            recipe=recipe,
            device=engine.device,
            side_by_side=side_by_side(source, form, samples, recipe, data.blocks(samples)),
            base_augmentation=base,
            **keys,
        )
        identity = spec.identity()
        run_ids = {seed: digest(identity | {"seed": seed}) for seed in seeds}
        return Arm(spec, data, model, name, samples, run_ids)

    base = specify(study.base_augmentation, on_top=True) if study.base_augmentation else None
    augmentations, size = {name: specify(name) for name in study.augmentations}, data.train_samples
    baseline = arm("none", size, recipe, regime="none", k=0)
    written = {name: augmentation.spec() for name, augmentation in augmentations.items()}
    probe_ids = {
        (name, seed): digest(probe_spec(run_id, spec))
        for name, spec in written.items()
        for seed, run_id in baseline.run_ids.items()
    }
    yield replace(baseline, probed=augmentations, probe_ids=probe_ids)
    for name, augmentation in augmentations.items():
        prob = None if study.lrr_originals == "append" else study.augment_prob
        for k in sorted(study.k):
            lrr = {"regime": "lrr", "k": k, "lrr_originals": study.lrr_originals, "augment_prob": prob}
            yield arm(name, size, recipe, augmentation=augmentation, **lrr)
        if study.mrr:
            mrr = {"regime": "mrr", "k": recipe.epochs, "augment_prob": study.augment_prob}
            yield arm(name, size, recipe, augmentation=augmentation, **mrr)
    for fraction in study.learning_curve:
        # As many steps as the baseline, so that only the amount of data differs.
        samples = round(fraction * size)
        epochs = max(round(baseline.spec.steps(size) / (len(recipe.batch_edges(samples)) - 1)), 1)
        scaled = arm("none", samples, recipe.model_copy(update={"epochs": epochs}), regime="none", k=0)
        yield replace(scaled, fraction=fraction)
