"""Keeping out of a base store whatever was decoded from raw files that changed meanwhile.

A store is named after its raw files as they were planned. While it is unfinished, a journal in it says
how those files were stamped when its chunks were written. No write leaves a file's stamp as it was, so
a later job can tell that the chunks are doubtful, even if their writer was killed before it noticed.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from augworth.errors import AugworthError
from augworth.prepare.dataset import Dataset
from augworth.prepare.fingerprint import ChangedError, stamp_files
from augworth.prepare.memo import recall, remember
from augworth.store.base import complete_marker
from augworth.store.chunks import Store

# Labels are written last, so a store that lists this chunk was once whole.
LABELS_CHUNK = "train_label/c.0"


def notes_folder(store: Path) -> Path:
    """Where a base store keeps its memos."""
    return complete_marker(store).with_name("notes")


def staging_folder(store: Path) -> Path:
    """Where spectrograms wait until the whole training split has given the bands' statistics."""
    return notes_folder(store) / "staging"


class RawData:
    """A dataset's raw files, at a moment when they were what `specs` were planned from."""

    def __init__(self, dataset: Dataset, specs: list[dict[str, Any]], cache: Path) -> None:
        if problem := dataset.missing():
            raise AugworthError(problem)
        self._dataset, self._specs, self._cache = dataset, specs, cache
        self._files = dataset.raw_files()
        self.stamp = stamp_files(self._files)
        self._check_specs()

    def check(self) -> None:
        """Raise a ChangedError unless they have stayed so."""
        if stamp_files(self._files) != self.stamp:
            raise ChangedError
        # This sees new files, and files so young that a write could leave their stamps alone.
        self._check_specs()

    def _check_specs(self) -> None:
        current = [info.spec for info in self._dataset.describe(self._cache)]
        if any(spec not in current for spec in self._specs):
            raise ChangedError


@contextmanager
def guarded(path: Path, raw: RawData) -> Iterator[None]:
    """Write chunks to the store at `path` inside this. They are kept only if `raw` stays as it is."""
    trusted = _open_journal(path, raw.stamp)
    try:
        try:
            yield
        except AugworthError:
            # A file that is being replaced may not decode, and the change is then the cause to name.
            raw.check()
            raise
        raw.check()
    except ChangedError:
        _discard(path, trusted)
        raise


def close_journal(path: Path) -> None:
    """Trust all of a store's chunks from now on."""
    _journal(path).unlink(missing_ok=True)


def _journal(path: Path) -> Path:
    return complete_marker(path).with_name("unfinished.memo")


def _open_journal(path: Path, stamp: str) -> dict[str, str]:
    """Discard the doubtful chunks. Returns the checksums of those from when the store was last whole."""
    store, file = Store(path), _journal(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    with store.lock:
        journal = recall(file)
        if journal is None:
            listed = store.listed()
            was_whole = LABELS_CHUNK in listed and not file.exists()
            journal = {"stamp": None, "trusted": listed if was_whole else {}}
        if journal["stamp"] != stamp:
            _discard(path, journal["trusted"])
            remember(file, journal | {"stamp": stamp})
    trusted: dict[str, str] = journal["trusted"]
    return trusted


def _discard(path: Path, trusted: dict[str, str]) -> None:
    for key, checksum in Store(path).listed().items():
        if trusted.get(key) != checksum:
            complete_marker(path).unlink(missing_ok=True)
            (path / key).unlink(missing_ok=True)
    # The notes of a store that was once whole date from then.
    shutil.rmtree(staging_folder(path) if trusted else notes_folder(path), ignore_errors=True)
