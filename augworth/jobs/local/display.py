"""A call's progress: one bar in a terminal or a notebook, and a line for each job in a log file."""

import sys
import tempfile
import threading
from pathlib import Path
from typing import Self

from tqdm import tqdm

from augworth.jobs.job import CollectWork, Job, TrainWork
from augworth.jobs.local.tasks import read_gauge
from augworth.plan.plan import Plan

_REFRESH_SECONDS = 0.25
_FORMAT = "{percentage:3.0f}%|{bar:20}| {n:.0f} of {total} runs [{elapsed}<{remaining}] {desc}"


class Display:
    """Counts a plan's runs, out of the most that its rounds may come to."""

    def __init__(self, plan: Plan, *, shown: bool) -> None:
        self._plan, self._done = plan, sum(study.runs - study.to_train for study in plan.studies)
        self._running: dict[Path, tuple[Job, int]] = {}
        interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._prints_lines = shown and not interactive
        self._bar = tqdm(
            total=self._most_runs(),
            initial=self._done,
            bar_format=_FORMAT,
            smoothing=0,
            dynamic_ncols=True,
            disable=not (shown and interactive),
        )
        self._gauges = tempfile.TemporaryDirectory(prefix="augworth-", ignore_cleanup_errors=True)
        self._closed, self._ticker = threading.Event(), threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._ticker.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._closed.set()
        self._ticker.join()
        self._running.clear()
        self._draw(self._most_runs() if failure or not self._done else self._done)
        self._bar.close()
        self._gauges.cleanup()

    def started(self, job: Job) -> Path | None:
        """The file to which the job is to report, or None where it prints its own progress."""
        if self._prints_lines:
            print(_summary(job), file=sys.stderr, flush=True)
            return None
        arms = job.work.arms if isinstance(job.work, TrainWork) else []
        untrained = sum(not run.path.exists() for arm in arms for run in arm.runs)
        self._running[self._gauge(job)] = job, untrained
        return self._gauge(job)

    def ended(self, job: Job) -> None:
        self._done += self._running.pop(self._gauge(job), (job, 0))[1]

    def _gauge(self, job: Job) -> Path:
        return Path(self._gauges.name, job.name)

    def _most_runs(self) -> int:
        return sum(study.most_runs for study in self._plan.studies)

    def _tick(self) -> None:
        while not self._bar.disable and not self._closed.wait(_REFRESH_SECONDS):
            self._draw(self._most_runs())

    def _draw(self, total: int) -> None:
        running = self._running.copy()
        under_way = sum(runs * read_gauge(gauge) for gauge, (_, runs) in running.items())
        self._bar.total, self._bar.n = total, min(self._done + under_way, total)
        self._bar.set_description_str(next((_summary(job) for job, runs in running.values() if not runs), ""))


def _summary(job: Job) -> str:
    return f"{job.study}: tables and figures" if isinstance(job.work, CollectWork) else job.summary
