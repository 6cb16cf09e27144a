"""A user's own transform, and reading a pool from Python."""

import itertools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import xarray
import zarr
from torchvision.transforms import v2

import augworth
from augworth.draw.augmentation import Augmentation
from augworth.draw.ops import parse_op
from augworth.draw.samples import Samples
from augworth.render.renderer import Renderer
from benchmarks.bench import Bench
from benchmarks.data import Mapped, base_store, crops
from benchmarks.pools import build
from benchmarks.scaling import peak_mb
from benchmarks.studies import project, timed
from benchmarks.timing import OURS, Row, line, race, table

RAND_AUGMENT = {"call": {"path": "torchvision.transforms.v2.RandAugment"}}
TARGET = 1


def posterise(image: np.ndarray) -> np.ndarray:
    bits = np.random.randint(1, 5)  # noqa: NPY002
    return image >> bits << bits


def _own_transform(bench: Bench, title: str, op: dict[str, Any], transform: Any, x: np.ndarray) -> Row:
    """Both sides run the same code in a process per core, so the ratio is what seeding and moving cost."""
    workers, rows, variants = os.cpu_count() or 1, np.arange(len(x)), itertools.count()
    given = torch.from_numpy(x).permute(0, 3, 1, 2) if isinstance(transform, torch.nn.Module) else x
    loader = torch.utils.data.DataLoader(
        Mapped(given, transform), 256, num_workers=workers, persistent_workers=True
    )
    with Renderer("cpu", workers=workers) as renderer:
        samples = Samples(base_store(bench.scratch / title, x), "train", renderer.block_cache)
        augmentation = Augmentation([parse_op(op)], samples, x.shape[1:], 0)
        contenders = {
            OURS: lambda: len(renderer.variants(augmentation, np.full_like(rows, next(variants)), rows).x),
            "DataLoader": lambda: sum(map(len, loader)),
        }
        return Row(title, TARGET, race(contenders, bench.rounds, 0.5))


def rows(bench: Bench) -> Iterator[Row]:
    small, large = crops(8192, (32, 32, 3)), crops(4096, (96, 96, 3))
    own = {"call": {"path": f"{__name__}.posterise"}}
    yield _own_transform(bench, "RandAugment through `call`, 32×32", RAND_AUGMENT, v2.RandAugment(), small)
    yield _own_transform(bench, "a NumPy function through `call`, 96×96", own, posterise, large)

    base = base_store(bench.scratch / "indexed", large, repeats=2)
    count = build(base, path := bench.scratch / "indexed.zarr", 4, "flip") // 4
    picks = np.sort(np.random.default_rng(0).choice(count, 64, replace=False))
    for title, key in (
        ("one variant of all samples", (1, slice(None))),
        ("all variants of one sample", (slice(None), 7)),
        ("64 scattered samples", (1, picks)),
    ):
        contenders = {
            OURS: lambda key=key: len(augworth.open_pool(path)[key]),
            "Zarr": lambda key=key: len(zarr.open_array(path / "x").oindex[key]),
        }
        yield Row(f"open a pool and read {title}", None, race(contenders, bench.rounds, 0.2))
    datasets = {
        OURS: lambda: augworth.open_pool(path).to_xarray(),
        "xarray": lambda: xarray.open_zarr(path, consolidated=False),
    }
    contenders = {
        name: lambda opened=opened: 4 * len(opened().x.max(["stored_variant", "height", "width"]).values)
        for name, opened in datasets.items()
    }
    yield Row("reduce a pool in xarray", None, race(contenders, bench.rounds))


def show_memory(bench: Bench) -> None:
    """The smaller set has 55 MB of pixels. `block_size` makes both stream alike."""
    few, peaks = 2000, []
    study = {"datasets": ["x"], "models": ["mlp"], "augmentations": ["x"], "seeds": 1, "train": {"epochs": 1}}
    config = {
        "run": ["x"],
        "device": "cpu",
        "memory_gb": 0.03,
        "datasets": {"x": {"type": "arrays", "path": "x.npz", "block_size": few // 16}},
        "augmentations": {"x": [{"call": {"path": "torchvision.transforms.v2.RandomHorizontalFlip"}}]},
        "studies": {"x": study},
    }
    for count in (few, 10 * few):
        folder = project(bench.scratch / f"memory{count}", config)
        x, y = crops(count + 100, (96, 96, 3)), np.arange(count + 100) % 10
        np.savez(folder / "x.npz", x_train=x[100:], y_train=y[100:], x_test=x[:100], y_test=y[:100])
        timed(folder, "augworth", "prepare")
        peaks.append([peak_mb(folder, stage) for stage in ("pool", "train")])
    table("Memory of a `call`", "peak", f"{few:,} images", "ten times as many", "ratio")
    for stage, small, large in zip(("pool", "train"), *peaks, strict=True):
        line(f"`augworth {stage}`", f"{small:,.0f} MB", f"{large:,.0f} MB", f"{large / small:.2f}")
