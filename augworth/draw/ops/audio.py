"""Ops on spectrograms, which are (band, frame, 1)."""

import numpy as np
from pydantic import Field

from augworth.draw.op import Draws, Op, OpContext, random_integer
from augworth.draw.primitives import Fill, Primitive, Roll, TimeWarp
from augworth.draw.uniforms import uniforms


class SpecAugment(Op):
    """Warps a spectrogram in time, then masks bands and frames (Park et al., 2019)."""

    name = "spec_augment"
    kinds = ("spectrogram",)

    warp: int = Field(80, ge=0, description="W: how many frames the time warp may move its anchor.")
    frequency_mask: int = Field(27, ge=0, description="F: the most bands in a frequency mask.")
    time_mask: int = Field(100, ge=0, description="T: the most frames in a time mask.")
    frequency_masks: int = Field(1, ge=0, le=32, description="How many frequency masks.")
    time_masks: int = Field(1, ge=0, le=32, description="How many time masks.")

    def _masks(self) -> list[tuple[str, int, int]]:
        """Each mask's name, axis and greatest length."""
        frequency = [(f"frequency{n}", 0, self.frequency_mask) for n in range(self.frequency_masks)]
        time = [(f"time{n}", 1, self.time_mask) for n in range(self.time_masks)]
        return frequency + time

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        numbers = iter(uniforms(keys, 2 + 2 * len(self._masks())))
        draws = {
            "anchor": random_integer(next(numbers), self.warp + 1, context.shape[1] - self.warp - 2),
            "shift": random_integer(next(numbers), -self.warp, self.warp),
        }
        for name, axis, longest in self._masks():
            draws[f"{name}_length"] = length = random_integer(next(numbers), 0, longest)
            draws[f"{name}_start"] = random_integer(next(numbers), 0, context.shape[axis] - length)
        return draws

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        steps: list[Primitive] = [TimeWarp(draws["anchor"], draws["shift"].copy())] if self.warp else []
        for name, axis, _ in self._masks():
            start = draws[f"{name}_start"]
            box = np.tile([0, context.shape[0], 0, context.shape[1]], (len(start), 1))
            box[:, 2 * axis], box[:, 2 * axis + 1] = start, start + draws[f"{name}_length"]
            steps.append(Fill(box, context.fill))
        return steps

    def incompatibility(self, context: OpContext) -> str | None:
        bands, frames = context.shape[:2]
        for key, limit in (("warp", (frames - 3) // 2), ("frequency_mask", bands), ("time_mask", frames)):
            if getattr(self, key) > limit:
                return f"{key} is {getattr(self, key)}, but {bands} bands × {frames} frames allow at most {limit}"
        return None


class TimeRoll(Op):
    """Shifts a sample along time, in a circle."""

    name = "time_roll"
    kinds = ("spectrogram", "series")

    frames: int = Field(50, ge=0, description="The shift is uniform within ± this many frames or steps.")

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"shift": random_integer(uniforms(keys, 1)[0], -self.frames, self.frames)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return [Roll(draws["shift"] % context.plane[1])]

    def incompatibility(self, context: OpContext) -> str | None:
        steps = context.plane[1]
        if context.kind == "series" and self.frames >= steps:
            return f"frames is {self.frames}, a whole turn of {steps} steps. Set it to {steps // 2} or less"
        return None


OPS = [SpecAugment, TimeRoll]
