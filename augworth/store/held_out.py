"""What the statistics must know about a base store's held-out samples, in a file that travels with the records."""

import zipfile
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from augworth.errors import DamagedError
from augworth.store.files import atomic_write, check_version

FORMAT_VERSION = 1


@dataclass(frozen=True)
class HeldOutSplit:
    """The samples of `test` or `val`, in the order of a run record's predictions."""

    label: np.ndarray
    unit: np.ndarray
    """Samples that share a number are not independent: one group, or copies. Folds share no number."""
    copy: np.ndarray
    """Whether training, or for `test` also `val`, holds a copy of the sample."""


@dataclass(frozen=True)
class HeldOut:
    """The held-out splits of one base store. It holds no pixel and no name."""

    splits: dict[str, HeldOutSplit]
    train_counts: np.ndarray
    """Training samples per class."""
    official: bool
    """A built-in dataset, which is scored whole: its copies are only counted."""


def write_held_out(path: Path, held_out: HeldOut) -> None:
    arrays = {
        f"{name}_{field.name}": getattr(split, field.name)
        for name, split in held_out.splits.items()
        for field in fields(split)
    }
    with atomic_write(path, durable=True) as file:
        np.savez_compressed(
            file,
            format_version=FORMAT_VERSION,
            splits=list(held_out.splits),
            train_counts=held_out.train_counts,
            official=held_out.official,
            **arrays,
        )


def read_held_out(path: Path) -> HeldOut:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            check_version(path, int(arrays["format_version"]), FORMAT_VERSION)
            splits = {
                name: HeldOutSplit(*(arrays[f"{name}_{field.name}"] for field in fields(HeldOutSplit)))
                for name in arrays["splits"].tolist()
            }
            return HeldOut(splits, arrays["train_counts"], bool(arrays["official"]))
    except (FileNotFoundError, KeyError, ValueError, EOFError, zipfile.BadZipFile):
        raise DamagedError(
            f"{path} is missing or damaged. Delete it, and the next call makes it again."
        ) from None
