"""Ops on time series, which are (step, channel) in the user's own units."""

import numpy as np
from pydantic import Field

from augworth.draw.op import Draws, Op, OpContext, between, random_integer
from augworth.draw.primitives import Fill, Primitive, Rescale, Roll
from augworth.draw.uniforms import uniforms


class _ChannelOp(Op):
    """An op that draws one number for a sample, or one for each of its channels."""

    kinds = ("series",)

    per_channel: bool = Field(False, description="Whether each channel gets a draw of its own.")

    def draw_count(self, context: OpContext) -> int:
        return context.shape[-1] if self.per_channel else 1

    def _draw_between(self, low: float, high: float, keys: np.ndarray, context: OpContext) -> Draws:
        numbers = uniforms(keys, self.draw_count(context))
        return {f"amount{channel}": between(row, low, high) for channel, row in enumerate(numbers)}

    def _amounts(self, draws: Draws, context: OpContext) -> np.ndarray:
        """The draws as (sample, channel)."""
        channels = range(context.shape[-1])
        return np.stack([draws[f"amount{n if self.per_channel else 0}"] for n in channels], axis=1)


class AmplitudeScale(_ChannelOp):
    """Multiplies a series by a random factor, about each channel's mean, so that an offset is not scaled."""

    name = "amplitude_scale"

    amount: float = Field(0.2, ge=0, le=1, description="The factor is uniform within 1 ± this.")

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return self._draw_between(1 - self.amount, 1 + self.amount, keys, context)

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        factor = self._amounts(draws, context)
        return [Rescale(factor, (1 - factor) * np.array(context.mean, np.float32))]


class LevelShift(_ChannelOp):
    """Adds a random constant to a series."""

    name = "level_shift"

    amount: float = Field(
        0.2,
        ge=0,
        description="The constant is uniform within ± this many of each channel's standard deviations.",
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return self._draw_between(-self.amount, self.amount, keys, context)

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        offset = self._amounts(draws, context) * np.array(context.std, np.float32)
        return [Rescale(np.ones_like(offset), offset)]


class TimeShift(Op):
    """Shifts a sample along time, and fills the gap with the dataset's mean."""

    name = "time_shift"
    kinds = ("series", "spectrogram")

    steps: int | None = Field(None, ge=0, description="The largest shift; an eighth of the length if unset.")

    def reach(self, context: OpContext) -> int:
        return max(context.plane[1] // 8, 1) if self.steps is None else self.steps

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        reach = self.reach(context)
        return {"shift": random_integer(uniforms(keys, 1)[0], -reach, reach)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        rows, length = context.plane
        shift = draws["shift"]
        gap = np.tile([0, rows, 0, 0], (len(shift), 1))
        gap[:, 2] = np.where(shift < 0, length + shift, 0)
        gap[:, 3] = np.where(shift < 0, length, shift)
        return [Roll(shift % length), Fill(gap, context.fill)]

    def incompatibility(self, context: OpContext) -> str | None:
        length = context.plane[1]
        return f"steps must be below the sample's length, {length}" if (self.steps or 0) >= length else None


OPS = [AmplitudeScale, LevelShift, TimeShift]
