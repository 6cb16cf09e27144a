"""What the Snakefile asks of augworth: which jobs a study needs, and what each waits for.

Whether a base store, a pool or a run is done is read from its hash on disk. Snakemake deletes a job's outputs
when it starts or fails, so the rules that make those declare only a marker, and lose nothing to a kill.
"""

import atexit
import functools
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.jobs.job import Job, job_file
from augworth.jobs.schedule import Schedule
from augworth.jobs.schedule.graph import priority
from augworth.jobs.tables import study_lock
from augworth.jobs.workflow_config import config_reader
from augworth.plan.cost import aggregate_mb
from augworth.plan.description import DESCRIPTION_FILE, study_folder
from augworth.plan.gpus import SLOTS_PER_GPU
from augworth.plan.plan import Plan
from augworth.plan.planned import PlannedStudy
from augworth.plan.selection import select
from augworth.report import answer
from augworth.shipping import SNAKEFILE
from augworth.store.files import write_text

Wildcards = Any
InputFunction = Callable[[Wildcards], list[str]]

_SLURM_RESOURCES = ("slurm_account", "slurm_partition", "gpu", "nodes", "gpu_model")


@contextmanager
def _plainly() -> Iterator[None]:
    """Snakemake would bury the message in a traceback."""
    try:
        yield
    except (AugworthError, OSError) as error:
        print(f"augworth: {error}", file=sys.stderr, flush=True)
        os._exit(1)


class Invocation:
    """One call of Snakemake. A study is planned when a rule first needs it; a compute node plans nothing."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow, self._is_main = workflow, workflow.is_main_process
        self._locks: dict[str, FileLock] = {}
        self._scheduled: set[str] = set()
        self._handed_over: set[str] = set()
        self._config = Config()
        # A job in a queue needs no more than `results`, and must outlive a config that is being edited.
        with _plainly() if self._is_main else suppress(AugworthError):
            self._read_config = config_reader(workflow, config)
            self._config = self._read_config()
        self.results, self.studies = self._config.results, list(self._config.studies)

    def tables(self, target: str) -> InputFunction:
        """The summaries of `all`, of `paper` or of one study."""

        def summaries(wildcards: Wildcards) -> list[str]:
            names = self._schedule_rounds(target) if self._is_main else []
            return [str(study_folder(self.results, name) / "summary.csv") for name in names]

        return summaries

    def description(self, study: str, checkpoint: Any) -> str | list[str]:
        """The study's description, once `checkpoint` has ended its last round. Until then that raises."""
        path = study_folder(self.results, study) / DESCRIPTION_FILE
        if not self._is_main:
            return []
        self._schedule_rounds(study)
        while job := self._schedule.collecting.get(study):
            # Snakemake would skip the round while the files downstream exist, and the tables if `augworth report`
            # has made some meanwhile. A Snakefile has no public way to say that a file is out of date.
            self._workflow.dag.forcefiles.update([self._marker(job.key), str(path.with_name("summary.csv"))])
            checkpoint.get(study=study, job=job.name)
            self._schedule.end_round(study)
            self._start_rounds()
        return [] if self._workflow.touch and not path.exists() else str(path)

    def pools(self, wildcards: Wildcards) -> list[str]:
        """The markers of the jobs that fill the selected studies' pools."""
        markers = list(map(self._marker, self._pool_jobs)) if self._is_main else []
        # A target with no input at all would run, instead of leaving nothing to be done.
        return markers or [str(SNAKEFILE)]

    def after(self, rule: str, *earlier_rules: str) -> InputFunction:
        """For a job of `rule`, the markers of those jobs of `earlier_rules` that it waits for."""

        def markers(wildcards: Wildcards) -> list[str]:
            keys = self._job(rule, wildcards).after if self._is_main else []
            return [self._marker(key) for key in keys if key.split("/")[1] in earlier_rules]

        return markers

    def job(self, rule: str, field: str) -> Callable[[Wildcards], Any]:
        return lambda wildcards: getattr(self._job(rule, wildcards), field)

    def priority(self, rule: str) -> Callable[[Wildcards], int]:
        """Snakemake starts the jobs whose priorities add up to most, so a job's counts for each core that it takes."""

        def of(wildcards: Wildcards) -> int:
            job = self._job(rule, wildcards)
            cores = 1 if job.cluster else self._workflow.resource_settings.cores or 1
            return job.priority * min(job.threads, cores)

        return of

    def resources(self, rule: str) -> dict[str, Callable[..., Any]]:
        def slurm(name: str) -> Callable[[Wildcards], Any]:
            return lambda wildcards: self._job(rule, wildcards).slurm_request()[name]

        return {
            "mem_mb": lambda wildcards, attempt: self._job(rule, wildcards).memory_request(attempt),
            "runtime": lambda wildcards, attempt: self._job(rule, wildcards).minutes_request(attempt),
            "gpu_slots": self.job(rule, "gpu_slots"),
            **{name: slurm(name) for name in _SLURM_RESOURCES},
        }

    def tables_mb(self, wildcards: Wildcards) -> int:
        return aggregate_mb(self._schedule.plan.study(wildcards.study).arms) if self._is_main else 0

    def tables_priority(self, wildcards: Wildcards) -> int:
        return priority(self._schedule.plan.study(wildcards.study), "aggregate") if self._is_main else 0

    @functools.cached_property
    def _schedule(self) -> Schedule:
        workflow = self._workflow
        # Read again, for a `configfile:` that comes after augworth's rules.
        config = self._read_config()
        if config.results != self.results:
            raise AugworthError(
                "`results` is set after augworth's rules are defined. Put `configfile:` first."
            )
        # A kill leaves Snakemake's lock and its marks on half-written tables behind, and the same command must go
        # on from there. These are --nolock and --rerun-incomplete, which a Snakefile has no public way to ask for.
        # Locks of our own, which end with their process, keep two calls apart.
        workflow.persistence.lock = workflow.persistence.noop
        workflow.dag_settings.force_incomplete = True
        # A dry run has no executor to ask, so the SLURM profile also says it with a resource.
        on_cluster = workflow.non_local_exec or "on_cluster" in (
            workflow.resource_settings.default_resources or ()
        )
        return Schedule(Plan(config, (), on_cluster=on_cluster), workflow.resource_settings.cores or 1)

    @functools.cached_property
    def _pool_jobs(self) -> list[str]:
        with _plainly():
            studies = self._plan("all")
            keys = [] if self._workflow.touch else self._schedule.add_pools(studies)
        self._hand_over()
        return keys

    @property
    def _executes(self) -> bool:
        workflow = self._workflow
        return workflow.executor_plugin is not None and not workflow.dryrun and not workflow.touch

    def _plan(self, target: str) -> list[PlannedStudy]:
        plan = self._schedule.plan
        names = select(plan.config, [target])
        if self._executes:
            self._lock(names)
        if new := plan.add(names):
            plan.check_hardware()
            print(plan.opening(new), file=sys.stderr, flush=True)
        return list(map(plan.study, names))

    def _schedule_rounds(self, target: str) -> list[str]:
        with _plainly():
            studies = self._plan(target)
            new = [study for study in studies if study.name not in self._scheduled]
            self._scheduled.update(study.name for study in new)
            if self._executes and new and len(new) == len(self._scheduled):
                # Not in `onsuccess`, which would replace that of a Snakefile that includes this one.
                atexit.register(self._print_answers, self.results.absolute())
            if self._workflow.touch:
                _touch_summaries(new)
            elif new:
                self._schedule.add_rounds(new)
                self._start_rounds()
        return [study.name for study in studies]

    def _print_answers(self, results: Path) -> None:
        """The few lines that each of the call's studies opens with in the report."""
        for name in filter(self._scheduled.__contains__, self.studies):
            if lines := answer.lines(study_folder(results, name)):
                print("\n  ".join([f"\n{name}", *lines]), file=sys.stderr, flush=True)

    def _start_rounds(self) -> None:
        if self._executes:
            self._schedule.describe()
            # Snakemake may have noted the tables that this removed, and has no public way to make it look again.
            self._workflow.iocache.deactivate()
        self._hand_over()

    def _lock(self, names: Iterable[str]) -> None:
        """One call at a time works on a study. What earlier calls left of its jobs then goes."""
        may_wait = not self._locks
        for name in sorted(set(names) - self._locks.keys()):
            lock = self._locks[name] = study_lock(self.results, name)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if not may_wait:
                    # The other call may be waiting for a study that this one holds.
                    raise AugworthError(
                        f"Another call is working on {name}. Try again once it ends."
                    ) from None
                print(
                    f"augworth: waiting for another call that works on {name}.", file=sys.stderr, flush=True
                )
                lock.acquire()
            shutil.rmtree(self.results / "jobs" / name, ignore_errors=True)

    def _hand_over(self) -> None:
        """Write each new job to its file, and tell Snakemake what this machine has for them."""
        schedule, workflow = self._schedule, self._workflow
        for key in schedule.jobs.keys() - self._handed_over:
            job = schedule.jobs[key]
            self._handed_over.add(key)
            if self._executes:
                write_text(job_file(self.results, key, ".json"), job.model_dump_json())
            limits = {"mem_mb": _available_mb(), "gpu_slots": SLOTS_PER_GPU * len(job.cards)}
            for name, limit in limits.items():
                if limit and not job.cluster and name not in workflow.global_resources:
                    # As --resources, which a Snakefile has no public way to default.
                    workflow.register_resource(name, limit)

    def _job(self, rule: str, wildcards: Wildcards) -> Job:
        key = f"{wildcards.study}/{rule}/{wildcards.job}"
        if self._is_main:
            return self._schedule.jobs[key]
        return _read_job(job_file(self.results, key, ".json"))

    def _marker(self, key: str) -> str:
        return str(job_file(self.results, key, ".done"))


def _touch_summaries(studies: list[PlannedStudy]) -> None:
    """For --touch. Snakemake does not see that a record is newer than the tables, so it would not touch them."""
    for study in studies:
        summary = study.outline.folder / "summary.csv"
        if summary.exists() and not study.has_current_tables():
            summary.touch()


@functools.cache
def _read_job(path: Path) -> Job:
    return Job.model_validate_json(path.read_bytes())


@functools.cache
def _available_mb() -> int:
    return psutil.virtual_memory().available // 10**6
