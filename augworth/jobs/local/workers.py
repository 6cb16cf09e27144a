"""Processes that do one job at a time, and stay alive between jobs and calls so that torch is imported once."""

import gc
import importlib
import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from augworth.jobs.job import Job
from augworth.jobs.local.tasks import do_in_worker
from augworth.processes import ONE_THREAD, end_with_parent

_IDLE_SECONDS = 900
_SILENT_SECONDS, _SAVING_SECONDS, _EXITING_SECONDS, _POLL_SECONDS = 2, 30, 5, 0.2
# Importing torch makes a million objects, which the collector would walk over and over.
_ALLOCATIONS_PER_COLLECTION = 200_000


class Worker:
    """One process. Each has an executor of its own, so that it can be stopped, or kept to one GPU, alone."""

    def __init__(self) -> None:
        self._executor = ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, env=ONE_THREAD, initializer=_start, initargs=(os.getpid(),)
        )
        self._pid = self._executor.submit(os.getpid)

    def warm_up(self) -> None:
        self._executor.submit(_import_training)

    def start(self, job: Job, threads: int, gauge: Path | None) -> Future[None]:
        # The executor replaces a process that was idle for long.
        self._pid = self._executor.submit(os.getpid)
        return self._executor.submit(
            do_in_worker, job.model_dump_json(), threads, gauge, Path.cwd(), sys.path
        )

    def is_alive(self) -> bool:
        try:
            self._executor.submit(int)
        except process_executor.BrokenProcessPool:
            return False
        return True

    def ask_to_stop(self) -> bool:
        """A run that is training then saves its state. False if the job has not begun."""
        if process := self._process():
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        return process is not None

    def kill_children(self) -> bool:
        """A job that waits for a user's transform then fails at once. False if there are none."""
        process, children = self._process(), []
        with suppress(psutil.NoSuchProcess):
            children = process.children() if process else []
        for child in children:
            _kill(child)
        return bool(children)

    def close(self) -> None:
        """It gets a moment to end by itself, as one that is killed leaves its own workers' semaphores behind."""
        process = self._process()
        timer = threading.Timer(_EXITING_SECONDS, _kill, [process])
        timer.start()
        self._executor.shutdown(kill_workers=process is None)
        timer.cancel()

    def _process(self) -> psutil.Process | None:
        if self._pid.done() and not self._pid.exception():
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(self._pid.result())
                return process if process.ppid() == os.getpid() else None
        return None


class IdleWorkers:
    """The workers that wait for a job, and the versions of users' code that they may have imported."""

    def __init__(self) -> None:
        self._workers: list[Worker] = []
        self._code: dict[str, str] = {}

    def expect(self, code: Mapping[str, str]) -> None:
        """`code` has the fingerprints of the modules that the next jobs import. Python imports none twice."""
        if any(self._code.get(module, mark) != mark for module, mark in code.items()):
            self.close()
        self._code |= code

    def warm_up(self, count: int) -> None:
        """Have so many workers. All but the next to be taken import torch while it prepares the data."""
        while len(self._workers) < count:
            worker = Worker()
            if self._workers:
                worker.warm_up()
            self._workers.insert(0, worker)

    def take(self) -> Worker:
        while self._workers:
            if (worker := self._workers.pop()).is_alive():
                return worker
            worker.close()
        return Worker()

    def give_back(self, worker: Worker) -> None:
        self._workers.append(worker)

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()
        self._code = {}


idle = IdleWorkers()


def stop(busy: Mapping[Future[None], Worker]) -> None:
    """Gives the jobs time to save their state, which a second interrupt cuts short."""
    asked = [future for future, worker in busy.items() if worker.ask_to_stop()]
    try:
        if wait(asked, _SILENT_SECONDS).not_done:
            print(
                "augworth: saving the runs under way. Interrupt again to stop at once.",
                file=sys.stderr,
                flush=True,
            )
            wait(asked, _SAVING_SECONDS)
    finally:
        deadline = time.monotonic() + _EXITING_SECONDS
        # More than once, as a job may start them anew before it fails.
        while time.monotonic() < deadline and sum(
            busy[each].kill_children() for each in asked if not each.done()
        ):
            wait(asked, _POLL_SECONDS)
        for worker in busy.values():
            worker.close()


def _kill(process: psutil.Process | None) -> None:
    with suppress(psutil.NoSuchProcess):
        # Its own workers end with it.
        if process:
            process.kill()


def _start(parent: int) -> None:
    end_with_parent(parent)
    # Ctrl-C reaches the whole process group, and it is for the parent to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.basicConfig(format="augworth: %(message)s")
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # loky would take the import of torch for a leak, and start a new process. It has no public setting for this.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf


def _import_training() -> None:
    importlib.import_module("augworth.jobs.training")
