"""Estimates from an experiment's runs: of differences between its arms, and of its baseline's lead over chance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from augworth.analyse.intervals import Estimate, over_seeds, t_quantile
from augworth.analyse.load import BASELINE, ArmKey, Experiment
from augworth.analyse.looks import look_share
from augworth.analyse.samples import CHANCE_AUROC
from augworth.analyse.study import Metric
from augworth.analyse.variance import POINTS, ClassEstimates, Fold

Terms = Mapping[ArmKey, float]
"""A contrast: the factor with which each arm's score enters a sum."""

# A baseline has learned something if it beats chance in a one-sided test at this level, and also either
# doubles chance's score or goes this share of the way from it to a perfect one.
LEARNED_LEVEL = 0.05
LEAST_LEAD = 0.05


@dataclass(frozen=True)
class Contrasts:
    """Estimates contrasts between the arms of an experiment, each over the seeds that all its arms have."""

    experiment: Experiment
    sequential: bool
    """Whether `seeds: auto` chose the seeds."""
    seeds: float = math.inf
    """Seeds from this one on are left out."""

    def estimate(self, terms: Terms, split: str | None = None, metric: Metric | None = None) -> Estimate:
        """On the split on which choices rest and in the experiment's metric, unless others are named."""
        split, metric = split or self.experiment.split, metric or self.experiment.metric
        scores = self._scores(terms, split, metric)
        if not scores:
            return Estimate()
        found = self.experiment.held_out.scorings[split, metric].estimate(scores)
        return self._at_its_look(found, limit=POINTS * sum(max(factor, 0) for factor in terms.values()))

    def gain(self, arm: ArmKey) -> Estimate:
        """The arm less the baseline, ready to be corrected together with other gains."""
        split, metric = self.experiment.split, self.experiment.metric
        scores = self._scores({arm: 1, BASELINE: -1}, split, metric)
        if not scores:
            return Estimate()
        scoring = self.experiment.held_out.scorings[split, metric]
        return self._at_its_look(scoring.estimate_with_deviations(scores), limit=POINTS)

    def class_gains(self, arm: ArmKey) -> ClassEstimates | None:
        """The gain in each class's recall; None without a paired seed."""
        split = self.experiment.split
        scores = self._scores({arm: 1, BASELINE: -1}, split, "accuracy")
        if not scores:
            return None
        found = self.experiment.held_out.scorings[split, "accuracy"].by_class(scores)
        return found._replace(estimate=self._at_its_look(found.estimate, limit=POINTS))

    def change(self, arm: ArmKey, column: str) -> Estimate:
        """The arm less the baseline, in a measure that has one value a run."""
        runs, seeds = self.experiment.runs, self._shared_seeds({arm: 1, BASELINE: -1})
        ours, baseline = (
            np.array([runs[each][seed].row.get(column) for seed in seeds], dtype=float)
            for each in (arm, BASELINE)
        )
        return self._at_its_look(over_seeds(ours - baseline))

    def at_chance(self) -> bool:
        """Whether the baseline has runs, and no held-out split shows that it learned anything."""
        splits = [split for split in self.experiment.held_out.splits if self._seeds_on({BASELINE: 1}, split)]
        return bool(splits) and not any(map(self._beats_chance, splits))

    def chance(self, split: str) -> float:
        """The balanced accuracy of guessing, or its AUROC if that is the metric, in percent."""
        if self.experiment.metric == "auroc":
            return POINTS * CHANCE_AUROC
        labels = np.concatenate([fold.label for fold in self.experiment.held_out.splits[split].values()])
        return POINTS / len(np.unique(labels))

    def _beats_chance(self, split: str) -> bool:
        held_out, runs = self.experiment.held_out, self.experiment.runs[BASELINE]
        if self.experiment.metric == "auroc":
            scores = self._scores({BASELINE: 1}, split, "auroc")
            lead = held_out.scorings[split, "auroc"].estimate(
                {s: each - CHANCE_AUROC for s, each in scores.items()}
            )
            variance = lead.unit_variance
        else:
            # By chance, a sample is right as often as its class is predicted. So always saying one class scores 0.
            hits = self._scores({BASELINE: 1}, split, "accuracy")
            predicted = np.concatenate([runs[seed].predicted[split] for seed in hits]).astype(int)
            last_class = max(held_out.labels(split, seed).max() for seed in hits)
            by_chance = np.bincount(predicted, minlength=last_class + 1) / len(predicted)
            scores = {seed: each - by_chance[held_out.labels(split, seed)] for seed, each in hits.items()}
            lead = held_out.scorings[split, "balanced_accuracy"].estimate(scores)
            # The spread of a few groups can overstate what guessing could do.
            folds = {held_out.fold_of[seed] for seed in hits}
            guessing = _most_variance_of_guessing([held_out.splits[split][fold] for fold in folds], by_chance)
            variance = min(lead.unit_variance, guessing)
        chance = self.chance(split)
        noise = t_quantile(math.inf, 2 * LEARNED_LEVEL) * math.sqrt(variance)
        return bool(lead.value > max(noise, min(chance, LEAST_LEAD * (POINTS - chance))))

    def _at_its_look(self, estimate: Estimate, limit: float = math.inf) -> Estimate:
        share = look_share(estimate.seeds, self.experiment.held_out.folds) if self.sequential else 1.0
        return replace(estimate, look_share=share, limit=limit)

    def _shared_seeds(self, terms: Terms) -> list[int]:
        shared = set.intersection(*(set(self.experiment.runs[arm]) for arm in terms))
        return sorted(seed for seed in shared if seed < self.seeds)

    def _seeds_on(self, terms: Terms, split: str) -> list[int]:
        held_out = self.experiment.held_out
        folds = held_out.splits.get(split, {})
        return [seed for seed in self._shared_seeds(terms) if held_out.fold_of[seed] in folds]

    def _scores(self, terms: Terms, split: str, metric: Metric) -> dict[int, np.ndarray]:
        """By seed, the sum of the terms for each sample."""
        scores = {}
        for seed in self._seeds_on(terms, split):
            labels = self.experiment.held_out.labels(split, seed)
            scores[seed] = np.zeros(len(labels))
            for arm, factor in terms.items():
                run = self.experiment.runs[arm][seed]
                scores[seed] += factor * (
                    run.auroc[split] if metric == "auroc" else run.predicted[split] == labels
                )
        return scores


def _most_variance_of_guessing(folds: list[Fold], by_chance: np.ndarray) -> float:
    """Of balanced accuracy, if each class is guessed so often, and all runs guess alike on a unit's part of a class."""
    label, unit = map(np.concatenate, zip(*folds, strict=True))
    sizes = np.bincount(label)
    parts, samples = np.unique(unit.astype(np.int64) * len(sizes) + label, return_counts=True)
    label = parts % len(sizes)
    weight = POINTS * samples / (sizes[label] * np.count_nonzero(sizes))
    return float(np.sum(weight**2 * by_chance[label] * (1 - by_chance[label])))
