"""Embeddings on disk, found by a hash of the pixels that they were made from.

The file is SQLite's, which gives an index that needs no memory, and transactions that survive a kill and
keep jobs apart. It is only a cache: whatever cannot be read is embedded again.
"""

import logging
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import xxhash

from augworth.pool.layout import RESERVE_BYTES

log = logging.getLogger(__name__)

ROW_BYTES = 140
"""What an embedding takes on disk beside its own bytes, about."""

_BUSY_SECONDS = 60
# A default page of 4 kB would hold a single embedding of 2 kB. Checksums stand in for syncing.
_SET_UP = """
PRAGMA page_size = 1024;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS embeddings (key BLOB UNIQUE, checksum BLOB, embedding BLOB);
"""
_SELECT = "SELECT CAST(checksum AS BLOB), CAST(embedding AS BLOB) FROM embeddings WHERE key = ?"


class EmbeddingCache:
    """One backbone's embeddings, as bytes by key. Many threads and processes may use it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._has_warned = False

    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Those that are there, and match their checksums."""
        found: dict[bytes, bytes] = {}
        with self._going_on_without(), self._transaction() as database:
            for key in keys:
                checksum, embedding = database.execute(_SELECT, (key,)).fetchone() or (None, None)
                if embedding and checksum == _checksum(key, embedding):
                    found[key] = embedding
        return found

    def write(self, embeddings: Mapping[bytes, bytes]) -> None:
        """Unless the disk is nearly full."""
        rows = [(key, _checksum(key, embedding), embedding) for key, embedding in embeddings.items()]
        with self._going_on_without(), self._transaction() as database:
            if shutil.disk_usage(self.path).free > RESERVE_BYTES:
                database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """On a connection of its own, so that the file may be deleted at any time."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=_BUSY_SECONDS)) as database, database:
            database.executescript(f"{_SET_UP} BEGIN;")
            yield database

    @contextmanager
    def _going_on_without(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                log.warning("%s is damaged. Embedding its images again.", self.path)
                self.path.unlink(missing_ok=True)
            elif not self._has_warned:
                log.warning("Cannot use %s (%s). Images are embedded again where needed.", self.path, error)
                self._has_warned = True


def _checksum(key: bytes, embedding: bytes) -> bytes:
    return xxhash.xxh3_64_digest(key + embedding)
