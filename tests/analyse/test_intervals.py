import math

import numpy as np
import pytest
from scipy import stats

from augworth.analyse.intervals import Estimate, over_seeds
from augworth.analyse.settling import what_would_settle
from augworth.analyse.variance import Fold, Scoring
from augworth.evaluate.scores import score
from tests.analyse.synthetic import crossed


def folded(unit, fold, seeds, label=None, weighting="samples"):
    """A scoring in which run s holds out fold s mod folds."""
    label, folds = np.zeros_like(unit) if label is None else label, fold.max() + 1
    return Scoring(
        {number: Fold(label[fold == number], unit[fold == number]) for number in range(folds)},
        {seed: seed % folds for seed in range(seeds)},
        weighting,
    )


def held_out(table, fold):
    """Of a score for every run and sample, those that each run holds out."""
    return {seed: row[fold == seed % (fold.max() + 1)] for seed, row in enumerate(table)}


def test_over_seeds_is_students_interval():
    values = np.array([0.3, 1.2, -0.4, 2.0, 0.9])
    assert over_seeds(values).interval() == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_hand_worked_table():
    # Mean squares: 1/8 between seeds, 11/24 between samples and 3/24 residual, over 8 scores.
    estimate = crossed(np.array([[1.0, 1, 0, 1], [1, 1, 0, 0]]))
    assert estimate.value == 62.5
    assert estimate.seed_variance == pytest.approx(1e4 / 8 / 8)
    assert estimate.seed_floor == pytest.approx(1e4 * 3 / 24 / 8)
    assert estimate.sample_variance == pytest.approx(1e4 * (11 - 3) / 24 / 8)
    assert estimate.unseen_variance == pytest.approx(1e4 * 2 / 4**2)


def test_recovers_planted_variances():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 0.1, (400, 1)) + rng.normal(0, 0.3, 2000) + rng.normal(0, 0.5, (400, 2000))
    estimate = crossed(scores)
    assert estimate.seed_variance == pytest.approx(1e4 * 0.1**2 / 400, rel=0.15)
    assert estimate.sample_variance == pytest.approx(1e4 * 0.3**2 / 2000, rel=0.1)
    assert estimate.seed_floor == pytest.approx(1e4 * 0.5**2 / 400 / 2000, rel=0.01)


def test_one_seed_or_one_group_gives_a_value_but_no_interval():
    for estimate in (crossed(np.ones((1, 1000))), crossed(np.ones((5, 1000)), np.zeros(1000, int))):
        assert estimate.value == pytest.approx(100)
        assert (estimate.sign(0.05), estimate.within(1000, 0.05)) == (0, False)
        assert math.isnan(estimate.half_width())


@pytest.mark.parametrize("files", [1, 40])
@pytest.mark.parametrize("units", [5, 20, 100, 1000])
@pytest.mark.parametrize("level", [0.025, 0.001, 1e-5])
def test_few_discordant_units_need_what_the_exact_sign_test_needs(files, units, level):
    """All seeds agree, and every discordant unit favours the arm: the most tempting case."""
    unit = np.repeat(np.arange(units), files)
    for discordant in range(1, min(units, 30) + 1):
        estimate = crossed(np.tile(unit < discordant, (10, 1)).astype(float), unit)
        if estimate.sign(level):
            assert stats.binomtest(discordant, discordant).pvalue < 1.3 * level
    assert units < 100 or estimate.sign(level) == 1


def test_two_seeds_that_tie_are_no_proof():
    scores = np.zeros((2, 10_000))
    scores[0, :50] = scores[1, 50:100] = 1
    assert crossed(scores).sign(0.002) == 0


def test_files_of_one_group_count_once():
    by_patient = np.random.default_rng(0).normal(0, 0.2, 20)
    estimate = crossed(np.tile(np.repeat(by_patient, 400), (5, 1)), np.repeat(np.arange(20), 400))
    assert estimate.units == 20
    assert estimate.interval() == pytest.approx(
        stats.ttest_1samp(100 * by_patient, 0).confidence_interval(), rel=1e-3
    )


def test_unequal_groups_give_the_mean_over_files_and_the_jackknife_over_groups():
    rng = np.random.default_rng(0)
    unit = rng.permutation(np.repeat(np.arange(6), [1, 2, 3, 10, 30, 54]))
    scores = rng.normal(size=6)[unit] + rng.normal(size=100)
    estimate = crossed(np.tile(scores, (3, 1)), unit)
    without = 100 * np.array([scores[unit != each].mean() for each in range(6)])
    assert estimate.value == pytest.approx(100 * scores.mean())
    assert estimate.sample_variance == pytest.approx(5 / 6 * np.sum((without - estimate.value) ** 2))
    assert estimate.unit_degrees == pytest.approx(100**2 / np.sum(np.bincount(unit) ** 2) - 1, abs=1e-3)


def test_an_auroc_counts_the_few_groups_of_a_rare_class():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    label = (unit < 5).astype(int)
    scoring = folded(unit, np.zeros_like(unit), 3, label, "weighted already")

    def contributions(by_group):
        logit = label + by_group[unit] + rng.normal(0, 0.2, len(unit))
        return score(np.column_stack([np.zeros(len(unit)), logit]), label)[2]

    signs = []
    for _ in range(300):
        ours, baseline = rng.normal(size=40) + rng.normal(0, 0.5, (2, 40))
        gain = scoring.estimate({seed: contributions(ours) - contributions(baseline) for seed in range(3)})
        signs.append(gain.sign(0.05))
    assert 0.93 <= np.mean(np.equal(signs, 0)) < 1


@pytest.mark.parametrize("seeds", [2, 3, 4, 7])
def test_with_folds_every_scored_sample_counts_once(seeds):
    rng = np.random.default_rng(seeds)
    fold, label = np.repeat([0, 1, 2], [10, 20, 40]), rng.choice(3, 70, p=[0.7, 0.2, 0.1])
    table = np.where(fold == np.arange(seeds)[:, None] % 3, rng.normal(size=(seeds, 70)), np.nan)
    scored = fold < seeds
    means = 100 * np.nanmean(table[:, scored], axis=0)
    by_class = [means[label[scored] == each].mean() for each in np.unique(label[scored])]
    plain, balanced = (folded(np.arange(70), fold, seeds, label, each) for each in ("samples", "classes"))
    assert plain.estimate(held_out(table, fold)).value == pytest.approx(means.mean())
    assert balanced.estimate(held_out(table, fold)).value == pytest.approx(np.mean(by_class))
    assert plain.by_class(held_out(table, fold)).estimate.value == pytest.approx(by_class)


@pytest.mark.parametrize("seeds", [5, 7, 20])
def test_folds_allow_for_training_sets_that_overlap(seeds):
    """Samples help each other alike across folds, which doubles the variance that their spread shows."""
    rng, fold = np.random.default_rng(0), np.arange(500) % 5
    scoring, found = folded(np.arange(500), fold, seeds), []
    for _ in range(300):
        features = rng.normal(size=(500, 30))
        learned = (fold != np.arange(5)[:, None]) @ features / np.sqrt(400 * 30)
        table = (features * learned[fold]).sum(axis=1) + rng.normal(0, 0.1, (seeds, 500))
        found.append(scoring.estimate(held_out(table, fold)))
    assert np.var([each.value for each in found]) == pytest.approx(2 * 1e4 / 500, rel=0.25)
    assert 0.93 <= np.mean([not each.sign(0.05) for each in found]) <= 0.99


def test_folds_that_differ_as_wholes_are_not_averaged_away_by_seeds():
    fold = np.arange(5000) % 5
    by_fold = np.array([0.1, 0.02, -0.05, 0.08, -0.04])
    estimate = folded(np.arange(5000), fold, 100).estimate(held_out(np.tile(by_fold[fold], (100, 1)), fold))
    assert estimate.half_width() == pytest.approx(1.96 * stats.sem(100 * by_fold), rel=0.02)


@pytest.mark.parametrize("folds", [1, 3])
def test_classes_equal_their_own_tables(folds):
    rng = np.random.default_rng(1)
    table, label = rng.integers(-1, 2, (7, 200)).astype(float), rng.choice([0, 2, 5], 200)
    unit = rng.integers(0, 40, 200)
    fold = unit % folds
    labels, samples, estimates = folded(unit, fold, 7, label).by_class(held_out(table, fold))
    assert labels.tolist() == [0, 2, 5]
    for position, mine in enumerate(label == labels[:, None]):
        alone = folded(unit[mine], fold[mine], 7).estimate(held_out(table[:, mine], fold[mine]))
        assert (samples[position], estimates.units[position]) == (mine.sum(), len(set(unit[mine])))
        assert estimates.at(position).interval() == pytest.approx(alone.interval())


def test_equivalence_is_two_one_sided_tests():
    values = np.array([0.1, 0.5, -0.2, 0.4, 0.3])
    p = stats.ttest_1samp(values, 0.6, alternative="less").pvalue
    assert over_seeds(values).within(0.6, 2 * p * 1.01)
    assert not over_seeds(values).within(0.6, 2 * p * 0.99)


def test_what_would_settle_a_gain():
    # A deviation of 1 and a gain of 1, at a fifth of 5%: t(14) / sqrt(15) = 0.77, where 10 seeds give 1.03.
    assert what_would_settle(Estimate(1.0, 4, 1 / 4, 3), 0.05, 0.1, 1) == ("seeds", 15, None, None)
    # The same settles a gain of nothing, as within a margin of 1.
    assert what_would_settle(Estimate(0.0, 4, 1 / 4, 3), 0.05, 1, 1) == ("seeds", 15, None, None)
    # 1.96 / sqrt(5) is below 1, and 1.96 / sqrt(3) is not.
    stuck = Estimate(1.0, 4, 0.0, 3, sample_variance=1.0, units=300)
    assert what_would_settle(stuck, 0.05, 0.1, 1) == ("samples", None, 1500, 20)
