"""The pools that LRR runs read, and which of their variants keep their pixels within the disk budget."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rich.filesize import decimal

from augworth.errors import AugworthError, DamagedError
from augworth.plan.arms import Arm
from augworth.plan.plan import Plan
from augworth.pool.layout import RESERVE_BYTES, PoolTask, pixel_bytes, read_attributes
from augworth.store.base import complete_marker
from augworth.store.chunks import Store
from augworth.text import listed


@dataclass(frozen=True)
class PoolSize:
    """How many variants a pool has, and how many of them keep their pixels, at `variant_bytes` each."""

    variants: int = 0
    stored: int = 0
    variant_bytes: int = 0


class PoolBudget:
    """Shares the disk budget out among the pools that are asked for."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._allotted: dict[Path, PoolSize] = {}

    @cached_property
    def existing(self) -> dict[Path, PoolSize]:
        pools = {}
        for path in self._plan.results.pools.glob("*/*/seed-*.zarr"):
            try:
                about = read_attributes(Store(path))
            except DamagedError:
                continue
            pools[path] = PoolSize(about.variants, about.stored_variants, about.samples * about.form.nbytes)
        return pools

    def allot(self, runs: Iterable[tuple[Arm, int]]) -> None:
        """For these arms and seeds. Dear variants go first; then first variants, because every k reads them."""
        wanted: dict[Path, PoolSize] = {}
        dear: dict[Path, str] = {}
        for arm, seed in sorted(runs, key=lambda run: run[0].spec.k):
            variant_bytes = pixel_bytes(arm.data.info.form, arm.pool.shape, arm.samples)
            path = self._plan.results.pool(arm, seed)
            wanted[path] = PoolSize(arm.spec.k, 0, variant_bytes)
            if arm.pool.augmentation.kept:
                dear[path] = arm.augmentation
        if not wanted:
            return
        held = self.existing | self._allotted
        stored = {path: held.get(path, PoolSize()).stored for path in wanted}
        lacking = {path: wanted[path].variants - stored[path] for path in dear}
        needed = sum(max(count, 0) * wanted[path].variant_bytes for path, count in lacking.items())
        if needed:
            self._check_room(_stored_bytes(held) + needed, dear.values())
        stored |= {path: wanted[path].variants for path, count in lacking.items() if count > 0}
        left = self._budget - _stored_bytes(held) - needed
        for variant in range(max(pool.variants for pool in wanted.values())):
            for path, pool in wanted.items():
                if stored[path] == variant < pool.variants and pool.variant_bytes <= left:
                    stored[path] += 1
                    left -= pool.variant_bytes
        for path, pool in wanted.items():
            self._allotted[path] = PoolSize(pool.variants, stored[path], pool.variant_bytes)

    def task(self, arm: Arm, seed: int) -> PoolTask:
        path, k = self._plan.results.pool(arm, seed), arm.spec.k
        stored = min(k, self._allotted[path].stored)
        return PoolTask(path=path, base=arm.data.path, spec=arm.pool, seed=seed, variants=k, stored=stored)

    def is_filled(self, task: PoolTask) -> bool:
        held = self.existing.get(task.path, PoolSize())
        return held.variants >= task.variants and held.stored >= task.stored

    def _check_room(self, total: int, augmentations: Iterable[str]) -> None:
        """A dear variant that kept only its draws would be paid for in every epoch that meets it."""
        budget, room = self._plan.config.disk_budget_gb, max(self._room - RESERVE_BYTES, 0)
        if budget is not None and total > budget * 1e9:
            limit, fix = f"`disk_budget_gb` is {budget:g}", "Raise it"
        elif total > room:
            limit, fix = f"the disk has room for {decimal(room)}", "Free some space"
        else:
            return
        raise AugworthError(
            f"With `mrr: false` every variant of {listed(sorted(set(augmentations)))} is stored, so that it is "
            f"made only once. Pools then take {decimal(total)}, but {limit}. {fix}, run `augworth clean`, or "
            "lower k or the seeds. If the transform is quick, set `mrr: true`: what does not fit is then made again."
        )

    @cached_property
    def _budget(self) -> float:
        """Unless set, half of the room, so that call after call never creeps past it."""
        budget = self._plan.config.disk_budget_gb
        return self._room / 2 if budget is None else budget * 1e9

    @cached_property
    def _room(self) -> int:
        """What would be free with no pool."""
        plan = self._plan
        to_come = {
            data.path: data.nbytes for data in plan.surveyed() if not complete_marker(data.path).exists()
        }
        return free_bytes(plan.results.pools) + _stored_bytes(self.existing) - sum(to_come.values())


def free_bytes(folder: Path) -> int:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return shutil.disk_usage(nearest).free


def _stored_bytes(pools: dict[Path, PoolSize]) -> int:
    return sum(pool.stored * pool.variant_bytes for pool in pools.values())
