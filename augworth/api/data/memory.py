"""Data in memory is written to an `.npz`, which the pipeline reads as any other."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from augworth.api.code.paths import SampleForm
from augworth.api.data.samples import LabelledSamples, as_array, is_pair, is_tensor
from augworth.api.defaults import LARGEST_KEPT_SIDE, image_size
from augworth.api.keys import checked
from augworth.errors import AugworthError
from augworth.prepare.decode.array_samples import Layout, find_layout
from augworth.prepare.decode.images import ImageKeys
from augworth.prepare.decode.levels import BYTE_LEVELS, UNIT_LEVELS, PixelLevels
from augworth.prepare.decode.npz import ArrayHeader
from augworth.store.files import atomic_write
from augworth.store.identity import HASH_LENGTH

_FITTING_KEYS = ("size", "fit", "grey")
# Bicubic resizing overshoots black and white by less than this share of the range.
_OVERSHOOT = 0.25


def from_memory(
    train: Any, test: Any, groups: Any, keys: dict[str, Any], side: int, store: Path
) -> tuple[dict[str, Any], SampleForm]:
    """The dataset's entry, and how the data gives a sample. The file in `store` is named by its content."""
    given = {"train": train} | ({} if test is None else {"test": test})
    splits = {
        name: LabelledSamples(_with_rows(data), "The data" if name == "train" else "The test set")
        for name, data in given.items()
    }
    some = splits["train"].some()
    layout = _layout(some[0], keys)
    _check_columns([data[0] for data in given.values() if is_pair(data)])
    is_image = layout.form.kind == "image"
    image_keys = keys | {"size": keys.get("size") or _size(some, keys, side)} if is_image else None
    levels = _ImageReader(splits["train"], some, image_keys).levels if image_keys else None
    is_fitted = is_image and (keys.keys() & _FITTING_KEYS or max(layout.form.shape) > LARGEST_KEPT_SIDE)
    if not is_fitted and all(is_pair(data) and _is_one_array(data[0]) for data in given.values()):
        arrays = {name: (as_array(x), _column(y)) for name, (x, y) in given.items()}
    else:
        arrays = _read(splits, image_keys)
        if is_image:
            spent = {*_FITTING_KEYS, "channels_first", "black_level", "white_level"}
            keys = {key: value for key, value in keys.items() if key not in spent} | {"kind": "image"}
    columns = {"x": [x for x, _ in arrays.values()], "y": [y for _, y in arrays.values()]}
    if groups is not None:
        columns["group"] = _groups(groups, [len(x) for x in columns["x"]])
    named = {
        role if test is None else f"{role}_{split}": values[number]
        for number, split in enumerate(arrays)
        for role, values in columns.items()
    }
    return {"type": "arrays", "path": str(_write(named, store))} | keys, _form(some[0], layout, levels)


def _check_columns(tables: list[Any]) -> None:
    if len({tuple(table.columns) for table in tables if hasattr(table, "iloc") and table.ndim == 2}) > 1:
        raise AugworthError(
            "The test set has other columns than the data, or another order. Make them equal."
        )


def _is_one_array(x: Any) -> bool:
    return hasattr(x, "shape") and not as_array(x).dtype.hasobject


def _with_rows(data: Any) -> Any:
    """Iterating over a DataFrame would give the names of its columns."""
    return (np.asarray(data[0]), data[1]) if is_pair(data) and hasattr(data[0], "iloc") else data


def _layout(sample: Any, keys: dict[str, Any]) -> Layout:
    values = as_array(sample)
    if isinstance(sample, Image.Image):
        return find_layout("", ArrayHeader((1, *values.shape[:2]), values.dtype), "image", None)
    header = ArrayHeader((1, *values.shape), values.dtype)
    return find_layout("A batch of one sample", header, keys.get("kind"), keys.get("channels_first"))


def _form(sample: Any, layout: Layout, levels: PixelLevels | None) -> SampleForm:
    if isinstance(sample, Image.Image):
        return SampleForm("pil")
    values, name = as_array(sample), "tensor" if is_tensor(sample) else "numpy"
    if layout.form.kind == "points":
        return SampleForm(name, SampleForm(name).usual_axis)
    axis = None if values.ndim < len(layout.form.shape) else 0 if layout.channels_first else -1
    if levels and (values.dtype.kind == "f" or levels != BYTE_LEVELS):
        return SampleForm(f"float_{name}", axis, levels)
    return SampleForm(name, axis)


def _size(some: list[Any], keys: dict[str, Any], side: int) -> int | tuple[int, ...]:
    """Images that all have one size keep it, unless it is that of a camera."""
    sizes = [_layout(sample, keys | {"kind": "image"}).form.shape[:2] for sample in some]
    if len(set(sizes)) == 1 and max(sizes[0]) <= LARGEST_KEPT_SIDE:
        return sizes[0]
    return image_size(statistics.median_low(map(min, sizes)), side)


def _read(
    splits: dict[str, LabelledSamples], image_keys: dict[str, Any] | None
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    names = [split.class_names() for split in splits.values()]
    images, labels = {}, []
    for name, split in splits.items():
        some = split.some()
        convert = _ImageReader(split, some, image_keys).stored if image_keys else as_array
        images[name], split_labels = zip(*((convert(x), as_array(y)) for x, y in split), strict=True)
        labels.append(_column(split_labels))
    if all(map(_are_named, labels, names)):
        labels = [np.array(own)[y] for y, own in zip(labels, names, strict=True)]
    shapes = {x.shape for samples in images.values() for x in samples}
    if len(shapes) > 1 and not image_keys:
        raise AugworthError(
            f"The samples have shapes from {min(shapes)} to {max(shapes)}. Cut or pad them to one."
        )
    # Beside colour images, grey ones get three channels too.
    stacks = (np.stack([np.broadcast_to(x, max(shapes)) for x in samples]) for samples in images.values())
    return dict(zip(splits, zip(stacks, labels, strict=True), strict=True))


def _are_named(labels: np.ndarray, names: list[str] | None) -> bool:
    are_numbers = labels.dtype.kind in "iu" and labels.size == len(labels)
    return bool(names and are_numbers and 0 <= labels.min() <= labels.max() < len(names))


class _ImageReader:
    """Turns one split's images, in any layout and scale, into 8-bit ones of one size with the channel last."""

    def __init__(self, split: LabelledSamples, some: list[Any], keys: dict[str, Any]) -> None:
        own = {key: keys[key] for key in (*_FITTING_KEYS, "black_level", "white_level") if key in keys}
        self._keys, self._image_keys, self._what = (
            keys | {"kind": "image"},
            checked(ImageKeys, own),
            split.what,
        )
        self._normalisation = split.normalisation()
        values = list(map(self._channel_last, some))
        is_unit = values[0].dtype.kind in "bf" and all(_fits(each, UNIT_LEVELS) for each in values)
        self.levels = self._image_keys.levels() or (UNIT_LEVELS if is_unit else BYTE_LEVELS)

    def stored(self, sample: Any) -> np.ndarray:
        values = self._channel_last(sample)
        if values.dtype != np.uint8 or self.levels != BYTE_LEVELS:
            # Normalised images lie within a byte's overshoot too, and would be stored as black.
            least = 0 if self.levels == BYTE_LEVELS else -np.inf
            if not self._image_keys.levels() and not (_fits(values, self.levels) and values.min() >= least):
                raise AugworthError(
                    f"{self._what} has an image that runs from {values.min():g} to {values.max():g}. Give images "
                    "from 0 to 1 or from 0 to 255, as augworth normalises them itself, or set `black_level` and "
                    "`white_level`."
                )
            values = self.levels.eight_bit(values)
        keys = self._image_keys
        if values.shape[-1] == 1:
            keys, values = keys.model_copy(update={"grey": True}), values[..., 0]
        return keys.decode_array(np.ascontiguousarray(values))

    def _channel_last(self, sample: Any) -> np.ndarray:
        values = as_array(sample)
        if values.ndim == 2:
            values = values[..., None]
        elif not isinstance(sample, Image.Image) and _layout(sample, self._keys).channels_first:
            values = np.moveaxis(values, 0, -1)
        return values * self._normalisation[1] + self._normalisation[0] if self._normalisation else values


def _fits(values: np.ndarray, levels: PixelLevels) -> bool:
    return bool(values.min() / levels.white >= -_OVERSHOOT and values.max() / levels.white <= 1 + _OVERSHOOT)


def _column(values: Any) -> np.ndarray:
    """Labels or groups. Python objects, such as pandas' strings, become text."""
    column = as_array(values)
    if not column.dtype.hasobject:
        return column
    return np.array(["" if value is None else str(value) for value in column.ravel()]).reshape(column.shape)


def _groups(groups: Any, sizes: Sequence[int]) -> list[np.ndarray]:
    """For each split. Test samples whose groups are not given each stand alone."""
    if is_pair(groups) and not isinstance(groups[0], str):
        groups = np.concatenate([_column(each) for each in groups])
    column = _column(groups)
    if column.shape == (sum(sizes),):
        return np.split(column, np.cumsum(sizes)[:-1])
    if column.shape != (sizes[0],):
        raise AugworthError(
            f"`groups` has shape {column.shape}. Give one for each of the {sizes[0]:,} samples or, with a test "
            "set, a pair of such lists."
        )
    return [column, np.array([f"test sample {row}" for row in range(sizes[1])])]


def _write(arrays: dict[str, np.ndarray], store: Path) -> Path:
    content = xxhash.xxh3_128()
    for name, values in arrays.items():
        content.update(f"{name} {values.dtype} {values.shape}".encode())
        content.update(values.tobytes())
    path = store / f"{content.hexdigest()[:HASH_LENGTH]}.npz"
    if not path.exists():
        with atomic_write(path, durable=True) as file:
            np.savez(file, allow_pickle=False, **arrays)
    return path
