"""Checkpoints and baselines' final weights: versioned, checked, and loaded without running code."""

import logging
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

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
    """None if there is nothing whole to go on from."""
    if not path.exists():
        return None
    try:
        # Torch writes CRCs but does not check them.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        state: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, ValueError, EOFError):
        log.warning("%s is damaged. Training that run again from the start.", path)
        return None
    check_version(path, state["format_version"], FORMAT_VERSION)
    return state if state["id"] == run_id else None
