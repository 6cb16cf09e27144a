"""A study, checked against its data and expanded into its arms."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from augworth.config.schema import Config, Study
from augworth.draw.augmentation import incompatibility
from augworth.draw.op import Op, OpContext
from augworth.draw.ops.custom import settle_margins
from augworth.draw.ops.files import misplaced_files, split_files
from augworth.draw.sound.planning import order_problem, settle_waveforms
from augworth.errors import AugworthError
from augworth.evaluate.sizes import DEAR_SAMPLES
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.engines import Engine
from augworth.prepare.contents import notify
from augworth.prepare.variants.pixels import can_decode
from augworth.prepare.variants.ties import FileSurvey, survey_files
from augworth.render.spec import AugmentationSpec
from augworth.store.identity import digest
from augworth.store.kept import kept_folder
from augworth.train.recipe import Recipe
from augworth.train.spec import ArmSpec, probe_spec, side_by_side


def check_fit(config: Config, name: str, datasets: list[SurveyedDataset]) -> None:
    study = config.studies[name]
    for data in datasets:
        for problem in _incompatibilities(config, study, data):
            raise AugworthError(f"The study {name} cannot run on the dataset {data.name}: {problem}")


def _incompatibilities(config: Config, study: Study, data: SurveyedDataset) -> Iterator[str]:
    form, available, classes = data.info.form, data.info.sizes["train"], data.info.classes
    context = OpContext(form.kind, form.shape, form.view, ())
    for name in [*study.augmentations, *filter(None, [study.base_augmentation])]:
        ops = config.ops(data.name)[name]
        if problem := incompatibility(ops, context):
            yield f"in the augmentation {name}, {problem}"
        if name == study.base_augmentation and split_files(ops)[0]:
            yield f"its base_augmentation {name} is drawn afresh, which `from_files` cannot be. Study it as an arm."
        for problem in _unusable_files(ops, study, data):
            yield f"in the augmentation {name}, {problem}"
    for name in study.models:
        if problem := config.models[name].source.incompatibility(form):
            yield f"the model {name} does not fit, as {problem}."
    for fraction in (1, *study.learning_curve):
        if not classes <= (samples := round(fraction * data.train_samples)) <= available:
            key = "train_size" if fraction == 1 else f"learning_curve {fraction:g}"
            yield f"{key} asks for {samples} samples. Keep it from {classes}, one a class, to {available}."


def _unusable_files(ops: Sequence[Op], study: Study, data: SurveyedDataset) -> Iterator[str]:
    """Why the files cannot be used, as far as that shows without looking at them."""
    yield from filter(None, [misplaced_files(ops)])
    files, _ = split_files(ops)
    if not files:
        return
    if not study.k:
        yield "`from_files` has no MRR arm, as its files are finite. Give the study a k, such as `k: [1]`."
    if not can_decode(data.source, data.info.form):
        yield "`from_files` needs grey or colour images, or a dataset of sound files. Use another op."
    if "{index}" in (files.match or "") and getattr(data.source, "classes", None):
        yield "`{index}` counts through all samples, but the dataset keeps only some `classes`. Use a `list`."


def expand(
    config: Config,
    study: Study,
    datasets: list[SurveyedDataset],
    engine: Engine,
    seeds: Sequence[int] | None = None,
    *,
    finished: Container[str] = (),
) -> list[Arm]:
    """The study's arms, with its own seeds unless others are given. `finished` holds the records' hashes."""
    arms = []
    for data in datasets:
        _survey_files(config, study, [fold for fold in datasets if fold.name == data.name])
        own_seeds = range(data.info.fold or 0, study.most_seeds, data.folds) if seeds is None else seeds
        for model in study.models:
            arms += _ArmMaker(config, study, data, model, engine, own_seeds).arms(finished)
    return [arm for arm in arms if arm.run_ids]


def _survey_files(config: Config, study: Study, folds: list[SurveyedDataset]) -> None:
    """Once for all folds of a dataset."""
    first = folds[0]
    for name in study.augmentations:
        files, _ = split_files(config.ops(first.name)[name])
        if not files:
            continue
        if files not in first.file_surveys:
            survey = survey_files(
                files, first.source, [fold.info for fold in folds], config.results / "cache"
            )
            for remark in survey.remarks:
                notify(remark)
            for fold in folds:
                fold.file_surveys[files] = survey
        if max(study.k) > (most := first.file_surveys[files].most_k):
            raise AugworthError(
                f"k is {max(study.k)}, but in {name} most samples of {first.name} that have variants have no more "
                f"than {most}. Lower k to {most}, or add files to {files.root}."
            )


class _ArmMaker:
    """Makes a study's arms for one fold of one dataset, and one model."""

    def __init__(
        self,
        config: Config,
        study: Study,
        data: SurveyedDataset,
        model: str,
        engine: Engine,
        seeds: Sequence[int],
    ) -> None:
        self._config, self._study, self._data, self._model = config, study, data, model
        self._engine, self._seeds = engine, seeds
        self._source, self._recipe = config.models[model].source, config.recipe(study, model)
        if self._recipe.precision == "auto":
            precision = "bfloat16" if engine.device == "cuda" else "float32"
            self._recipe = self._recipe.model_copy(update={"precision": precision})
        self._code = self._source.code()
        self._base = self._specify(study.base_augmentation, on_top=True) if study.base_augmentation else None
        self._baseline = self._arm("none", data.train_samples, self._recipe, regime="none", k=0)

    def arms(self, finished: Container[str]) -> list[Arm]:
        probed, probe_ids, arms = {}, dict[tuple[str, int], str](), list[Arm]()
        for name in self._study.augmentations:
            # An augmentation stays with the AIR sample of its finished runs.
            options = [
                (spec, self._probe_ids(name, spec), self._regimes(name, spec)) for spec in self._options(name)
            ]
            probed[name], probes, regimes = max(options, key=lambda option: _count_in(finished, *option[1:]))
            probe_ids |= probes
            arms += regimes
        baseline = replace(self._baseline, probed=probed, probe_ids=probe_ids)
        return [baseline, *arms, *map(self._scaled_baseline, self._study.learning_curve)]

    def _options(self, name: str) -> list[AugmentationSpec]:
        """The augmentation with each AIR sample that will do, the preferred one first."""
        study, data, spec = self._study, self._data, self._specify(name)
        if spec.code and (spec.files or not study.mrr):
            variants = [data.id, data.source.train_size, bool(self._base), spec.spec()]
            spec = spec.model_copy(update={"kept": kept_folder(self._config.results, digest(variants))})
        bounds: list[int | None] = [None]
        if study.air_samples or self._source.is_frozen:
            bounds = [study.air_samples or DEAR_SAMPLES]
        elif spec.code:
            bounds = [DEAR_SAMPLES, None] if spec.kept else [None, DEAR_SAMPLES]
        # A bound that leaves out no sample renames no run.
        largest = max(data.train_samples, data.info.sizes["test"])
        binding = dict.fromkeys(bound if bound and bound < largest else None for bound in bounds)
        return [spec.model_copy(update={"air_samples": bound}) for bound in binding]

    def _specify(self, name: str, *, on_top: bool = False) -> AugmentationSpec:
        form, (files, ops) = self._data.info.form, split_files(self._config.ops(self._data.name)[name])
        # Under a base augmentation the others keep the stored shape, and it alone crops to the view.
        crops = on_top or not self._study.base_augmentation
        ops = settle_margins(ops, has_margin=crops and form.shape != form.view)
        ops = settle_waveforms(ops, form.kind, self._config.results / "cache")
        # Only now is it known which of users' transforms take the waveform.
        if problem := order_problem(ops, on_top=on_top) or misplaced_files([*filter(None, [files]), *ops]):
            raise AugworthError(f"In the augmentation {name}, {problem}")
        spec = AugmentationSpec.of(ops, self._engine.renderer, self._engine.device)
        if survey := self._file_survey(name):
            ties = self._config.results / "cache" / survey.ties
            return spec.model_copy(update={"files": survey.everything, "ties": ties})
        return spec

    def _file_survey(self, name: str) -> FileSurvey | None:
        files, _ = split_files(self._config.ops(self._data.name)[name])
        return self._data.file_surveys[files] if files else None

    def _probe_ids(self, name: str, augmentation: AugmentationSpec) -> dict[tuple[str, int], str]:
        spec, run_ids = augmentation.spec(), self._baseline.run_ids
        return {(name, seed): digest(probe_spec(run_id, spec)) for seed, run_id in run_ids.items()}

    def _regimes(self, name: str, augmentation: AugmentationSpec) -> list[Arm]:
        study, recipe = self._study, self._recipe
        prob = None if study.lrr_originals == "append" else study.augment_prob
        lrr = {"regime": "lrr", "lrr_originals": study.lrr_originals, "augment_prob": prob}
        arm = partial(self._arm, name, self._data.train_samples, recipe)
        if survey := self._file_survey(name):
            # A run is named after the files that it trains on, so further ones do not train it again.
            first = partial(survey.first, self._data.id)
            specs = {k: augmentation.model_copy(update={"files": first(k)}) for k in sorted(study.k)}
            return [replace(arm(augmentation=spec, k=k, **lrr), files=survey) for k, spec in specs.items()]
        arms = [arm(augmentation=augmentation, k=k, **lrr) for k in sorted(study.k)]
        if study.mrr:
            mrr = {"regime": "mrr", "k": recipe.epochs, "augment_prob": study.augment_prob}
            arms.append(arm(augmentation=augmentation, **mrr))
        return arms

    def _scaled_baseline(self, fraction: float) -> Arm:
        """With as many steps as the baseline, so that only the amount of data differs."""
        size, recipe = self._data.train_samples, self._recipe
        samples = round(fraction * size)
        epochs = max(round(self._baseline.spec.steps(size) / (len(recipe.batch_edges(samples)) - 1)), 1)
        scaled = self._arm("none", samples, recipe.model_copy(update={"epochs": epochs}), regime="none", k=0)
        return replace(scaled, fraction=fraction)

    def _arm(self, name: str, samples: int, recipe: Recipe, **keys: Any) -> Arm:
        data, source = self._data, self._source
        spec = ArmSpec(
            data=data.id,
            train_size=data.source.train_size if samples == data.train_samples else samples,
            model=source,
            model_code=self._code,
            recipe=recipe,
            device=self._engine.device,
            side_by_side=side_by_side(source, data.info.form, samples, recipe, data.blocks(samples)),
            base_augmentation=self._base,
            **keys,
        )
        identity = spec.identity()
        run_ids = {seed: digest(identity | {"seed": seed}) for seed in self._seeds}
        return Arm(spec, data, self._model, name, samples, run_ids)


def _count_in(finished: Container[str], probe_ids: dict[tuple[str, int], str], arms: list[Arm]) -> int:
    records = [*probe_ids.values(), *(run_id for arm in arms for run_id in arm.run_ids.values())]
    return sum(record in finished for record in records)
