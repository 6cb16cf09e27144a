"""Samples that were dear to make, kept in a file that only grows."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import xxhash
from filelock import FileLock

_KEY_BYTES, _CHECKSUM_BYTES = 16, 8
_PIECE_SECONDS = 1
"""Pieces grow until they take this long, so a kill wastes little and a quick `make` is called seldom."""


def kept_folder(results: Path, name: str) -> Path:
    return results / "kept" / name


class KeptSamples:
    """Samples of one shape, each found by a key and made only once, whichever process asks first.

    The file is a row of entries: a hash of the key, a checksum, and the values. A later entry replaces an earlier.
    """

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: str) -> None:
        self.path, self._shape, self._dtype = path, shape, dtype
        self._entry_bytes = _KEY_BYTES + _CHECKSUM_BYTES + math.prod(shape) * np.dtype(dtype).itemsize
        self._offsets: dict[bytes, int] = {}
        self._indexed_bytes = 0
        self._lock = threading.Lock()

    def get(
        self, keys: Sequence[str], make: Callable[[np.ndarray], np.ndarray], *, multiple: int
    ) -> np.ndarray:
        """The sample of each key. `make` is given the positions of some that are missing, a `multiple` at a time."""
        out = np.empty((len(keys), *self._shape), self._dtype)
        if not len(self.read_into(out, keys)):
            return out
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            for piece in _timed_pieces(self.read_into(out, keys), multiple):
                out[piece] = make(piece)
                self._append([keys[position] for position in piece], out[piece])
        return out

    def read_into(self, out: np.ndarray, keys: Sequence[str]) -> np.ndarray:
        """Fill in the samples that are kept and intact, and give the positions of the others."""
        if not keys or not self.path.exists():
            return np.arange(len(keys))
        missing = []
        with self._lock, self.path.open("rb", buffering=0) as file:
            self._index(file.fileno())
            for position, hashed in enumerate(map(_hashed, keys)):
                offset = self._offsets.get(hashed)
                entry = b"" if offset is None else os.pread(file.fileno(), self._entry_bytes, offset)
                values = entry[_KEY_BYTES + _CHECKSUM_BYTES :]
                if entry.startswith(_header(hashed, values)):
                    out[position] = np.frombuffer(values, self._dtype).reshape(self._shape)
                else:
                    missing.append(position)
        return np.array(missing, int)

    def _index(self, descriptor: int) -> None:
        end = self._whole_bytes(os.fstat(descriptor).st_size)
        for offset in range(self._indexed_bytes, end, self._entry_bytes):
            self._offsets[os.pread(descriptor, _KEY_BYTES, offset)] = offset
        self._indexed_bytes = end

    def _append(self, keys: list[str], samples: np.ndarray) -> None:
        with self.path.open("ab") as file:
            # A writer that was killed may have left half an entry.
            file.truncate(self._whole_bytes(file.tell()))
            for key, sample in zip(keys, samples, strict=True):
                values = sample.tobytes()
                file.write(_header(_hashed(key), values) + values)

    def _whole_bytes(self, size: int) -> int:
        return size - size % self._entry_bytes


def _hashed(key: str) -> bytes:
    return xxhash.xxh3_128_digest(key.encode())


def _header(hashed: bytes, values: bytes) -> bytes:
    return hashed + xxhash.xxh3_64_digest(values)


def _timed_pieces(positions: np.ndarray, multiple: int) -> Iterator[np.ndarray]:
    """`positions` in pieces, which double while the caller takes little time over one."""
    size = multiple
    while len(positions):
        started = time.monotonic()
        yield positions[:size]
        positions = positions[size:]
        if time.monotonic() - started < _PIECE_SECONDS / 2:
            size *= 2
