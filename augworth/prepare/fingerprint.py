"""A hash of files' names and contents, which is cheap to take again while they are untouched."""

import hashlib
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from augworth.errors import AugworthError
from augworth.prepare.contents import notify
from augworth.prepare.download import Download
from augworth.prepare.memo import recall, remember
from augworth.store.identity import digest

UNREADABLE = "unreadable"

# Some file systems stamp whole seconds, so a file this young could change and keep its stamp.
SETTLE_SECONDS = 2.0
SLOW_BYTES = 2 * 10**9
SLOW_FILES = 50_000
THREADS = 8

new_md5 = partial(hashlib.md5, usedforsecurity=False)


class ChangedError(AugworthError):
    """Raw files are no longer those that the work was planned from."""

    def __str__(self) -> str:
        return (
            "The dataset's raw files have changed since this call began, so nothing read from them was kept. "
            "Run it again once nothing writes to them."
        )


class FileStamp(NamedTuple):
    """A file's size and times, which every write changes."""

    size: int
    modified: int
    changed: int


def fingerprint(root: Path, files: Mapping[str, str], cache: Path) -> str:
    """A hash of `files`, which maps relative names to paths. Only files whose stamp is new are read."""
    stamp = stamp_files(files.values())
    listing = xxhash.xxh3_128("\0".join([stamp, *files, *files.values()]).encode(errors="backslashreplace"))
    # A shortcut past the table of sums, which takes seconds to load for ImageNet.
    shortcut = cache / f"fingerprint-{listing.hexdigest()}.memo"
    result: str | None = recall(shortcut)
    if result is None:
        sums, settled = _sums(root, {path: _stamp(path) for path in files.values()}, cache)
        result = digest(sorted((name, sums[path]) for name, path in files.items()))
        if settled and stamp_files(files.values()) == stamp:
            remember(shortcut, result)
    return result


def release_fingerprint(release: list[Download], cache: Path) -> str:
    """A hash of the published sums, so the same before and after a download. Files must match them."""
    present = {str(item.path): item for item in release if item.path.exists()}
    sums = file_sums(release[0].path.parent, present, cache)
    for path, item in present.items():
        item.check(sums[path])
    return digest(sorted(item.md5 for item in release))


def file_sums(root: Path, paths: Iterable[str], cache: Path) -> dict[str, str]:
    """Each file's md5 sum. Only files whose stamp is new are read."""
    return _sums(root, {path: _stamp(path) for path in paths}, cache)[0]


def stamp_files(paths: Iterable[str]) -> str:
    """A hash of the files' sizes and times, which any write to one of them changes."""
    numbers = itertools.chain.from_iterable(map(_stamp, paths))
    return xxhash.xxh3_128_hexdigest(np.fromiter(numbers, np.int64).data)


@contextmanager
def unchanged(paths: list[str]) -> Iterator[None]:
    """Raise a ChangedError at the end if one of the files was written to meanwhile."""
    before = stamp_files(paths)
    yield
    if stamp_files(paths) != before:
        raise ChangedError


def memo_while_untouched(file: Path, compute: Callable[[], tuple[Any, list[str], list[str]]]) -> Any:
    """A value that is worked out again only when what it came from has changed.

    `compute` returns the value, the files that it read and the folders that it listed.
    """
    known = recall(file)
    if known and _state(known["files"], known["folders"]) == known["state"]:
        return known["value"]
    horizon = time.time_ns() - SETTLE_SECONDS * 1e9
    value, files, folders = compute()
    state = _state(files, folders)
    # Taken after the state, this shows that the state is the one that `compute` saw.
    last_change = max((_stamp(path).changed for path in files + folders), default=0)
    if files and last_change < horizon:
        remember(file, {"value": value, "files": files, "folders": folders, "state": state})
    return value


def _state(files: list[str], folders: list[str]) -> str:
    # By their names, because on some mounts a new file leaves its folder's times alone.
    names = xxhash.xxh3_128()
    for folder in folders:
        with suppress(OSError):
            names.update(os.fsencode("/".join([folder, *sorted(os.listdir(folder)), "\0"])))  # noqa: PTH208
    return stamp_files(files) + names.hexdigest()


def _stamp(path: str) -> FileStamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (building a Path would take longer than the call)
    except OSError:
        return FileStamp(0, 0, 0)
    return FileStamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _sums(root: Path, stamps: dict[str, FileStamp], cache: Path) -> tuple[dict[str, str], bool]:
    """Each path's md5 sum, and whether all of them may be trusted for as long as the stamps hold."""
    table = cache / f"md5-{digest(str(root.absolute()))}.memo"
    known = recall(table) or {}
    sums = {path: known[path][0] for path in stamps if tuple(known.get(path, ())[1:]) == stamps[path]}
    new = [path for path in stamps if path not in sums]
    size = sum(stamps[path].size for path in new)
    if size > SLOW_BYTES or len(new) > SLOW_FILES:
        notify(f"Reading {len(new):,} files ({size / 1e9:.1f} GB) of {root} once, to notice later changes.")
    horizon = time.time_ns() - SETTLE_SECONDS * 1e9
    with ThreadPoolExecutor(THREADS) as pool:
        for share in pool.map(_hash_files, (new[first::THREADS] for first in range(THREADS))):
            sums |= share
    settled = [path for path in new if stamps[path].changed < horizon and sums[path] != UNREADABLE]
    if settled:
        remember(table, known | {path: [sums[path], *stamps[path]] for path in settled})
    return sums, len(settled) == len(new)


def _hash_files(paths: list[str]) -> dict[str, str]:
    sums = {}
    for path in paths:
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                sums[path] = hashlib.file_digest(file, new_md5).hexdigest()
        except OSError:
            # Prepare names it later, together with the files that do not decode.
            sums[path] = UNREADABLE
    return sums
