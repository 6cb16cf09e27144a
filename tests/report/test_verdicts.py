"""Studies whose verdicts are easy to get wrong, from their records to the report's words."""

import json
from dataclasses import replace

import numpy as np
import pytest

from augworth.errors import AugworthError, DamagedError
from augworth.report.build import aggregate_study
from augworth.store.records import read_arrays
from tests.analyse.simulation import Population
from tests.analyse.synthetic import (
    World,
    describe,
    diverge,
    labels_of,
    read_table,
    write_population,
    write_run,
    write_study,
)

PLAIN = World(gains={"a": (0, 0)}, ks=(), seeds=5, samples=600)
pytestmark = pytest.mark.usefixtures("without_figures")


def aggregated(outline):
    """The last arm's row, the headlines, and summary.md."""
    aggregate_study(outline)
    headlines = json.loads((outline.folder / "section.json").read_bytes())["headlines"]
    return (
        read_table(outline, "summary").iloc[-1],
        " ".join(headlines),
        (outline.folder / "summary.md").read_text("utf-8"),
    )


def hits(run):
    return np.equal(*read_arrays(run.path, "test_label", "test_prediction").values())


def with_copies(folder, copy, official=False, **changes):
    """The arm is right on every copy, and else no better than the baseline."""
    outline, rng = write_study(folder, PLAIN, **changes), np.random.default_rng(0)
    describe(PLAIN, outline.runs[0].held_out, copy=copy, official=official)
    for run in outline.runs[5:]:
        write_run(PLAIN, run, {"test": hits(run) | copy}, rng)
    return outline


def test_copies_are_counted_and_not_scored(tmp_path):
    outline = with_copies(tmp_path, np.arange(600) < 400)
    row, _, text = aggregated(outline)
    scores = [100 * hits(run)[400:].mean() for run in outline.runs]
    assert read_table(outline, "runs")["test_acc"].tolist() == pytest.approx(scores)
    assert row["gain"] == pytest.approx(np.mean(scores[5:]) - np.mean(scores[:5]))
    assert (row["verdict"], row["n_units"], read_table(outline, "classes")["samples"].sum()) == (
        "inconclusive",
        200,
        200,
    )
    assert "a copy of 400 of the 600 test samples. Scores, gains and verdicts are taken without them." in text


def test_a_benchmark_keeps_its_copies(tmp_path):
    row, _, text = aggregated(with_copies(tmp_path, np.arange(600) < 400, official=True))
    assert (row["verdict"], row["n_units"]) == ("helps", 600)
    assert "a copy of 400 of the 600 test samples. A published benchmark" in text


def test_nothing_but_copies_says_why_there_is_no_verdict(tmp_path):
    row, headline, text = aggregated(with_copies(tmp_path, np.ones(600, bool)))
    assert row[["test_acc", "gain", "verdict"]].isna().all()
    assert "no verdicts: every held-out sample is a copy" in headline
    assert "nan" not in text


def test_an_auroc_that_copies_would_bias_is_refused(tmp_path):
    with pytest.raises(AugworthError, match="Remove the copies, or set `metric: balanced_accuracy`"):
        aggregate_study(with_copies(tmp_path, np.arange(600) < 400, metric="auroc"))


def test_a_lost_held_out_file_names_the_fix(tmp_path):
    outline = write_study(tmp_path, PLAIN)
    outline.runs[0].held_out.unlink()
    with pytest.raises(DamagedError, match="Run the study again"):
        aggregate_study(outline)


@pytest.mark.parametrize("baseline", ["guesses", "commonest", "diverged"])
def test_a_baseline_that_learned_nothing_gives_gains_but_no_verdicts(tmp_path, baseline):
    world = replace(
        PLAIN,
        ks=(1,),
        gains={"a": (0, 0), "b": (-30, 0)},
        classes=("common", "rare"),
        mixing=("a",),
        linearity=-0.1,
    )
    outline, rng = write_study(tmp_path, world), np.random.default_rng(0)
    for run in outline.runs[:5]:
        if baseline == "diverged":
            diverge(world, run)
        else:
            write_run(
                world,
                run,
                {"test": rng.random(600) < 0.5 if baseline == "guesses" else labels_of(world) == 0},
                rng,
            )
    row, headline, text = aggregated(outline)
    assert row["gain_low"] > 0
    for name in ("summary", "classes", "randomness", "separation"):
        assert read_table(outline, name).filter(regex="verdict$|needed$").isna().all(axis=None)
    assert headline.startswith("There are no verdicts: the baseline is at chance.")
    assert ("always says class common" in headline) == (baseline == "commonest")
    assert "seeds: auto" not in text


def test_harm_to_a_rare_class_is_found_by_default(tmp_path):
    world = replace(PLAIN, classes=("well", "ill"), samples=10_000)
    population = Population(
        gains={"a": (0, 0)}, ks=(), samples=10_000, shares=(0.99, 0.01), recalls=(99.8, 20)
    )
    outline, rng = write_population(tmp_path, population, metric="auto"), np.random.default_rng(0)
    labels = read_arrays(outline.runs[0].path)["test_label"]
    for run in outline.runs[5:]:
        write_run(world, run, {"test": labels == 0}, rng, labels)
    row, headline, text = aggregated(outline)
    assert (row["metric"], row["verdict"]) == ("balanced_accuracy", "harms")
    assert "in balanced accuracy" in headline
    assert "far from balanced" in text


def test_a_verdict_stands_beside_the_gain_that_it_rests_on(tmp_path):
    world = replace(PLAIN, gains={"a": (-8, -8)}, splits=("test", "val"))
    outline = write_study(tmp_path, world)
    row, headline, text = aggregated(outline)
    gain = f"−{-row['val_gain']:.2f}"
    assert row["val_gain"] != pytest.approx(row["gain"], abs=0.01)
    assert headline == f"Under MRR, on val: a ({gain}) harms."
    assert "| val gain | verdict on val |" in text
    assert f"| {gain} (−{-row['val_gain_low']:.2f} to −{-row['val_gain_high']:.2f}) | harms |" in text


def test_too_few_units_are_named_with_what_would_do(tmp_path):
    outline = write_study(tmp_path, PLAIN)
    describe(PLAIN, outline.runs[0].held_out, unit=np.arange(600) % 6)
    row, headline, _ = aggregated(outline)
    assert (row["verdict"], row["n_units"]) == ("inconclusive", 6)
    assert "The 6 test groups are too few" in headline
    assert "To settle a gain of its size under MRR, a needs about" in headline


def test_a_gain_within_the_margin_is_negligible(tmp_path):
    outline = write_study(tmp_path, replace(PLAIN, seeds=10, samples=3000), margin=2)
    row, headline, _ = aggregated(outline)
    assert row["verdict"] == "negligible"
    assert -2 < row["corrected_low"] < 0 < row["corrected_high"] < 2
    assert headline.endswith("is negligible.")
    margin = 0.99 * max(-row["corrected_low"], row["corrected_high"])
    assert aggregated(outline.model_copy(update={"margin": margin}))[0]["verdict"] == "inconclusive"


@pytest.mark.parametrize(("max_seeds", "advice"), [(None, "set “seeds: auto”"), (2, "raise “max_seeds”")])
def test_advice_to_add_seeds_does_not_invite_peeking(tmp_path, max_seeds, advice):
    noisy = replace(PLAIN, gains={"a": (3, 3)}, seeds=2, samples=20_000, seed_noise=0.05)
    row, headline, text = aggregated(write_study(tmp_path, noisy, max_seeds=max_seeds))
    assert f"a needs about {row['seeds_needed']:.0f} seeds" in headline
    assert advice in text


def test_folds_score_every_sample_once(tmp_path):
    population = Population(gains={"a": (8, 8)}, ks=(), folds=3, seeds=4, groups=30)
    outline = write_population(tmp_path, population)
    row, _, text = aggregated(outline)
    assert read_table(outline, "runs")["fold"].tolist() == [0, 1, 2, 0] * 2
    means = []
    for first, second, third, again in (map(hits, outline.runs[:4]), map(hits, outline.runs[4:])):
        means.append(100 * np.concatenate([(first.astype(float) + again) / 2, second, third]).mean())
    assert row[["test_acc", "gain", "n_units"]].tolist() == pytest.approx([means[1], means[1] - means[0], 30])
    assert "in 3 folds" in text


@pytest.mark.parametrize("kind", ["image", "points"])
def test_records_without_samples_or_names_still_give_a_report(tmp_path, kind):
    outline = write_study(tmp_path, replace(PLAIN, kind=kind))
    for probe in outline.probes:
        probe.path.with_suffix(".npz").unlink(missing_ok=True)
    for run in outline.runs:
        arrays = {name: each for name, each in read_arrays(run.path).items() if not name.startswith("train_")}
        np.savez(run.path.with_suffix(".npz"), **arrays)
        record = json.loads(run.path.read_bytes())
        record["data"]["skipped"] = ["", ""]
        run.path.write_text(json.dumps(record))
    assert "2 unreadable files had to be left out.\n" in aggregated(outline)[2]
    section = (outline.folder / "section.json").read_text("utf-8")
    assert ("decision_boundaries" in section) == (kind == "points")


@pytest.mark.parametrize("seed", range(6))
def test_small_studies_with_runs_lost_at_random_give_a_report(tmp_path, seed):
    rng = np.random.default_rng(seed)
    population = Population(
        folds=int(rng.choice([1, 2, 5])),
        seeds=int(rng.choice([1, 2, 3, 7])),
        groups=int(rng.choice([0, 5, 12])),
        samples=60,
        shares=(0.8, 0.15, 0.05),
    )
    outline = write_population(tmp_path, population, metric="auto", max_seeds=rng.choice([None, 20]))
    for run, fate in zip(outline.runs, rng.random(len(outline.runs)), strict=True):
        if fate < 0.2:
            run.path.unlink()
        elif fate < 0.3:
            diverge(World(epochs=run.epochs), run)
    aggregate_study(outline)
    summary = read_table(outline, "summary")
    assert summary["verdict"].notna().equals(summary["corrected_low"].notna())
    assert "nan" not in (outline.folder / "section.json").read_text("utf-8").replace("provenance", "")
