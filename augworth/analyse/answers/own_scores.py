"""The pipeline's gains, intervals and verdicts, for scores from a trainer of one's own."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from augworth.analyse.answers.score_table import ScoreTable, read_scores
from augworth.analyse.compare import ONE_ARM_BUDGETS
from augworth.analyse.correction import max_t
from augworth.analyse.findings import verdict_columns, with_interval
from augworth.analyse.intervals import Estimate, over_seeds
from augworth.analyse.variance import OVERLAP, POINTS, Fold, Scores, Scoring, Weighting
from augworth.errors import AugworthError

DEFAULT_MARGIN = 1.0
GAINS = ["gain", "gain_low", "gain_high", "corrected_low", "corrected_high"]
COLUMNS = [
    *("augmentation", "n", "score", *GAINS, "verdict", "n_paired", "n_missing", "n_units", "metric"),
    *("limited_by", "seeds_needed", "units_needed", "seeds_with_units"),
]


def verdicts(
    scores: pd.DataFrame,
    *,
    baseline: Hashable = "none",
    margin: float | None = None,
    higher_is_better: bool = True,
    balanced: bool = False,
) -> pd.DataFrame:
    """Each augmentation's gain over the baseline, with its intervals and verdict, named as in `summary.csv`.

    `scores` has a row for each run and held-out sample, with the columns `augmentation`, `seed`, `sample` and
    `score`. Samples that share a `group` count as one unit. Add `fold` where one seed has a run on each fold.

    Scores of 0 or 1, or of 0 or 100, give accuracy in percent, and a `margin` of 1 point unless another is
    given. Other scores keep their unit, and need a `margin` for a gain to be called negligible. A gain is an
    improvement, also where lower is better. With `balanced`, the classes of a `label` column count alike.
    """
    if margin is not None and not 0 < margin < math.inf:
        raise AugworthError(f"`margin` must be a number above 0, not {margin}.")
    table = read_scores(scores, baseline, balanced)
    design = _Design(table, "classes" if balanced else "samples")
    reference = table.scores[baseline]
    changes = {
        name: {run: each - reference[run] for run, each in runs.items() if run in reference}
        for name, runs in table.scores.items()
        if name != baseline
    }
    # The safeguards for few samples are sized by the most that one sample's score can change.
    step = _step_from_wrong_to_right(table)
    span = step or max(np.abs(each).max() for runs in changes.values() for each in runs.values()) or 1.0
    per_point = 1.0 if step else span / POINTS
    margin = margin or (DEFAULT_MARGIN if step else 0.0)
    metric = "score" if not step else "accuracy" if higher_is_better else "error"
    direction = 1 if higher_is_better else -1

    gains = {
        name: design.estimate({run: direction * each / span for run, each in runs.items()})
        for name, runs in changes.items()
    }
    if step:
        gains = {name: replace(gain, limit=POINTS) for name, gain in gains.items()}
    correction = max_t([list(gains.values())], ONE_ARM_BUDGETS.primary)
    rows = []
    for name, runs in table.scores.items():
        mean = design.estimate({run: each / span for run, each in runs.items()})
        row = {"augmentation": name, "score": mean.value, "n_units": mean.units}
        row |= {"n": len(runs), "n_missing": len(table.samples) - len(runs)}
        if name != baseline:
            row |= with_interval("gain", gains[name])
            row |= verdict_columns(gains[name], correction, margin / per_point, len(design.folds))
        rows.append(row | {"metric": f"balanced_{metric}" if balanced else metric})
    summary = pd.DataFrame(rows, columns=COLUMNS)
    summary[["score", *GAINS]] *= per_point
    return summary


def _step_from_wrong_to_right(table: ScoreTable) -> float | None:
    """1 or 100 where the scores only say right or wrong, and else None."""
    values = np.concatenate([each for runs in table.scores.values() for each in runs.values()])
    return next((step for step in (1, POINTS) if np.isin(values, (0, step)).all()), None)


class _Design:
    """Which samples each run held out. Runs that scored the same ones share a fold."""

    def __init__(self, table: ScoreTable, weighting: Weighting) -> None:
        self._table, self._weighting = table, weighting
        numbers: dict[bytes, int] = {}
        fold_of = {
            run: numbers.setdefault(each.tobytes(), len(numbers)) for run, each in table.samples.items()
        }
        self.folds = {number: self._fold(table.samples[run]) for run, number in fold_of.items()}
        units = np.concatenate([np.unique(fold.unit) for fold in self.folds.values()])
        self._overlapping = len(np.unique(units)) < len(units)
        self._scoring = Scoring(self.folds, fold_of, weighting)

    def estimate(self, scores: Scores) -> Estimate:
        if self._overlapping and scores:
            return self._over_random_splits(scores)
        return self._scoring.estimate_with_deviations(scores)

    def _fold(self, samples: np.ndarray) -> Fold:
        return Fold(self._table.label[samples], self._table.unit[samples])

    def _of_one_run(self, samples: np.ndarray, scores: np.ndarray) -> Estimate:
        return Scoring({0: self._fold(samples)}, {0: 0}, self._weighting).estimate({0: scores})

    def _over_random_splits(self, scores: Scores) -> Estimate:
        """Where held-out sets overlap in part. What the runs' and the units' spreads share is counted twice."""
        held_out = self._table.samples
        samples, position = np.unique(np.concatenate([held_out[run] for run in scores]), return_inverse=True)
        means = np.bincount(position, np.concatenate(list(scores.values()))) / np.bincount(position)
        units = self._of_one_run(samples, means)
        runs = over_seeds(np.array([self._of_one_run(held_out[run], scores[run]).value for run in scores]))
        return replace(
            units,
            seeds=runs.seeds,
            seed_variance=runs.seed_variance,
            seed_degrees=runs.seed_degrees,
            seed_floor=0.0,
            sample_variance=(1 + OVERLAP) * units.unit_variance,
        )
