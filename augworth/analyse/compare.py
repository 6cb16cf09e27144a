"""Every paired comparison of a study, and the levels at which they become verdicts."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from augworth.analyse.contrasts import Contrasts, Terms
from augworth.analyse.correction import Correction, holm_level, max_t
from augworth.analyse.intervals import LEVEL, Estimate
from augworth.analyse.load import BASELINE, ArmKey, Experiment
from augworth.analyse.study import StudyOutline
from augworth.analyse.variance import ClassEstimates

WIDTH = {1: "wider", -1: "narrower", 0: "inconclusive"}
LINEARITY = {-1: "more linear", 1: "less linear", 0: "inconclusive"}


class Budgets(NamedTuple):
    """A study's 5% chance of any false verdict, by family of tests.

    It is shared out ahead, so that a thousand classes or many k cost the primary tests nothing.
    """

    primary: float = 0.03
    per_k: float = 0.01
    contrasts: float = 0.006
    pairs: float = 0.002
    classes: float = 0.002


_USUAL = Budgets()
ONE_ARM_BUDGETS = _USUAL._replace(primary=_USUAL.primary + _USUAL.per_k + _USUAL.pairs, per_k=0, pairs=0)
"""With one arm to an augmentation, the tests between arms leave their budgets unused."""


def budgets(study: Sequence[Experiment]) -> Budgets:
    return _USUAL if any(len(each.arms) > len(each.augmentations) for each in study) else ONE_ARM_BUDGETS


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

    def testable(self, level: float = LEVEL) -> bool:
        return self.total.testable(level)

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
    class_gains: dict[ArmKey, ClassEstimates]
    """For the arms that have a paired seed."""
    shortfalls: dict[ArmKey, Estimate]
    """For each arm that is not primary, its augmentation's primary arm less that arm."""
    separations: dict[tuple[ArmKey, ArmKey], Separation]
    mean_gaps: tuple[Estimate, Estimate] | None
    """The mean distance between two augmentations, at the smallest k and under MRR."""
    linearity: dict[ArmKey, Estimate]
    """The change from the baseline in the linearity gap at equal confidence."""
    mixing_arms: list[ArmKey]
    """The most random arm of each mixing augmentation, on which the essay's claim is tested."""
    at_chance: bool
    """The baseline learned nothing, so no comparison gets a verdict."""

    @cached_property
    def randomness(self) -> dict[ArmKey, Estimate]:
        """For each LRR arm of an augmentation that has MRR, MRR less that arm."""
        with_mrr = {arm.augmentation for arm in self.gains if arm.regime == "mrr"}
        return {arm: gap for arm, gap in self.shortfalls.items() if arm.augmentation in with_mrr}

    @cached_property
    def smallest_arms(self) -> list[ArmKey]:
        """The smallest k of each augmentation that has another arm."""
        return [arm for arm in self.shortfalls if arm == self.experiment.arms_of(arm.augmentation)[0]]

    @property
    def limited_arms(self) -> list[ArmKey]:
        """The smallest k of each augmentation that also has MRR."""
        return [arm for arm in self.smallest_arms if arm in self.randomness]

    def sufficient_k(self, augmentation: str, margin: float, level: float) -> int | None:
        """The smallest k that is shown to be less than `margin` short of the primary arm, as every larger k is.

        Tests run from the largest k down and stop at the first failure, so they count as one.
        """
        arms = [arm for arm in reversed(self.shortfalls) if arm.augmentation == augmentation]
        # A one-sided test at `level`.
        shown = list(
            itertools.takewhile(lambda arm: self.shortfalls[arm].interval(2 * level)[1] < margin, arms)
        )
        return shown[-1].k if shown else None


class Levels(NamedTuple):
    """The corrected significance level of each family of tests. The default gives no verdict."""

    primary: Correction = Correction()
    per_k: Correction = Correction()
    contrasts: float = math.nan
    pairs: float = math.nan
    classes: float = math.nan

    def of_gain(self, experiment: Experiment, arm: ArmKey) -> Correction:
        return self.primary if arm in experiment.primary_arms else self.per_k


def corrected_levels(study: list[Comparisons]) -> list[Levels]:
    """For each experiment, the levels at which each family keeps to its budget over the whole study.

    Comparisons that lack their runs count too, so a level is never laxer for a study being unfinished.
    """
    budget = budgets([each.experiment for each in study])
    primary, per_k, contrasts = [], [], []
    for each in study:
        first = each.experiment.primary_arms
        primary.append([each.gains[arm] for arm in first])
        per_k.append([gain for arm, gain in each.gains.items() if arm not in first])
        contrasts += [each.shortfalls[arm] for arm in each.smallest_arms]
        contrasts += [each.linearity[arm] for arm in each.mixing_arms]
    classes = [gains.estimate for each in study for gains in each.class_gains.values()]
    lacking_classes = sum(
        (len(each.gains) - len(each.class_gains)) * len(facts.classes)
        for each in study
        for facts in each.experiment.facts
    )
    levels = Levels(
        max_t(primary, budget.primary),
        max_t(per_k, budget.per_k),
        holm_level(contrasts, budget.contrasts, others=sum(len(each.smallest_arms) for each in study)),
        holm_level([pair for each in study for pair in each.separations.values()], budget.pairs),
        holm_level(classes, budget.classes, others=lacking_classes),
    )
    return [Levels() if each.at_chance else levels for each in study]


def compare(experiment: Experiment, outline: StudyOutline) -> Comparisons:
    contrasts = Contrasts(experiment, sequential=outline.max_seeds is not None)
    estimate = contrasts.estimate
    gains = {arm: contrasts.gain(arm) for arm in experiment.arms}
    test_gains = gains
    if experiment.split != "test":
        test_gains = {arm: estimate({arm: 1, BASELINE: -1}, "test") for arm in gains}
    class_gains = {arm: contrasts.class_gains(arm) for arm in gains}

    mrr = {arm.augmentation: arm for arm in gains if arm.regime == "mrr"}
    ends = [Ends(*arms) for arms in map(experiment.ends_of, mrr) if len(arms) == 2]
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
        test_gains=test_gains,
        gains=gains,
        class_gains={arm: found for arm, found in class_gains.items() if found},
        shortfalls={
            arm: estimate({primary: 1, arm: -1})
            for primary in experiment.primary_arms
            for arm in experiment.arms_of(primary.augmentation)[:-1]
        },
        separations=separations,
        mean_gaps=mean_gaps,
        linearity={arm: contrasts.change(arm, "matched_gap") for arm in experiment.arms},
        mixing_arms=[arm for arm in experiment.primary_arms if arm.augmentation in mixing],
        at_chance=contrasts.at_chance(),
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
