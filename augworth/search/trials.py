"""Which policies a search trains, round by round, and which it picks.

Each round is a function of the earlier rounds' outcomes, and not of the budget. So a search goes on after a kill,
and a larger budget reuses every run.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from augworth.search.effects import Effects, TrialScore
from augworth.search.space import Policy, Space
from augworth.store.choice import OpFinding

SEARCH_FOLDS = 4

_FIRST_SEED = 1000
"""Far above the confirmation's, so that those are new."""
_RUNS_PER_CONFIRMING_SEED, _FEWEST_CONFIRMING_SEEDS = 8, 3
_ROUNDS_PER_DOUBLING = 4
_CAUTION = 0.3
"""How many standard deviations of its lead over the default a policy forfeits."""
_SURE_DEVIATIONS, _DESTRUCTIVE_LOSS = 2, 0.1


class Trial(NamedTuple):
    """One run of a search."""

    policy: Policy
    fold: int
    seed: int


def split_budget(runs: int, most_seeds: int) -> tuple[int, int]:
    """The search's runs, and the seeds of the confirmation, which trains two arms."""
    seeds = min(most_seeds, max(runs // _RUNS_PER_CONFIRMING_SEED, _FEWEST_CONFIRMING_SEEDS))
    return runs - 2 * seeds, seeds


class Search:
    """A search through `space`, as far as it has been told outcomes."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._outcomes: list[TrialScore] = []
        self._rounds = 0
        self._mixing = np.array([knob.mixes for knob in space.knobs])

    def learn(self, outcomes: Sequence[TrialScore]) -> None:
        """Take in a round."""
        self._outcomes += outcomes
        self._rounds += 1
        self._effects = Effects(self._space, self._outcomes)

    def next_trials(self) -> list[Trial]:
        """Each fold gets the same number. Those of a fold share a seed, so that they differ only in policy."""
        # Of NumPy's generators, only this one promises the same numbers in every release.
        random = np.random.RandomState(self._rounds)
        size = 2 * SEARCH_FOLDS * 2 ** (self._rounds // _ROUNDS_PER_DOUBLING)
        policies = [self._promising(random) for _ in range(size)] if self._rounds else self._opening()
        first = _FIRST_SEED + self._rounds * SEARCH_FOLDS
        trials: list[Trial] = []
        for number, policy in enumerate(policies):
            fold = number // 2 % SEARCH_FOLDS
            while Trial(policy, fold, first + fold) in trials:
                policy = self._changed(policy, random)
            trials.append(Trial(policy, fold, first + fold))
        return trials

    def pick(self) -> tuple[Policy, bool]:
        """The best policy that augments, and whether it beats no augmentation."""
        space, effects = self._space, self._effects

        def cautious(policies: np.ndarray) -> np.ndarray:
            return np.asarray(effects.gains(policies) - _CAUTION * effects.spreads(policies, space.default))

        best = self._climb(cautious)
        return best, bool(effects.gains(np.array([best]))[0] > 0)

    def findings(self) -> list[OpFinding]:
        """Each knob at its strongest, against no augmentation."""
        space, effects = self._space, self._effects
        alone = np.diag([len(knob.levels) for knob in space.knobs])
        estimates = zip(space.knobs, effects.gains(alone), effects.spreads(alone, space.none), strict=True)
        return [
            OpFinding(
                op=knob.name,
                effect=effects.points(gain),
                spread=(effects.points(gain + spread) - effects.points(gain - spread)) / 2,
                destroys_label=bool(gain + _SURE_DEVIATIONS * spread < 0 and loss > _DESTRUCTIVE_LOSS),
            )
            for (knob, gain, spread), loss in zip(estimates, effects.loss, strict=True)
        ]

    def _opening(self) -> list[Policy]:
        """On each fold a baseline, beside the default, one of its two halves, or a mild form of it that mixes."""
        knobs = self._space.knobs
        mixer = next(knob for knob in reversed(knobs) if knob.mixes)
        others = [
            self._space.default,
            tuple(0 if knob.family else knob.default for knob in knobs),
            tuple(knob.default if knob.family else 0 for knob in knobs),
            tuple(int(knob is mixer or (knob.default > 0 and not knob.mirrors)) for knob in knobs),
        ]
        return [policy for other in others for policy in (self._space.none, other)]

    def _promising(self, random: np.random.RandomState) -> Policy:
        """Thompson sampling: the best policy if a draw from the posterior were the truth."""
        coefficients = self._effects.draw(random)
        gains = functools.partial(self._effects.gains, coefficients=coefficients)
        best = self._climb(gains)
        return best if gains(np.array([best]))[0] > 0 else self._space.none

    def _climb(self, value: Callable[[np.ndarray], np.ndarray]) -> Policy:
        """Turn one knob at a time, from the default and from no augmentation, while `value` rises."""
        summits = []
        for start in (self._space.default, self._space.none):
            best, height = np.array(start), -np.inf
            while (values := value(near := self._neighbours(best))).max() > height:
                best, height = near[values.argmax()], values.max()
            summits.append((height, tuple(best.tolist())))
        return max(summits)[1]

    def _neighbours(self, policy: np.ndarray) -> np.ndarray:
        """The policy, and those that differ from it in one knob. All augment, and none mixes twice."""
        turns = [
            (n, level) for n, knob in enumerate(self._space.knobs) for level in range(len(knob.levels) + 1)
        ]
        near = np.tile(policy, (len(turns), 1))
        knobs, levels = zip(*turns, strict=True)
        near[np.arange(len(turns)), knobs] = levels
        return np.asarray(near[near.any(axis=1) & ((near > 0) @ self._mixing.astype(int) <= 1)])

    def _changed(self, policy: Policy, random: np.random.RandomState) -> Policy:
        near = self._neighbours(np.array(policy))
        return tuple(near[random.randint(len(near))].tolist())
