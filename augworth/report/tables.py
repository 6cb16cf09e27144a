"""The CSV tables of a study. Their columns are described in docs/statistics.md."""

import math
from collections.abc import Iterator

import pandas as pd

from augworth.analyse.answers.how_many import how_many
from augworth.analyse.answers.sweeps import sweeps_of
from augworth.analyse.compare import WIDTH
from augworth.analyse.correction import EFFECT, verdict
from augworth.analyse.findings import RUN_COLUMNS, SCORES, SUMMARY_COLUMNS, Findings, with_interval
from augworth.analyse.intervals import Estimate
from augworth.analyse.load import BASELINE, Row


def tables(study: list[Findings]) -> dict[str, pd.DataFrame]:
    """By file name. Tables that this study has no row for are left out."""
    frames = {
        "runs": pd.DataFrame([row for each in study for row in each.experiment.rows], columns=RUN_COLUMNS),
        "summary": summary_table(study),
    }
    for name, rows_of in OPTIONAL_TABLES.items():
        if rows := [each.experiment.keys | row for each in study for row in rows_of(each)]:
            frames[name] = pd.DataFrame(rows)
    return frames


def summary_table(study: list[Findings]) -> pd.DataFrame:
    return pd.DataFrame([row for each in study for row in each.summary.values()], columns=SUMMARY_COLUMNS)


def _class_rows(findings: Findings) -> Iterator[Row]:
    experiment, level = findings.experiment, findings.levels.classes
    for arm, (labels, samples, gains) in findings.comparisons.class_gains.items():
        keys = arm._asdict() | {"split": experiment.split}
        tests = zip(gains.sign(level).tolist(), gains.testable(level).tolist(), strict=True)
        columns = {
            "class": [experiment.facts[0].classes[label] for label in labels.tolist()],
            "samples": samples,
            "n": [gains.seeds] * len(labels),
            **with_interval("gain", gains),
            "verdict": [EFFECT[sign] if testable else None for sign, testable in tests],
            "n_units": gains.units,
        }
        for cells in zip(*columns.values(), strict=True):
            yield keys | dict(zip(columns, cells, strict=True))


def _randomness_rows(findings: Findings) -> Iterator[Row]:
    comparisons, level = findings.comparisons, findings.levels.contrasts
    limited = comparisons.limited_arms
    for arm, gain in comparisons.randomness.items():
        sufficient = comparisons.sufficient_k(arm.augmentation, findings.outline.margin, level)
        row = {
            "augmentation": arm.augmentation,
            "k": arm.k,
            "split": findings.experiment.split,
            "n": gain.seeds,
        }
        row |= with_interval("mrr_minus_lrr", gain)
        row |= {
            "verdict": verdict(gain, level) if arm in limited else None,
            "margin": findings.outline.margin,
        }
        enough = sufficient is not None and arm.k >= sufficient
        yield row | {"shown_equivalent": enough and gain.within(findings.outline.margin, 2 * level)}


def _how_many_rows(findings: Findings) -> Iterator[Row]:
    comparisons = findings.comparisons
    for found in how_many(findings):
        for start, arm, per_variant in found.steps:
            gain = comparisons.gains[arm]
            row = arm._asdict() | {"split": findings.experiment.split, "n": gain.seeds}
            row |= with_interval("gain", gain)
            row |= with_interval("shortfall", comparisons.shortfalls.get(arm, Estimate()))
            row |= {"verdict": found.verdict(arm), "previous_k": start.k}
            yield row | with_interval("per_variant", per_variant)


def _sweep_rows(findings: Findings) -> Iterator[Row]:
    for found in sweeps_of(findings):
        sweep = found.sweep
        for arm in found.arms:
            gain, summary = findings.comparisons.gains[arm], findings.summary[arm]
            row: Row = {"sweep": sweep.name, "parameter": ", ".join(sweep.parameters)}
            numbers = sweep.numbers(0) if len(sweep.parameters) == 1 else {}
            row["value"] = numbers.get(arm.augmentation, ", ".join(sweep.values[arm.augmentation]))
            row |= arm._asdict() | {"split": findings.experiment.split, "n": gain.seeds, "gain": gain.value}
            row |= {name: summary[name] for name in ("corrected_low", "corrected_high", "verdict")}
            row |= {"behind_leader": 0 if arm == found.leader else found.behind.get(arm, Estimate()).value}
            yield row | {"could_be_best": arm in found.contenders, "sweep_verdict": found.verdict}


def _separation_rows(findings: Findings) -> Iterator[Row]:
    for (first, second), separation in findings.comparisons.separations.items():
        row: Row = {"first": first.augmentation, "second": second.augmentation, "k": first.k}
        row |= {"split": findings.experiment.split, "n": separation.seeds}
        row["gap_lrr"], row["gap_mrr"] = separation.gaps
        row |= with_interval("widening", separation.widening)
        yield row | {"verdict": verdict(separation, findings.levels.pairs, WIDTH)}


def _curve_rows(findings: Findings) -> Iterator[Row]:
    experiment = findings.experiment
    if experiment.curve_rows:
        rows = experiment.curve_rows + [row for row in experiment.rows if row["regime"] == "none"]
        columns = ["fraction", "seed", "status", "train_samples", "steps", "train_acc", *SCORES]
        for row in sorted(rows, key=lambda row: (row["fraction"], row["seed"])):
            yield {name: row.get(name) for name in columns}


def _real_sample_rows(findings: Findings) -> Iterator[Row]:
    return (arm._asdict() | row for arm, row in findings.real_samples.items())


def published_rows(findings: Findings) -> Iterator[Row]:
    """Each published cell beside our arm: under LRR, that of the smallest k."""
    experiment = findings.experiment
    for cell in findings.outline.published:
        arms = [BASELINE] if cell.regime == "none" else experiment.arms_of(cell.augmentation, cell.regime)
        if cell.dataset != experiment.dataset or not arms:
            continue
        ours = findings.summary[arms[0]]
        row = arms[0]._asdict() | {"n": ours["n"]}
        row |= {name: ours[name] for name in ("test_acc", "test_acc_std", "air_test", "air_test_std")}
        # The paper's AW is of accuracy, whatever metric this study judges by.
        row["aw"] = ours["aw"] if experiment.metric == "accuracy" else math.nan
        row["published_acc"], row["published_acc_std"] = cell.accuracy
        row["published_air"], row["published_air_std"] = cell.air or (math.nan, math.nan)
        yield row | {"published_aw": math.nan if cell.aw is None else cell.aw}


OPTIONAL_TABLES = {
    "classes": _class_rows,
    "randomness": _randomness_rows,
    "how_many": _how_many_rows,
    "sweeps": _sweep_rows,
    "separation": _separation_rows,
    "learning_curve": _curve_rows,
    "real_samples": _real_sample_rows,
    "published": published_rows,
}
