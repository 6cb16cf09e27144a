"""Stand-ins for the runs of rounds that are not planned yet."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from augworth.analyse.looks import look_seeds
from augworth.config.schema import Study
from augworth.plan.arms import Arm
from augworth.plan.planned import PendingRun, PlannedStudy
from augworth.search.trials import SEARCH_FOLDS, split_budget
from augworth.train.spec import ProbeTask

_UNUSED_SEED = 10**6
_ROUND_RUNS = 2 * SEARCH_FOLDS
"""Of a search's early rounds. Its late ones are larger, which saves a little start-up."""


def later_rounds(planned: PlannedStudy, study: Study) -> list[list[PendingRun]]:
    """The rest of a search with its confirmation, or all the rounds that `seeds: auto` may add."""
    if not planned.pending or planned.runs == planned.most_runs:
        return []
    rounds = _of_a_search(planned, study) if study.choose else _of_more_seeds(planned, study)
    return [runs for runs in rounds if runs]


def _of_more_seeds(planned: PlannedStudy, study: Study) -> list[list[PendingRun]]:
    rounds: dict[int, list[PendingRun]] = defaultdict(list)
    for arm in planned.arms:
        looks = look_seeds(study.most_seeds, arm.data.folds)
        seeds = range(max(arm.run_ids) + arm.data.folds, study.most_seeds, arm.data.folds)
        for run in runs_of(arm, seeds):
            rounds[bisect.bisect(looks, run.seed)].append(run)
    return [rounds[look] for look in sorted(rounds)]


def _of_a_search(planned: PlannedStudy, study: Study) -> list[list[PendingRun]]:
    searching, seeds = split_budget(planned.most_runs, study.most_seeds)
    baseline = next(arm for arm in planned.arms if not arm.spec.augmentation)
    trial = next(arm for arm in planned.arms if arm.spec.augmentation)
    assert trial.spec.augmentation
    trials = runs_of(trial, range(_UNUSED_SEED, _UNUSED_SEED + searching - planned.runs))
    confirming, outer = [], planned.scored[0]
    recipe = trial.spec.recipe.model_copy(update={"curves": study.train.curves})
    for arm in (replace(baseline, probed={trial.augmentation: trial.spec.augmentation}), trial):
        spec = arm.spec.model_copy(update={"data": outer.id, "recipe": recipe})
        confirming += runs_of(replace(arm, spec=spec, data=outer, samples=outer.train_samples), range(seeds))
    return [
        *(trials[start : start + _ROUND_RUNS] for start in range(0, len(trials), _ROUND_RUNS)),
        confirming,
    ]


def runs_of(arm: Arm, seeds: Iterable[int], *, with_probes: bool = True) -> list[PendingRun]:
    """Runs of the arm that are only counted."""
    probed = arm.probed.items() if with_probes else ()
    probes = [ProbeTask(id="", path=Path(), name=name, augmentation=spec) for name, spec in probed]
    return [PendingRun(arm, seed, True, probes) for seed in seeds]
