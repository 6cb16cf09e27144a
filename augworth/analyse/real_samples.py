"""Worth in real samples: the baseline's learning curve, read backwards."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from augworth.analyse.intervals import Estimate
from augworth.analyse.load import BASELINE, Experiment

EXPONENTS = 0.01, 4.0
FEWEST_SIZES = 3
# In points. A fitted curve with less than this left to gain is flat.
FLAT_BELOW = 1e-6


@dataclass(frozen=True)
class PowerLaw:
    """The error, in points, at `ratio` times the study's training set is a·ratio^(−c) + b."""

    a: float
    b: float
    c: float

    def score(self, ratio: np.ndarray) -> np.ndarray:
        return 100 - self.a * ratio**-self.c - self.b

    def log_ratio(self, gain: float) -> float:
        """How much more data gives this gain. It starts from the curve, so no gain is no more data."""
        return math.inf if gain >= self.a or not self.a else -math.log1p(-gain / self.a) / self.c


@dataclass(frozen=True)
class Equivalent:
    """The size of a training set on which the baseline would match an arm; infinite where none would."""

    samples: float
    low: float
    high: float
    extrapolated: bool


@dataclass(frozen=True)
class LearningCurve:
    """The baseline's score against the size of its training set, with a fitted power law."""

    samples: int
    """The size of the study's own training set."""
    sizes: np.ndarray
    scores: np.ndarray
    """(seed, size), for the seeds that have finished every size."""
    law: PowerLaw
    without_each_seed: list[PowerLaw]

    @classmethod
    def fit(cls, samples: int, sizes: np.ndarray, scores: np.ndarray) -> "LearningCurve":
        others = (scores.sum(axis=0) - scores) / (len(scores) - 1) if len(scores) > 1 else []
        law, *without_each_seed = (
            fit_power_law(sizes / samples, row) for row in (scores.mean(axis=0), *others)
        )
        return cls(samples, sizes, scores, law, without_each_seed)

    def equivalent(self, gain: Estimate) -> Equivalent:
        centre = self.law.log_ratio(gain.value)
        low, high = (self.law.log_ratio(end) for end in gain.interval())
        if not gain.testable() or not self.without_each_seed:
            low = high = math.nan
        elif math.isfinite(centre):
            from_curve = self._jackknife(gain.value)
            low = centre - math.hypot(centre - low, from_curve)
            high = centre + math.hypot(high - centre, from_curve)
        with np.errstate(over="ignore"):
            samples, low, high = (self.samples * np.exp([centre, low, high])).tolist()
        return Equivalent(samples, low, high, not self.sizes[0] <= samples <= self.sizes[-1])

    def _jackknife(self, gain: float) -> float:
        """The half width that the curve's own uncertainty gives the log ratio."""
        ratios = np.array([law.log_ratio(gain) for law in self.without_each_seed])
        if not np.isfinite(ratios).all():
            return math.inf
        degrees = len(ratios) - 1
        return Estimate(0, len(ratios), degrees * float(ratios.var()), degrees).half_width()


def fit_power_law(ratios: np.ndarray, scores: np.ndarray) -> PowerLaw:
    # Most studies have no learning curve, and this import takes a third of a second.
    from scipy.optimize import minimize_scalar, nnls

    def linear_part(exponent: float) -> tuple[np.ndarray, float]:
        return nnls(np.column_stack([ratios**-exponent, np.ones(len(ratios))]), 100 - scores)

    exponent = minimize_scalar(lambda c: linear_part(c)[1], bounds=EXPONENTS, method="bounded").x
    a, b = linear_part(exponent)[0].tolist()
    return PowerLaw(a, b, float(exponent))


def learning_curve(experiment: Experiment, column: str) -> LearningCurve | None:
    """None unless some seed has finished three sizes or more, and the score rises with the size."""
    rows = [run.row for run in experiment.runs[BASELINE].values()] + experiment.curve_rows
    rows = [row for row in rows if row["status"] == "finished" and math.isfinite(row[column])]
    # Folds differ a little in size, so a fraction of the data has the size of its first run.
    size_of = {row["fraction"]: row["train_samples"] for row in reversed(rows)}
    by_size: dict[int, dict[int, float]] = defaultdict(dict)
    for row in rows:
        by_size[size_of[row["fraction"]]][row["seed"]] = row[column]
    if 1 not in size_of or len(by_size) < FEWEST_SIZES:
        return None
    seeds = sorted(set.intersection(*map(set, by_size.values())))
    if not seeds:
        return None

    samples, sizes = size_of[1], np.array(sorted(by_size))
    scores = np.array([[by_size[size][seed] for size in sizes] for seed in seeds])
    curve = LearningCurve.fit(samples, sizes, scores)
    return curve if curve.law.a > FLAT_BELOW and scores[:, -1].mean() > scores[:, 0].mean() else None
