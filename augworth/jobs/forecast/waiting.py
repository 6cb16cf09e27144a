"""How long one waits for jobs that share a machine."""

from collections.abc import Iterable, Mapping

from augworth.jobs.job import Job, TrainWork


def wall_seconds(
    jobs: Iterable[Job], seconds: Mapping[str, tuple[float, float]], cores: int, gpus: int
) -> float:
    """Each job starts once those that it waits for are done, and enough cores or GPUs are free.

    `jobs` come after those that they wait for. `seconds` has each one's start-up, and its work on one core.
    """
    ends: dict[str, float] = {}
    free_cores, free_gpus = [0.0] * cores, [0.0] * max(gpus, 1)
    for job in jobs:
        free = free_gpus if job.gpus else free_cores
        free.sort()
        taken = min(job.gpus or job.threads, len(free))
        start_up, work = seconds[job.key]
        # Training was timed with all its threads.
        shared_by = 1 if isinstance(job.work, TrainWork) else taken
        begin = max(free[taken - 1], *(ends.get(key, 0) for key in job.after), 0)
        ends[job.key] = begin + start_up + work / shared_by
        free[:taken] = [ends[job.key]] * taken
    return max(ends.values(), default=0)
