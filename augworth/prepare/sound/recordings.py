"""Decoding a folder of noise or of impulse responses, and keeping held-out clips out of it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock

from augworth.errors import AugworthError, DamagedError
from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.audio import read_whole
from augworth.prepare.fingerprint import ChangedError, fingerprint
from augworth.prepare.listing.folders import walk
from augworth.store.files import write_text
from augworth.store.waveforms import RECORDING_CHUNK, RecordingAttributes, Recordings, Waveforms
from augworth.text import listed

# Above this correlation two sounds differ by their level and by rounding alone.
_SAME_SOUND = 0.999
_COMPARED_BYTES = 2**24
# Less than this share of its energy about its mean, and a sound counts as constant.
_CONSTANT = 1e-6


def recordings_fingerprint(path: Path, cache: Path) -> str:
    """A hash of the names and contents of the sound files in a folder, or of a single file."""
    return fingerprint(path, recording_files(path), cache)


def prepare_recordings(waveforms: Waveforms, path: Path, planned: str, *, cache: Path, workers: int) -> None:
    """Decode the files at `path`, whose fingerprint is `planned`, for use on this store's clips."""
    recordings, files = waveforms.recordings(planned), recording_files(path)
    recordings.marker.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(recordings.marker.with_name("prepare.lock")):
        if not _is_intact(waveforms.recordings(planned)):
            _write(recordings, list(files.values()), waveforms.attributes.sound.sample_rate, workers)
            if recordings_fingerprint(path, cache) != planned:
                raise ChangedError
            write_text(recordings.marker, "")
    if not waveforms.cleared_marker(planned).exists():
        _refuse_held_out(waveforms, recordings, list(files.values()))
        write_text(waveforms.cleared_marker(planned), "")


def recording_files(path: Path) -> dict[str, str]:
    """The path of each file in a folder, or of a single one, by its portable name and in their order."""
    if not path.exists():
        raise AugworthError(f"{path} does not exist. Put the recordings there, or correct the op's `path`.")
    files = dict(sorted(walk(path))) if path.is_dir() else {path.name: str(path)}
    if not files:
        raise AugworthError(f"{path} holds no sound files. Add some, or correct the op's `path`.")
    return files


def _is_intact(recordings: Recordings) -> bool:
    if not recordings.marker.exists():
        return False
    try:
        for number, length in enumerate(recordings.attributes.lengths):
            recordings.read(number, 0, length)
    except DamagedError:
        return False
    return True


def _write(recordings: Recordings, files: list[str], sample_rate: int, workers: int) -> None:
    chunked, failures = RecordingAttributes(lengths=[0]).array, list[str]()

    def write(number: int) -> int:
        try:
            wave = read_whole(files[number], sample_rate)
        except UnreadableError as error:
            failures.append(f"{files[number]}: {error}")
            return 0
        for chunk, start in enumerate(range(0, len(wave), RECORDING_CHUNK)):
            recordings.store.write(chunked, (number, chunk), wave[None, start : start + RECORDING_CHUNK])
        return len(wave)

    with ThreadPoolExecutor(workers) as pool:
        attributes = RecordingAttributes(lengths=list(pool.map(write, range(len(files)))))
    if failures:
        lines = "\n  ".join(sorted(failures))
        raise AugworthError(f"These recordings cannot be used:\n  {lines}\nRemove or replace them.")
    recordings.store.declare(attributes.array)
    recordings.store.write_attributes(attributes.model_dump())


def _refuse_held_out(waveforms: Waveforms, recordings: Recordings, files: list[str]) -> None:
    """Raises if a recording begins with a held-out clip, whatever its name, format and level."""
    base, sound = waveforms.base, waveforms.attributes.sound
    held_out = {split: base.sources(split) for split in base.attributes.facts.sizes if split != "train"}
    at_once, leaks = max(_COMPARED_BYTES // sound.form.nbytes, 1), list[str]()
    for first in range(0, len(files), at_once):
        starts = np.zeros((min(at_once, len(files) - first), sound.length), np.float32)
        for number, start in enumerate(starts, first):
            wave = recordings.read(number, 0, sound.length)
            start[: len(wave)] = wave
        openings = _Openings(starts)
        for split, sources in held_out.items():
            for rows in waveforms.blocks(len(sources)):
                pairs = np.argwhere(openings.begin_with(waveforms.take(split, rows), sound.n_fft))
                leaks += [f"{files[first + number]} (as {sources[rows[clip]]})" for number, clip in pairs]
    if leaks:
        raise AugworthError(
            f"Held-out clips would reach training as recordings: {listed(sorted(leaks))}. Remove them from the "
            "op's `path`. Under folds every clip of the dataset is held out once."
        )


class _Openings:
    """The first samples of some recordings, as (recording, step)."""

    def __init__(self, waves: np.ndarray) -> None:
        self._waves = waves
        self._sums, self._squares = (np.cumsum(each, axis=1, dtype=float) for each in (waves, waves**2))

    def begin_with(self, clips: np.ndarray, shortest: int) -> np.ndarray:
        """As (recording, clip): whether they correlate over the clip's own length, without its padding."""
        steps = clips.shape[1]
        lengths = np.maximum(steps - (clips[:, ::-1] != 0).argmax(axis=1), shortest)
        means = clips.sum(axis=1, dtype=float) / lengths
        centred = np.where(np.arange(steps) < lengths[:, None], clips - means[:, None], 0).astype(np.float32)
        sums, squares = self._sums[:, lengths - 1], self._squares[:, lengths - 1]
        norms = np.sqrt((1 + _CONSTANT) * squares - sums**2 / lengths) * np.linalg.norm(centred, axis=1)
        return np.asarray(np.abs(self._waves @ centred.T) > _SAME_SOUND * norms)
