"""The pools that a set of LRR runs reads, within the disk budget."""

from collections.abc import Iterable
from pathlib import Path

from augworth.plan import budget
from augworth.plan.arms import Arm
from augworth.plan.plan import Plan
from augworth.plan.sizing import base_bytes
from augworth.pool.layout import PoolSpec, PoolTask, pixel_bytes
from augworth.store.base import complete_marker


class Pools:
    def __init__(self, plan: Plan, runs: Iterable[tuple[Arm, int]]) -> None:
        self._results = plan.results
        self._places: dict[str, tuple[Path, PoolSpec]] = {}
        self.wanted: dict[Path, budget.PoolSize] = {}
        for arm, seed in runs:
            path, spec = self._place(arm, seed)
            k = max(arm.spec.k, self.wanted.get(path, budget.PoolSize()).variants)
            self.wanted[path] = budget.PoolSize(
                k, k, pixel_bytes(arm.data.survey.form, spec.shape, arm.samples)
            )
        self.existing = budget.existing_pools(plan.results.pools) if self.wanted else {}
        if (gigabytes := plan.config.disk_budget_gb) is None:
            bases = {
                d.path: base_bytes(d) for d in plan.data.values() if not complete_marker(d.path).exists()
            }
            allowed = budget.default_budget(plan.results.pools, self.existing, sum(bases.values()))
        else:
            allowed = gigabytes * 1e9
        self.stored = budget.allot(self.wanted, self.existing, allowed)

    def task(self, arm: Arm, seed: int) -> PoolTask:
        (path, spec), k = self._place(arm, seed), arm.spec.k
        return PoolTask(
            path=path, base=arm.data.path, spec=spec, seed=seed, variants=k, stored=min(k, self.stored[path])
        )

    def has(self, task: PoolTask) -> bool:
        held = self.existing.get(task.path, budget.PoolSize())
        return held.variants >= task.variants and held.stored >= task.stored

    def _place(self, arm: Arm, seed: int) -> tuple[Path, PoolSpec]:
        spec, key = arm.spec, arm.run_ids[0]
        if key not in self._places:
            assert spec.augmentation is not None
            shape = spec.variant_shape(arm.data.survey.form)
            pool = PoolSpec(
                data=spec.data, train_size=spec.train_size, shape=shape, augmentation=spec.augmentation
            )
            self._places[key] = self._results.pool_folder(arm.data.name, arm.augmentation, pool), pool
        folder, pool = self._places[key]
        return folder / f"seed-{seed}.zarr", pool
