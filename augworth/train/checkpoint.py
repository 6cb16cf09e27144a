"""Checkpoints and baselines' final weights: versioned, checked, and loaded without running code."""

import errno
import logging
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from augworth.errors import AugworthError
from augworth.store.files import atomic_write, check_version

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


def save(path: Path, run_id: str, state: dict[str, Any]) -> None:
    with atomic_write(path, durable=True) as file:
        try:
            torch.save({"format_version": FORMAT_VERSION, "id": run_id, **state}, file)
        except RuntimeError as error:
            # Torch buries a full disk under a complaint about its archive.
            raise error.__context__ or error from None


def load(path: Path, run_id: str) -> dict[str, Any] | None:
    """The run's saved state, or None if there is nothing whole to go on from."""
    if not path.exists():
        return None
    if not _is_intact(path):
        log.warning("%s is damaged. Training that run again from the start.", path)
        return None
    try:
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError) as error:
        # It may be only a lack of memory, which must not cost the run.
        raise AugworthError(
            f"Cannot load {path}. Delete it to train that run from the start. {error}"
        ) from error
    check_version(path, state["format_version"], FORMAT_VERSION)
    return state if state["id"] == run_id else None


def _is_intact(path: Path) -> bool:
    """Whether the archive matches its CRCs, which torch writes but does not check."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return archive.testzip() is None
        except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            return False
