"""`augworth inspect` and `augworth verify`."""

from pathlib import Path

import numpy as np
import yaml
from rich.filesize import decimal

from augworth.api import open_pool
from augworth.errors import DamagedError
from augworth.store.files import atomic_write

_SUMMARISED_VARIANTS = 4
_NAMED = 20


def inspect_pool(path: Path, sheet: Path | None) -> None:
    pool = open_pool(path)
    about, listed = pool.attributes, pool.store.listed()
    size = sum((path / key).stat().st_size for key in listed if (path / key).exists())
    print(
        f"{path}\n  {pool.k} variants of {len(pool):,} samples in {len(pool.classes):,} classes, seed {about.seed}"
    )
    print(
        f"  x: {about.x.shape} {about.x.dtype}; {pool.k - about.stored_variants} variants keep only their draws"
    )
    print(f"  {decimal(size)} in {len(listed):,} chunks\n  originals: {about.originals}\n")
    print(
        yaml.safe_dump(
            {"specification": about.spec}, sort_keys=False, default_flow_style=None, allow_unicode=True
        )
    )
    variants = min(pool.k, _SUMMARISED_VARIANTS)
    width = max(map(len, pool.draws))
    print(
        f"draws of the first {variants} variants:\n  {'':{width}} {'min':>10} {'mean':>10} {'max':>10} {'std':>10}"
    )
    for name, draws in pool.draws.items():
        if draws.dtype != np.uint64:
            values = draws[:variants].astype(float)
            print(
                f"  {name:{width}}",
                *(f"{summary(values):10.4g}" for summary in (np.min, np.mean, np.max, np.std)),
            )
    sheet = sheet or path.absolute().with_suffix(".png")
    figure = pool.plot()
    with atomic_write(sheet) as file:
        figure.savefig(file, format=sheet.suffix[1:] or "png")
    print(f"\ncontact sheet: {sheet}")


def verify_pool(path: Path, *, repair: bool, trust_code: bool) -> None:
    pool = open_pool(path, trust_code=trust_code)
    damage = pool.damage()
    if repair and (damage or pool.altered_metadata()):
        pool.bound.write(damage)
        pool.bound.publish(force=True)
        print("Rendered the damaged chunks again.")
        pool = open_pool(path)
        damage = pool.damage()
    faults = [array.key(index) for array, index in damage]
    faults += [f"{name}/zarr.json" for name in pool.altered_metadata()]
    if faults:
        named = [*faults[:_NAMED], *([f"and {len(faults) - _NAMED:,} more"] if len(faults) > _NAMED else [])]
        raise DamagedError(
            "\n  ".join([f"Missing or altered in {path}:", *named]) + "\nRun this again with --repair."
        )
    print(f"{path}: all {len(pool.attributes.chunks()):,} chunks match the manifest.")
