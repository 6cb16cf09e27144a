"""Whole studies, drawn many times from a known truth.

`python -m tests.analyse.test_simulations` prints the rates in docs/statistics.md.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from augworth.analyse.load import BASELINE, ArmKey
from tests.analyse.synthetic import World, simulate

NULL = World(gains=dict.fromkeys("abc", (0, 0)), ks=(1, 4), samples=500, seeds=5, mixing=("a",))
NULLS = {
    "2 seeds": (replace(NULL, seeds=2, seed_noise=0.2), "accuracy"),
    "3 seeds": (replace(NULL, seeds=3, seed_noise=0.2), "accuracy"),
    "mostly seed noise": (replace(NULL, seeds=10, seed_noise=0.3, affinity_noise=0), "accuracy"),
    "mostly sample noise": (replace(NULL, seeds=20, seed_noise=0, affinity_noise=0.6), "accuracy"),
    "few discordant samples": (replace(NULL, accuracy=98, seed_noise=0, residual_noise=0.01), "accuracy"),
    "40 samples, balanced accuracy": (replace(NULL, samples=40, affinity_noise=0.6), "balanced_accuracy"),
}
PLANTED = World(gains={"a": (3, 3), "b": (0, 0), "c": (-6, 0)}, ks=(1, 4), seeds=10)
A, B, C = (ArmKey(name, "lrr", 1) for name in "abc")


def studies(world, count, **changes):
    rng = np.random.default_rng(0)
    return (simulate(world, rng, **changes) for _ in range(count))


def gives_any_verdict(found, levels):
    families = [
        (found.gains.values(), levels.gains),
        ([found.randomness[arm] for arm in found.limited_arms], levels.contrasts),
        ([found.linearity[arm] for arm in found.mixing_arms], levels.contrasts),
        (found.separations.values(), levels.pairs),
        ([gain for gains in found.class_gains.values() for gain in gains.values()], levels.classes),
    ]
    return any(claim.sign(level) for claims, level in families for claim in claims)


def null_rates(name, count):
    """The share of studies with a false verdict, and the share of 95% intervals that hold the truth."""
    world, metric = NULLS[name]
    outcomes = [
        (gives_any_verdict(found, levels), np.mean([not gain.sign(0.05) for gain in found.gains.values()]))
        for found, levels in studies(world, count, metric=metric)
    ]
    return np.mean(outcomes, axis=0)


def power(count):
    outcomes = [
        {
            "a gain of 3": found.gains[A].sign(levels.gains) == 1,
            "a loss of 6": found.gains[C].sign(levels.gains) == -1,
            "6 from randomness": found.randomness[C].sign(levels.contrasts) == 1,
            "a gap that widens by 6": found.separations[A, C].sign(levels.pairs) == 1,
            "k=1 within 3 of an equal MRR": found.sufficient_k("a", 3, levels.contrasts) == 1,
        }
        for found, levels in studies(PLANTED, count)
    ]
    return {name: np.mean([each[name] for each in outcomes]) for name in outcomes[0]}


@pytest.mark.parametrize("name", NULLS)
def test_no_effect_rarely_gives_a_verdict(name):
    false_verdicts, coverage = null_rates(name, 200)
    assert false_verdicts <= 0.05
    assert coverage >= 0.935


def test_the_null_would_fool_a_test_over_seeds_alone():
    fooled = []
    for found, _ in studies(NULLS["mostly sample noise"][0], 40):
        ours, baseline = (
            [run.correct["test"].mean() for run in found.experiment.runs[arm].values()]
            for arm in (A, BASELINE)
        )
        fooled.append(stats.ttest_rel(ours, baseline).pvalue < 0.05)
    assert np.mean(fooled) > 0.4


def test_planted_effects_are_found():
    assert min(power(50).values()) >= 0.9


def test_a_k_on_the_margin_is_not_called_sufficient():
    world = replace(PLANTED, gains={"a": (0, 3)}, ks=(1,))
    shown = [found.sufficient_k("a", 3, levels.contrasts) for found, levels in studies(world, 150)]
    assert shown.count(1) / len(shown) <= 0.05


def test_a_gap_that_only_changes_sign_is_not_wider():
    world = replace(PLANTED, gains={"a": (5, 0), "b": (0, 5)}, ks=(1,))
    pairs = [(found.separations[A, B], levels.pairs) for found, levels in studies(world, 150)]
    assert np.mean([abs(pair.sign(level)) for pair, level in pairs]) <= 0.02
    assert np.mean([pair.gaps for pair, _ in pairs], axis=0) == pytest.approx([5, -5], abs=0.3)


if __name__ == "__main__":
    for name in NULLS:
        print("{}: false verdicts {:.1%}, coverage {:.1%}".format(name, *null_rates(name, 2000)))
    for name, share in power(500).items():
        print(f"{name}: found in {share:.1%}")
