"""How long a job is: long enough that starting it costs little, and short enough to fill the cores."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")

# Starting a job costs a few seconds on a CPU, and several times that on a GPU or in a queue.
_SHORTEST_JOB, _SHORTEST_SLOW_JOB, _LONGEST_JOB = 30.0, 300.0, 1800.0
_JOBS_PER_STUDY, _MOST_PARTS = 16, 64
TRAINING_START_SECONDS, _SHORTEST_BALANCED_JOB = 1.7, 5.0
_IDLE_SHARE = 0.1
"""Of a job's length, what the other cores wait for the last of a wave, on average."""


class JobLength(NamedTuple):
    """The `seconds` that a study's jobs aim at. Those of one kind come in waves of `at_once`, which end together."""

    seconds: float
    at_once: int = 1

    def packs(self, items: list[Item], cost: Callable[[Item], float]) -> Iterator[list[Item]]:
        """Consecutive items in packs of about equal cost, none far above `seconds` unless one item is."""
        costs = list(map(cost, items))
        size = sum(costs) / max(self._count(sum(costs)), 1)
        middles = (end - each / 2 for end, each in zip(itertools.accumulate(costs), costs, strict=True))
        for _, pack in itertools.groupby(zip(middles, items, strict=True), lambda pair: pair[0] // size):
            yield [item for _, item in pack]

    def for_wide_jobs(self) -> "JobLength":
        """Each of those fills several cores itself, and starts workers of its own."""
        return JobLength(max(self.seconds, _SHORTEST_JOB))

    def _count(self, seconds: float) -> int:
        if self.at_once == 1:
            return math.ceil(seconds / self.seconds)
        waves = max(round(seconds / self.seconds / self.at_once), 1)
        return min(waves * self.at_once, math.ceil(seconds / _SHORTEST_BALANCED_JOB))


def job_length(study_seconds: float, *, slow_start: bool, at_once: int = 1) -> JobLength:
    """`at_once` is how many of the study's jobs this machine runs at a time, where short ones cost only their start."""
    if slow_start or at_once <= 1:
        shortest = _SHORTEST_SLOW_JOB if slow_start else _SHORTEST_JOB
        return JobLength(min(max(study_seconds / _JOBS_PER_STUDY, shortest), _LONGEST_JOB))
    # At this length starting the jobs costs as much as waiting for the last, so that the sum is least.
    balanced = math.sqrt(study_seconds * TRAINING_START_SECONDS / (_IDLE_SHARE * at_once))
    return JobLength(min(max(balanced, _SHORTEST_BALANCED_JOB), _LONGEST_JOB), at_once)


def parts_of(seconds: float, target: float) -> int:
    """Into how many jobs to cut one piece of work."""
    return min(max(math.floor(seconds / target), 1), _MOST_PARTS)
