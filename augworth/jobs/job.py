"""A job is a file that says all it needs, so a compute node reads no config and settles nothing anew."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from augworth.analyse.study import StudyOutline
from augworth.config.schema import AnyDataset, Cluster
from augworth.pool.layout import PoolTask
from augworth.prepare.download import Download
from augworth.store.records import Frozen
from augworth.train.spec import ArmTask


class DownloadWork(Frozen):
    """Fetch one file of an official release."""

    stage: Literal["download"] = "download"
    item: Download


class PrepareWork(Frozen):
    """Decode raw data into a base store."""

    stage: Literal["prepare"] = "prepare"
    dataset: AnyDataset
    spec: dict[str, Any]
    path: Path
    cache: Path
    part: tuple[int, int] | None = None
    """Which share of how many; None finishes the store."""


class PoolWork(Frozen):
    """Fill pools, or one share of their chunks."""

    stage: Literal["pool"] = "pool"
    pools: list[PoolTask]
    part: tuple[int, int] = (0, 1)


class TrainWork(Frozen):
    """Train runs one after another, and write their records."""

    stage: Literal["train"] = "train"
    arms: list[ArmTask]
    memory_bytes: int
    checkpoint_seconds: float


class AggregateWork(Frozen):
    """Make a study's tables and figures."""

    stage: Literal["aggregate"] = "aggregate"
    outline: StudyOutline
    stamp: str


class ReportWork(Frozen):
    """Write the HTML report."""

    stage: Literal["report"] = "report"
    path: Path
    folders: list[Path]
    skipped: dict[str, str]
    stamp: str


Work = Annotated[
    DownloadWork | PrepareWork | PoolWork | TrainWork | AggregateWork | ReportWork,
    Field(discriminator="stage"),
]


class Job(Frozen):
    """One process's work, with the resources that it needs."""

    rule: str
    name: str
    summary: str
    study: str | None = None
    work: Work
    after: list[str] = []
    """The keys of the jobs that it waits for."""
    threads: int = 1
    mem_mb: int = 500
    seconds: float = 10
    gpus: int = 0
    gpu_slots: int = 0
    cards: tuple[str, ...] = ()
    """The GPUs of this machine that it may claim."""
    priority: int = 0
    cluster: Cluster | None = None
    """None where it runs on this machine."""

    @property
    def key(self) -> str:
        return f"{self.rule}/{self.name}"

    def memory_request(self, attempt: int) -> int:
        wanted = self.mem_mb * 2 ** (attempt - 1)
        return min(wanted, round(self.cluster.max_memory_gb * 1000)) if self.cluster else wanted

    def minutes_request(self, attempt: int) -> int:
        wanted = math.ceil(10 + 2 * self.seconds / 60) * 2 ** (attempt - 1)
        return min(wanted, self.cluster.max_minutes) if self.cluster else wanted

    def slurm_request(self) -> dict[str, str | int | None]:
        """The executor plugin's resources. It reads `gpu_model` alone as a request for a GPU."""
        cluster, gpu = self.cluster or Cluster(), bool(self.cluster and self.gpus)
        return {
            "slurm_account": cluster.account,
            "slurm_partition": (gpu and cluster.gpu_partition) or cluster.partition,
            "gpu": self.gpus if gpu else None,
            # SLURM may otherwise give one GPU on each of several nodes.
            "nodes": 1 if gpu else None,
            "gpu_model": cluster.gpu_model if gpu else None,
        }
