"""Batches for the training loop, as tensors on the device.

Samples are loaded a piece at a time: one window of an epoch or, for small data, many epochs. Pieces are
then cut into batches, so their size changes no batch.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from augworth.pool.order import WINDOW_BLOCKS, window_rows, windows
from augworth.store.block_cache import DeviceArray, prefetch
from augworth.train.data import RunData, SampleSchedule

Item = TypeVar("Item")

_PIECE_BYTES = 32 * 2**20
_LABEL_BYTES = 2 * (8 + 4)
"""Per sample: two int64 labels and their float32 weights."""


class Batch(NamedTuple):
    """Samples with two weighted labels each, their own and their partner's. All are (run, sample, ...)."""

    inputs: torch.Tensor
    labels: torch.Tensor
    weights: torch.Tensor

    @property
    def size(self) -> int:
        return self.inputs.shape[1]

    def part(self, start: int, size: int) -> "Batch":
        return Batch(*(tensor.narrow(1, start, size) for tensor in self))


class Loader:
    """Iterates over the batches of one run, or of several runs side by side.

    Where `ranks` processes share a run, each gets every `ranks`-th sample of an epoch. Where the data is
    more than one window, runs side by side must have one seed.
    """

    def __init__(self, runs: Sequence[RunData], device: torch.device, rank: int = 0, ranks: int = 1) -> None:
        self.runs, self.device, self.rank, self.ranks = runs, device, rank, ranks
        self.spec, self._samples = runs[0].spec, runs[0].samples
        self.epoch_size = self.spec.visits(len(self._samples))
        self._edges = self.spec.recipe.batch_edges(self.epoch_size)
        self.batch_sizes: list[int] = np.diff(self._edges).tolist()
        """Of each batch of an epoch, over all ranks."""
        self._is_streamed = self._samples.blocks > WINDOW_BLOCKS

    def batches(self, first_step: int = 0) -> Iterator[Batch]:
        """This rank's part of each training batch, from `first_step` to the end of the run."""
        first_epoch, first_batch = divmod(first_step, len(self.batch_sizes))
        schedules = self._schedules(first_epoch, skip=self._edges[first_batch])
        pieces = self._prefetched(self._load(each, training=True) for each in schedules)
        own_edges = [len(range(self.rank, edge, self.ranks)) for edge in self._edges]
        own_sizes = np.diff(own_edges).tolist()
        steps = range(first_step, self.spec.steps(len(self._samples)))
        return rebatch(pieces, (own_sizes[step % len(own_sizes)] for step in steps))

    def curve_originals(self) -> Batch:
        """The samples on which the loss curves are taken."""
        once = np.zeros(1, int)
        return self._load([run.curve_schedule(once, augmented=False) for run in self.runs], training=False)

    def curve_variants(self, first_epoch: int) -> Iterator[Batch]:
        """Those samples' variants: a batch for each epoch from `first_epoch` on."""
        pieces = self._prefetched(
            self._load([run.curve_schedule(epochs, augmented=True) for run in self.runs], training=False)
            for epochs in self._epochs_by_piece(first_epoch)
        )
        epochs_left = self.spec.recipe.epochs - first_epoch
        return rebatch(pieces, [len(self.runs[0].curve_rows)] * epochs_left)

    def _prefetched(self, pieces: Iterator[Batch]) -> Iterator[Batch]:
        """The pieces, each loaded while the one before is in use, where that saves time."""
        if self.device.type == "cuda":
            return _loaded_on_own_stream(pieces, self.device)
        # Loading is all of a frozen model's work, and each thread would keep the memory of the blocks it has read.
        overlaps = self._is_streamed and not self.spec.model.is_frozen
        return prefetch(pieces) if overlaps else pieces

    def _epochs_by_piece(self, first_epoch: int) -> list[np.ndarray]:
        epoch_bytes = self.spec.side_by_side * self.epoch_size * (self._samples.form.nbytes + _LABEL_BYTES)
        at_once = 1 if self._is_streamed else max(_PIECE_BYTES // epoch_bytes, 1)
        epochs = np.arange(first_epoch, self.spec.recipe.epochs)
        return [epochs[start : start + at_once] for start in range(0, len(epochs), at_once)]

    def _schedules(self, first_epoch: int, skip: int) -> Iterator[list[SampleSchedule]]:
        """Each piece's samples, per run, leaving out other ranks' and the first `skip` of `first_epoch`."""
        samples, seed = self._samples, self.runs[0].seed
        start = 0
        for epochs in self._epochs_by_piece(first_epoch):
            for blocks in windows(seed, samples.blocks, int(epochs[0])):
                rows = window_rows(blocks, samples.block, len(samples))
                schedules = [run.schedule(epochs, rows) for run in self.runs]
                stop = start + len(schedules[0])
                positions = np.arange(start, stop)
                is_due = positions >= skip
                is_own = positions % self.epoch_size % self.ranks == self.rank
                if is_due.any():
                    wanted = is_due & is_own
                    yield [schedule[wanted] for schedule in schedules]
                start = stop

    def _load(self, schedules: list[SampleSchedule], *, training: bool) -> Batch:
        loaded = [run.load(each, training=training) for run, each in zip(self.runs, schedules, strict=True)]
        return Batch(*map(self._stack, zip(*loaded, strict=True)))

    def _stack(self, arrays: Sequence[DeviceArray]) -> torch.Tensor:
        tensors = [torch.as_tensor(array) for array in arrays]
        width = self.spec.side_by_side
        stacked = tensors[0][None] if width == 1 else torch.stack(padded(tensors, width))
        if self.device.type == "cuda" and not stacked.is_cuda:
            return stacked.contiguous().pin_memory().to(self.device, non_blocking=True)
        return stacked


def _loaded_on_own_stream(pieces: Iterator[Batch], device: torch.device) -> Iterator[Batch]:
    """Loading copies from the host, and each copy waits for its stream. So training's stream does none of it."""
    stream = _loading_stream(device)

    def set_up_thread() -> None:
        torch.cuda.set_device(device)
        torch.cuda.set_stream(stream)

    def finished(piece: Batch) -> Batch:
        stream.synchronize()
        return piece

    for piece in prefetch(map(finished, pieces), set_up_thread):
        for tensor in piece:
            # Or torch would hand its memory to the next piece while training's kernels still read it.
            tensor.record_stream(torch.cuda.current_stream(device))
        yield piece


@functools.cache
def _loading_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all runs, as torch reuses freed memory only within a stream."""
    return torch.cuda.Stream(device)


def rebatch(pieces: Iterator[Batch], sizes: Iterable[int]) -> Iterator[Batch]:
    """The samples of `pieces` in order, cut into batches of `sizes`."""
    piece, used = next(pieces), 0
    for size in sizes:
        parts = []
        while size > (left := piece.size - used):
            if left:
                # A view would keep this piece in memory beside the next two.
                parts.append(Batch(*map(torch.clone, piece.part(used, left))))
            del piece
            piece, used = next(pieces), 0
            size -= left
        parts.append(piece.part(used, size))
        used += size
        yield parts[0] if len(parts) == 1 else _joined(parts)


def _joined(parts: list[Batch]) -> Batch:
    return Batch(*(torch.cat(tensors, 1) for tensors in zip(*parts, strict=True)))


def padded(items: list[Item], width: int) -> list[Item]:
    """`items`, repeated up to `width`, so that a run's arithmetic does not depend on how many are beside it."""
    return [items[number % len(items)] for number in range(width)]
