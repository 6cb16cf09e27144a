"""A quick, seeded version of the simulation in docs/statistics.md."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from augworth.analyse.contrasts import Contrasts
from augworth.analyse.load import BASELINE, ArmKey
from tests.analyse.simulation import GROUPED, PLANTED, POWER_ROWS, ROWS, power, rates, studies
from tests.analyse.synthetic import crossed

A, B, C = (ArmKey(name, "lrr", 1) for name in "abc")
TEN_SEEDS = replace(PLANTED, seeds=10)


@pytest.mark.parametrize("name", ROWS)
def test_false_verdicts_are_rare_and_intervals_hold_the_truth(name):
    false_verdicts, coverage, at_chance = rates(ROWS[name], 100)
    # So few studies show a rate of 5% only within their Monte Carlo error.
    assert false_verdicts <= stats.binom.ppf(0.95, 100, 0.05) / 100
    assert coverage >= 0.93
    assert at_chance <= 0.04


def test_a_baseline_that_guesses_on_few_groups_is_at_chance():
    population = replace(GROUPED, gains={}, folds=5, groups=50, shares=(0.8, 0.2), recalls=(80, 20))
    drawn = (population.draw(np.random.default_rng(index)) for index in range(100))
    assert np.mean([Contrasts(each, sequential=False).at_chance() for each in drawn]) >= 0.9


def differences(found):
    runs, labels = found.experiment.runs, found.experiment.held_out.labels("test", 0)
    ours, baseline = (
        np.array([run.predicted["test"] == labels for run in runs[arm].values()]) for arm in (A, BASELINE)
    )
    return ours.astype(float) - baseline


def test_the_null_would_fool_a_test_over_seeds_alone():
    tables = [differences(found) for found, _ in studies(ROWS["20 seeds, mostly sample noise"], 30)]
    assert np.mean([stats.ttest_1samp(table.mean(axis=1), 0).pvalue < 0.05 for table in tables]) > 0.4


def test_the_null_would_fool_a_test_that_counts_files():
    tables = [differences(found) for found, _ in studies(ROWS["30 unequal groups"], 30)]
    assert np.mean([crossed(table).sign(0.05) != 0 for table in tables]) > 0.25


@pytest.mark.parametrize("name", ["10 seeds", "`auto`"])
def test_planted_gains_are_found(name):
    found = power(POWER_ROWS[name], 30)
    assert found.pop("seeds") <= 12
    assert min(found.values()) >= 0.9


def test_planted_contrasts_are_found():
    outcomes = [
        (
            found.randomness[C].sign(levels.contrasts) == 1,
            found.separations[A, C].sign(levels.pairs) == 1,
            found.sufficient_k("a", 3, levels.contrasts) == 1,
        )
        for found, levels in studies(TEN_SEEDS, 30)
    ]
    assert np.mean(outcomes, axis=0).min() >= 0.9


def test_a_gap_that_only_changes_sign_is_not_wider():
    population = replace(TEN_SEEDS, gains={"a": (5, 0), "b": (0, 5)})
    pairs = [(found.separations[A, B], levels.pairs) for found, levels in studies(population, 100)]
    assert np.mean([abs(pair.sign(level)) for pair, level in pairs]) <= 0.02
    assert np.mean([pair.gaps for pair, _ in pairs], axis=0) == pytest.approx([5, -5], abs=0.3)
