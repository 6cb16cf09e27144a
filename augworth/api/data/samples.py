"""Reading the samples and labels of a torch `Dataset`, or of anything else that has a length and an index."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

from augworth.errors import AugworthError
from augworth.prepare.decode.array_roles import USUAL_NAMES

LOOKED_AT = 64
_SAMPLE_KEYS = (*USUAL_NAMES["x"], "pixel_values")


class LabelledSamples:
    """One split of a user's data. `what` is its name in messages."""

    def __init__(self, data: Any, what: str) -> None:
        self.what = what
        if _is_torch(data, "DataLoader"):
            raise AugworthError(f"{what} is a DataLoader. Give its `.dataset`; augworth makes the batches.")
        if is_pair(data):
            if len(data[0]) != len(data[1]):
                raise AugworthError(f"{what} has {len(data[0]):,} samples and {len(data[1]):,} labels.")
            data = list(zip(data[0], as_array(data[1]), strict=True))
        elif _is_torch(data, "IterableDataset"):
            data = list(data)
        elif isinstance(data, Mapping) or {"dtype", "iloc"} & {*dir(data)} or not hasattr(data, "__len__"):
            raise AugworthError(
                f"{what} is a {type(data).__name__}. Give a folder, a torch Dataset or an (x, y) pair."
            )
        self._data = self._source = data
        while _is_torch(self._source, "Subset"):
            self._source = self._source.dataset
        if not len(data):
            raise AugworthError(f"{what} has no samples.")

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return map(self._read, range(len(self)))

    def some(self) -> list[Any]:
        """Samples from all over the data. It stops if they differ from one reading to the next."""
        rows = np.linspace(0, len(self) - 1, LOOKED_AT).round().astype(int).tolist()
        samples = [self._read(row)[0] for row in rows]
        for row, sample in zip(rows, samples, strict=True):
            if as_array(sample).tobytes() != as_array(self._read(row)[0]).tobytes():
                raise AugworthError(
                    f"{self.what} gave two different samples for index {row}, so it augments by itself, and the "
                    "baseline would be augmented too. Take the random steps out of its transform, and give them "
                    "under `augmentations`."
                )
        return samples

    def class_names(self) -> list[str] | None:
        """What its labels stand for, if it says so as torchvision's datasets do."""
        names = getattr(self._source, "classes", None)
        if not isinstance(names, list | tuple) or getattr(self._source, "target_transform", None):
            return None
        usable = all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)
        numbered = {name: number for number, name in enumerate(names)} if usable else None
        return (
            list(names) if numbered and getattr(self._source, "class_to_idx", numbered) == numbered else None
        )

    def normalisation(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The mean and standard deviation of a torchvision `Normalize` that ends its transform."""
        step = getattr(self._source, "transform", None)
        while steps := _steps(step):
            step = steps[-1]
        if type(step).__name__ != "Normalize" or not type(step).__module__.startswith("torchvision."):
            return None
        return as_array(vars(step)["mean"]).ravel(), as_array(vars(step)["std"]).ravel()

    def _read(self, row: int) -> tuple[Any, Any]:
        item = self._data[row]
        if isinstance(item, Mapping):
            item = [*_first(item, _SAMPLE_KEYS), *_first(item, USUAL_NAMES["label"])]
        if not isinstance(item, tuple | list) or len(item) < 2:
            raise AugworthError(
                f"{self.what} should give (sample, label) for an index, or a dict with `image` and `label`."
            )
        return item[0], item[1]


def is_pair(data: Any) -> bool:
    return (
        isinstance(data, tuple | list) and len(data) == 2 and all(hasattr(each, "__len__") for each in data)
    )


def as_array(value: Any) -> np.ndarray:
    if is_tensor(value):
        value = value.detach().cpu()
        # NumPy has no bfloat16.
        return np.asarray(value.float() if value.is_floating_point() and value.itemsize < 4 else value)
    if isinstance(value, Image.Image) and not value.mode.startswith(("I", "F")):
        grey = value.mode in ("1", "L")
        value = value.convert("RGBA" if value.has_transparency_data else "L" if grey else "RGB")
    return np.asarray(value)


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _is_torch(value: Any, name: str) -> bool:
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"].utils.data, name))


def _first(item: Mapping[str, Any], keys: Iterable[str]) -> list[Any]:
    return [item[key] for key in keys if key in item][:1]


def _steps(transform: Any) -> list[Any]:
    names = {kind.__name__ for kind in type(transform).__mro__}
    return list(transform.transforms if "Compose" in names else transform if "Sequential" in names else ())
