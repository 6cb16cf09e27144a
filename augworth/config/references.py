"""Checks across the sections of a config. Those that need the data are made when it is surveyed."""

import re
from collections.abc import Iterator

from augworth.config.schema import STUDY_NAME, Config, Study
from augworth.draw.augmentation import mixes
from augworth.draw.ops.files import split_files
from augworth.settings import unknown

# A study's name is a Snakemake target, and these are taken.
RESERVED = {"all", "auto", "paper", "pools", "download", "try_batch", "prepare", "find_copies", "pool"}
RESERVED |= {"train_baseline", "train_lrr", "train_mrr", "collect_runs"}
RESERVED |= {"aggregate", "further_table", "report"}
_MOST_CONFIRMING_SEEDS = 100


def problems(config: Config) -> Iterator[str]:
    for name in config.run:
        if name != "auto" and name not in config.studies:
            yield f"run: {unknown('study', name, config.studies)}"
    for name, study in config.studies.items():
        if name in RESERVED or not re.fullmatch(STUDY_NAME, name):
            yield f"studies.{name}: use another name, of letters, digits, `_`, `.` and `-`, that no rule has."
        yield from (f"studies.{name}.{problem}" for problem in _of_study(config, study))


def _of_study(config: Config, study: Study) -> Iterator[str]:
    if study.choose:
        yield from _of_choice(study)
    elif not study.augmentations:
        yield "augmentations: this key is required. Add it, or let the study `choose`."
    if not study.k and not study.mrr:
        yield "k: with no k and `mrr: false` there is nothing to compare. Add a k."
    if "none" in study.augmentations:
        yield "augmentations: `none` is the baseline, which every study has. Remove it."
    if 1 in study.learning_curve:
        yield "learning_curve: 1 is the study's own baseline. Remove it."
    for model in study.models:
        if model not in config.models:
            yield f"models: {unknown('model', model, config.models)}"
        elif max(study.k, default=0) > (epochs := config.recipe(study, model).epochs):
            yield (
                f"k: {max(study.k)} is greater than the {epochs} epochs, so some variants would never be used. "
                "Lower k, or raise train.epochs."
            )
    for dataset in study.datasets:
        if dataset not in config.datasets:
            yield f"datasets: {unknown('dataset', dataset, config.datasets)}"
            continue
        if study.choose and config.datasets[dataset].source.inner_folds:
            yield f"datasets: {dataset} has `inner_folds`, but a search makes its own. Remove the key."
        defined, base = config.ops(dataset), study.base_augmentation
        for name in study.augmentations:
            if name != "none" and name not in defined:
                yield f"augmentations: {unknown('augmentation', name, defined)}"
            elif study.choose and split_files(defined.get(name, []))[0]:
                yield f"augmentations: a search cannot try {name}, as files are no code to hand over. Study it apart."
        if base is not None and base not in defined:
            yield f"base_augmentation: {unknown('augmentation', base, defined)}"
        elif base is not None and mixes(defined[base]):
            yield "base_augmentation: it cannot mix samples, as a variant has at most one partner. Study it as an arm."


def _of_choice(study: Study) -> Iterator[str]:
    if len(study.datasets) > 1 or len(study.models) > 1:
        yield "choose: a choice is for one dataset and one model. Make a study for each."
    if study.seeds == "auto" or not 2 <= study.seeds <= _MOST_CONFIRMING_SEEDS:
        yield f"seeds: with `choose` these confirm the pick. Give a number from 2 to {_MOST_CONFIRMING_SEEDS}."
    if len(study.k) + study.mrr > 1:
        yield "k: a search trains in one regime. Give one k with `mrr: false`, or no k."
    for key in ("learning_curve", "base_augmentation", "published"):
        if getattr(study, key):
            yield f"{key}: a study that chooses cannot have this. Put it in a study of its own."
