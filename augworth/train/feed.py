"""The lanes' samples as tensors on the device, cut into batches."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from augworth.pool.order import WINDOW_BLOCKS, window_rows, windows
from augworth.store.block_cache import DeviceArray, prefetch
from augworth.train.lane import RunData, SampleSchedule

_PIECE_BYTES = 32 * 2**20
_LABEL_BYTES = 24


class Batch(NamedTuple):
    """Each is (lane, sample, ...). A sample has two labels, its own and its partner's."""

    x: torch.Tensor
    labels: torch.Tensor
    weights: torch.Tensor


class Rebatcher:
    """Hands out the next samples of a stream of pieces, wherever those begin and end."""

    def __init__(self, pieces: Iterator[Batch]) -> None:
        self._pieces, self._used = pieces, 0
        self._piece: Batch | None = None

    def take(self, count: int) -> Batch:
        parts: list[Batch] = []
        while count or not parts:
            if self._piece is None or (count and self._used == self._piece.x.shape[1]):
                # A view would keep the old piece alive beside the next two.
                parts, self._piece = [Batch(*map(torch.clone, part)) for part in parts], None
                self._piece, self._used = next(self._pieces), 0
            length = min(count, self._piece.x.shape[1] - self._used)
            parts.append(Batch(*(tensor.narrow(1, self._used, length) for tensor in self._piece)))
            self._used, count = self._used + length, count - length
        return (
            parts[0] if len(parts) == 1 else Batch(*(torch.cat(each, 1) for each in zip(*parts, strict=True)))
        )


class Feed:
    """A piece is one window of one epoch or, for small data, many epochs. That changes no batch."""

    def __init__(self, lanes: Sequence[RunData], device: torch.device, rank: int = 0, ranks: int = 1) -> None:
        self.lanes, self.device, self.rank, self.ranks = lanes, device, rank, ranks
        self.spec, self._samples = lanes[0].spec, lanes[0].samples
        self.visits = self.spec.visits(len(self._samples))
        self._streams = self._samples.blocks > WINDOW_BLOCKS

    def training(self, start: int) -> Rebatcher:
        """This rank's share of the run, from visit number `start` on."""
        pieces = (self._load(visits, training=True) for visits in self._training_visits(start))
        if self.device.type == "cuda":
            return Rebatcher(prefetch(pieces, lambda: torch.cuda.set_device(self.device)))
        return Rebatcher(prefetch(pieces) if self._streams else pieces)

    def probe_originals(self) -> Batch:
        return self._load(
            [lane.probe(np.zeros(1, int), augmented=False) for lane in self.lanes], training=False
        )

    def probe_variants(self, first_epoch: int) -> Rebatcher:
        """The probe samples as the variants of each epoch in turn."""
        spans = self._spans(first_epoch, self.visits)
        return Rebatcher(
            self._load([lane.probe(s, augmented=True) for lane in self.lanes], training=False) for s in spans
        )

    def share(self, start: int, stop: int) -> int:
        """How many of an epoch's visits from `start` to `stop` are this rank's."""
        return len(range(start + (self.rank - start) % self.ranks, stop, self.ranks))

    def _spans(self, first: int, visits: int) -> Iterator[np.ndarray]:
        epochs, size = self.spec.recipe.epochs, visits * (self._samples.form.nbytes + _LABEL_BYTES)
        length = 1 if self._streams else max(_PIECE_BYTES // (size * self.spec.side_by_side), 1)
        return (np.arange(start, min(start + length, epochs)) for start in range(first, epochs, length))

    def _training_visits(self, start: int) -> Iterator[list[SampleSchedule]]:
        samples = self._samples
        for epochs in self._spans(start // self.visits, self.visits):
            position = int(epochs[0]) * self.visits
            for blocks in windows(self.lanes[0].seed, samples.blocks, int(epochs[0])):
                rows = window_rows(blocks, samples.block, len(samples))
                visits = [lane.visits(epochs, rows) for lane in self.lanes]
                positions = np.arange(position, position := position + len(visits[0].row))
                mine = (positions >= start) & (positions % self.visits % self.ranks == self.rank)
                if position > start:
                    yield visits if mine.all() else [each[mine] for each in visits]

    def _load(self, visits: list[SampleSchedule], *, training: bool) -> Batch:
        loaded = [lane.load(each, training=training) for lane, each in zip(self.lanes, visits, strict=True)]
        return Batch(*(self._stack(each) for each in zip(*loaded, strict=True)))

    def _stack(self, arrays: Sequence[DeviceArray]) -> torch.Tensor:
        tensors = [torch.as_tensor(array) for array in arrays]
        width = self.spec.side_by_side
        stacked = tensors[0][None] if width == 1 else torch.stack(padded(tensors, width))
        if self.device.type == "cuda" and not stacked.is_cuda:
            return stacked.contiguous().pin_memory().to(self.device, non_blocking=True)
        return stacked


def padded(lanes: list, width: int) -> list:
    """Filled up with repeats, so that a run's arithmetic does not depend on how many others remain."""
    return (lanes * math.ceil(width / len(lanes)))[:width]
