"""Inputs for the benchmarks, cut from scikit-learn's two sample photographs."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from augworth.store.base import BaseAttributes, BaseStore, SampleFormat, default_block_size, split_arrays
from augworth.store.chunks import Store
from augworth.store.records import DataFacts

CLASSIC = ["flip", "rotate", "color_jitter"]


def crops(count: int, shape: tuple[int, int, int]) -> np.ndarray:
    photos, rng = load_sample_images().images, np.random.default_rng(0)
    height, width, channels = shape
    corners = rng.integers(0, (2, 427 - height, 640 - width), (count, 3))
    return np.stack([photos[n][y : y + height, x : x + width, :channels] for n, y, x in corners])


def class_folders(root: Path, each: int) -> Path:
    """Two classes of 32×32 images, with `each` in each split."""
    places = [root / split / label for split in ("train", "test") for label in "ab"]
    for number, pixels in enumerate(crops(each * len(places), (32, 32, 3))):
        (place := places[number % len(places)]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(place / f"{number}.png")
    return root


def jpegs(folder: Path) -> list[Path]:
    return sorted(file.resolve() for file in folder.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))


def linked(files: list[Path], samples: int, scratch: Path) -> Path:
    """A dataset of links that repeat `files`. A tenth is the test split."""
    for number, file in zip(range(samples), itertools.cycle(files)):
        folder = scratch / "data" / ("train" if number % 10 else "test") / str(number // 10 % 2)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}{file.suffix}").symlink_to(file)
    return scratch / "data"


class Mapped:
    """A dataset for a DataLoader: `function` of each item."""

    def __init__(self, items: Any, function: Callable[[Any], Any]) -> None:
        self.items, self.function = items, function

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.function(self.items[index])


def base_store(path: Path, x: np.ndarray, repeats: int = 1, block: int | None = None) -> BaseStore:
    """`x`, `repeats` times over, as the training split, in ten classes."""
    kind = "image" if x.dtype == np.uint8 else "spectrogram"
    form, store = SampleFormat(kind=kind, shape=x.shape[1:], view=x.shape[1:]), Store(path)
    sizes = {"train": len(x) * repeats, "test": 20}
    block = block or default_block_size(form, sizes["train"])
    for split, count in sizes.items():
        samples, label, source = split_arrays(split, count, form, block)
        rows = np.arange(count)
        for number, start in enumerate(rows[:: samples.chunk[0]]):
            store.write(samples, (number,), x[rows[start : start + samples.chunk[0]] % len(x)])
        store.write(label, (0,), rows % 10)
        store.write(source, (0,), rows.astype(str))
    facts = DataFacts(kind=kind, classes=list("0123456789"), sizes=sizes)
    moments = {"mean": x[:64].mean((0, 1, 2)).tolist(), "std": x[:64].std((0, 1, 2)).tolist()}
    store.write_attributes(
        BaseAttributes(spec={}, form=form, facts=facts, block_size=block, **moments).model_dump()
    )
    return BaseStore(path)
