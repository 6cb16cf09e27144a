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
    """Host memory. The GPU renderer swaps in a kind whose data lives on the device."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._kept: OrderedDict[Hashable, DeviceArray] = OrderedDict()
        self._used = 0
        self._lock = threading.RLock()

    def get_or_load(self, key: Hashable, read: Callable[[], np.ndarray]) -> DeviceArray:
        """What `read` gives, read again only if it has since had to make room. The newest always stays."""
        with self._lock:
            if key not in self._kept:
                self._kept[key] = self.place(read())
                self._used += self._kept[key].nbytes
            self._kept.move_to_end(key)
            while self._used > self.budget and len(self._kept) > 1:
                self._used -= self._kept.popitem(last=False)[1].nbytes
            return self._kept[key]

    def place(self, array: np.ndarray) -> DeviceArray:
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


def gather(
    out: DeviceArray, read: Callable[[int], DeviceArray], blocks: np.ndarray, offsets: np.ndarray
) -> DeviceArray:
    """Fill `out[i]` with `read(blocks[i])[offsets[i]]`, reading each block once."""
    for block, positions in groups(blocks):
        out[positions] = read(block)[offsets[positions]]
    return out


def prefetch(items: Iterator[Item], set_up: Callable[[], None] | None = None) -> Iterator[Item]:
    """Loads the next item on another thread, which first calls `set_up`, while this one is in use."""
    with ThreadPoolExecutor(1, initializer=set_up) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
