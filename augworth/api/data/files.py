"""Data on disk: a folder of images or of sound, a label list, or an `.npz`."""

import os
import statistics
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from augworth.api.defaults import image_size
from augworth.api.keys import checked
from augworth.errors import AugworthError
from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.image_files import read_image
from augworth.prepare.decode.spot_checks import some_samples
from augworth.prepare.decode.waveform import clip_length
from augworth.prepare.listing.folders import split_folders
from augworth.prepare.sources.image_folder import ImageFolder
from augworth.store.identity import digest, slug

_LOOKED_AT = 9
_LISTING_KEYS = ("path", "labels", "columns", "subfolders", "classes")
# A JPEG may shrink to this while it is measured.
_LARGEST_SIDE = 256


def from_files(path: Path, test: Path | None, keys: dict[str, Any], side: int, store: Path) -> dict[str, Any]:
    """The dataset's entry. Large images get `side` unless `keys` has a size. `store` takes links to two folders."""
    for each in filter(None, [path, test]):
        if not each.exists():
            raise AugworthError(
                f"There is no {each}. Give a folder of images or sound, a label list or an .npz."
            )
    if path.suffix.lower() == ".npz" and test is None:
        return {"type": "arrays", "path": str(path)} | keys
    entry = _place(path, test, store) | keys
    if isinstance(entry.get("labels"), str | Path) and Path(entry["labels"]).is_file():
        entry["labels"] = os.path.abspath(entry["labels"])  # noqa: PTH100 (`resolve` would follow links)
    if "type" in entry and entry["type"] != "image_folder":
        return entry
    listing_keys = {key: entry[key] for key in _LISTING_KEYS if key in entry}
    folder = checked(ImageFolder, listing_keys | {"size": 1})
    folder.require_data()
    files = [sample.location for sample in some_samples(folder.checked_listing().samples, _LOOKED_AT)]
    sizes = _readable(lambda file: read_image(file, _LARGEST_SIDE).upright_size, files)
    if len(sizes) <= len(files) / 2 and len(_readable(clip_length, files)) > len(sizes):
        return {"type": "audio_folder"} | entry
    shortest = statistics.median_low(map(min, sizes)) if sizes else side
    return {"type": "image_folder", "size": image_size(shortest, side)} | entry


def _place(path: Path, test: Path | None, store: Path) -> dict[str, Any]:
    if test is None:
        return {"path": str(path)} if path.is_dir() else {"path": str(path.parent), "labels": str(path)}
    if path.is_dir() and test.is_dir():
        return {"path": str(_joined(path, test, store))}
    if path.is_dir() or test.is_dir() or ".npz" in (path.suffix.lower(), test.suffix.lower()):
        raise AugworthError(
            f"{path} and {test} should be two folders or two label lists. An .npz holds its own test split, "
            "as x_test and y_test."
        )
    root = os.path.commonpath([path.parent, test.parent])
    return {"path": root, "labels": {"train": str(path), "test": str(test)}}


def _joined(train: Path, test: Path, store: Path) -> Path:
    """A folder that has these two as its splits."""
    if train.samefile(test):
        raise AugworthError(f"{test} is the training data too. Leave the test set out, and folds are used.")
    if split_folders(train.parent) in ({"train": train, name: test} for name in ("val", "test")):
        return train.parent
    folder = store / f"{slug(train.parent.name)}-{digest([str(train), str(test)])}"
    folder.mkdir(parents=True, exist_ok=True)
    for split, target in (("train", train), ("test", test)):
        with suppress(FileExistsError):
            (folder / split).symlink_to(target, target_is_directory=True)
    return folder


def _readable(read: Callable[[str], Any], files: list[str]) -> list[Any]:
    found = []
    for file in files:
        with suppress(UnreadableError):
            found.append(read(file))
    return found
