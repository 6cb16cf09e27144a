"""What the runs so far say of every policy: a Bayesian linear model, so that each run informs many ops.

Scores are taken as angles, 2·arcsin(√score). A run's noise then hardly depends on its score, and one prior
serves easy and hard tasks. Near 50%, an angle of 0.02 is a point.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augworth.search.space import Policy, Space


class Reaction(NamedTuple):
    """How a baseline takes one knob's ops, on held-out samples."""

    air: float
    loss: float
    """Of accuracy, as a fraction."""


class TrialScore(NamedTuple):
    """A finished trial. `score` is a fraction, of `held_out` samples."""

    policy: Policy
    fold: int
    seed: int
    score: float
    held_out: int
    reactions: list[Reaction]
    """A baseline's, for each knob."""


class Term(NamedTuple):
    """A column of the model, with the prior mean and standard deviation of its coefficient."""

    values: np.ndarray
    mean: float
    spread: float
    harm: float = 0
    """What is added to `spread` below the mean."""


# Priors, as angles: a mean and a standard deviation, or the latter alone. They were set on 16×16 digits and CIFAR-100.
_VARIETY = 0.15, 0.05
"""For predictions that change at no loss of accuracy: an invariance that the model lacks."""
_SHIFT = -0.05, 0.05
"""For the accuracy that a baseline loses."""
_ASYMMETRY = -0.3, 0.15
"""For what it loses under a flip, which has no mild form, and costs nothing where the data is symmetric."""
_EXCESS = -0.12, 0.05
"""For the square of all that changes: too much at once is not learned in time."""
_BREADTH = 0.04, 0.02
"""For having all of TrivialAugment's ops, and less for fewer."""
_IN_DEFAULT, _NOT_IN_DEFAULT = 0.02, -0.01
_OWN, _FAMILY, _PER_LOSS = 0.02, 0.03, 0.3
"""An op or family has an effect of its own too. It may harm the more, the more a baseline loses under it."""

_ALL_MEMBERS = 11
_MILD_LOAD = 0.45
_TAIL_DEGREES, _REFITS = 3, 6
_FOLD_SPREAD, _SEED_SPREAD, _RUN_SPREAD = 1.0, 0.03, 0.025
_UNSHARED_NOISE = 0.5
"""The share of a held-out set's sampling variance that two runs on it do not have in common."""
_LUCK, _MISFIT = 0.15, 0.25


class Effects:
    """The posterior of each policy's gain over no augmentation."""

    def __init__(self, space: Space, outcomes: Sequence[TrialScore]) -> None:
        self._space = space
        measured = [outcome.reactions for outcome in outcomes if outcome.reactions]
        reactions = np.mean(measured, axis=0) if measured else np.zeros((len(space.knobs), 2))
        self.air, self.loss = np.maximum(reactions, 0).T
        self._fit(outcomes)

    def gains(self, policies: np.ndarray, coefficients: np.ndarray | None = None) -> np.ndarray:
        """For rows of levels; the expected ones, unless `coefficients` are a `draw`."""
        return np.asarray(self._columns(policies) @ (self._mean if coefficients is None else coefficients))

    def spreads(self, policies: np.ndarray, against: Policy) -> np.ndarray:
        """The standard deviations of their gains over that policy."""
        differences = self._columns(policies) - self._columns(np.array([against]))
        return np.asarray(np.linalg.norm(differences @ self._root, axis=1))

    def draw(self, random: np.random.RandomState) -> np.ndarray:
        """Coefficients from the posterior."""
        return np.asarray(self._mean + self._root @ random.standard_normal(len(self._mean)))

    def points(self, gain: float) -> float:
        """A gain in points of the score."""
        low, high = (
            np.sin(np.clip(angle, 0, np.pi) / 2) ** 2 for angle in self._baseline + np.array([0, gain])
        )
        return float(100 * (high - low))

    def _columns(self, policies: np.ndarray) -> np.ndarray:
        return np.stack([term.values for term in self._terms(policies)], axis=1)

    def _doses(self, policies: np.ndarray) -> np.ndarray:
        """The share of the variants that get each knob. A variant gets one of TrivialAugment's ops, or none."""
        knobs, is_on = self._space.knobs, policies > 0
        entries = is_on * [len(knob.levels[0]) if knob.is_member else 0 for knob in knobs]
        return np.where(
            [knob.is_member for knob in knobs], entries / (1 + entries.sum(axis=1))[:, None], is_on
        )

    def _terms(self, policies: np.ndarray) -> list[Term]:
        knobs, dose = self._space.knobs, self._doses(policies)
        load = dose * np.where(policies == [len(knob.levels) for knob in knobs], 1, _MILD_LOAD)
        members = (policies > 0) @ np.array([knob.is_member for knob in knobs], int)
        terms = [
            Term(load @ np.maximum(self.air - self.loss, 0), *_VARIETY),
            Term(load @ self.loss, *_SHIFT),
            Term(load @ (self.loss * [knob.mirrors for knob in knobs]), *_ASYMMETRY),
            Term((load @ self.air) ** 2, *_EXCESS),
            Term(np.log1p(members) / np.log1p(_ALL_MEMBERS), *_BREADTH),
        ]
        for family in sorted({knob.family for knob in knobs} - {""}):
            belongs = np.array([knob.family == family for knob in knobs])
            terms.append(Term(dose @ belongs, 0, _FAMILY))
            terms.append(Term(load @ (belongs * self.loss), 0, _FAMILY, _PER_LOSS))
        for number, knob in enumerate(knobs):
            mean = 0 if knob.is_member else _IN_DEFAULT if knob.default else _NOT_IN_DEFAULT
            terms.append(Term(dose[:, number], mean, _OWN))
            terms.append(Term(load[:, number], 0, _OWN, _PER_LOSS * self.loss[number]))
        return terms

    def _fit(self, outcomes: Sequence[TrialScore]) -> None:
        policies, folds, seeds, scores, held_out = map(np.array, list(zip(*outcomes, strict=True))[:5])
        # Anscombe's form, which keeps a perfect score on few samples from counting for too much.
        angles = 2 * np.arcsin(np.sqrt((scores * held_out + 3 / 8) / (held_out + 3 / 4)))
        terms, columns, doses = self._terms(policies), self._columns(policies), self._doses(policies)
        means, spreads, harms = np.array([term[1:] for term in terms]).T
        # An op suits some held-out samples by chance, and no number of runs on that fold averages it out.
        luck = _FOLD_SPREAD**2 + _LUCK * (doses @ doses.T) / held_out.mean()
        shared = luck * (folds[:, None] == folds) + _SEED_SPREAD**2 * (seeds[:, None] == seeds)
        noise = _RUN_SPREAD**2 + _UNSHARED_NOISE / held_out
        unexplained = angles - angles.mean() - columns @ means
        variances, misfit = (spreads + harms) ** 2, np.zeros(len(angles))
        for _ in range(_REFITS):
            precision = np.linalg.inv(shared + np.diag(noise + misfit**2))
            covariance = np.linalg.inv(np.diag(1 / variances) + columns.T @ precision @ columns)
            surprise = covariance @ columns.T @ precision @ unexplained
            self._mean = means + surprise
            # A lopsided Student's t as the prior: an op can destroy the label, but cannot help as much.
            usual = spreads + harms * (surprise < 0)
            variances = (_TAIL_DEGREES * usual**2 + surprise**2 + np.diag(covariance)) / (_TAIL_DEGREES + 1)
            # Far below the best, effects no longer add up: chance is a floor.
            fitted = columns @ self._mean
            misfit = _MISFIT * (fitted.max() - fitted)
        self._root = np.linalg.cholesky(covariance)
        self._baseline = float(np.average(angles - fitted, weights=1 / (noise + misfit**2)))
