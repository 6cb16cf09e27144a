"""What a study's records show: a summary of each arm, with its comparisons and verdicts."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from augworth.analyse.compare import LINEARITY, Comparisons, Levels, compare, corrected_levels
from augworth.analyse.contrasts import Contrasts
from augworth.analyse.correction import Correction, verdict
from augworth.analyse.intervals import Estimate
from augworth.analyse.load import BASELINE, ArmKey, Experiment, Row, load_study
from augworth.analyse.real_samples import LearningCurve, learning_curve
from augworth.analyse.samples import METRIC_COLUMNS
from augworth.analyse.settling import what_would_settle
from augworth.analyse.study import StudyOutline
from augworth.analyse.worth import worth
from augworth.errors import DamagedError

ARM_KEYS = ["dataset", "model", "augmentation", "regime", "k", "p"]
SCORES = [f"{split}_{column}" for split in ("test", "val") for column in METRIC_COLUMNS.values()]
FURTHER_SCORES = [name for name in SCORES if name != "test_acc"]
MAIN_MEASURES = ["steps", "train_acc", "test_acc", "air_train", "air_test"]
FURTHER_MEASURES = [
    *(*FURTHER_SCORES, "neither_train", "neither_test", "linearity_gap", "confidence", "matched_gap"),
    *("final_loss", "distinct_variants", "train_samples"),
]
MEASURES = MAIN_MEASURES + FURTHER_MEASURES
RUN_COLUMNS = [*ARM_KEYS, "seed", *MAIN_MEASURES, "status", *FURTHER_MEASURES]
RUN_COLUMNS += ["epochs", "device", "renderer", "seconds", "id", "fold"]
SUMMARY_COLUMNS = [
    *(*ARM_KEYS, "n", "test_acc", "test_acc_std", "gain", "gain_low", "gain_high", "aw", "verdict"),
    *("aw_low", "aw_high", "n_paired", "n_diverged", "n_missing", "metric", "verdict_split"),
    *("corrected_low", "corrected_high", "seeds_needed", "limited_by", "val_gain", "val_gain_low"),
    *("val_gain_high", *(name for name in MEASURES if name != "test_acc")),
    *(f"{name}_std" for name in (*FURTHER_SCORES, "air_train", "air_test")),
    *("air_comparable", "baseline_air_train", "baseline_air_test", "affinity", "n_probes", "diversity"),
    *("matched_gap_change", "matched_gap_change_low", "matched_gap_change_high", "linearity_verdict"),
    *("n_units", "primary", "units_needed", "seeds_with_units"),
]


@dataclass(frozen=True)
class Findings:
    """All that is known of one experiment, for the tables, the figures and the sentences alike."""

    outline: StudyOutline
    label: str
    """What tells this experiment from the study's others; empty if there are none."""
    comparisons: Comparisons
    levels: Levels
    summary: dict[ArmKey, Row]
    curve: LearningCurve | None
    real_samples: dict[ArmKey, Row]

    @property
    def experiment(self) -> Experiment:
        return self.comparisons.experiment

    @property
    def mixing(self) -> list[str]:
        return self.outline.mixing.get(self.experiment.dataset, [])

    @property
    def score_column(self) -> str:
        return f"test_{METRIC_COLUMNS[self.experiment.metric]}"

    def level(self, arm: ArmKey) -> float:
        """That of the arm's corrected interval."""
        return self.levels.of_gain(self.experiment, arm).level(self.comparisons.gains[arm])


def analyse(outline: StudyOutline) -> list[Findings]:
    """Read a study's records, and give the findings of each of its experiments."""
    for path in {run.held_out for run in outline.runs if run.path.exists()}:
        if not path.exists():
            raise DamagedError(f"{path} is missing. Run the study again: that makes it, and trains nothing.")
    study = [compare(experiment, outline) for experiment in load_study(outline)]
    varying = [key for key in ("dataset", "model") if len({each.experiment.keys[key] for each in study}) > 1]
    findings = []
    for each, levels in zip(study, corrected_levels(study), strict=True):
        summary = _summary(each, levels, outline)
        curve = learning_curve(each.experiment, f"test_{METRIC_COLUMNS[each.experiment.metric]}")
        real_samples = _real_samples(each, curve, summary) if curve else {}
        label = ", ".join(each.experiment.keys[key] for key in varying)
        findings.append(Findings(outline, label, each, levels, summary, curve, real_samples))
    return findings


def with_interval(name: str, estimate: Estimate) -> Row:
    low, high = estimate.interval()
    return {name: estimate.value, f"{name}_low": low, f"{name}_high": high}


def verdict_columns(gain: Estimate, correction: Correction, margin: float, folds: int) -> Row:
    """A gain's verdict, what that rests on, and what would settle an inconclusive one."""
    level = correction.level(gain)
    row: Row = {"verdict": correction.verdict(gain, margin), "n_paired": gain.seeds, "n_units": gain.units}
    row["corrected_low"], row["corrected_high"] = gain.interval(level)
    if row["verdict"] == "inconclusive":
        row |= what_would_settle(gain, level, margin, folds)._asdict()
    return row


def _summary(comparisons: Comparisons, levels: Levels, outline: StudyOutline) -> dict[ArmKey, Row]:
    experiment = comparisons.experiment
    runs = pd.DataFrame(experiment.rows, columns=RUN_COLUMNS)
    measures = runs[MEASURES].astype(float)
    measures.loc[runs["status"] == "diverged", ["steps", "distinct_variants"]] = math.nan
    keys = [runs[name] for name in ArmKey._fields]
    states = {f"n_{state}": runs["status"] == state for state in ("diverged", "missing")}
    counts = pd.DataFrame({"n": runs["status"] == "finished", **states}).groupby(keys).sum()
    grouped = measures.groupby(keys)
    rows = counts.join(grouped.mean()).join(grouped.std().add_suffix("_std")).to_dict("index")

    summary: dict[ArmKey, Row] = {}
    for arm in experiment.runs:
        row = dict.fromkeys(SUMMARY_COLUMNS, math.nan) | experiment.keys | arm._asdict()
        row |= {str(name): value for name, value in rows[arm].items()}
        row |= {
            "p": 100 * arm.k / experiment.epochs,
            "metric": experiment.metric,
            "verdict_split": experiment.split,
        }
        if experiment.held_out.folds > 1:
            row |= _pooled_scores(experiment, arm)
        summary[arm] = row
    summary[BASELINE]["n_units"] = Contrasts(experiment, sequential=False).estimate({BASELINE: 1}).units
    for name in experiment.augmentations:
        probed = _baseline_under(experiment, name) | {
            "air_comparable": name not in outline.mixing.get(experiment.dataset, [])
        }
        for arm in experiment.arms_of(name):
            summary[arm] |= probed | _gain_columns(comparisons, arm, levels, outline.margin)
            if summary[BASELINE]["final_loss"] > 0:
                summary[arm]["diversity"] = summary[arm]["final_loss"] / summary[BASELINE]["final_loss"]
    return summary


def _pooled_scores(experiment: Experiment, arm: ArmKey) -> Row:
    """Scores over all folds' samples, as gains are. A mean over runs would favour small and repeated folds."""
    held_out, row = experiment.held_out, {}
    for split in held_out.splits:
        runs = {seed: run for seed, run in experiment.runs[arm].items() if split in run.predicted}
        if not runs:
            continue
        for metric in ("accuracy", "balanced_accuracy"):
            pooled = Contrasts(experiment, sequential=False).estimate({arm: 1}, split, metric)
            row[f"{split}_{METRIC_COLUMNS[metric]}"] = pooled.value
        # An AUROC ranks within one run, so each sample stands for its run's.
        aurocs = {
            seed: np.full(len(run.predicted[split]), run.row[f"{split}_auroc"] / 100)
            for seed, run in runs.items()
        }
        row[f"{split}_auroc"] = held_out.scorings[split, "auroc"].estimate(aurocs).value
    return row


def _gain_columns(comparisons: Comparisons, arm: ArmKey, levels: Levels, margin: float) -> Row:
    experiment, gain, linearity = comparisons.experiment, comparisons.gains[arm], comparisons.linearity[arm]
    row = with_interval("gain", comparisons.test_gains[arm])
    row |= {name.replace("gain", "aw"): worth(value, 0, arm.k) for name, value in row.items()}
    row |= verdict_columns(gain, levels.of_gain(experiment, arm), margin, experiment.held_out.folds)
    row["primary"] = arm in experiment.primary_arms
    if experiment.split == "val":
        row |= with_interval("val_gain", gain)
    if arm in comparisons.mixing_arms:
        row["linearity_verdict"] = verdict(linearity, levels.contrasts, LINEARITY)
    return row | with_interval("matched_gap_change", linearity)


def _baseline_under(experiment: Experiment, augmentation: str) -> Row:
    """What the baseline model does under an augmentation."""
    rows = [
        row for row in experiment.probe_rows if row["augmentation"] == augmentation and "clean_acc" in row
    ]
    columns = ["baseline_air_train", "baseline_air_test", "augmented_acc", "clean_acc"]
    train, test, augmented, clean = pd.DataFrame(rows, columns=columns, dtype=float).mean().tolist()
    affinity = augmented / clean if clean else math.nan
    return {columns[0]: train, columns[1]: test, "affinity": affinity, "n_probes": len(rows)}


def _real_samples(
    comparisons: Comparisons, curve: LearningCurve, summary: dict[ArmKey, Row]
) -> dict[ArmKey, Row]:
    rows = {}
    for arm, gain in comparisons.test_gains.items():
        if not gain.seeds:
            continue
        found = curve.equivalent(gain)
        variants = curve.samples * summary[arm]["distinct_variants"] or math.nan
        row = {"n": gain.seeds, "n_curve": len(curve.scores), "train_samples": curve.samples}
        sizes = {"": found.samples, "_low": found.low, "_high": found.high}
        rows[arm] = (
            row
            | {f"equivalent_samples{end}": size for end, size in sizes.items()}
            | {f"per_variant{end}": (size - curve.samples) / variants for end, size in sizes.items()}
            | {"extrapolated": found.extrapolated}
        )
    return rows
