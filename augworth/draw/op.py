"""What every op is: settings, a `draw` of parameters from keys, and a `lower` of those to primitives."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from augworth.draw.primitives import Primitive
from augworth.settings import Settings
from augworth.store.records import Kind

Draws = dict[str, np.ndarray]
"""Named parameters, each with one value per sample."""


@dataclass(frozen=True)
class OpContext:
    """What an op may know about the data."""

    kind: Kind
    source: tuple[int, ...]
    """The shape that a warp here reads from: the stored one, as long as only warps came before."""
    shape: tuple[int, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...] = ()

    @property
    def plane(self) -> tuple[int, int]:
        """The rows and columns that boxes lie in. A series is rendered as one row, with a column a step."""
        return (1, self.shape[0]) if self.kind == "series" else (self.shape[0], self.shape[1])

    @property
    def fill(self) -> tuple[float, ...]:
        """What covers a masked area: the training split's mean."""
        return tuple(float(round(value)) for value in self.mean) if self.kind == "image" else self.mean


class Op(Settings):
    """One step of an augmentation, with its settings from the config."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]] = ("image",)
    warps: ClassVar[bool] = False
    """Lowers to warps alone."""
    mixes: ClassVar[bool] = False
    """Needs a partner, and draws `weight`: that of the sample's own label."""
    crops: ClassVar[bool] = False
    """Picks its own part of the stored image, so that no margin is left for later ops."""

    p: float = Field(1.0, ge=0, le=1, description="The probability that a variant gets this op.")

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        """The random parameters of the variant behind each key."""
        raise NotImplementedError

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        """The primitives that apply these draws.

        They must not share an array with `draws`, as `p` then changes them in place.
        """
        raise NotImplementedError

    def incompatibility(self, context: OpContext) -> str | None:
        """Why these settings cannot work on this data, with the fix."""
        return None

    def choices(self) -> list["Op"]:
        """The ops that do the work; more than one only for `one_of`."""
        return [self]

    def ordered_choices(self) -> list[tuple[int, "Op"]]:
        """The choices with their numbers, in the order of rendering.

        Mixes go first, so that they fold into one and a partner skips the other choices; then warps.
        """
        return sorted(enumerate(self.choices()), key=lambda pair: (not pair[1].mixes, not pair[1].warps))

    def entry(self) -> dict[str, Any]:
        """As the config writes it."""
        return {self.name: self.spec()}


def between(uniform: np.ndarray, low: float, high: float) -> np.ndarray:
    """Numbers that are uniform in 0 to 1, stretched to lie from `low` to `high`."""
    return (low + (high - low) * uniform).astype(np.float32)


def random_integer(uniform: np.ndarray, low: Any, high: Any) -> np.ndarray:
    """An integer from `low` to `high`, both included."""
    return np.asarray(low + (uniform * (high - low + 1)).astype(np.int32), np.int32)


def box_around(draws: Draws, height: Any, width: Any, context: OpContext) -> np.ndarray:
    """The box about the drawn `y` and `x`, clipped at the borders."""
    top, left = draws["y"] - height // 2, draws["x"] - width // 2
    box = np.array([top, top + height, left, left + width], np.int64).T.copy()
    rows, columns = context.plane
    return np.minimum(np.maximum(box, 0), (rows, rows, columns, columns))
