"""What ops lower to, and all that a renderer must apply. Every array has one row per sample."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, fields
from enum import IntEnum
from statistics import NormalDist
from typing import Any, Literal, Self

import numpy as np

IDENTITY = np.eye(3)
_NOISE_QUANTILES = 2**16


@dataclass(frozen=True)
class Primitive:
    """One operation on a batch, with parameters for each sample."""

    def neutral(self) -> dict[str, Any]:
        """The field values that leave a sample as it is."""
        raise NotImplementedError

    def then(self, following: Any) -> Self | None:
        """Both steps as one, where they fold. `following` has this type."""
        return None

    def only(self, applied: np.ndarray) -> Self:
        """Makes it neutral, in place, for the other samples."""
        for name, neutral in self.neutral().items():
            getattr(self, name)[~applied] = neutral
        return self

    def __getitem__(self, samples: slice | np.ndarray) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return type(self)(**{k: v[samples] if isinstance(v, np.ndarray) else v for k, v in values.items()})


@dataclass(frozen=True)
class Warp(Primitive):
    """An affine resampling: bilinear, with zeros outside.

    `matrix` (3×3) maps output (x, y, 1) to input, both about the centre. So the identity is a centre crop
    where the input is the larger.
    """

    matrix: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"matrix": IDENTITY}

    def then(self, following: Self) -> Self:
        return type(self)(self.matrix @ following.matrix)

    def in_pixels(self, source: tuple[int, ...], target: tuple[int, ...], first_centre: float) -> np.ndarray:
        """2×3 matrices for a library that puts the centre of its first pixel at `first_centre`."""
        shift = first_centre - 0.5
        source_centre = source[1] / 2 + shift, source[0] / 2 + shift
        target_x, target_y = target[1] / 2 + shift, target[0] / 2 + shift
        matrix = self.matrix[:, :2].copy()
        matrix[:, :, 2] += source_centre - (matrix[:, :, 0] * target_x + matrix[:, :, 1] * target_y)
        return matrix


@dataclass(frozen=True)
class Colour(Primitive):
    """A change of colour: pixel ← matrix · pixel + pivot · (the image's mean pixel), rounded and clamped once."""

    matrix: np.ndarray
    pivot: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"matrix": np.eye(self.matrix.shape[-1]), "pivot": 0}

    def then(self, following: Self) -> Self:
        pivot = following.matrix @ self.pivot + following.pivot @ (self.matrix + self.pivot)
        return type(self)(following.matrix @ self.matrix, pivot)


class EditKind(IntEnum):
    """The ways in which `Edit` changes an image. Pools store these numbers, so new ones go last."""

    identity = 0
    shear_x = 1
    shear_y = 2
    translate_x = 3
    translate_y = 4
    rotate = 5
    brightness = 6
    color = 7
    contrast = 8
    sharpness = 9
    posterize = 10
    solarize = 11
    auto_contrast = 12
    equalize = 13
    hue = 14
    zoom = 15
    invert = 16
    grayscale = 17


@dataclass(frozen=True)
class Edit(Primitive):
    """An `EditKind` for each image, as torchvision's function of that name does it. It folds with nothing."""

    kind: np.ndarray
    magnitude: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"kind": EditKind.identity}


@dataclass(frozen=True)
class Rescale(Primitive):
    """A change of level in float samples: value ← factor · value + offset, both (sample, channel)."""

    factor: np.ndarray
    offset: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"factor": 1, "offset": 0}


@dataclass(frozen=True)
class Fill(Primitive):
    """Covers a box with one `value` per channel. A box is (top, bottom, left, right), the ends excluded."""

    box: np.ndarray
    value: tuple[float, ...]

    def neutral(self) -> dict[str, Any]:
        return {"box": 0}


@dataclass(frozen=True)
class Mix(Primitive):
    """A blend: `share` of the sample and the rest of its partner; inside `box`, the partner alone."""

    share: np.ndarray
    box: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"share": 1, "box": 0}

    def then(self, following: Self) -> Self:
        # Mixes meet only as the choices of a `one_of`, so one of the two is neutral.
        return type(self)(self.share * following.share, self.box + following.box)


@dataclass(frozen=True)
class Roll(Primitive):
    """A circular shift along time, to later frames."""

    shift: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"shift": 0}


@dataclass(frozen=True)
class TimeWarp(Primitive):
    """A stretch of time: frame `anchor` moves by `shift`, the first and last stay, and the rest follow."""

    anchor: np.ndarray
    shift: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"shift": 0}

    def halves(self, frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The anchor's new frame, and 2×3 output-to-input matrices for the frames before and from it."""
        last, moved = frames - 1, self.anchor + self.shift
        early, late = np.tile(np.eye(2, 3), (2, len(moved), 1, 1))
        early[:, 0, 0] = self.anchor / moved
        late[:, 0, 0] = (last - self.anchor) / (last - moved)
        late[:, 0, 2] = last * (1 - late[:, 0, 0])
        return moved, early, late


Distribution = Literal["gaussian", "uniform"]


@dataclass(frozen=True)
class Noise(Primitive):
    """Adds noise: each element gets one of 65,536 quantiles, picked by 16 bits hashed from `key`."""

    key: np.ndarray
    applied: np.ndarray
    distribution: Distribution
    scale: tuple[float, ...]
    """In stored units: one value, or one per entry of the last axis."""

    def neutral(self) -> dict[str, Any]:
        return {"applied": False}


@functools.cache
def noise_quantiles(distribution: Distribution) -> np.ndarray:
    """The equally likely values of noise whose scale is 1."""
    levels = (np.arange(_NOISE_QUANTILES) + 0.5) / _NOISE_QUANTILES
    if distribution == "uniform":
        return (2 * levels - 1).astype(np.float32)
    return np.fromiter(map(NormalDist().inv_cdf, levels.tolist()), np.float32)


@dataclass(frozen=True)
class HostCall(Primitive):
    """A user's callable, seeded with `key`. It runs in worker processes under either renderer."""

    key: np.ndarray
    applied: np.ndarray
    spec: str
    """The op's settings as JSON, from which each worker builds the callable."""
    stored: bool = False
    """It is handed samples with their stored margin, which the steps before it must keep."""

    def neutral(self) -> dict[str, Any]:
        return {"applied": False}


def fold(steps: list[Primitive]) -> list[Primitive]:
    """The steps, with neighbours that can be done as one joined."""
    folded: list[Primitive] = []
    for step in steps:
        both = folded[-1].then(step) if folded and type(folded[-1]) is type(step) else None
        if both is None:
            folded.append(step)
        else:
            folded[-1] = both
    return folded


def stages(
    steps: list[Primitive], source: tuple[int, ...], shape: tuple[int, ...]
) -> Iterator[tuple[list[Primitive], tuple[int, ...]]]:
    """The steps as runs of users' callables and runs of the others, each with the shape that it gives."""
    keeps_margin = any(isinstance(step, HostCall) and step.stored for step in steps)
    for on_host, run in itertools.groupby(steps, key=lambda step: isinstance(step, HostCall)):
        keeps_margin = keeps_margin and not on_host
        yield list(run), source if keeps_margin else shape
