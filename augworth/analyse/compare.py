"""Every paired comparison of a study, and the levels at which they become verdicts."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from augworth.analyse.intervals import (
    Estimate,
    corrected_level,
    crossed,
    crossed_by_class,
    over_seeds,
)
from augworth.analyse.load import BASELINE, ArmKey, Experiment
from augworth.analyse.study import Metric, StudyOutline

# A study's 5% chance of any false verdict. It is shared out ahead, so that a thousand classes or many
# pairs of augmentations cost the verdicts on gains nothing.
GAIN_BUDGET, CONTRAST_BUDGET, PAIR_BUDGET, CLASS_BUDGET = 0.025, 0.015, 0.005, 0.005

EFFECT = {1: "helps", -1: "harms", 0: "inconclusive"}
WIDTH = {1: "wider", -1: "narrower", 0: "inconclusive"}
LINEARITY = {-1: "more linear", 1: "less linear", 0: "inconclusive"}

Terms = Mapping[ArmKey, float]
"""A contrast: the factor with which each arm's score enters a sum."""


class Ends(NamedTuple):
    """An augmentation's least random arm and its most random one."""

    smallest_k: ArmKey
    mrr: ArmKey


@dataclass(frozen=True)
class Separation:
    """How far apart two augmentations lie at the smallest k, against how far under MRR."""

    difference: Estimate
    total: Estimate
    """The signed gap at the smallest k, less and plus the signed gap under MRR."""

    @property
    def seeds(self) -> int:
        return self.total.seeds

    @property
    def gaps(self) -> tuple[float, float]:
        return (self.total.value + self.difference.value) / 2, (self.total.value - self.difference.value) / 2

    @property
    def widening(self) -> Estimate:
        limited, free = self.gaps
        spread = self.difference if limited * free >= 0 else self.total
        return replace(spread, value=abs(limited) - abs(free))

    def sign(self, level: float) -> int:
        # |a| > |b| just when a − b and a + b share a sign, so no direction is picked from the data.
        return self.difference.sign(level) * self.total.sign(level)


@dataclass(frozen=True)
class Comparisons:
    """Every paired difference between the arms of one experiment."""

    experiment: Experiment
    test_gains: dict[ArmKey, Estimate]
    """On the test split; all that follows is on the split on which choices rest."""
    gains: dict[ArmKey, Estimate]
    class_gains: dict[ArmKey, dict[int, Estimate]]
    randomness: dict[ArmKey, Estimate]
    """For each LRR arm, MRR less that arm."""
    separations: dict[tuple[ArmKey, ArmKey], Separation]
    mean_gaps: tuple[Estimate, Estimate] | None
    """The mean distance between two augmentations, at the smallest k and under MRR."""
    linearity: dict[ArmKey, Estimate]
    """The change from the baseline in the linearity gap at equal confidence."""
    mixing_arms: list[ArmKey]
    """The most random arm of each mixing augmentation, on which the essay's claim is tested."""

    @property
    def limited_arms(self) -> list[ArmKey]:
        """The smallest k of each augmentation that also has MRR."""
        return [arm for arm in self.randomness if arm == self.experiment.arms_of(arm.augmentation)[0]]

    def sufficient_k(self, augmentation: str, margin: float, level: float) -> int | None:
        """The smallest k that is shown to be within `margin` of MRR, as every larger k is.

        Tests run from the largest k down and stop at the first failure, so they count as one.
        """
        arms = [arm for arm in reversed(self.randomness) if arm.augmentation == augmentation]
        shown = list(itertools.takewhile(lambda arm: self.randomness[arm].within(margin, level), arms))
        return shown[-1].k if shown else None


@dataclass(frozen=True)
class Levels:
    """The corrected significance level of each family of tests."""

    gains: float
    contrasts: float
    pairs: float
    classes: float


def verdict(claim: Estimate | Separation, level: float, words: Mapping[int, str] = EFFECT) -> str | None:
    return words[claim.sign(level)] if claim.seeds > 1 else None


def corrected_levels(study: list[Comparisons]) -> Levels:
    """The level at which each family's tests keep to its budget, over all of a study's experiments.

    Comparisons that lack their runs count too, so a level is never laxer for a study being unfinished.
    """
    contrasts = []
    for each in study:
        contrasts += [each.randomness[arm] for arm in each.limited_arms]
        contrasts += [each.linearity[arm] for arm in each.mixing_arms]
    classes = [gain for each in study for gains in each.class_gains.values() for gain in gains.values()]
    return Levels(
        corrected_level([gain for each in study for gain in each.gains.values()], GAIN_BUDGET),
        corrected_level(contrasts, CONTRAST_BUDGET, others=sum(len(each.limited_arms) for each in study)),
        corrected_level([pair for each in study for pair in each.separations.values()], PAIR_BUDGET),
        corrected_level(classes, CLASS_BUDGET),
    )


def compare(experiment: Experiment, outline: StudyOutline) -> Comparisons:
    def estimate(terms: Terms, split: str = experiment.split) -> Estimate:
        return _estimate(experiment, terms, split, outline.metric)

    def gains_on(split: str) -> dict[ArmKey, Estimate]:
        return {arm: estimate({arm: 1, BASELINE: -1}, split) for arm in experiment.arms}

    gains = gains_on(experiment.split)
    mrr = {arm.augmentation: arm for arm in experiment.arms if arm.regime == "mrr"}
    ends = [Ends(*arms) for arms in map(experiment.ends_of, experiment.augmentations) if len(arms) == 2]
    separations = {}
    for first, second in itertools.combinations(ends, 2):
        gap_at_smallest_k = {first.smallest_k: 1, second.smallest_k: -1}
        separations[first.smallest_k, second.smallest_k] = Separation(
            difference=estimate(gap_at_smallest_k | {first.mrr: -1, second.mrr: 1}),
            total=estimate(gap_at_smallest_k | {first.mrr: 1, second.mrr: -1}),
        )
    mean_gaps = None
    if separations and all(gains[arm].seeds for pair in ends for arm in pair):
        at_smallest_k = _mean_gap({each.smallest_k: gains[each.smallest_k].value for each in ends})
        under_mrr = _mean_gap({each.mrr: gains[each.mrr].value for each in ends})
        mean_gaps = estimate(at_smallest_k), estimate(under_mrr)

    mixing = outline.mixing.get(experiment.dataset, [])
    return Comparisons(
        experiment,
        test_gains=gains if experiment.split == "test" else gains_on("test"),
        gains=gains,
        class_gains={arm: _class_gains(experiment, arm) for arm in experiment.arms},
        randomness={
            arm: estimate({mrr[name]: 1, arm: -1}) for name in mrr for arm in experiment.arms_of(name, "lrr")
        },
        separations=separations,
        mean_gaps=mean_gaps,
        linearity={arm: _linearity_change(experiment, arm) for arm in experiment.arms},
        mixing_arms=[experiment.arms_of(name)[-1] for name in experiment.augmentations if name in mixing],
    )


def _mean_gap(gains: dict[ArmKey, float]) -> Terms:
    """The mean distance between two of these arms, as a contrast.

    An arm's score is added once for each arm below it, and subtracted once for each above.
    """
    pairs = math.comb(len(gains), 2)
    terms = {}
    for below, arm in enumerate(sorted(gains, key=gains.__getitem__)):
        above = len(gains) - 1 - below
        terms[arm] = (below - above) / pairs
    return terms


def _shared_seeds(experiment: Experiment, *arms: ArmKey) -> list[int]:
    return sorted(set.intersection(*(set(experiment.runs[arm]) for arm in arms)))


def _combine(experiment: Experiment, terms: Terms, split: str, metric: Metric) -> np.ndarray:
    """The sum of the terms (seed, sample), over the seeds that all of their arms have finished."""
    seeds = _shared_seeds(experiment, *terms)
    total = np.zeros((len(seeds), len(experiment.labels[split])))
    for arm, factor in terms.items() if seeds else ():
        runs = (experiment.runs[arm][seed] for seed in seeds)
        total += factor * np.array([(run.auroc if metric == "auroc" else run.correct)[split] for run in runs])
    return total


def _estimate(experiment: Experiment, terms: Terms, split: str, metric: Metric) -> Estimate:
    if split not in experiment.labels:
        return Estimate()
    scores = _combine(experiment, terms, split, metric)
    if metric == "accuracy":
        return crossed(scores)
    labels = experiment.labels[split]
    sizes = np.bincount(labels)
    weights = len(labels) / (np.count_nonzero(sizes) * sizes[labels])
    return crossed(scores if metric == "auroc" else scores * weights, float(weights.max()))


def _class_gains(experiment: Experiment, arm: ArmKey) -> dict[int, Estimate]:
    if not experiment.labels:
        return {}
    scores = _combine(experiment, {arm: 1, BASELINE: -1}, experiment.split, "accuracy")
    return crossed_by_class(scores, experiment.labels[experiment.split])


def _linearity_change(experiment: Experiment, arm: ArmKey) -> Estimate:
    seeds = _shared_seeds(experiment, arm, BASELINE)
    ours, baseline = (
        np.array([experiment.runs[each][seed].row.get("matched_gap") for seed in seeds], dtype=float)
        for each in (arm, BASELINE)
    )
    return over_seeds(ours - baseline)
