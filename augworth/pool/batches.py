"""Shuffled batches from a pool, a window of blocks at a time."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from augworth.pool.layout import PoolAttributes
from augworth.pool.order import window_rows, windows
from augworth.store.block_cache import prefetch

Pair = tuple[torch.Tensor, torch.Tensor]


def shuffled_batches(
    about: PoolAttributes, read: Callable[[np.ndarray], np.ndarray], beside: np.ndarray, epoch: int, size: int
) -> Iterator[Pair]:
    """Samples with their entries of `beside`. What `read` gives for a window must outlast its next call."""
    order_of_windows = windows(about.seed, about.blocks, epoch)
    loaded = (torch.from_numpy(read(blocks)) for blocks in order_of_windows)
    # A batch may span windows.
    held: list[Pair] = []
    for blocks, data in zip(order_of_windows, prefetch(loaded) if about.blocks > 1 else loaded, strict=True):
        rows = window_rows(blocks, about.block, about.samples)
        order = np.random.default_rng([about.seed, epoch, int(blocks[0])]).permutation(len(rows))
        room = min(size - sum(len(part) for _, part in held), len(rows))
        whole, rest = divmod(len(rows) - room, size)
        lengths = [room, *[size] * whole, rest]
        first, *indices, last = torch.from_numpy(order).split_with_sizes(lengths)
        opening, *parts, closing = torch.from_numpy(beside[rows].take(order)).split_with_sizes(lengths)
        select = partial(torch.index_select, data, 0)
        held.append((select(first), opening))
        if sum(len(part) for _, part in held) == size:
            yield _joined(held)
            yield from zip(map(select, indices), parts, strict=True)
            held = [(select(last), closing)] if rest else []
    if held:
        yield _joined(held)


def with_soft_labels(
    batches: Iterator[Pair], labels: np.ndarray, partners: np.ndarray, weights: np.ndarray, classes: int
) -> Iterator[Pair]:
    """Turns each batch's rows into class probabilities."""
    own, other, weight = (torch.from_numpy(each[:, None]) for each in (labels, labels[partners], weights))
    for x, rows in batches:
        y = torch.zeros(len(rows), classes).scatter_(1, own[rows], share := weight[rows])
        yield x, y.scatter_add_(1, other[rows], 1 - share)


def _joined(parts: list[Pair]) -> Pair:
    if len(parts) == 1:
        return parts[0]
    return torch.cat([x for x, _ in parts]), torch.cat([beside for _, beside in parts])
