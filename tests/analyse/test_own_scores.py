from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from augworth.analyse.answers.own_scores import COLUMNS, GAINS, verdicts
from augworth.analyse.findings import analyse
from augworth.errors import AugworthError
from augworth.report.tables import summary_table
from augworth.store.held_out import read_held_out
from augworth.store.records import read_arrays
from tests.analyse.simulation import Population
from tests.analyse.synthetic import write_population

PLANTED = Population(gains={"a": (0, 12), "b": (0, 0), "c": (0, -12)}, ks=(), samples=900)


def exported(outline):
    """The study's predictions as someone's own trainer would list them."""
    frames = []
    for run in (run for run in outline.runs if run.path.exists()):
        arrays, split = read_arrays(run.path), read_held_out(run.held_out).splits["test"]
        columns = {
            "augmentation": run.augmentation,
            "seed": run.seed,
            "label": split.label,
            "group": split.unit,
        }
        columns["sample"] = [f"{run.fold}/{number}.png" for number in range(len(split.label))]
        frames.append(pd.DataFrame(columns | {"score": arrays["test_prediction"] == split.label}))
    return pd.concat(frames)


def long(**tables):
    """From each augmentation's scores as (seed, sample)."""
    rows = [(name, *at, score) for name, table in tables.items() for at, score in np.ndenumerate(table)]
    return pd.DataFrame(rows, columns=["augmentation", "seed", "sample", "score"])


@pytest.fixture
def hits():
    rng = np.random.default_rng(0)
    return long(none=rng.random((4, 60)) < 0.5, flip=rng.random((4, 60)) < 0.9).astype({"score": int})


@pytest.mark.parametrize(
    "changes",
    [{}, {"folds": 5, "seeds": 7, "groups": 300}, {"metric": "balanced_accuracy", "shares": (0.7, 0.2, 0.1)}],
)
def test_the_figures_are_those_of_the_pipeline_also_with_a_missing_run(tmp_path, changes):
    population = replace(PLANTED, **changes)
    outline = write_population(tmp_path, population, metric=population.metric)
    outline.runs[-1].path.unlink()
    study = analyse(outline)
    theirs = summary_table(study).rename(columns={study[0].score_column: "score"})[COLUMNS]
    ours = verdicts(exported(outline), balanced=population.metric != "accuracy")
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)
    assert ours["verdict"].tolist()[1:3] == ["helps", "inconclusive"]
    assert ours["n_missing"].tolist() == [0, 0, 0, 1]


def test_percent_order_index_and_the_baselines_name_change_nothing(hits):
    other = hits.sample(frac=1, random_state=0).replace({"augmentation": {"none": "plain"}})
    other = other.assign(score=100.0 * other["score"]).astype({"augmentation": "category", "sample": str})
    found = verdicts(other.set_index(["augmentation", "seed"]), baseline="plain")
    assert found["augmentation"].tolist() == ["plain", "flip"]
    pd.testing.assert_frame_equal(found[COLUMNS[1:]], verdicts(hits)[COLUMNS[1:]])
    assert found["score"][0] == pytest.approx(100 * hits["score"][:240].mean())


def test_real_scores_keep_their_unit_and_agree_with_a_paired_t_test():
    rng = np.random.default_rng(0)
    loss = 3 + rng.random((6, 400))
    lower = loss - rng.normal(0.2, 0.05, (6, 1))
    found = verdicts(long(none=loss, flip=lower), higher_is_better=False).iloc[1]
    expected = stats.ttest_rel(loss.mean(axis=1), lower.mean(axis=1)).confidence_interval()
    assert [found["gain_low"], found["gain_high"]] == pytest.approx(expected, abs=1e-4)
    assert (found["verdict"], found["score"]) == ("helps", pytest.approx(lower.mean()))
    tiny = verdicts(long(none=loss / 1000, flip=lower / 1000), higher_is_better=False).iloc[1]
    assert tiny[GAINS].tolist() == pytest.approx((found[GAINS] / 1000).tolist())


def test_a_real_score_is_negligible_only_by_a_margin_that_is_given():
    rng = np.random.default_rng(0)
    scores = long(none=rng.normal(0.5, 0.01, (5, 200)), flip=rng.normal(0.5, 0.01, (5, 200)))
    found = [verdicts(scores, margin=margin)["verdict"][1] for margin in (None, 1e-5, 0.01)]
    assert found == ["inconclusive", "inconclusive", "negligible"]


def test_a_fold_column_makes_a_run_of_each_seed_and_fold(hits):
    by_fold = hits.assign(fold=hits["sample"] % 3)
    by_seed = hits.assign(seed=3 * hits["seed"] + hits["sample"] % 3)
    pd.testing.assert_frame_equal(verdicts(by_fold), verdicts(by_seed))
    assert verdicts(by_fold)["n"].tolist() == [12, 12]


def test_intervals_hold_over_random_splits_that_overlap():
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        change = (
            1
            + rng.standard_normal(80)
            + 0.2 * rng.standard_normal((8, 1))
            + 0.3 * rng.standard_normal((8, 80))
        )
        kept = np.tile((rng.random((8, 80)) < 0.5).ravel(), 2)
        found = verdicts(long(none=np.zeros((8, 80)), flip=change)[kept]).iloc[1]
        held.append(found["gain_low"] < 1 < found["gain_high"])
        assert found["verdict"] == "helps"
    assert np.mean(held) >= 0.95


def test_one_seed_gives_a_gain_and_no_verdict(hits):
    found = verdicts(hits[hits["seed"] == 0]).iloc[1]
    assert found["gain"] > 20
    assert found[["gain_low", "verdict"]].isna().all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.to_numpy(), "must be a pandas DataFrame"),
        (lambda rows: rows.drop(columns="sample"), "no column sample"),
        (lambda rows: rows[:0], "no rows"),
        (lambda rows: rows[:240], "only the baseline"),
        (lambda rows: rows.replace("none", "None"), "no baseline 'none'. Set `baseline=` to one of 'None'"),
        (lambda rows: rows.assign(seed=rows["seed"].where(rows.index != 7)), "no seed in row 7"),
        (
            lambda rows: rows.assign(score=rows["score"].where(rows.index != 61)),
            "seed `1`, sample `1` is `nan`",
        ),
        (lambda rows: rows.assign(score="0,5"), "is `0,5`"),
        (lambda rows: pd.concat([rows, rows[-1:]]), "several scores for augmentation `flip`, seed `3`"),
        (lambda rows: rows[:-1], "Only one of `flip` and `none` has a score for seed `3`, sample `59`"),
        (lambda rows: rows.assign(seed=rows.index // 60), "shares a seed"),
        (lambda rows: rows.assign(group=rows["seed"]), "sample `0` more than one group"),
    ],
)
def test_bad_scores_get_an_error_that_names_the_cause(hits, spoil, message):
    with pytest.raises(AugworthError, match=message):
        verdicts(spoil(hits))
