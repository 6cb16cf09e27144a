"""The primitives that act on a clip's waveform. They run on the host under either renderer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from augworth.draw.primitives import HostCall, Primitive

SPEED_STEPS = 200
"""A speed is a whole number of these parts of 1, which keeps resampling filters short: 9 cents of pitch."""
VOCODER_OVERLAP = 4
"""How many of the phase vocoder's windows cover each sample."""
_VOCODER_SECONDS = 0.032


def vocoder_window(sample_rate: int) -> int:
    """The length of the phase vocoder's window: a power of two, 512 at 16 kHz."""
    return int(2 ** round(np.log2(_VOCODER_SECONDS * sample_rate)))


@dataclass(frozen=True)
class Effect(Primitive):
    """A change to the clips that it is `applied` to. Each keeps its length."""

    applied: np.ndarray

    def neutral(self) -> dict[str, Any]:
        return {"applied": False}


@dataclass(frozen=True)
class Amplify(Effect):
    """A change of level, without clipping."""

    db: np.ndarray


@dataclass(frozen=True)
class Resample(Effect):
    """Playing a clip at `speed` / `SPEED_STEPS` times its speed, which moves its pitch too."""

    speed: np.ndarray


@dataclass(frozen=True)
class Transpose(Resample):
    """Resampling, after a stretch of time that keeps the tempo as it was. The energy stays too."""


@dataclass(frozen=True)
class AddRecording(Effect):
    """Adds a stretch of a recording, `snr` decibels below the clip. `pick` and `start` lie between 0 and 1."""

    recordings: str
    """Their fingerprint."""
    pick: np.ndarray
    start: np.ndarray
    snr: np.ndarray


@dataclass(frozen=True)
class RecordedRoom(Effect):
    """Convolves with a recorded impulse response, from its peak on."""

    recordings: str
    pick: np.ndarray


@dataclass(frozen=True)
class SimulatedRoom(Effect):
    """Convolves with an impulse, followed by noise from `key` that has fallen by 60 dB after `rt60` seconds."""

    key: np.ndarray
    rt60: np.ndarray
    wet: float
    """The noise's share of the energy."""


@dataclass(frozen=True)
class WaveformCall(HostCall):
    """A user's callable that is handed the waveform."""


WaveformStep = Effect | WaveformCall


def split_steps(steps: list[Primitive]) -> tuple[list[WaveformStep], list[Primitive]]:
    """The steps on the waveform, and the others."""
    return (
        [step for step in steps if isinstance(step, WaveformStep)],
        [step for step in steps if not isinstance(step, WaveformStep)],
    )
