"""A job is a file that says all it needs, so a compute node reads no config and settles nothing anew."""

import math
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from augworth.config.schema import AnyDataset, Cluster
from augworth.draw.ops import AnyOp
from augworth.plan.arms import Arm
from augworth.pool.layout import PoolTask
from augworth.prepare.download import Download
from augworth.render.spec import AugmentationSpec
from augworth.store.base import SampleFormat
from augworth.store.identity import digest
from augworth.store.records import Frozen
from augworth.train.spec import ArmSpec, ArmTask

_SPARE_MINUTES = 10
_TRANSFORM_MINUTES = 120
"""The least for a job that runs a user's transform, whose pace is not known when the job is planned."""


class DownloadWork(Frozen):
    """Fetch one file of an official release."""

    stage: Literal["download"] = "download"
    item: Download


class TrialWork(Frozen):
    """Try users' transforms and models on a few samples."""

    stage: Literal["trial"] = "trial"
    dataset: AnyDataset
    cache: Path
    form: SampleFormat
    classes: int
    arms: list[ArmSpec]
    augmentations: list[AugmentationSpec]

    @classmethod
    def of(cls, arms: list[Arm], cache: Path) -> "TrialWork":
        """With one arm for each model, and each augmentation once."""
        data = arms[0].data
        used = (spec for arm in arms for spec in (arm.spec.augmentation, *arm.probed.values()) if spec)
        return cls(
            dataset=data.source,
            cache=cache,
            form=data.info.form,
            classes=data.info.classes,
            arms=list({arm.model: arm.spec for arm in arms}.values()),
            augmentations=list({spec.model_dump_json(): spec for spec in used}.values()),
        )

    @property
    def passed(self) -> Path:
        """The file that says so."""
        return self.cache / f"tried-{digest(self.model_dump(mode='json', exclude={'cache'}))}"


class PrepareWork(Frozen):
    """Decode raw data into the base stores of its folds."""

    stage: Literal["prepare"] = "prepare"
    dataset: AnyDataset
    stores: dict[Path, dict[str, Any]]
    """Each with its specification."""
    cache: Path
    part: tuple[int, int] | None = None
    """Which share of how many; None finishes the stores."""
    waveform_ops: list[AnyOp] = []
    """If any, the stores are complete, and the job adds the waveforms and recordings that these ops read."""


class StoreTask(Frozen):
    """A finished base store, and the file that is to describe its held-out samples."""

    dataset: AnyDataset
    spec: dict[str, Any]
    base: Path
    held_out: Path


class HeldOutWork(Frozen):
    """Find the groups and copies among held-out samples."""

    stage: Literal["held_out"] = "held_out"
    stores: list[StoreTask]
    cache: Path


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


class CollectWork(Frozen):
    """No work: it only waits for a round of a study's runs."""

    stage: Literal["collect"] = "collect"


Work = DownloadWork | TrialWork | PrepareWork | HeldOutWork | PoolWork | TrainWork | CollectWork


def job_file(results: Path, key: str, suffix: str) -> Path:
    """A job's `.json`, or the `.done` that marks its end."""
    return results / "jobs" / f"{key}{suffix}"


class Job(Frozen):
    """One process's work, with the resources that it needs."""

    results: Path
    study: str
    """The first that needs it."""
    rule: str
    name: str
    """A hash of the work."""
    summary: str
    work: Work = Field(discriminator="stage")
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
        return f"{self.study}/{self.rule}/{self.name}"

    def memory_request(self, attempt: int) -> int:
        wanted = self.mem_mb * 2 ** (attempt - 1)
        return min(wanted, round(self.cluster.max_memory_gb * 1000)) if self.cluster else wanted

    def minutes_request(self, attempt: int) -> int:
        least = _TRANSFORM_MINUTES if any(spec.code for spec in self._rendered()) else 0
        wanted = max(math.ceil(_SPARE_MINUTES + 2 * self.seconds / 60), least) * 2 ** (attempt - 1)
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

    def _rendered(self) -> list[AugmentationSpec]:
        if isinstance(self.work, PoolWork):
            return [task.spec.augmentation for task in self.work.pools]
        arms = self.work.arms if isinstance(self.work, TrainWork) else []
        return [spec for arm in arms for spec in arm.augmentations()]
