"""Ops that move pixels."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from augworth.draw.op import Draws, Op, OpContext, between, random_integer
from augworth.draw.primitives import IDENTITY, Primitive, Warp
from augworth.draw.uniforms import uniforms

# As many as torchvision makes.
_CROP_TRIES = 10


def _warp(count: int, **entries: np.ndarray | float) -> list[Primitive]:
    """The identity but for the named entries: `xy` is how the input's x follows the output's y."""
    matrix = IDENTITY[None].repeat(count, 0)
    for name, values in entries.items():
        row, column = "xy".index(name[0]), "xy1".index(name[1])
        matrix[:, row, column] = values
    return [Warp(matrix)]


class Flip(Op):
    """Mirrors an image."""

    name = "flip"
    warps = True

    p: float = Field(0.5, ge=0, le=1, description="The probability that a variant is mirrored.")
    direction: Literal["horizontal", "vertical"] = Field("horizontal", description="Which way to mirror.")

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"applied": np.ones(len(keys), bool)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        count = len(draws["applied"])
        return _warp(count, xx=-1.0) if self.direction == "horizontal" else _warp(count, yy=-1.0)


class Rotate(Op):
    """Turns an image about its centre."""

    name = "rotate"
    warps = True

    degrees: float = Field(15.0, ge=0, le=180, description="The angle is uniform within ± this.")

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"degrees": between(uniforms(keys, 1)[0], -self.degrees, self.degrees)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        angle = np.radians(draws["degrees"], dtype=np.float64)
        cos, sin = np.cos(angle), np.sin(angle)
        return _warp(len(angle), xx=cos, xy=-sin, yx=sin, yy=cos)


class Translate(Op):
    """Shifts an image by whole pixels, as padding and cropping it does."""

    name = "translate"
    warps = True

    pixels: int | None = Field(None, ge=0, description="The largest shift; an eighth of the side if unset.")

    def reach(self, context: OpContext) -> int:
        return max(min(context.shape[:2]) // 8, 1) if self.pixels is None else self.pixels

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        reach = self.reach(context)
        right, down = random_integer(uniforms(keys, 2), -reach, reach)
        return {"right": right, "down": down}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return _warp(len(draws["right"]), x1=-draws["right"], y1=-draws["down"])

    def incompatibility(self, context: OpContext) -> str | None:
        side = min(context.shape[:2])
        return f"pixels must be below the image's side, {side}" if (self.pixels or 0) >= side else None


class RandomResizedCrop(Op):
    """Crops a random part of the stored image, and resizes it to the dataset's size."""

    name = "random_resized_crop"
    crops = True
    warps = True

    scale: tuple[PositiveFloat, PositiveFloat] = Field((0.08, 1.0), description="The share of the area kept.")
    ratio: tuple[PositiveFloat, PositiveFloat] = Field((3 / 4, 4 / 3), description="Width over height.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not (self.scale[0] <= self.scale[1] <= 1 and self.ratio[0] <= self.ratio[1]):
            raise ValueError("scale and ratio are [low, high], and scale is at most 1")
        return self

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        rows, columns = context.source[:2]
        numbers = uniforms(keys, 2 * _CROP_TRIES + 2)
        area = rows * columns * between(numbers[:_CROP_TRIES], *self.scale)
        log_ratio = between(numbers[_CROP_TRIES:-2], *map(math.log, self.ratio))
        ratio = np.exp(log_ratio, dtype=np.float64)
        widths, heights = np.rint(np.sqrt(area * ratio)), np.rint(np.sqrt(area / ratio))
        fits = (widths >= 1) & (widths <= columns) & (heights >= 1) & (heights <= rows)
        # The first try that fits, or else the largest crop of an allowed ratio.
        found = fits.any(axis=0)
        first = fits.argmax(axis=0), np.arange(len(keys))
        width = np.where(found, widths[first], min(columns, round(rows * self.ratio[1]))).astype(np.int32)
        height = np.where(found, heights[first], min(rows, round(columns / self.ratio[0]))).astype(np.int32)
        top = random_integer(numbers[-2], 0, rows - height)
        left = random_integer(numbers[-1], 0, columns - width)
        return {"top": top, "left": left, "height": height, "width": width}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        xx, x1 = _stretch(draws["left"], draws["width"], context.source[1], context.shape[1])
        yy, y1 = _stretch(draws["top"], draws["height"], context.source[0], context.shape[0])
        return _warp(len(xx), xx=xx, x1=x1, yy=yy, y1=y1)


def _stretch(
    start: np.ndarray, length: np.ndarray, source: int, target: int
) -> tuple[np.ndarray, np.ndarray]:
    """Scale and offset along one axis. The ends stay inside the image, or its rim would darken."""
    inset = length / target / 2 - 0.5
    first, last = np.maximum(start + inset, 0), np.minimum(start + length - 1 - inset, source - 1)
    return (last - first) / max(target - 1, 1), (first + last - (source - 1)) / 2


OPS = [Flip, Rotate, Translate, RandomResizedCrop]
