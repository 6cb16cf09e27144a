"""How many variants an augmentation needs: which k is enough, which is too few, and what one more adds."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from augworth.analyse.contrasts import Contrasts
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import Estimate
from augworth.analyse.load import BASELINE, ArmKey


class KStep(NamedTuple):
    """From one trained k to the next. The first step starts from the baseline."""

    start: ArmKey
    end: ArmKey
    per_variant: Estimate
    """What each of the further variants adds on average, in points."""


@dataclass(frozen=True)
class HowMany:
    """One augmentation's smaller k, each set against its most random arm."""

    reference: ArmKey
    """MRR, or else the largest k."""
    steps: list[KStep]
    enough: int | None
    """The smallest k that is shown to fall short by less than the margin, as every larger k is."""
    too_few: int | None
    """The largest k below `enough` that is shown to fall short, seemingly by the margin, as every smaller k is."""
    best_guess: int | None
    """The smallest k above `too_few` that seems enough by the estimates alone. Nothing is shown of it."""

    @property
    def augmentation(self) -> str:
        return self.reference.augmentation

    def verdict(self, arm: ArmKey) -> str:
        if arm == self.reference:
            return "reference"
        if self.enough and arm.k >= self.enough:
            return "enough"
        return "too few" if self.too_few and arm.k <= self.too_few else "not shown"

    @property
    def telling_step(self) -> KStep:
        """The step beyond the k that is enough, or else the last one that stored variants reach."""
        if self.enough:
            return next(step for step in self.steps if step.start.k == self.enough)
        stored = [step for step in self.steps[1:] if step.end.regime == "lrr"]
        return (stored or self.steps)[-1]


def how_many(findings: Findings) -> list[HowMany]:
    """For each augmentation that has two arms or more with different k."""
    experiment = findings.experiment
    arms = map(experiment.arms_of, experiment.augmentations)
    return [_of_arms(findings, each) for each in arms if each[0].k < each[-1].k]


def _of_arms(findings: Findings, arms: list[ArmKey]) -> HowMany:
    comparisons, margin, level = findings.comparisons, findings.outline.margin, findings.levels.contrasts
    reference, shortfalls = arms[-1], comparisons.shortfalls
    # With k equal to the epochs, LRR is MRR.
    smaller = [arm for arm in arms if arm.k < reference.k]
    contrasts = Contrasts(findings.experiment, sequential=findings.outline.max_seeds is not None)
    steps = [
        KStep(start, end, contrasts.estimate({end: 1, start: -1}).divided_by(end.k - start.k))
        for start, end in itertools.pairwise([BASELINE, *smaller, reference])
    ]
    enough = comparisons.sufficient_k(reference.augmentation, margin, level)

    def falls_short(arm: ArmKey) -> bool:
        return shortfalls[arm].sign(level) > 0 and shortfalls[arm].value >= margin

    unproven = [arm for arm in smaller if not enough or arm.k < enough]
    # These tests run from the smallest k up and stop at the first failure, so they count as one.
    short = list(itertools.takewhile(falls_short, unproven))
    close = list(
        itertools.takewhile(lambda arm: shortfalls[arm].value < margin, reversed(smaller[len(short) :]))
    )
    return HowMany(
        reference,
        steps,
        enough=enough if enough != reference.k else None,
        too_few=short[-1].k if short else None,
        best_guess=close[-1].k if close else None,
    )
