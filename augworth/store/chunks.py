"""A Zarr v3 group whose every chunk is listed, with its checksum, in a manifest.

Zarr reads a missing chunk as zeros and cannot tell an altered one, so augworth moves the chunk
files itself. They are uncompressed: Zstd saves 3.5% on photographs and slows both directions.
"""

import json
import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock

from augworth.errors import AugworthError, DamagedError
from augworth.store.files import atomic_write, check_version, write_text

TEXT = "string"
Index = tuple[int, ...]

_ENTRY = re.compile(r"^([0-9a-f]{32})  ([\w.]+/c(?:\.\d+)+)$", re.MULTILINE)


@dataclass(frozen=True)
class ArrayLayout:
    """The name, shape and chunking of one array of a store. `dtype` is a NumPy name, or `TEXT`."""

    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    chunk: tuple[int, ...]
    dtype: str

    def key(self, index: Index) -> str:
        """The chunk's file. Trailing axes that `index` leaves out are taken as 0."""
        padded = (*index, *[0] * (len(self.shape) - len(index)))
        return f"{self.name}/c.{'.'.join(map(str, padded))}"

    def indices(self) -> list[Index]:
        return list(np.ndindex(*(math.ceil(n / c) for n, c in zip(self.shape, self.chunk, strict=True))))

    def extent(self, index: Index) -> tuple[slice, ...]:
        """The part of a chunk that holds data: Zarr pads the last one."""
        return tuple(slice(n - i * c) for i, n, c in zip(index, self.shape, self.chunk, strict=False))


class Store:
    """A folder of arrays, read and written a checked chunk at a time. Many processes may write to it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # A subgroup, because Zarr warns about loose files beside the arrays.
        self._manifest = path / "manifest" / "xxh128.txt"
        self._checksums: dict[str, str] = {}

    @cached_property
    def lock(self) -> FileLock:
        return FileLock(self._manifest.with_name("lock"))

    def read_attributes(self, kind: str, version: int) -> dict[str, Any]:
        """The root's attributes. `kind` is what the `format` attribute must say."""
        attributes: dict[str, Any] = self._read_node("").get("attributes", {})
        if attributes.get("format") != kind:
            raise AugworthError(f"{self.path} is not an {kind}.")
        check_version(self.path, attributes["format_version"], version)
        return attributes

    def write_attributes(self, attributes: dict[str, Any]) -> None:
        self._write_node("manifest", {"node_type": "group"})
        self._write_node("", {"node_type": "group", "attributes": attributes})

    def array(self, name: str) -> ArrayLayout:
        node = self._read_node(name)
        chunk = node["chunk_grid"]["configuration"]["chunk_shape"]
        dims, shape = node["dimension_names"], node["shape"]
        return ArrayLayout(name, tuple(dims), tuple(shape), tuple(chunk), node["data_type"])

    def declare(self, array: ArrayLayout) -> None:
        """Make the array visible to Zarr readers, once its chunks are written."""
        text = array.dtype == TEXT
        codec = {
            "name": "vlen-utf8" if text else "bytes",
            "configuration": {} if text else {"endian": "little"},
        }
        node = {
            "node_type": "array",
            "shape": array.shape,
            "data_type": array.dtype,
            "dimension_names": array.dims,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": array.chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": "" if text else np.zeros((), array.dtype).item(),
            "codecs": [codec],
        }
        self._write_node(array.name, node)

    def write(self, array: ArrayLayout, index: Index, values: np.ndarray) -> None:
        """Write one chunk and list it. `values` has the array's rank, and may be short at the array's end."""
        content = _encode(array, values)
        key, checksum = array.key(index), xxhash.xxh3_128_hexdigest(content)
        with atomic_write(self.path / key) as file:
            file.write(content)
        self._manifest.parent.mkdir(exist_ok=True)
        with self.lock, self._manifest.open("a+b") as manifest:
            # A writer that was killed may have left half a line.
            manifest.seek(max(manifest.tell() - 1, 0))
            gap = b"" if manifest.read(1) in (b"", b"\n") else b"\n"
            manifest.write(gap + f"{checksum}  {key}\n".encode())
        self._checksums[key] = checksum

    def read(
        self, array: ArrayLayout, index: Index, *, mapped: bool = False, into: np.ndarray | None = None
    ) -> np.ndarray:
        """One chunk, checked against the manifest. `mapped` shares the page cache; `into` is a chunk to fill."""
        key = array.key(index)
        file = self.path / key
        try:
            if into is not None:
                content = into.reshape(-1).view(np.uint8)
                with file.open("rb") as opened:
                    content = content[: opened.readinto(content.data)]
            elif mapped:
                content = np.asarray(np.memmap(file, np.uint8, "c"))
            else:
                content = np.fromfile(file, np.uint8)
        except (FileNotFoundError, ValueError):
            raise DamagedError(f"{file} is missing or empty.") from None
        checksum = xxhash.xxh3_128_hexdigest(content.data)
        if checksum != self._checksums.get(key) and checksum != self.listed().get(key):
            raise DamagedError(f"{file} does not match its checksum.")
        return _decode(array, content)[array.extent(index)]

    def intact(self, array: ArrayLayout, index: Index) -> bool:
        try:
            self.read(array, index)
        except DamagedError:
            return False
        return True

    def listed(self) -> dict[str, str]:
        """The manifest as it is now: each finished chunk's checksum. A later line replaces an earlier."""
        text = self._manifest.read_text("latin-1") if self._manifest.exists() else ""
        self._checksums = {key: checksum for checksum, key in _ENTRY.findall(text)}
        return self._checksums

    def _read_node(self, name: str) -> dict[str, Any]:
        file = self.path / name / "zarr.json"
        try:
            node: dict[str, Any] = json.loads(file.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise DamagedError(f"{file} is missing or unreadable.") from None
        return node

    def _write_node(self, name: str, node: dict[str, Any]) -> None:
        write_text(self.path / name / "zarr.json", json.dumps({"zarr_format": 3, **node}))


def _encode(array: ArrayLayout, values: np.ndarray) -> bytes | memoryview:
    if values.shape != array.chunk:
        padded = (
            np.full(array.chunk, "", object) if array.dtype == TEXT else np.zeros(array.chunk, array.dtype)
        )
        padded[tuple(map(slice, values.shape))] = values
        values = padded
    if array.dtype == TEXT:
        from numcodecs import VLenUTF8

        return bytes(VLenUTF8().encode(values.astype(object)))
    return np.ascontiguousarray(values, array.dtype).reshape(-1).view(np.uint8).data


def _decode(array: ArrayLayout, content: np.ndarray) -> np.ndarray:
    if array.dtype == TEXT:
        from numcodecs import VLenUTF8

        return np.asarray(VLenUTF8().decode(content)).reshape(array.chunk)
    return content.view(array.dtype).reshape(array.chunk)
