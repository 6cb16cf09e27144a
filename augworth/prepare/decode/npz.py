"""Reading an `.npz` one array at a time, or only its headers."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from augworth.errors import AugworthError


class ArrayHeader(NamedTuple):
    """What is known of an array without reading it."""

    shape: tuple[int, ...]
    dtype: np.dtype


def read_headers(path: Path) -> dict[str, ArrayHeader]:
    """Each array's shape and type, by its name."""
    headers = {}
    with _opened(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy") and not member.startswith("__MACOSX"):
                with archive.open(member) as file:
                    version = npy.read_magic(file)
                    read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
                    shape, _, dtype = read(file)
                headers[member.removesuffix(".npy")] = ArrayHeader(shape, dtype)
    return headers


def read_array(path: Path, name: str) -> np.ndarray:
    with _opened(path) as archive, archive.open(f"{name}.npy") as file:
        return npy.read_array(file, allow_pickle=False)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise AugworthError(
            f"{path} is not a whole `.npz` of plain arrays ({error}). "
            "Save the samples and their labels with `numpy.savez(path, x=..., y=...)`."
        ) from None
