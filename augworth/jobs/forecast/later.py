"""Stand-ins for the runs of rounds that are not planned yet."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from augworth.config.schema import Study
from augworth.plan.arms import Arm
from augworth.plan.plan import PendingRun, PlannedStudy
from augworth.search.trials import split_budget
from augworth.train.spec import ProbeTask

_UNUSED_SEED = 10**6


def later_runs(planned: PlannedStudy, study: Study) -> list[PendingRun]:
    """The rest of a search with its confirmation, or all the seeds that `seeds: auto` may add."""
    if not planned.pending or planned.runs == planned.most_runs:
        return []
    if not study.choose:
        every = [
            (arm, range(arm.data.info.fold or 0, study.most_seeds, arm.data.folds)) for arm in planned.arms
        ]
        return [run for arm, seeds in every for run in runs_of(arm, sorted(set(seeds) - set(arm.run_ids)))]
    searching, seeds = split_budget(planned.most_runs, study.most_seeds)
    baseline, trial = (
        next(arm for arm in planned.arms if bool(arm.spec.k) == augments) for augments in (False, True)
    )
    runs = runs_of(trial, range(_UNUSED_SEED, _UNUSED_SEED + searching - planned.runs))
    assert trial.spec.augmentation
    for arm in (replace(baseline, probed={trial.augmentation: trial.spec.augmentation}), trial):
        outer = planned.scored[0]
        spec = arm.spec.model_copy(update={"data": outer.id})
        runs += runs_of(replace(arm, spec=spec, data=outer, samples=outer.train_samples), range(seeds))
    return runs


def runs_of(arm: Arm, seeds: Iterable[int], *, with_probes: bool = True) -> list[PendingRun]:
    """Runs of the arm that are only counted."""
    probed = arm.probed.items() if with_probes else ()
    probes = [ProbeTask(id="", path=Path(), name=name, augmentation=spec) for name, spec in probed]
    return [PendingRun(arm, seed, True, probes) for seed in seeds]
