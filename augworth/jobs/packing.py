"""How long a job is: long enough that starting it costs little, and short enough to fill the cores."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

LONGEST_JOB = 1800.0
_JOBS_PER_STUDY = 16


def job_seconds(study_seconds: float, *, slow_start: bool) -> float:
    """Starting a job costs about 3 s on a CPU, and several times that on a GPU or in a queue."""
    return min(max(study_seconds / _JOBS_PER_STUDY, 300 if slow_start else 30), LONGEST_JOB)


def packs(items: list[Item], cost: Callable[[Item], float], target: float) -> Iterator[list[Item]]:
    """Consecutive items in packs of about equal cost, none far above `target` unless one item is."""
    costs = list(map(cost, items))
    size = sum(costs) / max(math.ceil(sum(costs) / target), 1)
    middles = (end - each / 2 for end, each in zip(itertools.accumulate(costs), costs, strict=True))
    for _, pack in itertools.groupby(zip(middles, items, strict=True), lambda pair: pair[0] // size):
        yield [item for _, item in pack]
