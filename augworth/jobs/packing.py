"""How long a job is: long enough that starting it costs little, and short enough to fill the cores."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

# Starting a job costs a few seconds on a CPU, and several times that on a GPU or in a queue.
_SHORTEST_JOB, _SHORTEST_SLOW_JOB, _LONGEST_JOB = 30.0, 300.0, 1800.0
_JOBS_PER_STUDY, _MOST_PARTS = 16, 64
_START_SECONDS, _SHORTEST_BALANCED_JOB = 1.5, 5.0
_IDLE_SHARE = 1 / 3
"""Of a job's length, what the other cores wait for the last job, on average."""


def job_seconds(study_seconds: float, *, slow_start: bool) -> float:
    shortest = _SHORTEST_SLOW_JOB if slow_start else _SHORTEST_JOB
    return min(max(study_seconds / _JOBS_PER_STUDY, shortest), _LONGEST_JOB)


def balanced_seconds(study_seconds: float, cores: int) -> float:
    """The length at which starting the jobs costs as much as waiting for the last, so that the sum is least."""
    if cores == 1:
        return math.inf
    return max(math.sqrt(study_seconds * _START_SECONDS / (_IDLE_SHARE * cores)), _SHORTEST_BALANCED_JOB)


def parts_of(seconds: float, target: float) -> int:
    """Into how many jobs to cut one piece of work."""
    return min(max(math.floor(seconds / target), 1), _MOST_PARTS)


def packs(items: list[Item], cost: Callable[[Item], float], target: float) -> Iterator[list[Item]]:
    """Consecutive items in packs of about equal cost, none far above `target` unless one item is."""
    costs = list(map(cost, items))
    size = sum(costs) / max(math.ceil(sum(costs) / target), 1)
    middles = (end - each / 2 for end, each in zip(itertools.accumulate(costs), costs, strict=True))
    for _, pack in itertools.groupby(zip(middles, items, strict=True), lambda pair: pair[0] // size):
        yield [item for _, item in pack]
