"""The samples of one split as one seed sees them: all of them, or that seed's stratified subset."""

import math
from functools import cached_property, partial

import numpy as np

from augworth.draw.uniforms import as_unit, keys_for, shuffled
from augworth.errors import AugworthError
from augworth.store.base import BaseStore, even_block
from augworth.store.block_cache import BlockCache, DeviceArray, gather, groups


def stratified_subset(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Sorted rows, in the classes' proportions and with every class if they fit. Smaller subsets nest."""
    order = shuffled((seed, "subset"), len(labels))
    # Each class spreads its samples evenly over 0 to 1, from a random offset, and the lowest are taken.
    priority = np.empty(len(labels))
    for label, positions in groups(labels[order]):
        rows = order[positions]
        offset = as_unit(keys_for((seed, "subset phase"), label))
        priority[rows] = (np.arange(len(rows)) + offset) / len(rows)
        # One of every class comes before any second.
        priority[rows[0]] -= 1
    return np.sort(np.argsort(priority, kind="stable")[:size])


class Samples:
    """One split of a base store, or a seed's subset of `size`, read through a block cache.

    Rows count from 0 within the subset, and are cut into blocks of `block` rows.
    """

    def __init__(
        self, base: BaseStore, split: str, block_cache: BlockCache, size: int | None = None, seed: int = 0
    ):
        self.base, self.split, self.block_cache = base, split, block_cache
        self.form = base.attributes.form
        labels = base.labels(split).astype(np.int64)
        if size is not None and size > len(labels):
            raise AugworthError(
                f"train_size is {size}, but {base.path.name} has {len(labels)} training samples."
            )
        is_whole = size in (None, len(labels))
        self.stored_rows = np.arange(len(labels)) if is_whole else stratified_subset(labels, size or 0, seed)
        self.labels = labels[self.stored_rows]
        self.block = even_block(len(self), base.attributes.block_size)
        self.blocks = math.ceil(len(self) / self.block)
        self._subset = None if is_whole else (size, seed)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def sources(self) -> np.ndarray:
        return np.asarray(self.base.sources(self.split)[self.stored_rows])

    def block_rows(self, block: int) -> np.ndarray:
        return np.arange(block * self.block, min((block + 1) * self.block, len(self)))

    def locate(self, rows: np.ndarray) -> tuple[DeviceArray, np.ndarray]:
        """An array that holds the rows, and where. Rows of one block are not copied."""
        if self.blocks == 1:
            return self._cached_block(0), rows
        blocks, offsets = np.divmod(rows, self.block)
        if blocks.min() == blocks.max():
            return self._cached_block(int(blocks[0])), offsets
        return gather(self._cached_block, blocks, offsets), np.arange(len(rows))

    def take(self, rows: np.ndarray, shape: tuple[int, ...]) -> DeviceArray:
        """A copy of the rows, cropped about their centre to `shape`."""
        data, index = self.locate(rows)
        return centre(data, shape)[index]

    def _cached_block(self, block: int) -> DeviceArray:
        return self.block_cache.get_or_load(
            (self.base.path, self.split, self._subset, block), lambda: self._read(block)
        )

    def _read(self, block: int) -> np.ndarray:
        if self._subset is None:
            return self.base.block(self.split, block)
        rows = self.stored_rows[self.block_rows(block)]
        blocks, offsets = np.divmod(rows, self.base.arrays(self.split)[0].chunk[0])
        return np.asarray(gather(partial(self.base.block, self.split), blocks, offsets))


def centre(data: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
    """A view of the middle of each sample, along the trailing axes."""
    spans = zip(data.shape[-len(shape) :], shape, strict=True)
    return data[(..., *(slice((have - want) // 2, (have + want) // 2) for have, want in spans))]
