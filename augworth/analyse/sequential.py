"""`seeds: auto`: how many seeds each augmentation gets, replayed look by look from the records."""

import math
from collections.abc import Sequence

from augworth.analyse.compare import budgets
from augworth.analyse.contrasts import Contrasts
from augworth.analyse.intervals import Estimate, t_quantile
from augworth.analyse.load import BASELINE, ArmKey, Experiment, load_study
from augworth.analyse.looks import look_seeds, look_share
from augworth.analyse.study import StudyOutline

# An arm is given up if the seeds that remain have less than this chance to move its gain far enough, each way.
LEAST_HOPE = 0.1

Wanted = dict[tuple[str, str, str], int]
"""Seeds by dataset, model and augmentation. The baseline is `none`."""


def seeds_wanted(outline: StudyOutline) -> Wanted:
    """The seeds that each augmentation's arms should have by now. The outline lists runs up to `max_seeds`.

    Each look rests on the runs before it alone, so the answer is the same after any interruption.
    """
    assert outline.max_seeds, "Only a study with `seeds: auto` has looks."
    ordered = sorted(outline.runs, key=lambda run: (run.regime == "mrr", run.k))
    primary = {(run.dataset, run.model, run.augmentation): (run.regime, run.k) for run in ordered}
    # Of an arm that is not primary, it is enough to know that the study has it.
    runs = [
        run
        for run in outline.runs
        if run.fraction == 1
        and (run.seed == 0 or (run.regime, run.k) == primary[run.dataset, run.model, run.augmentation])
    ]
    study = load_study(outline.model_copy(update={"runs": runs, "probes": []}))
    return replay(study, outline.max_seeds, outline.margin)


def replay(study: Sequence[Experiment], max_seeds: int, margin: float) -> Wanted:
    """Take the looks in turn, until every augmentation has stopped or a look lacks a run."""
    looks = [look_seeds(max_seeds, each.held_out.folds) for each in study]
    tests = [(index, arm) for index, each in enumerate(study) for arm in each.primary_arms]
    budget, going, signed = budgets(study).primary, list(tests), 0
    wanted = {
        (each.dataset, each.model, BASELINE.augmentation): seeds[0]
        for each, seeds in zip(study, looks, strict=True)
    }
    for look in range(max(map(len, looks))):
        seeds = {index: looks[index][look] for index, _ in going}
        for index, arm in going:
            for each in (arm, BASELINE):
                wanted[study[index].dataset, study[index].model, each.augmentation] = seeds[index]
        if not all(_has_runs(study[index], arm, seeds[index]) for index, arm in going):
            break
        contrasts = {index: Contrasts(study[index], True, count) for index, count in seeds.items()}
        learned = {index for index, each in contrasts.items() if not each.at_chance()}
        gains = {(index, arm): contrasts[index].gain(arm) for index, arm in going if index in learned}

        # Holm's levels are never laxer than those of the final correction, so what is settled here stays so.
        while True:
            level = budget / max(len(tests) - signed, 1)
            settled = [test for test, gain in gains.items() if gain.sign(level)]
            if not settled:
                break
            signed += len(settled)
            gains = {test: gain for test, gain in gains.items() if test not in settled}
        going = [
            (index, arm)
            for (index, arm), gain in gains.items()
            if seeds[index] < max_seeds
            and not gain.within(margin, budget / len(tests))
            and _has_hope(gain, level, margin, max_seeds, study[index].held_out.folds)
        ]
    return wanted


def _has_runs(experiment: Experiment, arm: ArmKey, seeds: int) -> bool:
    return all(seed in experiment.runs[each] for each in (arm, BASELINE) for seed in range(seeds))


def _has_hope(gain: Estimate, level: float, margin: float, max_seeds: int, folds: int) -> bool:
    """Whether the seeds that remain could well give the gain a sign, or show it to be negligible."""
    if not gain.testable():
        return False
    half = gain.with_seeds(max_seeds, look_share(max_seeds, folds)).half_width(level)
    still_to_come = max(gain.seed_variance, gain.seed_floor) * (1 - gain.seeds / max_seeds)
    shift = t_quantile(gain.seed_degrees, 2 * LEAST_HOPE) * math.sqrt(still_to_come)
    largest, smallest = abs(gain.value) + shift, max(abs(gain.value) - shift, 0)
    return bool(largest > half or smallest + half < margin)
