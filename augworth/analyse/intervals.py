"""An estimate with its sources of noise, and the interval that follows from them."""

import functools
import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.05

Number = Any
"""One number, or an array with one for each class."""


@functools.lru_cache(maxsize=4096)
def _scalar_quantile(degrees: float, level: float) -> float:
    return -float(stdtrit(degrees, level / 2))


def t_quantile(degrees: Number, level: float) -> Number:
    """Student's two-sided quantile; NaN without a degree of freedom."""
    if not isinstance(degrees, np.ndarray):
        return _scalar_quantile(degrees, level)
    distinct, positions = np.unique(degrees, return_inverse=True)
    return -stdtrit(distinct, level / 2)[positions]


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean over seeds and held-out units, in points. Each variance is that of the mean."""

    value: Number = math.nan
    seeds: int = 0
    seed_variance: Number = math.nan
    """From the spread between runs."""
    seed_degrees: Number = 0.0
    seed_floor: Number = 0.0
    """What the spread between units shows that `seed_variance` must be at least."""
    sample_variance: Number = 0.0
    """What the spread between runs does not show, and more seeds do not shrink."""
    unseen_variance: Number = 0.0
    """For rare samples on which the arms differ, of which none may have been held out."""
    units: Number = 0
    unit_degrees: Number = math.inf
    look_share: float = 1.0
    """Under `seeds: auto`, the share of any level that the look with this many seeds may spend."""
    limit: float = math.inf
    """The true value cannot be further from zero, so no interval reaches beyond it."""
    deviations: np.ndarray | None = field(default=None, compare=False)
    """Of each run and each unit from the mean. Two estimates correlate as these do."""

    def half_width(self, level: float = LEVEL) -> Number:
        """Half the interval's width; NaN with fewer than two seeds or two units."""
        # Each source has its own quantile. Pooled (Satterthwaite) degrees of freedom grow just when
        # a few seeds agree by chance, and then give false verdicts.
        # Only the seeds' noise changes from look to look, so only it pays for the looks.
        at_look = level * self.look_share
        from_seeds = np.maximum(
            t_quantile(self.seed_degrees, at_look) ** 2 * self.seed_variance,
            t_quantile(self.unit_degrees, at_look) ** 2 * self.seed_floor,
        )
        from_samples = t_quantile(self.unit_degrees, level) ** 2 * self.sample_variance
        # A few units that all agree have no spread about their mean. McNemar's test takes it about zero.
        normal = t_quantile(math.inf, level)
        about_zero = self.unit_variance + self.value**2 / (self.unit_degrees + 1)
        squared = np.maximum(from_seeds + from_samples, normal**2 * about_zero)
        return np.sqrt(squared + normal**2 * self.unseen_variance)

    @property
    def unit_variance(self) -> Number:
        """The variance as the units alone show it, as though no seed were better than another."""
        return self.seed_floor + self.sample_variance

    def testable(self, level: float = LEVEL) -> Number:
        """Whether it has an interval."""
        return np.isfinite(self.half_width(level))

    def interval(self, level: float = LEVEL) -> tuple[Number, Number]:
        half = self.half_width(level)
        return np.maximum(self.value - half, -self.limit), np.minimum(self.value + half, self.limit)

    def sign(self, level: float) -> Number:
        """The side of zero on which the whole interval lies, or 0."""
        half = self.half_width(level)
        return (self.value > half).astype(int) - (self.value < -half).astype(int)

    def within(self, margin: float, level: float) -> bool:
        """Whether the whole interval lies within ±`margin`."""
        return bool(abs(self.value) + self.half_width(level) < margin)

    def divided_by(self, divisor: float) -> "Estimate":
        variances = "seed_variance", "seed_floor", "sample_variance", "unseen_variance"
        scaled = {name: getattr(self, name) / divisor**2 for name in variances}
        return replace(self, value=self.value / divisor, limit=self.limit / divisor, **scaled)

    def with_seeds(self, seeds: int, look_share: float) -> "Estimate":
        """What it would be with that many seeds, if its value and its noise stayed."""
        shrink = self.seeds / seeds
        return replace(
            self,
            seeds=seeds,
            seed_variance=self.seed_variance * shrink,
            seed_floor=self.seed_floor * shrink,
            seed_degrees=(self.seed_degrees + 1) / shrink - 1,
            look_share=look_share,
        )

    def with_more_units(self, factor: float) -> "Estimate":
        """What it would be with `factor` times the held-out units, if its value and its noise stayed."""
        return replace(
            self,
            units=self.units * factor,
            seed_variance=max(self.seed_variance - self.seed_floor, 0) + self.seed_floor / factor,
            seed_floor=self.seed_floor / factor,
            sample_variance=self.sample_variance / factor,
            unseen_variance=self.unseen_variance / factor**2,
            unit_degrees=(self.unit_degrees + 1) * factor - 1,
        )

    def at(self, position: int) -> "Estimate":
        """One class's estimate, of an estimate that holds arrays."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: array[position].item() for name, array in arrays.items()})


def over_seeds(values: np.ndarray) -> Estimate:
    """The mean with Student's interval, for a measure that has no score per sample."""
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return Estimate(float(values[0]), 1) if len(values) else Estimate()
    seeds = len(values)
    return Estimate(float(values.mean()), seeds, float(values.var(ddof=1)) / seeds, seeds - 1)
