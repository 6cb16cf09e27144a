"""Files that appear whole or not at all, and the version check on opening them."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from augworth.errors import AugworthError


@contextmanager
def atomic_write(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """`durable` also survives a power cut; it is for what no checksum or rerun can bring back."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_text(path: Path, text: str, *, durable: bool = False) -> None:
    with atomic_write(path, durable=durable) as file:
        file.write(text.encode())


def sweep_partials(folder: Path) -> None:
    """Remove what killed writers left. One that is an hour old has no writer any more."""
    for partial in folder.glob(".*.partial"):
        with suppress(FileNotFoundError):
            if time.time() - partial.stat().st_mtime > 3600:
                partial.unlink()


def check_version(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise AugworthError(
            f"{path} has format version {found}, but this augworth reads up to {supported}. Upgrade augworth."
        )
