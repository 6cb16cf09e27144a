"""From a study's arms to its outline: the runs that its tables expect, and where their records are."""

from augworth.analyse.study import Expected, ExpectedRun, StudyOutline, VariantFiles
from augworth.config.schema import Config
from augworth.draw.augmentation import mixes
from augworth.plan.arms import Arm
from augworth.plan.results import Results


def outline(config: Config, name: str, arms: list[Arm], results: Results) -> StudyOutline:
    study = config.studies[name]
    runs, probes = [], []
    for arm in arms:
        names = {"dataset": arm.data.name, "model": arm.model}
        for seed in arm.run_ids:
            runs.append(
                ExpectedRun(
                    path=results.run(arm, seed),
                    augmentation=arm.augmentation,
                    seed=seed,
                    regime=arm.spec.regime,
                    k=arm.spec.k,
                    epochs=arm.spec.recipe.epochs,
                    fraction=arm.fraction,
                    fold=arm.data.info.fold,
                    held_out=arm.data.held_out,
                    **names,
                )
            )
        for probed, seed in arm.probe_ids:
            probes.append(
                Expected(path=results.probe(arm, probed, seed), augmentation=probed, seed=seed, **names)
            )
    surveys = {(arm.data.name, arm.augmentation): arm.files for arm in arms if arm.files}
    return StudyOutline(
        name=name,
        description=study.description,
        folder=results.study(name),
        runs=runs,
        probes=probes,
        augmentations=study.augmentations,
        mixing={
            data: [a for a in study.augmentations if mixes(config.ops(data)[a])] for data in study.datasets
        },
        colours={key: number for key, number in _colours(config).items() if key in study.augmentations},
        augment_prob=study.augment_prob,
        lrr_originals=study.lrr_originals,
        base_augmentation=study.base_augmentation,
        metric=study.metric,
        margin=study.margin,
        max_seeds=study.max_seeds if study.seeds == "auto" else None,
        # Of a sweep's values, a study that chooses keeps one at most.
        sweeps=[each for each in config.sweeps(name) if set(each.values) <= set(study.augmentations)],
        variant_files=[
            VariantFiles(
                dataset=data, augmentation=key, ties=files.ties, remarks=files.remarks, doubts=files.doubts
            )
            for (data, key), files in surveys.items()
        ],
        published=study.published,
        config=config.excerpt(name),
    )


def _colours(config: Config) -> dict[str, int]:
    """Each augmentation gets the first colour that none of those it shares a study with has."""
    colours: dict[str, int] = {}
    for name in (name for study in config.studies.values() for name in study.augmentations):
        beside = {
            other for s in config.studies.values() if name in s.augmentations for other in s.augmentations
        }
        taken = {colours[other] for other in beside if other in colours}
        colours.setdefault(name, min(set(range(len(taken) + 1)) - taken))
    return colours
