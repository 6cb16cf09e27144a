from dataclasses import replace

import numpy as np
import pytest

from augworth.analyse.findings import analyse
from augworth.analyse.looks import look_seeds, look_share
from augworth.analyse.sequential import replay, seeds_wanted
from tests.analyse.simulation import PLANTED, Population, analysed, gain_verdict
from tests.analyse.synthetic import write_population

MIXED = replace(
    PLANTED,
    gains={"plain": (-40, -40), "slight": (3, 3)},
    seeds=20,
    seed_noise=0.08,
    folds=5,
    samples=5000,
    margin=0.1,
)


def by_name(wanted):
    return {name: seeds for (_, _, name), seeds in wanted.items()}


@pytest.mark.parametrize(
    ("max_seeds", "folds", "expected"),
    [
        (20, 1, [5, 10, 15, 20]),
        (60, 5, [5, 10, 15, 20, 30, 40, 55, 60]),
        (20, 3, [6, 12, 18, 20]),
        (3, 5, [3]),
    ],
)
def test_rounds_are_whole_passes(max_seeds, folds, expected):
    assert look_seeds(max_seeds, folds) == expected


@pytest.mark.parametrize("folds", [1, 3, 10])
def test_all_looks_together_spend_one_level(folds):
    assert 0.99 < sum(look_share(seeds, folds) for seeds in look_seeds(10**6, folds)) <= 1


def test_an_interrupted_study_wants_the_same_seeds(tmp_path):
    outline = write_population(tmp_path, MIXED, max_seeds=20)
    final = by_name(seeds_wanted(outline))
    assert final["plain"] == 5 < final["slight"] == final["none"]

    for run in outline.runs:
        run.path.rename(run.path.with_suffix(".later"))
    asked, rng = [], np.random.default_rng(0)
    while True:
        asked.append(by_name(seeds_wanted(outline)))
        wanted = [run for run in outline.runs if run.seed < asked[-1][run.augmentation]]
        missing = [run for run in wanted if not run.path.exists()]
        if not missing:
            break
        # Killed after some of them, in any order.
        for index in rng.permutation(len(missing))[:7]:
            missing[index].path.with_suffix(".later").rename(missing[index].path)
    assert asked[-1] == final
    assert list(dict.fromkeys(each["slight"] for each in asked)) == look_seeds(final["slight"], 5)

    (findings,) = analyse(outline.model_copy(update={"runs": wanted}))
    rows = [findings.summary[arm] for arm in findings.experiment.primary_arms]
    assert [(row["verdict"], row["n_paired"]) for row in rows] == [("harms", 5), ("helps", final["slight"])]


def test_a_look_waits_for_its_held_out_files(tmp_path):
    outline = write_population(tmp_path, MIXED, max_seeds=20)
    outline.runs[3].held_out.unlink()
    assert set(seeds_wanted(outline).values()) == {5}


def test_what_stopped_early_as_settled_keeps_its_verdict():
    population = replace(
        PLANTED,
        gains={"a": (4, 4), "b": (0, 0), "c": (-5, -5)},
        seeds=20,
        seed_noise=0.05,
        margin=4,
        samples=3000,
    )
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(30):
        found, levels = analysed(population.draw(rng), 20, population.margin)
        early = [arm for arm in found.experiment.primary_arms if found.gains[arm].seeds < 20]
        verdicts += [gain_verdict(population, found, levels, arm) for arm in early]
    assert set(verdicts) == {"helps", "negligible", "harms"}


@pytest.mark.parametrize(
    "hopeless",
    [
        Population(seeds=20, samples=60, affinity_noise=1, residual_noise=0.05, seed_noise=0),
        Population(seeds=20, recalls=(33, 33, 33), gains={"a": (5, 5)}),
    ],
    ids=["few samples", "nothing learned"],
)
def test_what_no_seeds_can_settle_stops_at_once(hopeless):
    rng = np.random.default_rng(0)
    wanted = [seeds for _ in range(20) for seeds in replay([hopeless.draw(rng)], 20, 1).values()]
    assert np.mean(np.equal(wanted, 5)) > 0.85
