"""From estimates to verdicts, corrected for how many of them a study gives."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from augworth.analyse.intervals import Estimate, Number

EFFECT = {1: "helps", -1: "harms", 0: "inconclusive"}

DRAWS = 10_000
# Fewer degrees of freedom make tests less alike, so this cap on the work errs on the safe side.
MOST_DEGREES = 8


class Claim(Protocol):
    """Anything that a test can show to be positive or negative."""

    def sign(self, level: float) -> Number: ...

    def testable(self, level: float) -> Number: ...


def verdict(claim: Claim, level: float, words: Mapping[int, str] = EFFECT) -> str | None:
    """The word for the claim's sign; None if it has no interval."""
    return words[claim.sign(level)] if claim.testable(level) else None


class Correction(NamedTuple):
    """The levels at which a family of gains is tested. The default gives no verdict."""

    simultaneous: float = math.nan
    """The first step's. All intervals hold together at it."""
    stepped_down: float = math.nan
    """The last step's, which is laxer and only shows signs."""

    def level(self, gain: Estimate) -> float:
        """The level of the gain's corrected interval: the stricter one, unless only the other gives a sign."""
        needs_steps = gain.sign(self.stepped_down) and not gain.sign(self.simultaneous)
        return self.stepped_down if needs_steps else self.simultaneous

    def verdict(self, gain: Estimate, margin: float) -> str | None:
        level = self.level(gain)
        found = verdict(gain, level)
        return "negligible" if found == "inconclusive" and gain.within(margin, level) else found


def holm_level(claims: Sequence[Claim], budget: float, others: int = 0) -> float:
    """The level at which Holm's procedure stops. `others` counts further tests made at that level."""
    undecided = sum(np.size(claim.sign(budget)) for claim in claims)
    while True:
        level = budget / max(undecided + others, 1)
        remaining = sum(int(np.count_nonzero(claim.sign(level) == 0)) for claim in claims)
        if remaining == undecided:
            return level
        undecided = remaining


def max_t(experiments: Sequence[Sequence[Estimate]], budget: float) -> Correction:
    """Westfall and Young's step-down max-T, over the estimated correlation of each experiment's gains.

    Each step tests at the level at which, with no true effect, any of the undecided tests would pass with a
    chance of `budget`. Experiments count as independent, and so do gains that lack their runs.
    """
    gains = [gain for each in experiments for gain in each]
    if len(gains) < 2:
        return Correction(budget, budget)
    degrees = min((gain.seed_degrees for gain in gains if gain.testable()), default=1)
    rng = np.random.default_rng(0)
    draws = np.concatenate([_null_statistics(each, degrees, rng) for each in experiments if each])
    undecided, levels = np.ones(len(gains), bool), [0.0]
    while undecided.any():
        critical = np.quantile(draws[undecided].max(axis=0), 1 - budget)
        # All tests' statistics have one distribution, so the share of them above the critical value is the level.
        level = np.clip(np.mean(draws[undecided] > critical), budget / undecided.sum(), budget)
        levels.append(max(float(level), levels[-1]))
        remaining = np.array([not gain.sign(levels[-1]) for gain in gains])
        if remaining.sum() == undecided.sum():
            break
        undecided = remaining
    return Correction(levels[1], levels[-1])


def _null_statistics(gains: Sequence[Estimate], degrees: float, rng: np.random.Generator) -> np.ndarray:
    """Draws (gain, draw) of |t| with no true effect. Each gain has a denominator of its own, as it really has."""
    values, vectors = np.linalg.eigh(_correlation(gains))
    root = ((vectors * np.sqrt(values.clip(0))) @ vectors.T).astype(np.float32)

    def squares() -> np.ndarray:
        return (root @ rng.standard_normal((len(gains), DRAWS), np.float32)) ** 2

    count = min(int(degrees), MOST_DEGREES)
    return np.sqrt(squares() * count / sum(squares() for _ in range(count)))


def _correlation(gains: Sequence[Estimate]) -> np.ndarray:
    correlation = np.eye(len(gains))
    known = {
        position: gain.deviations / np.linalg.norm(gain.deviations)
        for position, gain in enumerate(gains)
        if gain.deviations is not None and gain.deviations.any() and gain.testable()
    }
    if known:
        directions = np.array(list(known.values()))
        correlation[np.ix_(list(known), list(known))] = directions @ directions.T
    return correlation
