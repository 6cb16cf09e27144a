"""The base store: its layout, and reading it."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from augworth.errors import DamagedError
from augworth.store.chunks import TEXT, ArrayLayout, Store
from augworth.store.records import DataFacts, Frozen, Kind

FORMAT = "augworth base store"
FORMAT_VERSION = 1

# All of CIFAR-100 is one block. Larger data gets small blocks, so that a window of them fits any memory.
SINGLE_BLOCK_BYTES = 160 * 2**20
BLOCK_BYTES = 32 * 2**20
MIN_BLOCK_SAMPLES = 4

SAMPLE_DIMS: dict[Kind, tuple[str, ...]] = {
    "image": ("height", "width", "channel"),
    "spectrogram": ("band", "frame", "channel"),
    "series": ("step", "channel"),
    "points": ("feature",),
}


class SampleFormat(Frozen):
    """What one sample looks like. Images are uint8, all else float32."""

    kind: Kind
    shape: tuple[int, ...]
    """As stored, along `SAMPLE_DIMS`."""
    view: tuple[int, ...]
    """As the model sees it: the centre of `shape`, which is larger by an even number or equal."""

    @property
    def dtype(self) -> str:
        return "uint8" if self.kind == "image" else "float32"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class BaseAttributes(Frozen):
    """What a base store says about itself, in its `zarr.json`."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    spec: dict[str, Any]
    form: SampleFormat
    facts: DataFacts
    block_size: int
    mean: list[float]
    std: list[float]
    """Of the training split as stored, along the last axis. A constant feature has a `std` of 1."""


def default_block_size(form: SampleFormat, train_samples: int) -> int:
    """The most samples in a block, where the dataset sets no `block_size`."""
    if train_samples * form.nbytes <= SINGLE_BLOCK_BYTES:
        return SINGLE_BLOCK_BYTES // form.nbytes
    return max(BLOCK_BYTES // form.nbytes, MIN_BLOCK_SAMPLES)


def even_block(samples: int, block_size: int) -> int:
    """The length, at most `block_size`, that cuts `samples` into blocks of nearly equal length."""
    return math.ceil(samples / math.ceil(samples / block_size))


def split_arrays(
    split: str, samples: int, form: SampleFormat, block_size: int
) -> tuple[ArrayLayout, ArrayLayout, ArrayLayout]:
    """The layouts of a split's samples (a chunk is a block), labels and sources."""
    dim = f"{split}_sample"
    block = even_block(samples, block_size)
    dims = (dim, *SAMPLE_DIMS[form.kind])
    return (
        ArrayLayout(f"{split}_x", dims, (samples, *form.shape), (block, *form.shape), form.dtype),
        ArrayLayout(f"{split}_label", (dim,), (samples,), (samples,), "int32"),
        ArrayLayout(f"{split}_source", (dim,), (samples,), (samples,), TEXT),
    )


def complete_marker(path: Path) -> Path:
    """The file that prepare writes last. Without it the workflow prepares again, keeping intact chunks."""
    return path / "manifest" / "complete"


class BaseStore:
    """Reads a prepared dataset. Damage that it meets makes the workflow prepare the store again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._store = Store(path)

    @cached_property
    def attributes(self) -> BaseAttributes:
        try:
            return BaseAttributes.model_validate(self._store.read_attributes(FORMAT, FORMAT_VERSION))
        except DamagedError as damage:
            raise self._mark_for_repair(damage) from None

    def arrays(self, split: str) -> tuple[ArrayLayout, ArrayLayout, ArrayLayout]:
        """The layouts of the split's samples, labels and sources."""
        attributes = self.attributes
        return split_arrays(split, attributes.facts.sizes[split], attributes.form, attributes.block_size)

    def block(self, split: str, block: int) -> np.ndarray:
        """The samples of one block."""
        samples, _, _ = self.arrays(split)
        return self._read(samples, block)

    def labels(self, split: str) -> np.ndarray:
        """Each sample's class number."""
        _, labels, _ = self.arrays(split)
        return self._read(labels, 0)

    def sources(self, split: str) -> np.ndarray:
        """Each sample's file name, or its row in the user's arrays."""
        _, _, sources = self.arrays(split)
        return self._read(sources, 0)

    def _read(self, array: ArrayLayout, chunk: int) -> np.ndarray:
        try:
            return self._store.read(array, (chunk,))
        except DamagedError as damage:
            raise self._mark_for_repair(damage) from None

    def _mark_for_repair(self, damage: DamagedError) -> DamagedError:
        complete_marker(self.path).unlink(missing_ok=True)
        return DamagedError(
            f"{damage} To rebuild it from the raw data, run `augworth prepare` with your config."
        )
