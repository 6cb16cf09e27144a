"""Intervals that count the luck of the seeds and of the held-out samples, and Holm's correction."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.05
MOST_SEEDS = 1000
SEED_COUNTS = (*range(3, 21), *range(25, 101, 5), *range(150, MOST_SEEDS + 1, 50))


@functools.lru_cache(maxsize=4096)
def t_quantile(degrees: float, level: float) -> float:
    """Two-sided; NaN without a degree of freedom."""
    return -float(stdtrit(degrees, level / 2))


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean over seeds and samples. Each variance is that of the mean."""

    value: float = math.nan
    seeds: int = 0
    seed_variance: float = math.nan
    residual_variance: float = 0.0
    """The part of `seed_variance` that there would be even if no seed were better than another."""
    sample_variance: float = 0.0
    """What would remain with endless seeds."""

    def half_width(self, level: float = LEVEL, seeds: int | None = None) -> float:
        """NaN with fewer than two seeds. `seeds` asks what it would be with that many."""
        if self.seeds < 2:
            return math.nan
        seeds = seeds or self.seeds
        # Each source has its own quantile. Pooled (Satterthwaite) degrees of freedom grow just when
        # a few seeds agree by chance, and then give false verdicts.
        normal = t_quantile(math.inf, level)
        from_seeds = max(
            t_quantile(seeds - 1, level) ** 2 * self.seed_variance, normal**2 * self.residual_variance
        )
        return math.sqrt(from_seeds * self.seeds / seeds + normal**2 * self.sample_variance)

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        half = self.half_width(level)
        return self.value - half, self.value + half

    def sign(self, level: float) -> int:
        """The side of zero on which the whole interval lies, or 0."""
        low, high = self.interval(level)
        return 1 if low > 0 else -1 if high < 0 else 0

    def within(self, margin: float, level: float) -> bool:
        """Two one-sided tests of equivalence, each at `level`."""
        return abs(self.value) + self.half_width(2 * level) < margin

    def seeds_needed(self, level: float) -> int | None:
        """How many seeds would give a sign if value and variances stayed; None if `MOST_SEEDS` would not."""
        counts = (count for count in SEED_COUNTS if count > self.seeds)
        return next((count for count in counts if self.half_width(level, count) < abs(self.value)), None)

    def limited_by_samples(self, level: float) -> bool:
        return t_quantile(math.inf, level) ** 2 * self.sample_variance >= self.value**2


def over_seeds(values: np.ndarray) -> Estimate:
    """Student's interval, for a measure that has no score per sample."""
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return Estimate(float(values[0]), 1) if len(values) else Estimate()
    return Estimate(float(values.mean()), len(values), float(values.var(ddof=1)) / len(values))


def crossed(scores: np.ndarray, heaviest: float = 1.0) -> Estimate:
    """The mean, in points, of `scores` (seed, sample), each a difference of fractions.

    `heaviest` is the largest weight that a sample's score carries.
    """
    return _by_group(scores, np.array([scores.shape[1]]), heaviest)[0]


def crossed_by_class(scores: np.ndarray, labels: np.ndarray) -> dict[int, Estimate]:
    """The same within each class that `labels` holds."""
    classes, sizes = np.unique(labels, return_counts=True)
    estimates = _by_group(scores[:, np.argsort(labels, kind="stable")], sizes, 1.0)
    return dict(zip(classes.tolist(), estimates, strict=True))


def _by_group(scores: np.ndarray, sizes: np.ndarray, heaviest: float) -> list[Estimate]:
    """A two-way analysis of variance with random effects, for each run of `sizes` neighbouring columns."""
    seeds = len(scores)
    if not seeds:
        return [Estimate()] * len(sizes)
    starts = np.cumsum(sizes) - sizes
    seed_means = np.add.reduceat(scores, starts, axis=1) / sizes
    means = seed_means.mean(axis=0)
    if seeds == 1:
        return [Estimate(100 * mean, 1) for mean in means.tolist()]

    correction = seeds * sizes * means**2
    total = np.add.reduceat(np.einsum("si,si->i", scores, scores), starts) - correction
    between_samples = seeds * np.add.reduceat(scores.mean(axis=0) ** 2, starts) - correction
    seed_spread = seed_means.var(axis=0, ddof=1)
    between_seeds = sizes * (seeds - 1) * seed_spread

    divisor = np.maximum(sizes - 1, 1) * seeds * sizes
    residual = np.maximum(total - between_samples - between_seeds, 0) / (divisor * (seeds - 1))
    # Scores move in whole samples, so seeds can tie, and arms can differ on hardly any sample. Neither is
    # certainty: seeds are half a sample apart at least, and one unseen sample falls each way.
    seed_variance = np.maximum(seed_spread, (0.5 / sizes) ** 2) / seeds
    sample_variance = np.maximum(between_samples / divisor - residual, 0) + 2 * (heaviest / sizes) ** 2
    # Spread is taken about zero, as in McNemar's test, or a few samples that all agree would have none.
    sample_variance += means**2 / sizes
    columns = 100 * means, 1e4 * seed_variance, 1e4 * residual, 1e4 * sample_variance
    return [Estimate(value, seeds, *variances) for value, *variances in np.column_stack(columns).tolist()]


class Claim(Protocol):
    """Anything that a test can show to be positive or negative."""

    def sign(self, level: float) -> int: ...


def corrected_level(claims: Sequence[Claim], budget: float, others: int = 0) -> float:
    """The level at which Holm's procedure stops. `others` counts further tests made at that level."""
    undecided = list(claims)
    while True:
        level = budget / max(len(undecided) + others, 1)
        remaining = [claim for claim in undecided if not claim.sign(level)]
        if len(remaining) == len(undecided):
            return level
        undecided = remaining
