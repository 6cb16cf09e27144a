"""Ops that mix a sample with a partner."""

import functools

import numpy as np
from pydantic import Field

from augworth.draw.op import Draws, Op, OpContext, box_around, random_integer
from augworth.draw.primitives import Mix, Primitive
from augworth.draw.uniforms import uniforms

_BETA_INTERVALS = 4096


@functools.cache
def _beta_quantiles(alpha: float) -> np.ndarray:
    from scipy.special import betaincinv

    return np.asarray(betaincinv(alpha, alpha, np.linspace(0, 1, _BETA_INTERVALS + 1)))


def _beta(uniform: np.ndarray, alpha: float) -> np.ndarray:
    """Beta(α, α). Interpolating its quantiles spares a root search that costs more than the blend."""
    if alpha == 1:
        return uniform
    fraction, below = np.modf(uniform * _BETA_INTERVALS)
    low, high = (_beta_quantiles(alpha)[below.astype(int) + step] for step in (0, 1))
    return np.asarray(low + fraction * (high - low))


def _blend(share: np.ndarray) -> list[Primitive]:
    return [Mix(share, np.zeros((len(share), 4), int))]


class Mixup(Op):
    """Blends a sample with a partner, and their labels alike (Zhang et al., 2018)."""

    name = "mixup"
    kinds = ("image", "spectrogram", "points", "series")
    mixes = True

    alpha: float = Field(1.0, gt=0, description="λ is Beta(α, α), then max(λ, 1 − λ).")

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        share = _beta(uniforms(keys, 1)[0], self.alpha)
        return {"weight": np.maximum(share, 1 - share).astype(np.float32)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return _blend(draws["weight"].copy())


class SamplePairing(Op):
    """Averages a sample with a partner, and keeps its own label (Inoue, 2018)."""

    name = "sample_pairing"
    kinds = ("image", "spectrogram", "points", "series")
    mixes = True

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"weight": np.ones(len(keys), np.float32)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return _blend(np.full_like(draws["weight"], 0.5))


class Cutmix(Op):
    """Pastes a box from a partner, and weighs the labels by its area (Yun et al., 2019)."""

    name = "cutmix"
    kinds = ("image", "spectrogram", "series")
    mixes = True

    alpha: float = Field(
        1.0, gt=0, description="λ is Beta(α, α); the box, or a series' window, covers 1 − λ of the sample."
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        rows, columns = context.plane
        share, y, x = uniforms(keys, 3)
        area = 1 - _beta(share, self.alpha)
        # A series has one row, so its window is as long as the whole area.
        height, width = (
            (np.ones_like(area), area) if context.kind == "series" else (np.sqrt(area), np.sqrt(area))
        )
        draws = {
            "y": random_integer(y, 0, rows - 1),
            "x": random_integer(x, 0, columns - 1),
            "height": (rows * height).astype(np.int32),
            "width": (columns * width).astype(np.int32),
        }
        top, bottom, left, right = box_around(draws, draws["height"], draws["width"], context).T
        pasted = (bottom - top) * (right - left) / (rows * columns)
        return draws | {"weight": (1 - pasted).astype(np.float32)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return [
            Mix(np.ones_like(draws["weight"]), box_around(draws, draws["height"], draws["width"], context))
        ]


OPS = [Mixup, SamplePairing, Cutmix]
