"""Jobs by key, with their names and priorities."""

import math
from collections.abc import Iterable
from typing import Any

from augworth.jobs.job import Job, Work, job_file
from augworth.plan.gpus import try_gpus
from augworth.plan.plan import Plan
from augworth.plan.planned import PlannedStudy
from augworth.store.identity import digest

# Rules by rising priority: the longest chain goes first, or its end would run alone.
_RULES = ("other", "train_lrr", "pool", "prepare", "try_batch", "aggregate")
_COSTLIEST_CLASS = 12


class JobGraph:
    """The jobs that have been added, each after those that it waits for."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.jobs: dict[str, Job] = {}

    def add(
        self, study: PlannedStudy, rule: str, summary: str, work: Work, after: Iterable[str], **costs: Any
    ) -> str:
        plan, after = self.plan, list(dict.fromkeys(after))
        job = Job(
            results=plan.results.folder,
            study=study.name,
            rule=rule,
            name=digest([work.model_dump(mode="json"), after]),
            summary=summary,
            work=work,
            after=after,
            priority=priority(study, rule),
            cluster=plan.config.cluster if plan.on_cluster else None,
            cards=try_gpus().usable if costs.get("gpu_slots") and not plan.on_cluster else (),
            **costs,
        )
        # The same work may have been done before, and its result deleted since.
        while job_file(job.results, job.key, ".done").exists():
            job = job.model_copy(update={"name": digest(job.name)})
        self.jobs[job.key] = job
        return job.key


def priority(study: PlannedStudy, rule: str) -> int:
    return len(_RULES) * (_COSTLIEST_CLASS - cost_class(study)) + _RULES.index(
        rule if rule in _RULES else "other"
    )


def cost_class(study: PlannedStudy) -> int:
    """Cheap studies go first; those within a factor of ten keep the config's order."""
    return min(int(math.log10(study.seconds + 10)), _COSTLIEST_CLASS)


def part_suffix(part: tuple[int, int] | None) -> str:
    return f", part {part[0] + 1} of {part[1]}" if part and part[1] > 1 else ""
