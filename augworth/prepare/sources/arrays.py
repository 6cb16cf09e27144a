"""A user's own arrays of images or points, in an `.npz`."""

import zipfile
import zlib
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from augworth.errors import AugworthError
from augworth.prepare.contents import SPLITS, Contents, rows
from augworth.prepare.dataset import Dataset
from augworth.prepare.files import DataPath
from augworth.prepare.fingerprint import fingerprint
from augworth.store.base import SampleFormat


class ArraysDataset(Dataset):
    """A dataset whose samples and labels are arrays in one `.npz`."""

    type: Literal["arrays"] = Field("arrays", description="Images or points that are already arrays.")
    path: DataPath = Field(
        description="An `.npz` with x_train, y_train, x_test, y_test and optionally x_val, y_val."
    )

    def missing(self) -> str | None:
        if self.path.is_file():
            return None
        return f"{self.path} is not a file. Save the arrays there with `numpy.savez`, or correct `path`."

    def fingerprint(self, cache: Path) -> str:
        return fingerprint(self.path, {"arrays": str(self.path)}, cache)

    def contents(self, notes: Path) -> Contents:
        arrays = self._load()
        splits = [split for split in SPLITS if f"x_{split}" in arrays or f"y_{split}" in arrays]
        held_out = "val" if splits[-1:] == ["val"] else "test"
        needed = dict.fromkeys(f"{axis}_{split}" for split in ("train", held_out, *splits) for axis in "xy")
        if absent := [name for name in needed if name not in arrays]:
            raise AugworthError(
                f"{self.path} has no {', '.join(absent)}. Pass them to `numpy.savez` by name."
            )
        inputs = [arrays[f"x_{split}"] for split in splits]
        if len({_is_unit_scale(x) for x in inputs if x.ndim > 2 and x.size}) > 1:
            raise AugworthError(f"{self.path}: only some splits run from 0 to 1. Save all on one scale.")
        samples, shapes = [], {}
        for split in splits:
            x = self._inputs(f"x_{split}", arrays[f"x_{split}"])
            y = self._labels(f"y_{split}", arrays[f"y_{split}"], len(x))
            shapes[f"x_{split}"] = x.shape[1:]
            stored_as = "test" if split == held_out else split
            samples += [sample._replace(split=stored_as) for sample in rows(split, x, y)]
        shape, *others = set(shapes.values())
        if others:
            raise AugworthError(f"{self.path}: samples must have one shape, but they have {shapes}.")
        contents = Contents(
            SampleFormat(kind="points" if len(shape) == 1 else "image", shape=shape, view=shape), samples
        )
        if len(contents.classes) < 2:
            raise AugworthError(f"{self.path}: all labels are {contents.classes[0]}. It takes two classes.")
        return contents

    def _load(self) -> dict[str, np.ndarray]:
        names = [f"{axis}_{split}" for split in SPLITS for axis in "xy"]
        try:
            with self.path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                return {name: arrays[name] for name in names if name in arrays}
        except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise AugworthError(
                f"{self.path} is not an `.npz` of plain arrays ({error}). "
                "Save numbers or strings, not objects, with `numpy.savez`."
            ) from None

    def _inputs(self, name: str, x: np.ndarray) -> np.ndarray:
        where = f"{self.path}: {name}"
        if x.dtype.kind not in "biuf" or not x.size or x.ndim not in (2, 3, 4):
            raise AugworthError(
                f"{where} is {x.dtype} of shape {x.shape}. It must hold numbers: points as "
                "(sample, feature), or images as (sample, height, width) with or without a channel axis."
            )
        if x.ndim == 2:
            with np.errstate(over="ignore"):
                x = x.astype(np.float32)
        if x.dtype.kind == "f" and not np.isfinite(x).all():
            row = np.argwhere(~np.isfinite(x))[0, 0]
            raise AugworthError(f"{where}[{row}] is not finite in float32. Replace or remove such values.")
        return x if x.ndim == 2 else _images(where, x)

    def _labels(self, name: str, y: np.ndarray, count: int) -> np.ndarray:
        if y.shape not in ((count,), (count, 1)):
            raise AugworthError(
                f"{self.path}: {name} has shape {y.shape}. It needs a label for each of {count} samples."
            )
        if y.dtype.kind in "US":
            return np.char.decode(y.ravel(), errors="replace") if y.dtype.kind == "S" else y.ravel()
        if y.dtype.kind not in "biuf" or not np.isfinite(y).all() or (y != y.astype(np.int64)).any():
            raise AugworthError(f"{self.path}: {name} must hold class names or whole numbers.")
        return y.ravel().astype(np.int64)


def _is_unit_scale(x: np.ndarray) -> bool:
    return x.dtype.kind in "bf" and bool(0 <= x.min() <= x.max() <= 1)


def _images(where: str, x: np.ndarray) -> np.ndarray:
    if x.ndim == 3:
        x = x[..., None]
    if x.shape[-1] not in (1, 3):
        raise AugworthError(
            f"{where} has shape {x.shape}, but the last axis must be 1 or 3 channels. "
            "For channels first, save `x.transpose(0, 2, 3, 1)`."
        )
    if _is_unit_scale(x):
        return np.rint(x * np.float32(255)).astype(np.uint8)
    low, high = x.min(), x.max()
    if x.dtype == np.uint8 or (0 <= low <= high <= 255 and (x == x.astype(np.uint8)).all()):
        return x.astype(np.uint8, copy=False)
    raise AugworthError(
        f"{where} runs from {low:g} to {high:g}. "
        "Save images as whole numbers from 0 to 255 or as floats from 0 to 1, without normalising them."
    )
