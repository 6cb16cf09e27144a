"""Ops on a clip's waveform, before its spectrogram is taken."""

from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from augworth.draw.op import Draws, Op, OpContext, between
from augworth.draw.ops.custom import Call
from augworth.draw.primitives import Primitive
from augworth.draw.sound import effects
from augworth.draw.uniforms import uniforms, words

SEMITONES_PER_OCTAVE = 12


def _range(lowest: float, highest: float, *, about_zero: bool) -> tuple[BeforeValidator, AfterValidator]:
    """Checks [low, high]. One number stands for ± itself if `about_zero`, and else for just itself."""

    def widen(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError(f"should be a number or [low, high], not {value!r:.60}.")
        return (-abs(value), abs(value)) if about_zero else (value, value)

    def check(bounds: tuple[float, float]) -> tuple[float, float]:
        if not lowest <= bounds[0] <= bounds[1] <= highest:
            raise ValueError(f"should lie from {lowest:g} to {highest:g}, with the lower end first.")
        return bounds

    return BeforeValidator(widen), AfterValidator(check)


def _everyone(values: np.ndarray) -> np.ndarray:
    return np.ones(len(values), bool)


def _in_steps(factor: np.ndarray) -> np.ndarray:
    return np.rint(factor * effects.SPEED_STEPS).astype(int)


class WaveformOp(Op):
    """A built-in op that acts on the waveform."""

    kinds = ("spectrogram",)


class Gain(WaveformOp):
    """Makes a clip louder or quieter."""

    name = "gain"

    db: Annotated[tuple[float, float], *_range(-120, 120, about_zero=True)] = Field(
        (-6.0, 6.0), description="The change in decibels is uniform within ± this, or in [low, high]."
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"db": between(uniforms(keys, 1)[0], *self.db)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return [effects.Amplify(_everyone(draws["db"]), draws["db"])]


class Speed(WaveformOp):
    """Plays a clip faster or slower, as a tape would: tempo and pitch change together."""

    name = "speed"

    amount: Annotated[tuple[float, float], *_range(-0.9, 3, about_zero=True)] = Field(
        (-0.1, 0.1), description="The speed is 1 plus a number uniform within ± this, or in [low, high]."
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"factor": 1 + between(uniforms(keys, 1)[0], *self.amount)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return [effects.Resample(_everyone(draws["factor"]), _in_steps(draws["factor"]))]


class PitchShift(WaveformOp):
    """Moves a clip's pitch and keeps its tempo and level, with a phase vocoder."""

    name = "pitch_shift"

    semitones: Annotated[tuple[float, float], *_range(-24, 24, about_zero=True)] = Field(
        (-2.0, 2.0), description="The shift is uniform within ± this, or in [low, high]."
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"semitones": between(uniforms(keys, 1)[0], *self.semitones)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        factor = 2 ** (draws["semitones"].astype(float) / SEMITONES_PER_OCTAVE)
        return [effects.Transpose(_everyone(factor), _in_steps(factor))]


class RecordingOp(WaveformOp):
    """An op that may read sound files of its own."""

    path: Path | None
    fingerprint: str | None = Field(
        None, description="A hash of the files at `path`, which augworth fills in."
    )


class Background(RecordingOp):
    """Adds a random stretch of a random recording. One that is shorter than the clip is looped."""

    name = "background"

    path: Path = Field(description="A folder of sound files, or one file. None may be a held-out clip.")
    snr: Annotated[tuple[float, float], *_range(-60, 120, about_zero=False)] = Field(
        (5.0, 20.0),
        description="How many decibels the clip lies above it: a number, or uniform in [low, high].",
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        pick, start, snr = uniforms(keys, 3)
        return {"pick": pick, "start": start, "snr": between(snr, *self.snr)}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        assert self.fingerprint, "planning fills it in"
        pick, start, snr = draws["pick"], draws["start"], draws["snr"]
        return [effects.AddRecording(_everyone(pick), self.fingerprint, pick, start, snr)]


class Reverb(RecordingOp):
    """Plays a clip in a room: a simulated one, or one whose impulse response was recorded."""

    name = "reverb"

    rt60: Annotated[tuple[float, float], *_range(0.01, 20, about_zero=False)] = Field(
        (0.1, 0.6),
        description="The seconds in which echoes fall by 60 dB: a number, or uniform in [low, high].",
    )
    wet: float = Field(0.5, ge=0, le=1, description="The echoes' share of the energy.")
    path: Path | None = Field(
        None, description="A folder of impulse responses, in place of `rt60` and `wet`."
    )

    @model_validator(mode="after")
    def _one_kind_of_room(self) -> Self:
        if self.path and any(
            getattr(self, key) != Reverb.model_fields[key].default for key in ("rt60", "wet")
        ):
            raise ValueError("`rt60` and `wet` describe a simulated room. Remove them, or `path`.")
        return self

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        (uniform,) = uniforms(keys, 1)
        if self.path:
            return {"pick": uniform}
        return {"rt60": between(uniform, *self.rt60), "key": words(keys, 2)[:, 1]}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        if not self.path:
            return [effects.SimulatedRoom(_everyone(draws["key"]), draws["key"], draws["rt60"], self.wet)]
        assert self.fingerprint, "planning fills it in"
        return [effects.RecordedRoom(_everyone(draws["pick"]), self.fingerprint, draws["pick"])]


def on_waveform(op: Op) -> bool:
    """Whether the op, or one of its choices, acts on the waveform."""
    return any(
        isinstance(choice, WaveformOp) or (isinstance(choice, Call) and choice.input == "waveform")
        for choice in op.choices()
    )


OPS = [Gain, Speed, PitchShift, Background, Reverb]
