"""A study's records in memory, reduced to what tables and figures need."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from augworth.analyse.samples import HeldOutSamples, load_held_out, score_run
from augworth.analyse.study import Expected, ExpectedRun, Metric, StudyOutline
from augworth.store.records import (
    DataFacts,
    ProbeRecord,
    Provenance,
    Regime,
    RunRecord,
    read_record,
)

Row = dict[str, Any]


class ArmKey(NamedTuple):
    """What tells an arm from the others of its experiment."""

    augmentation: str
    regime: Regime
    k: int

    @classmethod
    def of(cls, row: Row) -> "ArmKey":
        return cls(row["augmentation"], row["regime"], row["k"])

    @property
    def randomness(self) -> str:
        return {"none": "baseline", "lrr": f"k={self.k}", "mrr": "MRR"}[self.regime]


BASELINE = ArmKey("none", "none", 0)


@dataclass(frozen=True)
class Run:
    """A run that has a record. One that diverged is taken to say the commonest class for every sample."""

    path: Path
    row: Row
    losses: dict[str, np.ndarray]
    predicted: dict[str, np.ndarray]
    auroc: dict[str, np.ndarray]
    """These two are by split, with a value for each sample that is scored."""

    @property
    def diverged(self) -> bool:
        return self.row["status"] == "diverged"


@dataclass(frozen=True)
class Experiment:
    """The runs of one dataset and one model, which share a baseline."""

    dataset: str
    model: str
    epochs: int
    held_out: HeldOutSamples
    runs: dict[ArmKey, dict[int, Run]] = field(default_factory=dict)
    """Every arm of the outline, the baseline first, with its runs by seed."""
    rows: list[Row] = field(default_factory=list)
    curve_rows: list[Row] = field(default_factory=list)
    """These two have a row for every expected run, whatever became of it."""
    probe_rows: list[Row] = field(default_factory=list)
    sheets: dict[str, Path] = field(default_factory=dict)
    """By augmentation, the probe record that holds real variants."""
    facts: list[DataFacts] = field(default_factory=list)
    """One entry once any run has finished."""
    provenance: list[Provenance] = field(default_factory=list)
    confirms: bool = False
    """Its runs confirm the pick of a search. No choice is left to make, so the test split gives the verdict."""

    @property
    def keys(self) -> Row:
        return {"dataset": self.dataset, "model": self.model}

    @property
    def split(self) -> str:
        """The split on which choices rest."""
        return "val" if "val" in self.held_out.splits and not self.confirms else "test"

    @property
    def metric(self) -> Metric:
        return self.held_out.metric

    @property
    def arms(self) -> list[ArmKey]:
        return [arm for arm in self.runs if arm != BASELINE]

    @property
    def augmentations(self) -> list[str]:
        return list(dict.fromkeys(arm.augmentation for arm in self.arms))

    def arms_of(self, augmentation: str, regime: Regime | None = None) -> list[ArmKey]:
        """From the least randomness to the most."""
        return [arm for arm in self.arms if arm.augmentation == augmentation and regime in (None, arm.regime)]

    def ends_of(self, augmentation: str) -> list[ArmKey]:
        """Its least random arm, then its most random one if that is another."""
        arms = self.arms_of(augmentation)
        return list(dict.fromkeys(arms[:1] + arms[-1:]))

    @property
    def primary_arms(self) -> list[ArmKey]:
        """The most random arm of each augmentation, on which it is tested first."""
        return list({arm.augmentation: arm for arm in self.arms}.values())

    def column(self, arm: ArmKey, name: str) -> np.ndarray:
        return np.array([run.row.get(name) for run in self.runs[arm].values()], dtype=float)


def load_study(outline: StudyOutline) -> list[Experiment]:
    """The study's experiments. A run counts as missing until its record and its held-out file exist."""
    order = {name: position for position, name in enumerate(outline.augmentations)}
    grouped: dict[tuple[str, str], list[ExpectedRun]] = defaultdict(list)
    for expected in outline.runs:
        grouped[expected.dataset, expected.model].append(expected)

    experiments = {}
    for key, runs in grouped.items():
        runs.sort(
            key=lambda run: (order.get(run.augmentation, -1), run.regime, run.k, run.fraction, run.seed)
        )
        held_out = load_held_out(runs, outline.metric)
        # The learning curve's baselines have other epochs, so as to take the same steps.
        epochs = next(run.epochs for run in runs if run.fraction == 1)
        experiments[key] = Experiment(*key, epochs, held_out, {BASELINE: {}}, confirms=bool(outline.search))
        for expected in runs:
            _add_run(experiments[key], expected)
    for probe in outline.probes:
        _add_probe(experiments[probe.dataset, probe.model], probe)
    return list(experiments.values())


def _add_run(experiment: Experiment, expected: ExpectedRun) -> None:
    arm = ArmKey(expected.augmentation, expected.regime, expected.k)
    row = experiment.keys | arm._asdict()
    row |= {"p": 100 * arm.k / expected.epochs, "seed": expected.seed, "status": "missing"}
    row |= {"epochs": expected.epochs, "fraction": expected.fraction, "fold": expected.fold}
    (experiment.rows if expected.fraction == 1 else experiment.curve_rows).append(row)
    runs = experiment.runs.setdefault(arm, {})
    if not expected.path.exists() or (expected.fold or 0) not in experiment.held_out.files:
        return

    record = read_record(expected.path, RunRecord)
    row |= _measures(record)
    experiment.provenance.append(record.provenance)
    if not experiment.facts:
        experiment.facts.append(record.data)
    scored = score_run(expected, record, experiment.held_out)
    row |= scored.columns
    if expected.fraction == 1:
        losses = {"original": record.loss_original, "augmented": record.loss_augmented}
        curves = {name: np.array(curve, dtype=np.float32) for name, curve in losses.items()}
        runs[expected.seed] = Run(expected.path, row, curves, scored.predicted, scored.auroc)


def _measures(record: RunRecord) -> Row:
    row: Row = {
        "status": "diverged" if record.diverged else "finished",
        "id": record.id,
        "steps": record.steps,
        "train_samples": record.train_samples,
        "distinct_variants": record.distinct_variants,
        "device": record.provenance.device,
        "renderer": record.provenance.renderer,
        "seconds": record.provenance.seconds,
    }
    if record.diverged:
        return row
    row |= {"train_acc": record.train_acc, "final_loss": record.loss_train[-1]}
    # For Affinity, where a probe was taken on all samples and holds no clean accuracy of its own.
    row["clean_acc"] = record.scores["test"].accuracy
    for split, invariance in record.invariance.items():
        row |= {f"air_{split}": invariance.air, f"neither_{split}": invariance.neither}
    if linearity := record.linearity:
        row |= {"linearity_gap": linearity.gap, "confidence": linearity.confidence}
        row |= {"matched_gap": linearity.matched_gap}
    return row


def _add_probe(experiment: Experiment, expected: Expected) -> None:
    row = experiment.keys | {
        "augmentation": expected.augmentation,
        "seed": expected.seed,
        "status": "missing",
    }
    experiment.probe_rows.append(row)
    if not expected.path.exists():
        return
    record = read_record(expected.path, ProbeRecord)
    # It may hold no measure: the baseline diverged, or ready-made variants left no spare file.
    row["status"] = "finished"
    if expected.seed == 0 and expected.path.with_suffix(".npz").exists():
        experiment.sheets[expected.augmentation] = expected.path
    for split, invariance in record.invariance.items():
        row[f"baseline_air_{split}"] = invariance.air
    baseline = experiment.runs[BASELINE].get(expected.seed)
    if baseline and not baseline.diverged and (test := record.invariance.get("test")):
        clean = baseline.row["clean_acc"] if test.clean_accuracy is None else test.clean_accuracy
        row |= {"augmented_acc": test.accuracy, "clean_acc": clean}
