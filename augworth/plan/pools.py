"""The pools that LRR runs read, and which of their variants keep their pixels within the disk budget."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from augworth.errors import DamagedError
from augworth.plan.arms import Arm
from augworth.plan.plan import Plan
from augworth.pool.layout import PoolTask, pixel_bytes, read_attributes
from augworth.store.base import complete_marker
from augworth.store.chunks import Store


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
        """For these arms and seeds. First variants go first, because every k reads them."""
        wanted: dict[Path, PoolSize] = {}
        for arm, seed in sorted(runs, key=lambda run: run[0].spec.k):
            variant_bytes = pixel_bytes(arm.data.info.form, arm.pool.shape, arm.samples)
            wanted[self._plan.results.pool(arm, seed)] = PoolSize(arm.spec.k, 0, variant_bytes)
        if not wanted:
            return
        held = self.existing | self._allotted
        left = self._budget - _stored_bytes(held)
        stored = {path: held.get(path, PoolSize()).stored for path in wanted}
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

    @cached_property
    def _budget(self) -> float:
        """Unless set, half of what would be free with no pool, so that call after call never creeps past it."""
        plan = self._plan
        if plan.config.disk_budget_gb is not None:
            return plan.config.disk_budget_gb * 1e9
        to_come = {
            data.path: data.nbytes for data in plan.surveyed() if not complete_marker(data.path).exists()
        }
        return (free_bytes(plan.results.pools) + _stored_bytes(self.existing) - sum(to_come.values())) / 2


def free_bytes(folder: Path) -> int:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return shutil.disk_usage(nearest).free


def _stored_bytes(pools: dict[Path, PoolSize]) -> int:
    return sum(pool.stored * pool.variant_bytes for pool in pools.values())
