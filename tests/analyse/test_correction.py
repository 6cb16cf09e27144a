import math

import numpy as np
import pytest
from scipy import stats

from augworth.analyse.correction import Correction, holm_level, max_t
from augworth.analyse.intervals import Estimate


def with_p(p, deviations=None):
    return Estimate(stats.t.isf(p / 2, 8), 9, 1.0, 8, deviations=deviations)


def test_holms_procedure():
    # Sorted p-values must stay under 0.05/4, 0.05/3, 0.05/2: the third does not.
    claims = [with_p(p) for p in (0.03, 0.012, 0.016, 0.04)]
    level = holm_level(claims, 0.05)
    assert [claim.sign(level) for claim in claims] == [0, 1, 1, 0]


def test_independent_gains_step_down_through_sidaks_levels():
    gains = [with_p(p, row) for p, row in zip((0.001, 0.011, 0.5, 0.5, 0.5), np.eye(5), strict=True)]
    assert max_t([gains], 0.05) == pytest.approx([1 - 0.95 ** (1 / 5), 1 - 0.95 ** (1 / 3)], rel=0.03)


def test_equal_gains_count_once_unless_they_are_of_other_experiments():
    gain = with_p(0.5, np.ones(3))
    assert max_t([[gain] * 6], 0.05).simultaneous == pytest.approx(0.05, rel=0.01)
    assert max_t([[gain] * 3] * 2, 0.05).simultaneous == pytest.approx(0.0253, rel=0.03)
    assert max_t([[gain, Estimate()]], 0.05).simultaneous == pytest.approx(0.0253, rel=0.03)


def test_correlated_gains_spend_the_budget_and_no_more():
    rng = np.random.default_rng(0)
    directions = np.column_stack([np.full(10, np.sqrt(0.9)), np.sqrt(0.1) * np.eye(10)])
    level = max_t([[with_p(0.5, row) for row in directions]], 0.05).simultaneous
    seeds = rng.standard_normal((20_000, 9, 11)) @ directions.T
    assert level > 2 * 0.05 / 10
    assert np.mean(stats.ttest_1samp(seeds, 0, axis=1).pvalue.min(axis=1) < level) == pytest.approx(
        0.05, abs=0.007
    )


@pytest.mark.parametrize(
    ("value", "margin", "expected"),
    [(3, 1, "helps"), (-2.5, 9, "harms"), (1, 4.4, "negligible"), (1, 4.3, "inconclusive")],
)
def test_only_signs_gain_from_stepping_down(value, margin, expected):
    # The half width is 3.36 at the first level, and 2.31 at the second.
    assert Correction(0.01, 0.05).verdict(Estimate(value, 9, 1.0, 8), margin) == expected


def test_no_level_gives_no_verdict():
    assert Correction().verdict(with_p(1e-9), math.inf) is None
