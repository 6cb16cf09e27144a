"""What a pool holds, and reading its chunks. Nothing here needs the originals or a renderer."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from augworth.render.spec import AugmentationSpec
from augworth.settings import Settings
from augworth.store.base import SAMPLE_DIMS, SampleFormat
from augworth.store.block_cache import DeviceArray, gather
from augworth.store.chunks import TEXT, ArrayLayout, Index, Store
from augworth.store.records import Frozen

FORMAT = "augworth pool"
FORMAT_VERSION = 1

PREVIEW_VARIANTS, PREVIEW_SAMPLES = 4, 8

RESERVE_BYTES = 2**30
"""Pixels are no longer stored once the disk has less than this free, whatever the budget says."""


class PoolSpec(Settings):
    """All that decides a pool's variants, apart from its seed. It has no k: a pool only grows."""

    data: str
    train_size: int | None = None
    shape: tuple[int, ...]
    augmentation: AugmentationSpec


class PoolTask(Frozen):
    """A pool to bring up to `variants` variants, of which the first `stored` keep their pixels."""

    path: Path
    base: Path
    spec: PoolSpec
    seed: int
    variants: int
    stored: int


class PoolAttributes(Frozen):
    """What a pool's root attributes say: its specification, and how much it holds."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    spec: dict[str, Any]
    seed: int
    renderer: str
    originals: str
    """The base store, relative to the pool."""
    ties: str | None = None
    """For ready-made variants: the file that says where they are, relative to the pool."""
    classes: list[str]
    form: SampleFormat
    samples: int
    block: int
    draws: dict[str, str]
    """Each (variant, sample) array with its type: `partner`, `weight` and the ops' parameters."""
    variants: int = 0
    stored_variants: int = 0

    @property
    def blocks(self) -> int:
        return math.ceil(self.samples / self.block)

    @property
    def x(self) -> ArrayLayout:
        dims, shape = ("stored_variant", "sample", *SAMPLE_DIMS[self.form.kind]), self.form.shape
        return ArrayLayout(
            "x", dims, (self.stored_variants, self.samples, *shape), (1, self.block, *shape), self.form.dtype
        )

    @property
    def preview(self) -> ArrayLayout:
        dims = ("preview_variant", "preview_sample", *SAMPLE_DIMS[self.form.kind])
        chunk = (1, min(PREVIEW_SAMPLES, self.samples), *self.form.shape)
        count = min(PREVIEW_VARIANTS, self.variants) if self.stored_variants < self.variants else 0
        return ArrayLayout("preview", dims, (count, *chunk[1:]), chunk, self.form.dtype)

    def arrays(self) -> dict[str, ArrayLayout]:
        """Every array of the pool, by name."""
        samples = self.samples
        arrays = [
            self.x,
            ArrayLayout("label", ("sample",), (samples,), (samples,), "int32"),
            ArrayLayout("source", ("sample",), (samples,), (samples,), TEXT),
        ]
        for name, dtype in self.draws.items():
            arrays.append(
                ArrayLayout(name, ("variant", "sample"), (self.variants, samples), (1, samples), dtype)
            )
        if self.preview.shape[0]:
            arrays.append(self.preview)
        return {array.name: array for array in arrays}

    def chunks(self) -> list[tuple[ArrayLayout, Index]]:
        return [(array, index) for array in self.arrays().values() for index in array.indices()]

    def stored_pixels(
        self, read_chunk: Callable[[Index], DeviceArray], variants: np.ndarray, rows: np.ndarray
    ) -> DeviceArray:
        """Variant `variants[i]` of sample `rows[i]`, from the chunks of `x`."""
        blocks, offsets = np.divmod(rows, self.block)
        chunk_numbers = variants * self.blocks + blocks
        return gather(lambda number: read_chunk(divmod(number, self.blocks)), chunk_numbers, offsets)

    def with_counts(self, variants: int, stored: int) -> "PoolAttributes":
        return self.model_copy(update={"variants": variants, "stored_variants": stored})


def read_attributes(store: Store) -> PoolAttributes:
    return PoolAttributes.model_validate(store.read_attributes(FORMAT, FORMAT_VERSION))


def pixel_bytes(form: SampleFormat, shape: tuple[int, ...], samples: int) -> int:
    """The bytes of one stored variant of `samples` samples."""
    return samples * math.prod(shape) * np.dtype(form.dtype).itemsize
