"""Ops that change values where they stand."""

from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat

from augworth.draw.op import Draws, Op, OpContext, between, box_around, random_integer
from augworth.draw.primitives import Colour, Distribution, Fill, Noise, Primitive
from augworth.draw.uniforms import uniforms

# NTSC's RGB to YIQ. The first row is the luma.
_YIQ = np.array([[0.299, 0.587, 0.114], [0.5959, -0.2746, -0.3213], [0.2115, -0.5227, 0.3112]])
_LUMA = np.tile(_YIQ[0], (3, 1))
_QUARTER_TURN = np.linalg.inv(_YIQ) @ np.array([[0, 0, 0], [0, 0, 1], [0, -1, 0]]) @ _YIQ


class ColorJitter(Op):
    """Changes an image's brightness, contrast, saturation and hue."""

    name = "color_jitter"

    brightness: float = Field(0.4, ge=0, le=1, description="The factor is uniform within 1 ± this.")
    contrast: float = Field(0.4, ge=0, le=1, description="Likewise, about the image's own mean luma.")
    saturation: float = Field(0.4, ge=0, le=1, description="Likewise. Grey images ignore it.")
    hue: float = Field(0.1, ge=0, le=0.5, description="Turns in YIQ, within ± this. Grey images ignore it.")

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        middles = {"brightness": 1, "contrast": 1, "saturation": 1, "hue": 0}
        return {
            name: between(numbers, middle - getattr(self, name), middle + getattr(self, name))
            for (name, middle), numbers in zip(middles.items(), uniforms(keys, 4), strict=True)
        }

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        brightness, contrast, saturation, hue = (
            draws[name].astype(np.float64)[:, None, None]
            for name in ("brightness", "contrast", "saturation", "hue")
        )
        if context.shape[-1] == 1:
            return [Colour(brightness * contrast, brightness * (1 - contrast))]
        # Saturation and hue scale and turn the chroma plane, and so leave the grey pivot alone.
        angle = 2 * np.pi * hue
        chroma = saturation * np.cos(angle) * (np.eye(3) - _LUMA) + saturation * np.sin(angle) * _QUARTER_TURN
        return [Colour(brightness * contrast * (_LUMA + chroma), brightness * (1 - contrast) * _LUMA)]


class Cutout(Op):
    """Covers a random square with the dataset's mean (DeVries and Taylor, 2017)."""

    name = "cutout"
    kinds = ("image", "spectrogram", "series")

    size: int | None = Field(
        None, ge=1, description="The square's side, or a series' steps; a quarter of the sample's if unset."
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        y, x = uniforms(keys, 2)
        rows, columns = context.plane
        return {"y": random_integer(y, 0, rows - 1), "x": random_integer(x, 0, columns - 1)}

    def side(self, context: OpContext) -> int:
        extent = context.shape[0] if context.kind == "series" else min(context.plane)
        return self.size or max(extent // 4, 1)

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        side = self.side(context)
        return [Fill(box_around(draws, side, side, context), context.fill)]


class GaussianNoise(Op):
    """Adds normally distributed noise to every value."""

    name = "gaussian_noise"
    kinds = ("image", "spectrogram", "points", "series")
    distribution: ClassVar[Distribution] = "gaussian"

    scale: NonNegativeFloat | list[NonNegativeFloat] = Field(
        0.1,
        description="The standard deviation, or one per feature or channel. An image's range is 0 to 1; "
        "a series' unit is each channel's standard deviation.",
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"key": keys}

    def stored_scale(self, context: OpContext) -> tuple[float, ...]:
        """`scale` in the units of the stored samples."""
        unit = {"image": 255, "series": np.array(context.std)}.get(context.kind, 1)
        return tuple((np.atleast_1d(self.scale) * unit).tolist())

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        everyone = np.ones(len(draws["key"]), bool)
        return [Noise(draws["key"], everyone, self.distribution, self.stored_scale(context))]

    def incompatibility(self, context: OpContext) -> str | None:
        if np.size(self.scale) not in (1, context.shape[-1]):
            return f"scale must be one number or a list of {context.shape[-1]}, one per feature or channel"
        if context.kind == "image" and np.max(self.scale) > 1:
            return "scale must be at most 1, as an image's range is 0 to 1: divide grey levels by 255"
        return None


class UniformNoise(GaussianNoise):
    """Adds uniformly distributed noise to every value."""

    name = "uniform_noise"
    distribution = "uniform"

    scale: NonNegativeFloat | list[NonNegativeFloat] = Field(
        0.1, description="The noise is uniform within ± this, or one such limit per feature or channel."
    )


OPS = [ColorJitter, Cutout, GaussianNoise, UniformNoise]
