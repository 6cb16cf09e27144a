"""From scores per run and held-out sample to a mean, with its variance by seed and by unit.

It takes plain arrays, from any trainer. docs/statistics.md gives the formulas.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from augworth.analyse.intervals import Estimate

POINTS = 100
# One fold's held-out samples train the other folds' models, so the folds' errors correlate. Where two
# samples help each other alike, that adds the samples' variance once more.
OVERLAP = 1.0
# Scores move in whole samples, so runs can tie. They count as this many samples apart at least.
LEAST_SEED_SPREAD = 0.5
# Arms can differ on hardly any sample. So many unseen ones are imagined, one falling each way.
UNSEEN_SAMPLES = 2

Scores = Mapping[int, np.ndarray]
"""By seed, a score for each sample that the run held out: a fraction, or a difference of fractions."""

Weighting = Literal["samples", "classes", "weighted already"]
"""What counts alike in the mean. AUROC's contributions come weighted by class already."""


class Fold(NamedTuple):
    """The samples that some runs hold out. A single split is one fold."""

    label: np.ndarray
    unit: np.ndarray
    """Samples that share a number are not independent."""


class ClassEstimates(NamedTuple):
    """An estimate within each class that was held out. All its arrays are in the order of `labels`."""

    labels: np.ndarray
    samples: np.ndarray
    estimate: Estimate


class Scoring:
    """Turns the scores of runs on their folds into estimates. `fold_of` is by seed."""

    def __init__(
        self, folds: Mapping[int, Fold], fold_of: Mapping[int, int], weighting: Weighting = "samples"
    ) -> None:
        self._folds, self._fold_of, self._weighting = folds, fold_of, weighting
        self._layouts: dict[tuple[tuple[int, ...], bool], _Layout] = {}

    def estimate(self, scores: Scores) -> Estimate:
        """The mean over samples, of each sample's mean over the runs that held it out."""
        if not scores:
            return Estimate()
        return self._layout(scores, by_class=False).analyse(scores).estimate.at(0)

    def estimate_with_deviations(self, scores: Scores) -> Estimate:
        """The same, with what a correction needs to tell how it correlates with other estimates."""
        if not scores:
            return Estimate()
        layout = self._layout(scores, by_class=False)
        found = layout.analyse(scores)
        # Estimates may rest on different seeds and folds, so each of these has its place in every vector.
        of_runs = [
            found.run_deviations[layout.places[seed]] if seed in scores else 0 for seed in self._fold_of
        ]
        of_units = [
            found.unit_deviations[layout.unit_folds == number]
            if number in layout.unit_folds
            else np.zeros(len(np.unique(fold.unit)))
            for number, fold in self._folds.items()
        ]
        return replace(found.estimate.at(0), deviations=np.concatenate([of_runs, *of_units]))

    def by_class(self, scores: Scores) -> ClassEstimates:
        layout = self._layout(scores, by_class=True)
        return ClassEstimates(layout.strata, layout.samples, layout.analyse(scores).estimate)

    def _layout(self, scores: Scores, by_class: bool) -> "_Layout":
        key = tuple(sorted(scores)), by_class
        if key not in self._layouts:
            fold_of = {seed: self._fold_of[seed] for seed in sorted(scores)}
            self._layouts[key] = _Layout(self._folds, fold_of, self._weighting, by_class)
        return self._layouts[key]


class _Analysis(NamedTuple):
    """An estimate for each stratum, with the deviations that its variances are the squares of."""

    estimate: Estimate
    run_deviations: np.ndarray
    """(pass, block)."""
    unit_deviations: np.ndarray


class _Segments:
    """Stretches of neighbours that have equal keys."""

    def __init__(self, *keys: np.ndarray) -> None:
        new = np.r_[True, np.any([key[1:] != key[:-1] for key in keys], axis=0)]
        self.starts, self.of = np.flatnonzero(new), np.cumsum(new) - 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Within each stretch, along the last axis."""
        return values if len(self.starts) == len(self.of) else np.add.reduceat(values, self.starts, axis=-1)


class _Jackknife:
    """The variance of weighted means, by leaving out one of their parts at a time.

    A part that weighs much pulls the mean to itself, so its deviation is scaled up, and unequal parts
    count as fewer (Kish). `repeats` says how many parts each weight stands for.
    """

    def __init__(self, weight: np.ndarray, means: _Segments, repeats: np.ndarray | int = 1) -> None:
        self.count = means.sum(repeats * np.ones(len(weight), int))
        count = self.count[means.of]
        self.scale = (count - 1) / count / np.where(count > 1, 1 - weight, 1) ** 2
        effective = 1 / means.sum(repeats * weight**2)
        self.degrees = np.where(self.count > 1, np.maximum(effective - 1, 1), 0).round(3)


class _Layout:
    """Where the scores of one set of runs go, and all that follows from that alone.

    A stratum has a mean of its own: it is a class, or else all samples. A block is a stratum's part of a
    fold. Scores lie in a table with a row for each pass over the folds, and a column for each sample,
    sorted by stratum, fold and unit.
    """

    def __init__(
        self, folds: Mapping[int, Fold], fold_of: Mapping[int, int], weighting: Weighting, by_class: bool
    ) -> None:
        used = sorted(set(fold_of.values()))
        passes = dict.fromkeys(used, 0)
        # By seed: its row of the table, and its fold's position among those used.
        self.places = {}
        for seed, number in fold_of.items():
            self.places[seed] = passes[number], used.index(number)
            passes[number] += 1
        fold = np.concatenate([np.full(len(folds[number].label), number) for number in used])
        label = np.concatenate([folds[number].label for number in used])
        unit = np.concatenate([folds[number].unit for number in used])
        stratum = label if by_class else np.zeros_like(label)
        order = np.lexsort((unit, fold, stratum))
        position = np.argsort(order)
        self._columns = [position[fold == number] for number in used]
        fold, label, unit, stratum = fold[order], label[order], unit[order], stratum[order]

        self.strata, self.samples = np.unique(stratum, return_counts=True)
        class_sizes = np.bincount(label)
        by_class_size = 1 / (np.count_nonzero(class_sizes) * class_sizes[label])
        even = np.repeat(1 / self.samples, self.samples)
        # A sample's pull on the mean is its weight, and also any weight that its score has already.
        pull = even if weighting == "samples" or by_class else by_class_size
        self._weight = even if weighting == "weighted already" else pull
        self._heaviest = np.maximum.reduceat(pull, np.cumsum(self.samples) - self.samples)

        self._units = _Segments(stratum, fold, unit)
        unit_strata, self.unit_folds = stratum[self._units.starts], fold[self._units.starts]
        self._units_by_stratum = _Segments(unit_strata)
        self._blocks = _Segments(unit_strata, self.unit_folds)
        self._blocks_by_stratum = _Segments(unit_strata[self._blocks.starts])
        self._unit_weight = self._units.sum(self._weight)
        self._block_weight = self._blocks.sum(self._unit_weight)

        self._block_runs = np.bincount(list(fold_of.values()))[self.unit_folds[self._blocks.starts]]
        self._block_scored = np.arange(max(passes.values()))[:, None] < self._block_runs
        self._unit_runs = self._block_runs[self._blocks.of]
        self._unit_scored = self._block_scored[:, self._blocks.of]
        self._overlap = OVERLAP if len(used) > 1 else 0.0
        self._over_units = _Jackknife(self._units.sum(pull), self._units_by_stratum)
        self._over_folds = _Jackknife(self._block_weight, self._blocks_by_stratum)
        run_weight = self._block_weight / self._block_runs
        self._over_runs = _Jackknife(run_weight, self._blocks_by_stratum, self._block_runs)

    def analyse(self, scores: Scores) -> _Analysis:
        table = np.zeros((len(self._block_scored), len(self._weight)))
        for seed, (row, fold) in self.places.items():
            table[row, self._columns[fold]] = scores[seed]
        units = self._units.sum(POINTS * self._weight * table)
        unit_means = units.sum(axis=0) / self._unit_runs
        per_stratum = self._units_by_stratum.sum
        value = per_stratum(unit_means)

        off = unit_means - self._unit_weight * value[self._units_by_stratum.of]
        unit_deviations = np.sqrt(self._over_units.scale) * off
        off = self._blocks.sum(units) - self._block_weight * value[self._blocks_by_stratum.of]
        run_off = off * self._block_scored / self._block_runs
        run_deviations = np.sqrt(self._over_runs.scale) * run_off
        between_runs = self._blocks_by_stratum.sum((run_deviations**2).sum(axis=0))

        # Where a fold has several runs, its units' spread divides into what they share and what is chance.
        repeated = self._unit_runs > 1
        undivided = per_stratum(unit_deviations**2 * ~repeated)
        residual = self._residual((units - unit_means) * self._unit_scored)
        lasting = np.maximum(per_stratum(unit_deviations**2 * repeated) - residual, 0)
        of_folds = np.maximum(self._between_folds(run_off) - lasting, 0)
        # Runs on different folds differ by their samples too, so their spread shows this share of that.
        shown = self._over_folds.degrees / np.maximum(self._over_runs.degrees, 1)

        samples_per_run = self.samples / self._over_folds.count
        tie = (POINTS * LEAST_SEED_SPREAD / samples_per_run) ** 2 / self._over_runs.count
        estimate = Estimate(
            value,
            len(scores),
            seed_variance=np.maximum(between_runs, tie),
            seed_degrees=self._over_runs.degrees,
            seed_floor=residual + shown * lasting + (1 + self._overlap) * undivided,
            sample_variance=(1 - shown) * (lasting + of_folds) + self._overlap * lasting,
            unseen_variance=UNSEEN_SAMPLES * (POINTS * self._heaviest) ** 2,
            units=self._over_units.count,
            unit_degrees=self._over_units.degrees,
        )
        return _Analysis(estimate, run_deviations, unit_deviations)

    def _of_mean(self, squares: np.ndarray) -> np.ndarray:
        """From squared deviations (pass, block) about each block's mean, to the variance of that mean."""
        runs = self._block_runs
        return self._blocks_by_stratum.sum(squares.sum(axis=0) / (runs * np.maximum(runs - 1, 1)))

    def _residual(self, off: np.ndarray) -> np.ndarray:
        """How much of the spread between units comes from runs that disagree on a unit.

        `off` is (pass, unit), about each unit's mean. Each run's row goes through the units' jackknife,
        Σ scale·(off − weight·total)², with the square multiplied out so that other folds' units need no visit.
        """
        scale, weight, per_block = self._over_units.scale, self._unit_weight, self._blocks.sum
        total = per_block(off)
        weights = self._units_by_stratum.sum(scale * weight**2)[self._blocks_by_stratum.of]
        squares = per_block(scale * off**2) - 2 * total * per_block(scale * weight * off) + total**2 * weights
        return np.maximum(self._of_mean(squares), 0)

    def _between_folds(self, run_off: np.ndarray) -> np.ndarray:
        """How far folds with several runs differ by more than their runs do, as their training sets may."""
        scale, runs = self._over_folds.scale, self._block_runs
        fold_off = run_off.sum(axis=0)
        within = (run_off * runs - fold_off) * self._block_scored
        return self._blocks_by_stratum.sum(scale * fold_off**2 * (runs > 1)) - self._of_mean(
            scale * within**2
        )
