import math

import numpy as np
import pytest
from scipy import stats

from augworth.analyse.intervals import Estimate, corrected_level, crossed, crossed_by_class, over_seeds


def test_over_seeds_is_students_interval():
    values = np.array([0.3, 1.2, -0.4, 2.0, 0.9])
    assert over_seeds(values).interval() == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_hand_worked_table():
    # Mean squares: 1/8 between seeds, 11/24 between samples and 3/24 residual, over 8 scores.
    estimate = crossed(np.array([[1.0, 1, 0, 1], [1, 1, 0, 0]]))
    assert estimate.value == 62.5
    assert estimate.seed_variance == pytest.approx(1e4 / 8 / 8)
    assert estimate.residual_variance == pytest.approx(1e4 * 3 / 24 / 8)
    assert estimate.sample_variance == pytest.approx(1e4 * ((11 - 3) / 24 / 8 + 2 / 4**2 + 0.625**2 / 4))


def test_recovers_planted_variances():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 0.1, (400, 1)) + rng.normal(0, 0.3, 2000) + rng.normal(0, 0.5, (400, 2000))
    estimate = crossed(scores)
    assert estimate.seed_variance == pytest.approx(1e4 * 0.1**2 / 400, rel=0.15)
    assert estimate.sample_variance == pytest.approx(1e4 * 0.3**2 / 2000, rel=0.1)
    assert estimate.residual_variance == pytest.approx(1e4 * 0.5**2 / 400 / 2000, rel=0.01)


def test_one_seed_gives_a_value_but_no_interval():
    estimate = crossed(np.ones((1, 1000)))
    assert (estimate.value, estimate.sign(0.05), estimate.within(1000, 0.05)) == (100, 0, False)
    assert math.isnan(estimate.half_width())


@pytest.mark.parametrize("samples", [5, 20, 100, 5000])
@pytest.mark.parametrize("level", [0.025, 0.001, 1e-5])
def test_few_discordant_samples_need_what_the_exact_sign_test_needs(samples, level):
    """All seeds agree, and every discordant sample favours the arm: the most tempting case."""
    for discordant in range(1, min(samples, 30) + 1):
        scores = np.tile(np.arange(samples) < discordant, (10, 1)).astype(float)
        if crossed(scores).sign(level):
            assert stats.binomtest(discordant, discordant).pvalue < 1.3 * level
    assert samples < 100 or crossed(scores).sign(level) == 1


def test_two_seeds_that_tie_are_no_proof():
    scores = np.zeros((2, 10_000))
    scores[0, :50] = scores[1, 50:100] = 1
    assert crossed(scores).sign(0.002) == 0


def test_classes_equal_their_own_tables():
    rng = np.random.default_rng(1)
    scores, labels = rng.integers(-1, 2, (4, 61)).astype(float), np.r_[rng.choice([0, 2, 5], 60), 7]
    by_class = crossed_by_class(scores, labels)
    assert list(by_class) == [0, 2, 5, 7]
    for label, estimate in by_class.items():
        assert estimate.value == pytest.approx(100 * scores[:, labels == label].mean())
        assert estimate.interval() == pytest.approx(crossed(scores[:, labels == label]).interval())


def test_correction_is_holms():
    # Sorted p-values must stay under 0.05/4, 0.05/3, 0.05/2: the third does not.
    claims = [Estimate(stats.t.isf(p / 2, 9), 10, 1.0) for p in (0.03, 0.012, 0.016, 0.04)]
    level = corrected_level(claims, 0.05)
    assert [claim.sign(level) for claim in claims] == [0, 1, 1, 0]


def test_equivalence_is_two_one_sided_tests():
    values = np.array([0.1, 0.5, -0.2, 0.4, 0.3])
    p = stats.ttest_1samp(values, 0.6, alternative="less").pvalue
    assert over_seeds(values).within(0.6, p * 1.01)
    assert not over_seeds(values).within(0.6, p * 0.99)


def test_seeds_needed():
    # A deviation of 2 and a gain of 1: t(17) * 2 / sqrt(18) = 0.995, where 17 seeds give 1.03.
    assert Estimate(1.0, 4, 2**2 / 4).seeds_needed(0.05) == 18
    stuck = Estimate(1.0, 4, 1.0, sample_variance=0.6**2)
    assert (stuck.seeds_needed(0.05), stuck.limited_by_samples(0.05)) == (None, True)
