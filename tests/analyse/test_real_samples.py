import math

import numpy as np
import pytest

from augworth.analyse.findings import analyse
from augworth.analyse.intervals import Estimate
from augworth.analyse.load import ArmKey
from augworth.analyse.real_samples import LearningCurve, fit_power_law
from tests.analyse.synthetic import World, crossed, write_study

RATIOS = np.array([0.25, 0.5, 1, 2, 4])


def test_fit_recovers_an_exact_law():
    law = fit_power_law(RATIOS, 100 - 12 * RATIOS**-0.7 - 3)
    assert (law.a, law.b, law.c) == pytest.approx((12, 3, 0.7), rel=1e-3)


@pytest.mark.parametrize(
    ("gain", "samples", "extrapolated"),
    [
        (0, 100, False),
        (4, 225, False),
        (-6, 44.44, False),
        (9, 1600, True),
        (-36, 6.25, True),
        (13, math.inf, True),
    ],
)
def test_hand_worked_inversions(gain, samples, extrapolated):
    scores = 100 - 12 / np.sqrt(RATIOS)
    curve = LearningCurve.fit(100, 100 * RATIOS, scores[None])
    found = curve.equivalent(Estimate(gain, 1))
    assert (found.samples, found.extrapolated) == (pytest.approx(samples, rel=2e-3), extrapolated)
    assert math.isnan(found.low)


def test_recovers_a_planted_worth(tmp_path):
    # One variant a sample does what 30% more data would; under MRR, eight do what 80% more would.
    gains = tuple(15 * (1 - ratio**-0.5) for ratio in (1.3, 1.8))
    quiet = {"seed_noise": 0.002, "affinity_noise": 0, "residual_noise": 0.05}
    world = World(gains={"a": gains}, seeds=6, samples=50_000, fractions=(0.25, 0.5, 2, 4), **quiet)
    (findings,) = analyse(write_study(tmp_path, world))
    for arm, planted in {ArmKey("a", "lrr", 1): 0.3, ArmKey("a", "mrr", 8): 0.1}.items():
        row = findings.real_samples[arm]
        assert row["per_variant"] == pytest.approx(planted, rel=0.1)
        assert 0.7 * planted < row["per_variant_low"] < planted < row["per_variant_high"] < 1.3 * planted
        assert not row["extrapolated"]


def test_noisy_studies_centre_on_the_planted_worth_and_cover_it():
    world, rng, found = World(seeds=5, samples=2000), np.random.default_rng(0), []
    for _ in range(80):
        difficulty = rng.standard_normal(world.samples)
        *baselines, arm = (
            world.correct(rng, difficulty, world.true_accuracy("none", "none", ratio))
            for ratio in (*RATIOS, 1.3)
        )
        curve = LearningCurve.fit(100, 100 * RATIOS, 100 * np.mean(baselines, axis=2).T)
        found.append(curve.equivalent(crossed(arm.astype(float) - baselines[2])))
    assert np.median([each.samples for each in found]) == pytest.approx(130, abs=4)
    assert np.mean([each.low < 130 < each.high for each in found]) >= 0.9


def test_two_sizes_give_no_curve(tmp_path):
    (findings,) = analyse(write_study(tmp_path, World(seeds=2, fractions=(0.5,))))
    assert (findings.curve, findings.real_samples) == (None, {})
