"""Cutting a dataset's samples into blocks, and decoding blocks on several cores."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, Sample, UnreadableError
from augworth.store.base import SampleFormat, split_arrays
from augworth.store.chunks import ArrayLayout

ProgressCallback = Callable[[int, int], object]
Result = TypeVar("Result")

# Data of few blocks is decoded in about this many pieces a worker, so that none stands idle.
PIECES_PER_WORKER = 8


@dataclass(frozen=True, eq=False)
class Block:
    """The samples that fill one chunk of a split's array."""

    split: str
    array: ArrayLayout
    number: int
    samples: list[Sample]


class DecodeFailure(NamedTuple):
    """A sample that does not decode, and why."""

    sample: Sample
    reason: str


def cut_blocks(splits: dict[str, list[Sample]], form: SampleFormat, block_size: int) -> list[Block]:
    """Each split's samples, in order, cut into blocks of nearly equal length."""
    blocks = []
    for split, samples in splits.items():
        array = split_arrays(split, len(samples), form, block_size)[0]
        length = array.chunk[0]
        for number, start in enumerate(range(0, len(samples), length)):
            blocks.append(Block(split, array, number, samples[start : start + length]))
    return blocks


class Decoder:
    """Decodes blocks on `workers` threads. The libraries that do the work release the interpreter lock."""

    def __init__(self, contents: Contents, workers: int, progress: ProgressCallback | None) -> None:
        self._contents = contents
        self._workers = workers
        self._progress = progress
        self._lock = threading.Lock()
        self._done = self._total = 0

    def map(self, work: Callable[[Block], Result], blocks: Sequence[Block]) -> list[Result]:
        """The result of `work` for each block, in order."""
        graph = {("work", number): (partial(work, block),) for number, block in enumerate(blocks)}
        return self._compute(graph, list(graph))

    def unreadable(self, blocks: Sequence[Block]) -> list[DecodeFailure]:
        """The samples that do not decode. Nothing is kept."""
        return self._decode(blocks, lambda block, values: None)

    def decode(self, blocks: Sequence[Block], keep: Callable[[Block, np.ndarray], object]) -> None:
        """Hand each whole block to `keep`. The unreadable files of all blocks are reported together."""
        if failures := self._decode(blocks, keep):
            lines = sorted(f"  {sample.source}: {reason}" for sample, reason in failures)
            raise AugworthError(
                f"{len(lines)} of the dataset's files cannot be read:\n" + "\n".join(lines) + "\n"
                "To go on without them, remove them or set `skip_unreadable: true` in the dataset."
            )

    def _decode(
        self, blocks: Sequence[Block], keep: Callable[[Block, np.ndarray], object]
    ) -> list[DecodeFailure]:
        form = self._contents.form
        self._done, self._total = 0, sum(len(block.samples) for block in blocks)
        piece = math.ceil(self._total / (self._workers * PIECES_PER_WORKER))
        buffers: dict[int, np.ndarray] = {}

        def fill(number: int, start: int) -> list[DecodeFailure]:
            samples = blocks[number].samples
            with self._lock:
                if number not in buffers:
                    buffers[number] = np.empty((len(samples), *form.shape), form.dtype)
            return self._fill(buffers[number][start : start + piece], samples[start : start + piece])

        def finish(number: int, *pieces: list[DecodeFailure]) -> list[DecodeFailure]:
            values = buffers.pop(number)
            failures = [failure for found in pieces for failure in found]
            if not failures:
                keep(blocks[number], values)
            return failures

        # Dask finishes one block before it starts many others, so about one a worker is in memory.
        graph: dict[Any, Any] = {}
        for number, block in enumerate(blocks):
            starts = range(0, len(block.samples), piece)
            fills = {("fill", number, start): (partial(fill, number, start),) for start in starts}
            graph |= fills
            graph["finish", number] = (partial(finish, number), *fills)
        found = self._compute(graph, [("finish", number) for number in range(len(blocks))])
        return [failure for failures in found for failure in failures]

    def _fill(self, out: np.ndarray, samples: list[Sample]) -> list[DecodeFailure]:
        failures = []
        for row, sample in enumerate(samples):
            try:
                out[row] = self._contents.decode(sample.location)
            except UnreadableError as error:
                failures.append(DecodeFailure(sample, str(error)))
        with self._lock:
            self._done += len(samples)
            if self._progress:
                self._progress(self._done, self._total)
        return failures

    def _compute(self, graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
        from dask.threaded import get

        # Dask's own pool would outlive the call, and go on writing after an error.
        with ThreadPoolExecutor(self._workers) as pool:
            return list(get(graph, keys, pool=pool))
