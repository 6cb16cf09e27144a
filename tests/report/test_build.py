"""The files of a study, against values worked out from the records by other means."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, recall_score

from augworth.errors import DamagedError
from augworth.report.build import aggregate_study
from augworth.store.records import read_arrays
from tests.analyse.synthetic import World, diverge, labels_of, read_table, write_run, write_study

SMALL = World(gains={"good": (8, 8)}, seeds=5)
pytestmark = pytest.mark.usefixtures("without_figures")


def runs_of(outline, augmentation, regime):
    return [
        run
        for run in outline.runs
        if (run.augmentation, run.regime, run.fraction) == (augmentation, regime, 1)
    ]


def scored(runs, score=lambda label, prediction: np.mean(label == prediction), split="test"):
    pairs = (read_arrays(run.path, f"{split}_label", f"{split}_prediction").values() for run in runs)
    return 100 * np.array([score(*pair) for pair in pairs])


def summary_of(outline):
    aggregate_study(outline)
    return read_table(outline, "summary").set_index("regime")


def section_text(outline):
    return json.dumps(json.loads((outline.folder / "section.json").read_bytes()), ensure_ascii=False)


def test_columns_and_values(tmp_path):
    outline = write_study(tmp_path, replace(SMALL, gains={"good": (-8, 8)}, fractions=(0.5, 2)))
    summary, runs = summary_of(outline), read_table(outline, "runs")
    keys = "dataset model augmentation regime k p"
    assert " ".join(runs).startswith(f"{keys} seed steps train_acc test_acc air_train air_test")
    assert " ".join(read_table(outline, "summary")).startswith(
        f"{keys} n test_acc test_acc_std gain gain_low gain_high aw verdict"
    )
    assert (len(runs), len(read_table(outline, "learning_curve"))) == (15, 15)
    assert set(runs["dataset"]) == {"shapes"}
    assert summary[["k", "p", "n"]].to_numpy().tolist() == [[0, 0, 5], [1, 12.5, 5], [8, 100, 5]]
    assert summary["verdict"].tolist()[1:] == ["harms", "helps"]

    baseline, free = scored(runs_of(outline, "none", "none")), scored(runs_of(outline, "good", "mrr"))
    row, gain = summary.loc["mrr"], free.mean() - baseline.mean()
    assert row[["test_acc", "test_acc_std", "gain", "aw"]].tolist() == pytest.approx(
        [free.mean(), free.std(ddof=1), gain, gain / 8]
    )
    assert row["aw_low"] == pytest.approx(row["gain_low"] / 8)
    assert row[["air_test", "baseline_air_test", "affinity", "diversity"]].tolist() == pytest.approx(
        [0.22, 0.3, 60 / baseline.mean(), 2]
    )
    from_randomness = free.mean() - scored(runs_of(outline, "good", "lrr")).mean()
    assert read_table(outline, "randomness")["mrr_minus_lrr"].item() == pytest.approx(from_randomness)


def test_an_arm_that_helps_overall_and_harms_a_rare_class(tmp_path):
    world = replace(SMALL, classes=("common", "other", "rare"), seeds=8, mrr=False)
    outline, rng = write_study(tmp_path, world), np.random.default_rng(1)
    baseline, arm = runs_of(outline, "none", "none"), runs_of(outline, "good", "lrr")
    for run in arm:
        write_run(
            world, run, {"test": rng.random(world.samples) < np.where(labels_of(world) == 2, 0.5, 1)}, rng
        )

    assert summary_of(outline).loc["lrr", "verdict"] == "helps"
    classes = read_table(outline, "classes")
    recalls = [
        scored(runs, lambda *pair: recall_score(*pair, average=None)).mean(axis=0) for runs in (arm, baseline)
    ]
    assert classes["gain"].tolist() == pytest.approx(recalls[0] - recalls[1])
    assert classes["verdict"].tolist() == ["helps", "helps", "harms"]
    assert "helps overall, yet harms class rare" in section_text(outline)

    balanced = summary_of(outline.model_copy(update={"metric": "balanced_accuracy"})).loc["lrr", "gain"]
    assert balanced == pytest.approx(
        np.mean(scored(arm, balanced_accuracy_score) - scored(baseline, balanced_accuracy_score))
    )
    by_auroc = summary_of(outline.model_copy(update={"metric": "auroc"}))
    assert by_auroc.loc["lrr", "gain"] == pytest.approx(by_auroc["test_auroc"].diff()["lrr"])


def test_choices_rest_on_val(tmp_path):
    world = replace(SMALL, splits=("test", "val"), mrr=False)
    outline, rng = write_study(tmp_path, world), np.random.default_rng(1)
    for run in runs_of(outline, "good", "lrr"):
        write_run(world, run, {"test": rng.random(1500) < 0.95, "val": rng.random(1500) < 0.5}, rng)
    row = summary_of(outline).loc["lrr"]
    assert (row["verdict"], row["verdict_split"]) == ("harms", "val")
    assert row["gain_low"] > 0 > row["val_gain_high"]


def test_diverged_runs_count_missing_ones_are_shown_and_pairs_stay_pairs(tmp_path):
    outline = write_study(tmp_path, SMALL)
    baseline, arm = runs_of(outline, "none", "none"), runs_of(outline, "good", "lrr")
    diverge(SMALL, arm[0])
    arm[1].path.unlink()
    baseline[2].path.unlink()

    row = summary_of(outline).loc["lrr"]
    assert row[["n", "n_diverged", "n_missing", "n_paired"]].tolist() == [3, 1, 1, 3]
    # Half the samples are of the commonest class.
    assert row["gain"] == pytest.approx(np.mean([50, *scored(arm[3:])] - scored(baseline[:1] + baseline[3:])))
    assert row["test_acc"] == pytest.approx(np.mean([50, *scored(arm[2:])]))
    assert read_table(outline, "runs")["status"].value_counts().to_dict() == {
        "finished": 12,
        "missing": 2,
        "diverged": 1,
    }
    assert f"good (−{-row['gain']:.2f}, with 1 diverged run)" in section_text(outline)
    for name in ("summary.md", "summary.tex", "section.json"):
        text = (outline.folder / name).read_text("utf-8")
        assert "unfinished: it lacks 2 of 15 runs" in text
        assert "1 run diverged: 1 of good at k=1" in text
        assert "4 (1 diverged, 1 missing)" in text


@pytest.mark.parametrize("kind", ["image", "points"])
@pytest.mark.parametrize("lost", [("none", "lrr", "mrr"), ("none",), ("lrr", "mrr")])
@pytest.mark.parametrize("state", ["missing", "diverged"])
def test_whole_arms_without_results(tmp_path, kind, lost, state):
    world = World(kind=kind, seeds=2, samples=60, fractions=(0.5, 2), mixing=("good",))
    outline = write_study(tmp_path, world)
    for run in (run for run in outline.runs if run.regime in lost):
        diverge(world, run) if state == "diverged" else run.path.unlink()
    summary = summary_of(outline)
    assert summary["gain"].drop("none").isna().eq(state == "missing").all()
    assert summary["verdict"].drop("none").isna().eq(state == "missing" or "none" in lost).all()
    assert summary.loc[list(lost), f"n_{state}"].eq(2).all()
    assert "nan" not in section_text(outline).replace("provenance", "")


@pytest.mark.parametrize(
    "shape",
    [
        {"ks": ()},
        {"mrr": False},
        {"gains": {}},
        {"epochs": 1},
        {"classes": ("only",)},
        {"accuracy": 100 - 1e-9},
    ],
    ids=str,
)
def test_unusual_studies_aggregate(tmp_path, shape):
    world = replace(World(gains={"a": (0, 0), "b": (0, 0)}, seeds=2, samples=60, fractions=(0.5,)), **shape)
    assert summary_of(write_study(tmp_path, world))["n"].tolist() == [2] * len(world.arms())


def test_models_keep_their_own_baseline_and_epochs(tmp_path):
    first = write_study(tmp_path / "first", SMALL)
    second = write_study(tmp_path / "second", replace(SMALL, model="deep", epochs=4, accuracy=60))
    outline = first.model_copy(update={"runs": first.runs + second.runs})
    summary = summary_of(outline)
    assert summary.loc["lrr", "p"].tolist() == [12.5, 25]
    assert summary.loc["mrr", "aw"].tolist() == pytest.approx([8 / 8, 8 / 4], rel=0.15)
    assert f"On deep, at k=1: good (+{summary.loc['lrr', 'gain'].iloc[1]:.2f}) helps." in section_text(
        outline
    )


def test_one_seed_gives_no_interval_and_no_verdict(tmp_path):
    outline = write_study(tmp_path, World(seeds=1, fractions=(0.5, 2), mixing=("good",)))
    arms = summary_of(outline).drop("none")
    assert arms["gain"].notna().all()
    for name in ("summary", "classes", "randomness", "separation", "real_samples"):
        assert read_table(outline, name).filter(regex="_low$|_high$|verdict$").isna().all(axis=None)
    assert "no verdict on good and bad" in section_text(outline)


def test_says_what_would_settle_an_inconclusive_arm(tmp_path):
    noisy = World(gains={"a": (3, 3)}, seeds=2, samples=20_000, seed_noise=0.05, mrr=False)
    row = summary_of(write_study(tmp_path / "noisy", noisy)).loc["lrr"]
    assert (row["verdict"], row["limited_by"]) == ("inconclusive", "seeds")
    assert 2 < row["seeds_needed"] < 50
    tiny = World(gains={"a": (0, 0)}, seeds=10, samples=40, mrr=False)
    assert summary_of(write_study(tmp_path / "tiny", tiny)).loc["lrr", "limited_by"] == "samples"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (-0.05, "more linear, as claimed"),
        (0.05, "less linear, against the claim"),
        (0, "is not shown to make"),
        (-0.006, "points to a more linear model, short of a corrected verdict"),
    ],
)
def test_the_linearity_claim_is_reported_whichever_way_it_falls(tmp_path, change, words):
    outline = write_study(tmp_path, replace(SMALL, mixing=("good",), linearity=change))
    row = summary_of(outline).loc["mrr"]
    assert row["matched_gap_change"] == pytest.approx(change, abs=0.006)
    assert not row["air_comparable"]
    assert words in section_text(outline)


def test_published_values_stand_beside_ours(toy):
    text = (toy.folder / "summary.md").read_text("utf-8")
    assert "| published | 80.50 ± 5.83 | 61.13 ± 7.77 |" in text
    assert "| published | – | −1,238.03 |" in text
    assert "twice the steps" in text
    limited, free = (
        scored([r for r in runs_of(toy, "bad", regime) if r.dataset == "moons"]) for regime in ("lrr", "mrr")
    )
    contrast = next(line for line in text.splitlines() if line.startswith("Paired LRR − MRR on moons"))
    assert f"bad −{free.mean() - limited.mean():.2f} points" in contrast
    assert contrast.endswith("LRR is worse.")
    assert "away for MRR bad" in text


def test_what_an_earlier_config_left_is_removed(tmp_path):
    outline = write_study(tmp_path, SMALL)
    (outline.folder / "figures").mkdir(parents=True)
    stale = [outline.folder / name for name in ("figures/old.png", "figures/old.pdf", "published.csv")]
    for path in [*stale, outline.folder / "notes.txt"]:
        path.touch()
    aggregate_study(outline)
    assert not any(path.exists() for path in stale)
    assert (outline.folder / "notes.txt").exists()


def test_predictions_of_another_test_set_are_refused(tmp_path):
    outline = write_study(tmp_path, SMALL)
    write_run(
        replace(SMALL, samples=9), outline.runs[-1], {"test": np.ones(9, bool)}, np.random.default_rng(0)
    )
    with pytest.raises(DamagedError, match=r"14\.json does not hold a prediction for each test sample"):
        aggregate_study(outline)


def test_the_manual_names_every_column(hostile):
    manual = (Path(__file__).parents[2] / "docs" / "statistics.md").read_text("utf-8")
    for name in ("runs", "summary", "real_samples"):
        stems = {re.sub("_(std|low|high)$", "", column) for column in read_table(hostile, name)}
        assert {
            stem for stem in stems if f"`{stem}`" not in manual and f"`{stem}_low`" not in manual
        } == set()
