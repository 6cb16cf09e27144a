"""Shuffled batches from a pool, a window of blocks at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from augworth.pool.layout import PoolAttributes
from augworth.pool.order import window_rows, windows
from augworth.store.block_cache import prefetch

Pair = tuple[torch.Tensor, torch.Tensor]


def shuffled_batches(
    pool: PoolAttributes,
    read_window: Callable[[np.ndarray], np.ndarray],
    targets: np.ndarray,
    epoch: int,
    batch_size: int,
) -> Iterator[Pair]:
    """Batches of samples with their `targets`.

    `read_window` gives the samples of some blocks. It is called for the next window while one is in use.
    """
    epoch_windows = windows(pool.seed, pool.blocks, epoch)
    loaded: Iterator[torch.Tensor] = (torch.from_numpy(read_window(blocks)) for blocks in epoch_windows)
    if pool.blocks > 1:
        loaded = prefetch(loaded)
    # The start of a batch, left over from earlier windows.
    unfinished: Pair | None = None
    for blocks, window in zip(epoch_windows, loaded, strict=True):
        rows = window_rows(blocks, pool.block, pool.samples)
        order = np.random.default_rng([pool.seed, epoch, int(blocks[0])]).permutation(len(rows))
        first_size = batch_size - len(unfinished[1]) if unfinished else batch_size
        cuts = list(range(first_size, len(rows), batch_size))
        picks_by_batch = torch.from_numpy(order).tensor_split(cuts)
        targets_by_batch = torch.from_numpy(targets[rows].take(order)).tensor_split(cuts)
        for picks, y in zip(picks_by_batch, targets_by_batch, strict=True):
            x = window.index_select(0, picks)
            if unfinished:
                x, y = torch.cat([unfinished[0], x]), torch.cat([unfinished[1], y])
                unfinished = None
            if y.numel() == batch_size:
                yield x, y
            else:
                unfinished = x, y
    if unfinished:
        yield unfinished


def with_soft_labels(
    batches: Iterator[Pair], labels: np.ndarray, partners: np.ndarray, weights: np.ndarray, classes: int
) -> Iterator[Pair]:
    """Turns batches whose targets are rows into batches whose targets are class probabilities."""
    own, other, weight = (torch.from_numpy(each[:, None]) for each in (labels, labels[partners], weights))
    for x, rows in batches:
        share = weight[rows]
        y = torch.zeros(len(rows), classes)
        y.scatter_(1, own[rows], share)
        y.scatter_add_(1, other[rows], 1 - share)
        yield x, y
