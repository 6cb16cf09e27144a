"""The disk budget: which variants keep their pixels."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from augworth.errors import DamagedError
from augworth.pool.layout import read_attributes
from augworth.store.chunks import Store


@dataclass(frozen=True)
class PoolSize:
    variants: int = 0
    stored: int = 0
    variant_bytes: int = 0


def existing_pools(folder: Path) -> dict[Path, PoolSize]:
    pools = {}
    for path in folder.glob("*/*/seed-*.zarr"):
        try:
            about = read_attributes(Store(path))
        except DamagedError:
            continue
        pools[path] = PoolSize(about.variants, about.stored_variants, about.samples * about.form.nbytes)
    return pools


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(
        next(path for path in (folder, *folder.absolute().parents) if path.exists())
    ).free


def allot(
    wanted: Mapping[Path, PoolSize], existing: Mapping[Path, PoolSize], budget: float
) -> dict[Path, int]:
    """How many variants each pool stores. The first variants go first, because every k reads them."""
    left = budget - sum(pool.stored * pool.variant_bytes for pool in existing.values())
    stored = {
        path: min(existing.get(path, PoolSize()).stored, pool.variants) for path, pool in wanted.items()
    }
    for variant in range(max((pool.variants for pool in wanted.values()), default=0)):
        for path, pool in wanted.items():
            if stored[path] == variant < pool.variants and pool.variant_bytes <= left:
                stored[path] += 1
                left -= pool.variant_bytes
    return stored


def default_budget(folder: Path, existing: Mapping[Path, PoolSize], bases_to_come: int) -> float:
    """Half of what would be free with no pool, so that calling again and again never creeps past it."""
    used = sum(pool.stored * pool.variant_bytes for pool in existing.values())
    return (free_bytes(folder) + used - bases_to_come) / 2
