"""`augworth inspect` and `augworth verify`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml
from rich.filesize import decimal

from augworth.api.pool import Pool, open_pool
from augworth.errors import DamagedError
from augworth.store.files import atomic_write

_SUMMARISED_VARIANTS = 4
_NAMED_FAULTS = 20


def inspect_pool(path: Path, sheet: Path | None) -> None:
    """Print what the pool holds, and save a contact sheet."""
    pool = open_pool(path)
    attributes, listed = pool.attributes, pool.store.listed()
    size = sum((path / key).stat().st_size for key in listed if (path / key).exists())
    x, draws_only = attributes.x, pool.k - attributes.stored_variants
    print(path)
    print(
        f"  {pool.k} variants of {len(pool):,} samples in {len(pool.classes):,} classes, seed {attributes.seed}"
    )
    print(f"  x: {x.shape} {x.dtype}; {draws_only} variants keep only their draws")
    print(f"  {decimal(size)} in {len(listed):,} chunks")
    print(f"  originals: {attributes.originals}\n")
    specification = {"specification": attributes.spec}
    print(yaml.safe_dump(specification, sort_keys=False, default_flow_style=None, allow_unicode=True))
    _summarise_draws(pool)
    sheet = sheet or path.absolute().with_suffix(".png")
    figure = pool.plot()
    with atomic_write(sheet) as file:
        figure.savefig(file, format=sheet.suffix[1:] or "png")
    print(f"\ncontact sheet: {sheet}")
    # Rendering a `call` would run the code that the pool names.
    if pool.is_audible and not attributes.spec["augmentation"]["code"]:
        _save_sound(pool, sheet.with_suffix(".wav"))


def _save_sound(pool: Pool, path: Path) -> None:
    import soundfile

    variants = (None, *range(min(pool.k, _SUMMARISED_VARIANTS)))
    waves, rates = zip(*(pool.listen(variant, 0) for variant in variants), strict=True)
    with atomic_write(path) as file:
        soundfile.write(file, np.concatenate(waves), rates[0], "FLOAT", format="WAV")
    print(f"the first clip, then its variants: {path}")


def _summarise_draws(pool: Pool) -> None:
    variants, width = min(pool.k, _SUMMARISED_VARIANTS), max(map(len, pool.draws))
    summaries: dict[str, Callable] = {"min": np.min, "mean": np.mean, "max": np.max, "std": np.std}
    print(f"draws of the first {variants} variants:")
    print(f"  {'':{width}}", *(f"{title:>10}" for title in summaries))
    for name, draws in pool.draws.items():
        is_random_key = draws.dtype == np.uint64
        if not is_random_key:
            values = draws[:variants].astype(float)
            print(f"  {name:{width}}", *(f"{summary(values):10.4g}" for summary in summaries.values()))


def verify_pool(path: Path, *, repair: bool, trust_code: bool) -> None:
    """Check every chunk against the manifest, and raise with the names of those that differ."""
    pool = open_pool(path, trust_code=trust_code)
    damage = pool.damage()
    if repair and (damage or pool.altered_metadata()):
        pool.builder.write(damage)
        pool.builder.publish(force=True)
        print("Rendered the damaged chunks again.")
        pool = open_pool(path)
        damage = pool.damage()
    faults = [array.key(index) for array, index in damage]
    faults += [f"{name}/zarr.json" for name in pool.altered_metadata()]
    if faults:
        lines = [f"Missing or altered in {path}:", *faults[:_NAMED_FAULTS]]
        if len(faults) > _NAMED_FAULTS:
            lines.append(f"and {len(faults) - _NAMED_FAULTS:,} more")
        raise DamagedError("\n  ".join(lines) + "\nRun this again with --repair.")
    print(f"{path}: all {len(pool.attributes.chunks()):,} chunks match the manifest.")
