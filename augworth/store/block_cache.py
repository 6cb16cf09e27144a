"""Blocks kept at hand within a budget, and rows gathered from them."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")

DeviceArray = Any
"""A NumPy array, or a CUDA tensor where DALI renders on a GPU. Both index alike."""


class BlockCache:
    """The blocks used last, up to `budget` bytes, in host memory. The GPU renderer has a kind on the device."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._blocks: OrderedDict[Hashable, DeviceArray] = OrderedDict()
        self._used = 0
        self._lock = threading.RLock()

    def get_or_load(self, key: Hashable, read: Callable[[], np.ndarray]) -> DeviceArray:
        """What `read` gives, read again only if it has since had to make room. The newest always stays."""
        with self._lock:
            if key not in self._blocks:
                self._blocks[key] = self.place(read())
                self._used += self._blocks[key].nbytes
            self._blocks.move_to_end(key)
            while self._used > self.budget and len(self._blocks) > 1:
                _, oldest = self._blocks.popitem(last=False)
                self._used -= oldest.nbytes
            return self._blocks[key]

    def place(self, array: np.ndarray) -> DeviceArray:
        """`array`, moved to where this cache keeps its blocks."""
        return array

    def to_host(self, data: DeviceArray) -> np.ndarray:
        return np.asarray(data)

    def empty(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        return np.empty(shape, dtype)


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions):
            yield int(keys[positions[0]]), positions


def gather(read: Callable[[int], DeviceArray], blocks: np.ndarray, offsets: np.ndarray) -> DeviceArray:
    """A new array whose row i is `read(blocks[i])[offsets[i]]`. Each block is read once."""
    out = None
    for block, positions in groups(blocks):
        rows = read(block)[offsets[positions]]
        if len(positions) == len(blocks):
            return rows
        if out is None:
            shape = len(blocks), *rows.shape[1:]
            out = np.empty(shape, rows.dtype) if isinstance(rows, np.ndarray) else rows.new_empty(shape)
        out[positions] = rows
        # Let go before the next block is read.
        del rows
    return out


def prefetch(items: Iterator[Item], set_up: Callable[[], None] | None = None) -> Iterator[Item]:
    """Loads the next item on another thread, which first calls `set_up`, while this one is in use."""
    with ThreadPoolExecutor(1, initializer=set_up) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
