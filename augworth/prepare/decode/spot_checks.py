"""Judging a dataset by a few of its samples, before all are decoded."""

import heapq
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample, UnreadableError, shuffle_key

VOTERS = 7


def some_samples(samples: list[Sample], count: int) -> list[Sample]:
    """A fixed random choice of the samples, whatever their order."""
    return heapq.nsmallest(count, samples, key=lambda sample: shuffle_key(sample.source, "check"))


def stop_if_usual(name: str, samples: list[Sample], problem_of: Callable[[Any], str | None]) -> None:
    """Stop if most of a few samples have a problem. `problem_of` is given a sample's location."""
    voters = some_samples(samples, VOTERS)
    majority = len(voters) // 2 + 1
    problems: list[str] = []
    for asked, sample in enumerate(voters):
        if len(problems) + len(voters) - asked < majority:
            return
        # Decoding reports it.
        with suppress(UnreadableError):
            if problem := problem_of(sample.location):
                problems.append(problem)
        if len(problems) == majority:
            raise AugworthError(f"{name}: {problems[0]}")
