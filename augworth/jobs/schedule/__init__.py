"""The jobs for what is pending, and which waits for which."""

import itertools

from augworth.jobs.job import CollectWork, Job
from augworth.jobs.packing import JobLength, job_length
from augworth.jobs.schedule.graph import JobGraph, cost_class
from augworth.jobs.schedule.runs import RunJobs, lrr_runs
from augworth.jobs.schedule.stores import StoreJobs
from augworth.jobs.tables import describe
from augworth.plan.cost import train_threads
from augworth.plan.description import StudyDescription, read_contents
from augworth.plan.plan import Plan
from augworth.plan.planned import PlannedStudy
from augworth.plan.pools import PoolBudget


class Schedule:
    """The jobs that a plan calls for, by key, each after those that it waits for."""

    def __init__(self, plan: Plan, cores: int = 1) -> None:
        self.plan, self.pools, self.cores = plan, PoolBudget(plan), cores
        self._graph = graph = JobGraph(plan)
        self._stores = StoreJobs(graph)
        self._runs = RunJobs(graph, self._stores, self.pools, self.job_length)
        self.jobs = graph.jobs
        self.collecting: dict[str, Job] = {}
        """By study, the job that ends its current round. A study whose tables are current has none."""
        self._undescribed: dict[str, StudyDescription] = {}

    def add_rounds(self, studies: list[PlannedStudy] | None = None, *, train: bool = True) -> "Schedule":
        """All that must happen before the tables of these studies, or of the plan's, can be made."""
        studies = sorted(self.plan.studies if studies is None else studies, key=cost_class)
        stale = [study for study in studies if not (train and study.has_current_tables())]
        if train:
            self.pools.allot(lrr_runs(run for study in stale for run in study.pending))
        for study in stale:
            self._undescribed[study.name] = study.description
            after = self._runs.train(study) if train else []
            after += self._stores.held_out(study)
            if train and self.plan.config.studies[study.name].choose:
                # choice.py is written from what this store says of its samples.
                after += self._stores.prepare(study, study.scored[0])
            after += [key for data in study.datasets for key in self._stores.try_batch(study, data.name)]
            key = self._graph.add(
                study, "collect_runs", f"{study.name}: all runs are in", CollectWork(), after
            )
            self.collecting[study.name] = self.jobs[key]
        return self

    def describe(self) -> None:
        """Before the new rounds' jobs start: let the results folder and its report say what they are."""
        results, contents = self.plan.results, self.plan.report_contents()
        if self._undescribed or not results.report.exists() or read_contents(results.folder) != contents:
            describe(results.folder, self._undescribed, contents)
            self._undescribed = {}

    def end_round(self, name: str) -> None:
        """Once the jobs of a study's round are done. Under `seeds: auto`, or in a search, another may follow."""
        del self.collecting[name]
        if study := self.plan.next_round(name):
            self.add_rounds([study])

    def add_pools(self, studies: list[PlannedStudy]) -> list[str]:
        """Also those of finished runs, which training itself never builds again."""
        runs = {
            study.name: [
                (arm, seed) for arm in study.arms if arm.spec.regime == "lrr" for seed in arm.run_ids
            ]
            for study in studies
        }
        self.pools.allot(itertools.chain(*runs.values()))
        for study in studies:
            self._runs.fill_pools(study, runs[study.name])
        paths = (self.plan.results.pool(*run) for run in itertools.chain(*runs.values()))
        return list(dict.fromkeys(key for path in paths for key in self._runs.filling(path)))

    def add_base_stores(self) -> None:
        """Those that exist are checked and repaired."""
        for study in self.plan.studies:
            for data in study.datasets:
                self._stores.prepare(study, data, again=True)

    def job_length(self, study: PlannedStudy, seconds: float | None = None) -> JobLength:
        """For the study's current round, or for one of so many `seconds` of work."""
        specs = [arm.spec for arm in study.arms]
        # Runs side by side take as long however few they are, and each frozen job loads its backbone.
        splits_freely = all(spec.side_by_side == 1 and not spec.model.is_frozen for spec in specs)
        return job_length(
            study.seconds if seconds is None else seconds,
            slow_start=self.plan.on_cluster or study.engine.device == "cuda",
            at_once=self.cores // max(map(train_threads, study.arms)) if splits_freely else 1,
        )
