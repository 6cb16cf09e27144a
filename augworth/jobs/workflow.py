"""What the Snakefile needs: the jobs of this call, as markers and resources.

Whether a thing is done is read from the hashes on disk. A rule's only output is a marker in a folder
that is new for each call, so Snakemake never deletes a result, and no lock or half-written output of a
killed call stands in the next one's way.
"""

import functools
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from augworth.config.load import load_config
from augworth.errors import AugworthError
from augworth.jobs.job import Job
from augworth.jobs.schedule import Schedule
from augworth.plan.gpus import SLOTS_PER_GPU
from augworth.plan.plan import Plan
from augworth.shipping import SNAKEFILE
from augworth.store.files import write_text

FOLDER = ".snakemake/augworth"


@contextmanager
def _plainly() -> Iterator[None]:
    """Snakemake would bury the message in a traceback."""
    try:
        yield
    except AugworthError as error:
        print(f"augworth: {error}", file=sys.stderr, flush=True)
        os._exit(1)


class Invocation:
    """One call of Snakemake. On a compute node it only reads the job's file."""

    def __init__(self, workflow: Any) -> None:
        self._workflow, self._token = workflow, secrets.token_hex(4)
        self._jobs: dict[str, Job] = {}
        self.studies: list[str] = []
        if workflow.is_main_process:
            with _plainly():
                self.config = load_config(
                    workflow.config_settings.configfiles, workflow.config_settings.config
                )
            self.studies = list(self.config.studies)

    def targets(self, wildcards: Any) -> list[str]:
        """Every target rule asks for this: one plan serves all the targets that the user named."""
        awaited = {key for job in self._planned.values() for key in job.after}
        last = [self._marker(self._token, key) for key in self._planned if key not in awaited]
        # A target with no input at all would run, instead of leaving nothing to be done.
        return last or [str(SNAKEFILE)]

    def hand_over(self) -> None:
        for key, job in self._planned.items():
            write_text(Path(FOLDER, self._token, f"{key}.json"), job.model_dump_json())

    def clean_up(self) -> None:
        shutil.rmtree(Path(FOLDER, self._token), ignore_errors=True)

    def inputs(self, wildcards: Any) -> list[str]:
        return [self._marker(wildcards.call, key) for key in self.job(wildcards).after]

    def job(self, wildcards: Any) -> Job:
        key = f"{wildcards.kind}/{wildcards.job}"
        if key not in self._jobs:
            self._jobs[key] = Job.model_validate_json(
                Path(FOLDER, wildcards.call, f"{key}.json").read_bytes()
            )
        return self._jobs[key]

    def of_job(self, name: str) -> Callable[[Any], Any]:
        return lambda wildcards: getattr(self.job(wildcards), name)

    def resources(self) -> dict[str, Callable[..., Any]]:
        def slurm(name: str) -> Callable[[Any], Any]:
            return lambda wildcards: self.job(wildcards).slurm_request()[name]

        return {
            "mem_mb": lambda wildcards, attempt: self.job(wildcards).memory_request(attempt),
            "runtime": lambda wildcards, attempt: self.job(wildcards).minutes_request(attempt),
            "gpu_slots": self.of_job("gpu_slots"),
            **{
                name: slurm(name)
                for name in ("slurm_account", "slurm_partition", "gpu", "nodes", "gpu_model")
            },
        }

    def showcase(self) -> dict[str, list[str]]:
        """For `snakemake --report`: the tables and figures of each study that has them."""
        if not any(argument.partition("=")[0] == "--report" for argument in sys.argv):
            return {}
        folders = {name: self.config.results / "studies" / name for name in self.studies}
        found = {
            name: [*folder.glob("*.csv"), *folder.glob("figures/*.png")] for name, folder in folders.items()
        }
        return {name: sorted(map(str, files)) for name, files in found.items() if files}

    @functools.cached_property
    def _planned(self) -> dict[str, Job]:
        workflow = self._workflow
        targets = [name for name in ("all", "paper", *self.studies) if name in workflow.dag_settings.targets]
        # A dry run has no executor to ask, so the SLURM profile also says it with a resource.
        on_cluster = workflow.non_local_exec or "on_cluster" in (
            workflow.resource_settings.default_resources or ()
        )
        # As --nolock. No two calls share an output, and of two that end together one fails to remove the locks.
        workflow.persistence.lock = workflow.persistence.noop
        with _plainly():
            plan = Plan(self.config, targets or ["all"], on_cluster=on_cluster)
            plan.check_hardware()
            self._jobs |= (jobs := Schedule(plan).add_everything().jobs)
        print(plan.opening(), file=sys.stderr, flush=True)
        if not on_cluster:
            limits = {
                "mem_mb": psutil.virtual_memory().available // 10**6,
                "gpu_slots": SLOTS_PER_GPU * max((len(job.cards) for job in jobs.values()), default=0),
            }
            for name, limit in limits.items():
                if limit and name not in workflow.global_resources:
                    workflow.register_resource(name, limit)
        return jobs

    @staticmethod
    def _marker(token: str, key: str) -> str:
        return f"{FOLDER}/{token}/{key}.done"
