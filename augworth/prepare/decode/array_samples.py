"""A user's arrays become samples: images of 8 bits, or series and points of float32."""

import math
import threading
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from augworth.errors import AugworthError
from augworth.prepare.decode.levels import BYTE_LEVELS, UNIT_LEVELS, PixelLevels, PixelRange, usual_range
from augworth.prepare.decode.npz import ArrayHeader, read_array
from augworth.store.base import SampleFormat

ArrayKind = Literal["image", "series", "points"]

CHANNEL_COUNTS = (1, 3)
# An axis shorter than this is more likely a series' channels than a picture's side.
LEAST_SIDE = 16
# A feature that float32 leaves fewer distinct values than this has lost its signal.
LEAST_FLOAT_STEPS = 16
# Differences below this share of a value are rounding errors of float64, and no signal.
FLOAT64_NOISE = 1e-13


class Layout(NamedTuple):
    """How the rows of an array become stored samples."""

    form: SampleFormat
    channels_first: bool = False


def find_layout(
    where: str, header: ArrayHeader, kind: ArrayKind | None, channels_first: bool | None
) -> Layout:
    """The layout that the keys ask for, or else the only one that the array's shape and type allow."""
    shape = header.shape[1:]
    described = f"{where} is {header.dtype} of shape {header.shape}"
    if header.dtype.hasobject:
        raise AugworthError(
            f"{described}. It must hold real numbers: cut or pad the samples to one shape, "
            "and save them with `numpy.stack(samples).astype('float32')`."
        )
    if header.dtype.kind not in "biuf" or not shape or not math.prod(header.shape):
        raise AugworthError(f"{described}. It must hold real numbers, with a row for each sample.")
    if kind == "points" or (kind is None and len(shape) == 1):
        return Layout(_form("points", (math.prod(shape),)))
    if kind == "series":
        return _series_layout(described, shape, channels_first)
    if kind is None and len(shape) == 2 and _may_be_series(shape, header.dtype):
        raise AugworthError(
            f"{described}, which could be time series or grey images. "
            "Set `kind: series` or `kind: image` in the dataset."
        )
    return _image_layout(described, shape, channels_first)


def _form(kind: ArrayKind, shape: tuple[int, ...]) -> SampleFormat:
    return SampleFormat(kind=kind, shape=shape, view=shape)


def _may_be_series(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Floats need to look like a picture, as storing them as one rounds them. Whole numbers lose nothing."""
    short, long = sorted(shape)
    if dtype.kind == "f":
        return long > 2 * short or (short < LEAST_SIDE and short != long)
    return long >= 4 * short and short < LEAST_SIDE


def _series_layout(described: str, shape: tuple[int, ...], channels_first: bool | None) -> Layout:
    if len(shape) == 1:
        return Layout(_form("series", (*shape, 1)))
    if len(shape) > 2:
        raise AugworthError(f"{described}. Series are (sample, step) or (sample, step, channel). Reshape it.")
    if channels_first is None:
        channels_first = shape[0] == 1
        if 1 < shape[0] < shape[1]:
            raise AugworthError(
                f"{described}. Set `channels_first: true` if that is {shape[0]} channels of {shape[1]} steps, "
                f"or `channels_first: false` if it is {shape[0]} steps of {shape[1]} channels."
            )
    return Layout(_form("series", shape[::-1] if channels_first else shape), channels_first)


def _image_layout(described: str, shape: tuple[int, ...], channels_first: bool | None) -> Layout:
    if len(shape) == 2:
        return Layout(_form("image", (*shape, 1)))
    if len(shape) == 3:
        if channels_first is None:
            channels_first = shape[-1] not in CHANNEL_COUNTS
        stored = (*shape[1:], shape[0]) if channels_first else shape
        if stored[-1] in CHANNEL_COUNTS:
            return Layout(_form("image", stored), channels_first)
    raise AugworthError(
        f"{described}. Images are (sample, height, width), with or without an axis of 1 or 3 channels "
        "before or after those two. Reshape it or, of volumes and further bands, save the slices to train on."
    )


class SampleArrays:
    """The arrays of samples in one `.npz`. They are read and checked when a sample is first asked for."""

    def __init__(self, path: Path, names: Sequence[str], layout: Layout, levels: PixelLevels | None) -> None:
        self.form = layout.form
        self._path = path
        self._names = names
        self._channels_first = layout.channels_first
        self._chosen_levels = levels
        self._levels = BYTE_LEVELS
        self._arrays: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def sample(self, location: tuple[str, int]) -> np.ndarray:
        """A row of the named array, as stored."""
        values = self._row(location)
        if self.form.kind != "image":
            return values.astype(np.float32)
        return values.astype(np.uint8) if self._levels == BYTE_LEVELS else self._levels.eight_bit(values)

    def pixel_range(self, location: tuple[str, int]) -> PixelRange:
        low, high = usual_range(self._row(location))
        return PixelRange(low, high, self._levels)

    def load(self) -> None:
        """Read the arrays, and stop if they cannot be stored without loss."""
        with self._lock:
            if self._arrays:
                return
            arrays = {name: self._read(name) for name in self._names}
            if self.form.kind == "image":
                self._levels = self._chosen_levels or self._usual_levels(arrays)
            else:
                self._check_precision(arrays)
            self._arrays = arrays

    def _row(self, location: tuple[str, int]) -> np.ndarray:
        if not self._arrays:
            self.load()
        name, row = location
        return np.asarray(self._arrays[name][row])

    def _read(self, name: str) -> np.ndarray:
        x = read_array(self._path, name)
        if x.dtype.kind == "f":
            rows = x.reshape(len(x), -1)
            largest = np.maximum(rows.max(1), -rows.min(1))
            finite = largest <= np.finfo(np.float32).max
            if not finite.all():
                raise AugworthError(
                    f"{self._path}: {name}[{finite.argmin()}] is not finite in float32. "
                    "Replace or remove such values."
                )
        if self._channels_first:
            x = np.moveaxis(x, 1, -1)
        return x.reshape(len(x), *self.form.shape)

    def _usual_levels(self, arrays: dict[str, np.ndarray]) -> PixelLevels:
        """0 to 1 or 0 to 255, whichever all the arrays are saved in."""
        scales = {self._scale(name, x) for name, x in arrays.items()}
        if len(scales) > 1:
            raise AugworthError(f"{self._path}: only some splits run from 0 to 1. Save all on one scale.")
        return scales.pop()

    def _scale(self, name: str, x: np.ndarray) -> PixelLevels:
        if x.dtype == np.uint8:
            return BYTE_LEVELS
        low, high = float(x.min()), float(x.max())
        if x.dtype.kind in "bf" and 0 <= low <= high <= 1:
            return UNIT_LEVELS
        if 0 <= low <= high <= 255 and (x == x.astype(np.uint8)).all():
            return BYTE_LEVELS
        raise AugworthError(
            f"{self._path}: {name} runs from {low:g} to {high:g}. Save images as whole numbers from 0 to 255 "
            "or as floats from 0 to 1, without normalising them, or set `black_level` and `white_level`. "
            "For time series, set `kind: series`."
        )

    def _check_precision(self, arrays: dict[str, np.ndarray]) -> None:
        """Stop where a feature or channel varies by less than float32 resolves, as timestamps do."""
        if all(np.can_cast(x.dtype, np.float32) for x in arrays.values()):
            return
        others = tuple(range(len(self.form.shape)))
        low = reduce(np.minimum, (x.min(others).astype(np.float64) for x in arrays.values()))
        high = reduce(np.maximum, (x.max(others).astype(np.float64) for x in arrays.values()))
        size = np.maximum(np.abs(low), np.abs(high))
        span = high - low
        lost = (span > FLOAT64_NOISE * size) & (
            span < LEAST_FLOAT_STEPS * np.spacing(size.astype(np.float32))
        )
        if lost.any():
            column = lost.argmax()
            what = "feature" if self.form.kind == "points" else "channel"
            raise AugworthError(
                f"{self._path}: {what} {column} runs only from {low[column]} to {high[column]}, and float32 "
                "would round its differences away. Subtract its offset, or change its unit, before saving it."
            )
