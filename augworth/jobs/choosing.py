"""Doing a study that chooses on this machine, within a number of runs or of minutes."""

from time import monotonic

from joblib import cpu_count

from augworth.config.schema import FEWEST_RUNS, Choose, Config
from augworth.errors import AugworthError
from augworth.jobs import local
from augworth.jobs.forecast import Forecaster
from augworth.jobs.schedule import Schedule
from augworth.plan.plan import Plan
from augworth.plan.planned import PlannedStudy
from augworth.prepare.memo import recall, remember
from augworth.search.trials import split_budget
from augworth.store.identity import digest

_MOST_RUNS = 200
"""Where minutes alone are given. By then the held-out samples limit a search, and not its runs."""
_CONFIRMING_COST = 2.2
"""In runs of the search, which train on three quarters of the samples and take no loss curves."""
_USABLE_SHARE, _TABLES_SECONDS = 0.9, 10


def choose(
    config: Config,
    study: str,
    *,
    minutes: float | None = None,
    cores: int | None = None,
    progress: bool = True,
    started: float | None = None,
) -> Config:
    """Search, confirm and write the tables. The result has the `choose.runs` that `minutes` allowed.

    They count from `started`, a `time.monotonic()`, or else from now.
    """
    started = started or monotonic()
    plan = Plan(config, [study])
    if minutes is None:
        local.run(plan, cores=cores, progress=progress)
        return config
    # The same call gives the same answer, however little time it would take with its runs at hand.
    opening = plan.study(study).arms[0]
    key = digest([config.excerpt(study), [*opening.run_ids.values(), *opening.probe_ids.values()], minutes])
    settled = plan.results.cache / f"budget-{key}.memo"
    if runs := recall(settled):
        plan.reconfigure(_with_runs(config, study, runs))
        if not plan.study(study).to_train:
            local.run(plan, cores=cores, progress=progress)
            return plan.config
        plan.reconfigure(config)
    clock = _Clock(plan, study, started + 60 * minutes, cores or cpu_count())
    local.run(plan, cores=cores, progress=progress, before_round=clock.after_round)
    remember(settled, plan.study(study).most_runs)
    return plan.config


class _Clock:
    """Keeps a plan's budget of runs to what will end by `deadline`, at the pace of the last round."""

    def __init__(self, plan: Plan, study: str, deadline: float, cores: int) -> None:
        self._plan, self._name, self._deadline, self._cores = plan, study, deadline, cores
        given = plan.config.studies[study].choose
        self._most_runs = given.runs if given and "runs" in given.model_fields_set else _MOST_RUNS
        plan.reconfigure(_with_runs(plan.config, study, self._most_runs))
        planned = plan.study(study)
        if planned.to_train and not planned.outline.search:
            run_seconds = _timed_run_seconds(plan, planned) / cores
            done = planned.runs - planned.to_train
            self._refuse_if_hopeless(done, run_seconds)
            plan.reconfigure(_with_runs(plan.config, study, self._affordable(done, run_seconds)))
        self._round_started = monotonic()

    def after_round(self, name: str) -> None:
        planned, now = self._plan.study(name), monotonic()
        if planned.to_train and not planned.outline.search:
            run_seconds = (now - self._round_started) / planned.to_train
            self._plan.config = _with_runs(
                self._plan.config, name, self._affordable(planned.runs, run_seconds)
            )
        self._round_started = now

    def _affordable(self, done: int, run_seconds: float) -> int:
        """The largest budget that fits, or else the smallest that keeps the search's `done` runs."""
        budgets = [runs for runs in range(FEWEST_RUNS, self._most_runs + 1) if self._split(runs)[0] >= done]
        left = _USABLE_SHARE * (self._deadline - monotonic())
        fitting = [runs for runs in budgets if self._seconds(runs, done, run_seconds) <= left]
        return max(fitting, default=min(budgets, default=self._most_runs))

    def _refuse_if_hopeless(self, done: int, run_seconds: float) -> None:
        needed = self._seconds(FEWEST_RUNS, min(done, self._split(FEWEST_RUNS)[0]), run_seconds)
        if needed > self._deadline - monotonic():
            raise AugworthError(
                f"Even a search of {FEWEST_RUNS} runs would take about {needed / 60 + 1:.0f} minutes here. "
                "Give it those, or use smaller samples, a smaller model or fewer epochs."
            )

    def _seconds(self, runs: int, done: int, run_seconds: float) -> float:
        searching, seeds = self._split(runs)
        # A last run that has no partner still takes its whole time.
        turns = [-(-count // self._cores) * self._cores for count in (searching - done, 2 * seeds)]
        return (turns[0] + _CONFIRMING_COST * turns[1]) * run_seconds + _TABLES_SECONDS

    def _split(self, runs: int) -> tuple[int, int]:
        return split_budget(runs, self._plan.config.studies[self._name].most_seeds)


def _timed_run_seconds(plan: Plan, study: PlannedStudy) -> float:
    """The mean over the pending runs, from a few timed steps."""
    forecaster = Forecaster(Schedule(plan), timed=True)
    return sum(run.seconds(forecaster.pace(run.arm)) for run in study.pending) / study.to_train


def _with_runs(config: Config, name: str, runs: int) -> Config:
    study = config.studies[name].model_copy(update={"choose": Choose(runs=runs)})
    return config.model_copy(update={"studies": config.studies | {name: study}})
