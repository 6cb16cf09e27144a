"""Starting each job once those that it waits for are done and there is room for it."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from filelock import Timeout
from joblib import cpu_count

from augworth.errors import AugworthError
from augworth.jobs.failure import noting_failure
from augworth.jobs.gpu_claims import claim_gpus
from augworth.jobs.job import CollectWork, Job, TrainWork
from augworth.jobs.local import tasks, workers
from augworth.jobs.local.display import Display
from augworth.jobs.packing import JobLength
from augworth.jobs.schedule import Schedule
from augworth.jobs.tables import study_lock
from augworth.plan.cost import MB
from augworth.plan.gpus import SLOTS_PER_GPU
from augworth.plan.plan import Plan
from augworth.plan.planned import PlannedStudy
from augworth.store.code import is_users_module

_JOBS_PER_CORE, _SHORTEST_JOB_SECONDS = 12, 0.1
# Each such job builds its backbone anew.
_SHORTEST_FROZEN_JOB_SECONDS = 5
_code_run_here: dict[str, str] = {}


def run(
    plan: Plan,
    *,
    cores: int | None = None,
    progress: bool = True,
    stage: str = "train",
    before_round: Callable[[str], None] = lambda study: None,
) -> int:
    """Do all that the plan has left, rounds, tables and report included, and return the number of jobs.

    `cores=1` works in this process if it can. `stage` may instead be `prepare`, `pool` or `report`.
    `before_round` gets a study's name whenever a round of it has ended, before the plan is asked for another.
    """
    if cores is not None and cores < 1:
        raise AugworthError(f"`cores` should be at least 1, not {cores}.")
    with ExitStack() as stack:
        schedule = _LocalSchedule(plan, cores or cpu_count())
        match stage:
            case "prepare":
                schedule.add_base_stores()
            case "pool":
                schedule.add_pools(plan.studies)
            case "train":
                plan.check_hardware()
                stack.enter_context(_locked(plan))
                schedule.add_rounds().describe()
            case "report":
                schedule.add_rounds(train=False).describe()
        if schedule.jobs:
            display = stack.enter_context(Display(plan, shown=progress))
            runner = _Runner(schedule, display, before_round if stage == "train" else None)
            if cores == 1 and _can_run_here(_users_code(plan)):
                runner.in_this_process()
            else:
                runner.on_workers()
    return len(schedule.jobs)


@contextmanager
def _locked(plan: Plan) -> Iterator[None]:
    with ExitStack() as held:
        for name in sorted(study.name for study in plan.studies):
            lock = study_lock(plan.results.folder, name)
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                print(
                    f"augworth: waiting for another call that works on {name}.", file=sys.stderr, flush=True
                )
                held.enter_context(lock)
        yield


class _LocalSchedule(Schedule):
    """A schedule of short jobs. They cost nothing to start here, and keep every core busy to a round's end."""

    def job_length(self, study: PlannedStudy, seconds: float | None = None) -> JobLength:
        return JobLength(self._job_seconds(study, super().job_length(study, seconds).seconds))

    def _job_seconds(self, study: PlannedStudy, usual: float) -> float:
        if study.engine.device == "cuda" or self.cores == 1:
            return usual
        share = study.seconds / (_JOBS_PER_CORE * self.cores)
        if any(arm.spec.model.is_frozen for arm in study.arms):
            return min(usual, study.seconds / self.cores, max(share, _SHORTEST_FROZEN_JOB_SECONDS)) or usual
        # Runs that train side by side take as long however few they are.
        groups = [run.seconds() * width for run in study.pending if (width := run.arm.spec.side_by_side) > 1]
        if groups:
            return min(usual, max(study.seconds / self.cores, *groups))
        return min(usual, max(share, _SHORTEST_JOB_SECONDS))


class _Runner:
    """Works through a schedule, which grows as rounds end. Without `before_round`, none follows."""

    def __init__(
        self, schedule: _LocalSchedule, display: Display, before_round: Callable[[str], None] | None
    ) -> None:
        self._schedule, self._display, self._before_round = schedule, display, before_round
        self._started: set[str] = set()
        self._done: set[str] = set()
        self._running: dict[Future[None], tuple[Job, workers.Worker]] = {}
        self._memory_mb = psutil.virtual_memory().available // MB

    def in_this_process(self) -> None:
        # One claim for all, as a process cannot change its GPUs once it has used them.
        largest = max(self._schedule.jobs.values(), key=lambda job: job.gpu_slots)
        with claim_gpus(largest.gpu_slots, largest.cards):
            while job := self._next_job():
                with noting_failure(job.results, job.study):
                    tasks.do(job, 1, self._display.started(job))
                self._end(job)

    def on_workers(self) -> None:
        jobs = self._schedule.jobs.values()
        workers.idle.expect(_users_code(self._schedule.plan))
        training = sum(isinstance(job.work, TrainWork) and not job.gpu_slots for job in jobs)
        workers.idle.warm_up(min(training, self._schedule.cores))
        try:
            while self._start_jobs():
                for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                    self._collect(future)
        finally:
            workers.stop({future: worker for future, (_, worker) in self._running.items()})

    def _start_jobs(self) -> bool:
        """Whether any is running now."""
        while job := self._next_job():
            # A process keeps to the first GPU that it uses, and holds memory on it for as long as it lives.
            worker = workers.Worker() if job.gpu_slots else workers.idle.take()
            self._running[worker.start(job, self._threads(job), self._display.started(job))] = job, worker
        return bool(self._running)

    def _collect(self, future: Future[None]) -> None:
        job, worker = self._running.pop(future)
        if job.gpu_slots or future.exception():
            worker.close()
        else:
            workers.idle.give_back(worker)
        with noting_failure(job.results, job.study):
            try:
                future.result()
            except BrokenExecutor as error:
                raise AugworthError(
                    f"The process of the job “{job.summary}” died, most likely for lack of memory. Lower memory_gb "
                    "or train.batch_size, or use fewer cores. Finished runs are kept."
                ) from error
        self._end(job)

    def _end(self, job: Job) -> None:
        self._done.add(job.key)
        self._display.ended(job)

    def _next_job(self) -> Job | None:
        """The most urgent that can start, and the longest of those, so that a round ends on short ones."""
        while True:
            waiting = (job for key, job in self._schedule.jobs.items() if key not in self._started)
            ready = (job for job in waiting if self._done.issuperset(job.after))
            job = max(ready, key=lambda job: (job.priority, job.threads, job.seconds), default=None)
            if job is None or not self._has_room_for(job):
                return None
            self._started.add(job.key)
            if not (isinstance(job.work, CollectWork) and self._another_round(job)):
                return job

    def _another_round(self, job: Job) -> bool:
        if self._before_round is None:
            return False
        with noting_failure(job.results, job.study):
            self._before_round(job.study)
            self._schedule.end_round(job.study)
            self._schedule.describe()
            workers.idle.expect(_users_code(self._schedule.plan))
        if following := self._schedule.collecting.get(job.study):
            # Two rounds that have nothing to train end in the same job.
            self._started.discard(following.key)
        return following is not None

    def _has_room_for(self, job: Job) -> bool:
        together = [job, *(other for other, _ in self._running.values())]
        return not self._running or (
            sum(map(self._threads, together)) <= self._schedule.cores
            and sum(each.mem_mb for each in together) <= self._memory_mb
            and sum(each.gpu_slots for each in together)
            <= SLOTS_PER_GPU * max(len(j.cards) for j in together)
        )

    def _threads(self, job: Job) -> int:
        return min(job.threads, self._schedule.cores)


def _can_run_here(code: dict[str, str]) -> bool:
    """Training needs the main thread's signals, and Python would not import an edited module again."""
    started = psutil.Process().create_time()
    for name, mark in code.items():
        if name in _code_run_here:
            if _code_run_here[name] != mark:
                return False
        elif is_users_module(module := sys.modules.get(name)) and _modified(module) > started:
            return False
    _code_run_here.update(code)
    return threading.current_thread() is threading.main_thread()


def _modified(module: object) -> float:
    return Path(vars(module)["__file__"]).stat().st_mtime


def _users_code(plan: Plan) -> dict[str, str]:
    code: dict[str, str] = {}
    for arm in (arm for study in plan.studies for arm in study.arms):
        specs = (arm.spec.augmentation, arm.spec.base_augmentation, *arm.probed.values())
        for marks in (arm.spec.model_code, *(spec.code for spec in specs if spec)):
            code |= marks or {}
    return code
