"""Memory that a worker shares with its parent. A pipe would take longer over a sample than a simple transform."""

import functools
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

_SMALLEST_BYTES = 2**22

_idle: list[Path] = []
_open: list[IO[bytes]] = []


class Exchange(NamedTuple):
    """A mapped file that holds samples, and after them their variants."""

    file: Path
    given: tuple[int, ...]
    made: tuple[int, ...]
    dtype: str

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        values = _mapped(self.file).view(self.dtype)
        middle = math.prod(self.given)
        return values[:middle].reshape(self.given), values[middle:][: math.prod(self.made)].reshape(self.made)


@contextmanager
def lent(given: tuple[int, ...], made: tuple[int, ...], dtype: np.dtype) -> Iterator[Exchange]:
    """Files are used again, as fresh memory costs more than filling it."""
    nbytes = (math.prod(given) + math.prod(made)) * dtype.itemsize
    try:
        file = _idle.pop()
    except IndexError:
        file = _new_file(nbytes)
    if len(_mapped(file)) < nbytes:
        file = _new_file(nbytes)
    yield Exchange(file, given, made, dtype.str)
    # Not after an error or an interrupt, when a worker may still be writing to it.
    _idle.append(file)


def _new_file(nbytes: int) -> Path:
    """On Linux it has no name, so that a killed job leaves nothing behind."""
    is_linux = sys.platform == "linux"
    file = (tempfile.TemporaryFile if is_linux else tempfile.NamedTemporaryFile)()
    # Never closed, as workers know it by its number.
    _open.append(file)
    # Written out, so that a full disk is an error here and not a crash later.
    file.write(bytes(math.ceil(nbytes / _SMALLEST_BYTES) * _SMALLEST_BYTES))
    file.flush()
    return Path(f"/proc/{os.getpid()}/fd/{file.fileno()}" if is_linux else file.name)


@functools.lru_cache(maxsize=256)
def _mapped(file: Path) -> np.ndarray:
    return np.asarray(np.memmap(file, np.uint8, "r+"))


# A forked child, such as a DataLoader's worker that reads a pool, must not write to its parent's files.
os.register_at_fork(after_in_child=_idle.clear)
