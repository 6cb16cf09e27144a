"""Which held-out samples are scored, by which metric, and what each run made of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from augworth.analyse.study import ExpectedRun, Metric
from augworth.analyse.variance import Fold, Scoring, Weighting
from augworth.errors import AugworthError, DamagedError
from augworth.evaluate.scores import score
from augworth.store.held_out import HeldOut, read_held_out
from augworth.store.records import RunRecord, read_arrays

METRIC_COLUMNS: dict[Metric, str] = {"accuracy": "acc", "balanced_accuracy": "balanced_acc", "auroc": "auroc"}
WEIGHTINGS: dict[Metric, Weighting] = {
    "accuracy": "samples",
    "balanced_accuracy": "classes",
    "auroc": "weighted already",
}
# Classes are far from balanced if a larger share of the samples would have to change class to balance
# them. Two classes pass it beyond 70 to 30.
MOST_IMBALANCE = 0.2
CHANCE_AUROC = 0.5


@dataclass(frozen=True)
class HeldOutSamples:
    """The samples that one experiment's runs hold out. A single split is fold 0."""

    files: dict[int, HeldOut]
    """By fold, for the folds whose file exists."""
    fold_of: dict[int, int]
    """By seed."""
    metric: Metric

    @property
    def folds(self) -> int:
        return len(set(self.fold_of.values()))

    @property
    def official(self) -> bool:
        return any(file.official for file in self.files.values())

    def scored(self, fold: int, split: str) -> np.ndarray:
        """Which samples count: all of a published benchmark's, and else those that are not copies."""
        copy = self.files[fold].splits[split].copy
        return np.ones_like(copy) if self.official else ~copy

    @cached_property
    def splits(self) -> dict[str, dict[int, Fold]]:
        """The scored samples by split and fold. A split or fold that has none is left out."""
        splits: dict[str, dict[int, Fold]] = {}
        for fold, file in self.files.items():
            for name, split in file.splits.items():
                kept = self.scored(fold, name)
                if kept.any():
                    splits.setdefault(name, {})[fold] = Fold(split.label[kept].astype(int), split.unit[kept])
        return splits

    @cached_property
    def grouped(self) -> set[str]:
        """The splits in which some samples share a unit."""
        return {
            name
            for name, folds in self.splits.items()
            if any(len(np.unique(fold.unit)) < len(fold.unit) for fold in folds.values())
        }

    @cached_property
    def scorings(self) -> dict[tuple[str, Metric], Scoring]:
        return {
            (split, metric): Scoring(folds, self.fold_of, weighting)
            for split, folds in self.splits.items()
            for metric, weighting in WEIGHTINGS.items()
        }

    def labels(self, split: str, seed: int) -> np.ndarray:
        return self.splits[split][self.fold_of[seed]].label

    def samples(self, split: str) -> int:
        """How many samples of the split are scored, over all folds."""
        return sum(len(fold.label) for fold in self.splits.get(split, {}).values())

    def copies(self, split: str) -> tuple[int, int]:
        """How many samples of the split are copies, and of how many, over all folds."""
        copy = [file.splits[split].copy for file in self.files.values() if split in file.splits]
        return sum(int(each.sum()) for each in copy), sum(map(len, copy))


class ScoredRun(NamedTuple):
    """A run's scores as columns of `runs.csv`, and by split its values for the samples that are scored."""

    columns: dict[str, float]
    predicted: dict[str, np.ndarray]
    auroc: dict[str, np.ndarray]


def load_held_out(runs: list[ExpectedRun], metric: Metric | Literal["auto"]) -> HeldOutSamples:
    """What one experiment's runs hold out, as far as their files exist."""
    paths = {run.fold or 0: run.held_out for run in runs}
    files = {fold: read_held_out(path) for fold, path in paths.items() if path.exists()}
    if metric == "auto":
        metric = "balanced_accuracy" if files and _far_from_balanced(files[min(files)]) else "accuracy"
    return HeldOutSamples(files, {run.seed: run.fold or 0 for run in runs}, metric)


def _far_from_balanced(file: HeldOut) -> bool:
    """Over all splits together, which is the same for every fold."""
    labels = [np.repeat(np.arange(len(file.train_counts)), file.train_counts)]
    labels += [split.label.astype(int) for split in file.splits.values()]
    counts = np.unique(np.concatenate(labels), return_counts=True)[1]
    surplus = np.maximum(counts - counts.mean(), 0).sum()
    return bool(surplus > MOST_IMBALANCE * counts.sum())


def score_run(run: ExpectedRun, record: RunRecord, held_out: HeldOutSamples) -> ScoredRun:
    """Score a run without the copies. One that diverged says the commonest training class for every sample."""
    found, fold = ScoredRun({}, {}, {}), run.fold or 0
    file = held_out.files[fold]
    if record.diverged:
        found.columns["train_acc"] = 100 * file.train_counts.max() / file.train_counts.sum()
    for name, split in file.splits.items():
        kept = held_out.scored(fold, name)
        if not kept.any():
            found.columns.update({f"{name}_{column}": math.nan for column in METRIC_COLUMNS.values()})
            continue
        labels = split.label[kept].astype(int)
        several_classes = labels.min() < labels.max()
        if record.diverged:
            predicted = np.full(len(labels), file.train_counts.argmax())
            auroc = np.full(len(labels), CHANCE_AUROC) if several_classes else None
        else:
            predicted, auroc = _recorded(run, name, split.label, kept)
        hits, counts = np.bincount(labels, predicted == labels), np.bincount(labels)
        found.predicted[name] = predicted
        found.columns[f"{name}_acc"] = 100 * hits.sum() / len(labels)
        found.columns[f"{name}_balanced_acc"] = 100 * np.mean(hits[counts > 0] / counts[counts > 0])
        if kept.all() and not record.diverged:
            # The record's own figure was taken before its contributions were rounded.
            recorded = record.scores[name].auroc
            found.columns[f"{name}_auroc"] = math.nan if recorded is None else recorded
        else:
            found.columns[f"{name}_auroc"] = math.nan if auroc is None else 100 * auroc.mean()
        if held_out.metric != "auroc":
            continue
        if auroc is None:
            raise AugworthError(_why_no_auroc(run, name, several_classes))
        found.auroc[name] = auroc
    return found


def _recorded(
    run: ExpectedRun, split: str, labels: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The predictions for the kept samples, and their contributions to the AUROC among themselves."""
    arrays = read_arrays(run.path, f"{split}_label", f"{split}_prediction", f"{split}_auroc")
    predicted, auroc = arrays.get(f"{split}_prediction"), arrays.get(f"{split}_auroc")
    if predicted is None or not np.array_equal(arrays.get(f"{split}_label", ()), labels):
        raise DamagedError(
            f"{run.path} does not hold a prediction for each {split} sample of {run.dataset}. "
            "Delete it, and it is computed again."
        )
    if auroc is not None and not kept.all():
        two_classes = set(labels.tolist()) == {0, 1}
        auroc = auroc_among(kept, auroc, labels == 1) if two_classes else None
    return predicted[kept], auroc


def auroc_among(kept: np.ndarray, contributions: np.ndarray, positive: np.ndarray) -> np.ndarray | None:
    """The kept samples' contributions to their own AUROC, from all samples' contributions to theirs.

    A positive sample's contribution tells how many negatives it outranks, and a negative one's tells its
    place among the negatives. That is all of their order that an AUROC depends on.
    """
    contributions = contributions.astype(float)
    area, negatives = contributions.mean(), np.count_nonzero(~positive)
    share_outranked = area + (contributions[positive] - area) * positive.mean()
    _, tie, tied = np.unique(-contributions[~positive], return_inverse=True, return_counts=True)
    # In halves of a place, since a tie counts half.
    place = np.empty(len(positive))
    place[positive] = np.round(2 * negatives * share_outranked)
    place[~positive] = (2 * np.cumsum(tied) - tied)[tie]
    logits = np.column_stack([np.zeros_like(place), place / negatives])
    return score(logits[kept], positive[kept].astype(int))[2]


def _why_no_auroc(run: ExpectedRun, split: str, several_classes: bool) -> str:
    samples = f"The {split} split" if run.fold is None else f"Fold {run.fold}"
    if several_classes:
        return (
            f"{samples} of {run.dataset} holds copies of training samples, and with more than two classes its "
            "AUROC cannot be taken without them. Remove the copies, or set `metric: balanced_accuracy`."
        )
    return (
        f"{samples} of {run.dataset} has no AUROC, which needs two classes. "
        "Add samples of another class, or choose another `metric`."
    )
