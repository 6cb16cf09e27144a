"""What ops on the waveform read: a base store's clips as sound, and recordings of noise or of rooms.

Both are derived from raw files, and made only for a study that has such an op.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from augworth.errors import DamagedError
from augworth.store.base import BaseStore, SampleFormat, complete_marker, even_block, split_arrays
from augworth.store.block_cache import BlockCache, gather
from augworth.store.chunks import ArrayLayout, Index, Store
from augworth.store.records import Frozen

FORMAT_VERSION = 1
WAVEFORMS_FORMAT, RECORDINGS_FORMAT = "augworth waveforms", "augworth recordings"
LOG_FLOOR = 1e-5
"""Added to each band's power before the logarithm."""
RECORDING_CHUNK = 2**15

# Small, so that clips are streamed from the page cache and none need be kept.
_BLOCK_BYTES = 2**21
_RECORDING_CACHE_BYTES = 2**25


class SoundFormat(Frozen):
    """A clip's rate and its length in samples, and the settings of its log-mel spectrogram."""

    sample_rate: int
    length: int
    n_fft: int
    hop: int
    mels: int

    @property
    def form(self) -> SampleFormat:
        """Waveforms are laid out as series of one channel."""
        return SampleFormat(kind="series", shape=(self.length, 1), view=(self.length, 1))

    @property
    def block_size(self) -> int:
        return max(_BLOCK_BYTES // self.form.nbytes, 1)

    @property
    def filters(self) -> ArrayLayout:
        """The layout of the mel filters."""
        shape = (self.mels, self.n_fft // 2 + 1)
        return ArrayLayout("mel_filters", ("band", "frequency"), shape, shape, "float32")


class WaveformAttributes(Frozen):
    """What a store of waveforms says about itself."""

    format: str = WAVEFORMS_FORMAT
    format_version: int = FORMAT_VERSION
    sound: SoundFormat
    band_mean: list[float]
    band_std: list[float]
    """What the base store's spectrograms were normalised with."""


class RecordingAttributes(Frozen):
    """What a store of recordings says about itself."""

    format: str = RECORDINGS_FORMAT
    format_version: int = FORMAT_VERSION
    lengths: list[int]
    """In samples."""

    @property
    def array(self) -> ArrayLayout:
        """Chunks past a recording's end are not written."""
        shape = (len(self.lengths), max(self.lengths))
        return ArrayLayout("x", ("recording", "step"), shape, (1, RECORDING_CHUNK), "float32")


def recordings_folder(base: Path, fingerprint: str) -> Path:
    """Where recordings are kept for all base stores, in a store for each sample rate."""
    return base.with_name(f"recordings-{fingerprint}")


class _DerivedStore:
    """A store that the workflow makes again once a reader has found it damaged."""

    def __init__(self, path: Path) -> None:
        self.path, self.store = path, Store(path)
        self.marker = complete_marker(path)

    def _attributes(self, kind: str) -> dict[str, Any]:
        try:
            return self.store.read_attributes(kind, FORMAT_VERSION)
        except DamagedError as damage:
            raise self._mark_for_repair(damage) from None

    def _read(self, array: ArrayLayout, index: Index, *, mapped: bool = False) -> np.ndarray:
        try:
            return self.store.read(array, index, mapped=mapped)
        except DamagedError as damage:
            raise self._mark_for_repair(damage) from None

    def _mark_for_repair(self, damage: DamagedError) -> DamagedError:
        self.marker.unlink(missing_ok=True)
        return DamagedError(
            f"{damage} To rebuild it from the raw data, run `augworth prepare` with your config."
        )


class Recordings(_DerivedStore):
    """Reads the sound files of one folder, as they were decoded at one sample rate."""

    def __init__(self, base: Path, fingerprint: str, sample_rate: int) -> None:
        super().__init__(recordings_folder(base, fingerprint) / str(sample_rate))
        self._cache = BlockCache(_RECORDING_CACHE_BYTES)

    @cached_property
    def attributes(self) -> RecordingAttributes:
        return RecordingAttributes.model_validate(self._attributes(RECORDINGS_FORMAT))

    def read(self, number: int, start: int, count: int) -> np.ndarray:
        """`count` samples of a recording from `start` on, or as many as it has."""
        stop = min(start + count, self.attributes.lengths[number])
        first, last = start // RECORDING_CHUNK, (stop - 1) // RECORDING_CHUNK
        whole = np.concatenate([self._chunk(number, chunk) for chunk in range(first, last + 1)])
        return whole[start % RECORDING_CHUNK :][: stop - start]

    @cached_property
    def _array(self) -> ArrayLayout:
        return self.attributes.array

    def _chunk(self, *index: int) -> np.ndarray:
        return np.asarray(self._cache.get_or_load(index, lambda: self._read(self._array, index)[0]))


class Waveforms(_DerivedStore):
    """Reads the clips of a base store as they were before their spectrograms, row for row."""

    def __init__(self, base: BaseStore) -> None:
        super().__init__(base.path / "waveforms")
        self.base = base

    @cached_property
    def attributes(self) -> WaveformAttributes:
        return WaveformAttributes.model_validate(self._attributes(WAVEFORMS_FORMAT))

    def mel_filters(self) -> np.ndarray:
        return self._read(self.attributes.sound.filters, (0,))

    def take(self, split: str, rows: np.ndarray) -> np.ndarray:
        """A copy of these rows of the split, as (clip, step)."""
        sound = self.attributes.sound
        array = split_arrays(split, self.base.attributes.facts.sizes[split], sound.form, sound.block_size)[0]
        blocks, offsets = np.divmod(rows, array.chunk[0])
        clips = gather(lambda block: self._read(array, (block,), mapped=True), blocks, offsets)
        return np.asarray(clips)[..., 0]

    def blocks(self, clips: int) -> list[np.ndarray]:
        """The rows of a split of so many clips, block by block."""
        block = even_block(clips, self.attributes.sound.block_size)
        return np.split(np.arange(clips), range(block, clips, block))

    def recordings(self, fingerprint: str) -> Recordings:
        return Recordings(self.base.path, fingerprint, self.attributes.sound.sample_rate)

    def cleared_marker(self, fingerprint: str) -> Path:
        """The file which says that none of these recordings is one of the store's held-out clips."""
        return self.marker.with_name(f"cleared-{fingerprint}")
