"""The results folder: where each thing goes, and what is there already."""

import os
from functools import cached_property
from pathlib import Path

from augworth.plan.arms import Arm
from augworth.plan.description import study_folder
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

    def look_again(self) -> None:
        """After jobs have written records."""
        vars(self).pop("finished", None)

    def run(self, arm: Arm, seed: int) -> Path:
        return self._record(arm.run_ids[seed], arm, arm.label(seed))

    def probe(self, arm: Arm, augmentation: str, seed: int) -> Path:
        return self._record(arm.probe_ids[augmentation, seed], arm, f"{slug(augmentation)}-probe-seed{seed}")

    def base(self, dataset: str, base_id: str) -> Path:
        return self._by_hash("base", dataset, base_id)

    def held_out(self, dataset: str, held_out_id: str) -> Path:
        return self._by_hash("held_out", dataset, f"{held_out_id}.npz")

    def pool(self, arm: Arm, seed: int) -> Path:
        if arm.pool_id not in self._planned:
            found = min(self.pools.glob(f"*/*-{arm.pool_id}"), default=None)
            name = f"{slug(arm.data.name)}/{slug(arm.augmentation)}-{arm.pool_id}"
            self._planned[arm.pool_id] = found or self.pools / name
        return self._planned[arm.pool_id] / f"seed-{seed}.zarr"

    def embeddings(self, arms: list[Arm]) -> list[Path]:
        """The caches of those arms whose model is frozen."""
        frozen = {(arm.model, arm.data.name): arm for arm in arms if arm.spec.model.is_frozen}
        return [self.folder / arm.spec.embeddings(arm.data.info.form) for arm in frozen.values()]

    def study(self, name: str) -> Path:
        return study_folder(self.folder, name)

    def _record(self, record_id: str, arm: Arm, label: str) -> Path:
        if record_id in self.finished:
            return Path(self.finished[record_id])
        name = f"runs/{slug(arm.data.name)}/{slug(arm.model)}/{label}-{record_id}.json"
        return self._planned.setdefault(record_id, self.folder / name)

    def _by_hash(self, kind: str, name: str, ending: str) -> Path:
        found = min(self.folder.glob(f"{kind}/*-{ending}"), default=None)
        return self._planned.setdefault(ending, found or self.folder / f"{kind}/{slug(name)}-{ending}")
