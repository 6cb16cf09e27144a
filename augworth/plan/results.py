"""The results folder: where each thing goes, and what is there already."""

import os
from functools import cached_property
from pathlib import Path

from augworth.plan.arms import Arm
from augworth.store.identity import HASH_LENGTH, slug


class Results:
    """The results folder. Things are found in it by their hash, so renaming one does not compute it again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.report, self.cache, self.pools = folder / "report.html", folder / "cache", folder / "pools"
        self._planned: dict[str, Path] = {}

    @cached_property
    def finished(self) -> dict[str, str]:
        """Each record's file, by its hash."""
        return {
            name.removesuffix(".json")[-HASH_LENGTH:]: f"{folder}{os.sep}{name}"
            for folder, _, names in os.walk(self.folder / "runs", followlinks=True)
            for name in names
            if name.endswith(".json") and not name.startswith(".")
        }

    def record(self, record_id: str, dataset: str, model: str, label: str) -> Path:
        if record_id in self.finished:
            return Path(self.finished[record_id])
        name = f"runs/{slug(dataset)}/{slug(model)}/{label}-{record_id}.json"
        return self._planned.setdefault(record_id, self.folder / name)

    def base(self, dataset: str, base_id: str) -> Path:
        found = sorted(self.folder.glob(f"base/*-{base_id}"))
        return self._planned.setdefault(
            base_id, found[0] if found else self.folder / f"base/{slug(dataset)}-{base_id}"
        )

    def pool(self, arm: Arm, seed: int) -> Path:
        return self.pools / f"{slug(arm.data.name)}/{slug(arm.augmentation)}-{arm.pool_id}/seed-{seed}.zarr"

    def study(self, name: str) -> Path:
        return self.folder / "studies" / name
