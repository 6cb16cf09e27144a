"""Sweeps and the number of variants: planted truths through the tables, and simulated error rates."""

from dataclasses import replace

import pytest

from augworth.analyse.answers.how_many import how_many
from augworth.analyse.answers.sweeps import sweeps_of
from augworth.analyse.findings import analyse
from augworth.analyse.load import ArmKey
from augworth.report.amounts import how_many_sentence, sweep_sentence
from augworth.report.build import aggregate_study
from augworth.report.figures import against_k
from augworth.report.figures.sweeps import gain_against_value
from augworth.report.tables import tables
from augworth.store.records import ProbeRecord, RunRecord, read_record, write_record
from tests.analyse.amounts import HOW_MANY, SWEEPS, how_many_rates, sweep_of, sweep_population, sweep_rates
from tests.analyse.simulation import Population
from tests.analyse.synthetic import World, read_table, write_population, write_study

QUIET = {"samples": 6000, "seeds": 10, "seed_noise": 0.005, "affinity_noise": 0.1, "residual_noise": 0.1}
RISING = {1: 2, 2: 5, 4: 8, 8: 8}


def swept(folder, gains):
    population = replace(sweep_population(gains), **QUIET)
    (findings,) = analyse(write_population(folder, population, sweeps=[sweep_of(population)]))
    return findings, *sweeps_of(findings)


def test_a_sweep_names_the_values_that_could_be_best(tmp_path):
    findings, found = swept(tmp_path, (2, 6, 6, -4))
    table = tables([findings])["sweeps"]
    assert table["value"].tolist() == [0, 1, 2, 3]
    assert table["could_be_best"].tolist() == [False, True, True, False]
    assert table["behind_leader"].tolist() == pytest.approx([4, 0, 0, 10], abs=0.7)
    sentence = sweep_sentence(findings, found)
    assert sentence.startswith("turn helps at 3 of the 4 values tried. size=")
    assert sentence.endswith("could be as good.")
    (axes,) = gain_against_value(findings, found).axes
    assert axes.lines[1].get_xydata().tolist() == table[["value", "gain"]].to_numpy().tolist()
    assert axes.lines[2].get_xdata().tolist() == [0, 3]


@pytest.mark.parametrize(
    ("gains", "verdict", "words"),
    [
        ((-3, -6), "harms", "harms at each of the 2 values"),
        ((-0.2, -6), "negligible", "gains less than 1 point at each"),
        ((2, 4, 8), "helps", "Every other value is worse. The best value may lie beyond the range of size"),
    ],
)
def test_the_verdict_on_a_whole_sweep(tmp_path, gains, verdict, words):
    findings, found = swept(tmp_path, gains)
    assert found.verdict == verdict
    assert words in sweep_sentence(findings, found)


def test_a_sweep_of_equal_values_does_not_vouch_for_its_winner():
    rates = sweep_rates(SWEEPS["8 values, none with an effect"], 60)
    assert rates["helps"] <= 0.05
    assert rates["holds the leader's gain"] >= 0.95
    assert rates["holds the best"] >= 0.9


@pytest.mark.parametrize("mrr", [True, False])
def test_the_planted_k_is_found_with_or_without_mrr(tmp_path, mrr):
    population = Population(gains={"a": (RISING, 8)}, ks=tuple(RISING), mrr=mrr, margin=1.5, **QUIET)
    study = analyse(write_population(tmp_path, population))
    table = tables(study)["how_many"]
    assert table["verdict"].tolist() == ["too few", "too few", "enough", *["enough"] * mrr, "reference"]
    assert table["per_variant"].tolist() == pytest.approx([2, 3, 1.5, 0, *[0] * mrr], abs=0.6)
    # Two more variants halve the step and its interval.
    step = table.iloc[2]
    assert 2 * step["per_variant"] == pytest.approx(table["gain"][2] - table["gain"][1])
    assert step["per_variant_high"] - step["per_variant_low"] < 0.7 * (step["gain_high"] - step["gain_low"])
    sentence = how_many_sentence(study[0], *how_many(study[0]))
    assert sentence.startswith("For a, 4 variants a sample are enough to come within 1.5 points of")
    assert "2 variants a sample are too few. From 4 to 8, the average further variant adds" in sentence
    rings = [line for line in against_k.gain_against_k(study).axes[0].lines if line.get_fillstyle() == "none"]
    assert [each.get_xydata().tolist() for each in rings] == [[[2, step["gain"]]]]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"gains": {"a": (8, 8)}, "samples": 150, "seeds": 3}, "these runs cannot say"),
        (
            {"gains": {"a": ({1: 2, 4: 8}, 0)}, "mrr": False},
            "1 variant a sample is too few to match the most",
        ),
        ({"gains": {"a": (-3, -3)}}, "make no variants"),
        ({"gains": {"a": (8, 8)}, "seeds": 1}, "there is no verdict"),
    ],
)
def test_no_k_is_called_enough_without_evidence(tmp_path, changes, words):
    (findings,) = analyse(write_population(tmp_path, Population(ks=(1, 4), **QUIET | changes)))
    assert words in how_many_sentence(findings, *how_many(findings))


def test_a_k_that_is_short_by_the_margin_is_seldom_called_enough():
    rates = how_many_rates(HOW_MANY["every k short by just `margin`, no MRR"], 60)
    assert rates["false"] <= 0.05
    assert rates["holds the steps"] >= 0.92


def test_an_augmentation_without_mrr_or_air_stands_beside_one_that_has_both(tmp_path, monkeypatch):
    monkeypatch.setattr("augworth.report.figures.catalogue.save", lambda figure, stem: None)
    outline = write_study(tmp_path, World(gains={"bought": (5, 5), "drawn": (3, 6)}, ks=(1, 4)))
    runs = [run for run in outline.runs if (run.augmentation, run.regime) != ("bought", "mrr")]
    for expected, kind in ((runs, RunRecord), (outline.probes, ProbeRecord)):
        for path in (each.path for each in expected if each.augmentation == "bought"):
            write_record(path, read_record(path, kind).model_copy(update={"invariance": {}}), {})
    outline = outline.model_copy(update={"runs": runs})
    aggregate_study(outline)
    primary = read_table(outline, "summary").query("primary == True")
    assert list(map(ArmKey.of, primary.to_dict("records"))) == [("bought", "lrr", 4), ("drawn", "mrr", 8)]
    assert primary["verdict"].tolist() == ["helps", "helps"]
    assert primary["air_test"].isna().tolist() == [True, False]
    assert read_table(outline, "how_many").query("verdict == 'reference'")["k"].tolist() == [4, 8]
    assert set(read_table(outline, "randomness")["augmentation"]) == {"drawn"}
