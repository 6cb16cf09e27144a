"""Applying steps to the waveforms of a base store's clips."""

import functools
import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from augworth.draw.primitives import HostCall
from augworth.draw.samples import Samples
from augworth.draw.sound import effects
from augworth.draw.sound.effects import WaveformCall, WaveformStep
from augworth.errors import AugworthError
from augworth.render.sound import dsp
from augworth.render.sound.features import LogMel
from augworth.store.base import BaseStore
from augworth.store.waveforms import Recordings, Waveforms

ApplyCalls = Callable[[list[HostCall], np.ndarray, int], np.ndarray]
"""Runs users' callables on waveforms of the given sample rate."""

# A thread holds this many bytes of waveforms at a time, however many clips are asked for.
_PIECE_BYTES = 2**22


class ClipRenderer:
    """Renders the steps on the waveform for one base store, on the host and on `workers` threads."""

    def __init__(self, base: BaseStore, workers: int) -> None:
        self._waveforms, self._workers = Waveforms(base), workers
        if not self._waveforms.marker.exists():
            raise AugworthError(
                f"{base.path} has no waveforms. Run `augworth prepare` with a config whose study has an op on them."
            )
        self.sound = self._waveforms.attributes.sound
        self._log_mel = LogMel(self._waveforms.attributes, self._waveforms.mel_filters())
        self._recordings = functools.cache(self._waveforms.recordings)
        cv2.setNumThreads(1)

    def waveforms(
        self, steps: list[WaveformStep], samples: Samples, rows: np.ndarray, apply_calls: ApplyCalls
    ) -> np.ndarray:
        """The rows after the steps, as (clip, step)."""
        waves = self._waveforms.take(samples.split, samples.stored_rows[rows])
        for are_calls, run in itertools.groupby(steps, key=lambda step: isinstance(step, WaveformCall)):
            if are_calls:
                waves = apply_calls(
                    [s for s in run if isinstance(s, HostCall)], waves, self.sound.sample_rate
                )
                continue
            for step in run:
                for clip in np.flatnonzero(step.applied).tolist():
                    waves[clip] = changed(step, clip, waves[clip], self.sound.sample_rate, self._recordings)
        return waves

    def spectrograms(
        self, steps: list[WaveformStep], samples: Samples, rows: np.ndarray, apply_calls: ApplyCalls
    ) -> np.ndarray:
        """Their features. A clip that no step applies to is exactly as it is stored."""
        out = np.empty((len(rows), *samples.form.shape), np.float32)
        is_changed = np.any([step.applied for step in steps], axis=0)
        if not is_changed.all():
            out[~is_changed] = samples.block_cache.to_host(
                samples.take(rows[~is_changed], samples.form.shape)
            )
        # In stored order, so that each block of waveforms is read about once.
        ordered = np.flatnonzero(is_changed)[np.argsort(rows[is_changed], kind="stable")]
        length = min(math.ceil(len(ordered) / self._workers), _PIECE_BYTES // self.sound.form.nbytes) or 1

        def render(start: int) -> None:
            piece = ordered[start : start + length]
            out[piece] = self._log_mel(
                self.waveforms([s[piece] for s in steps], samples, rows[piece], apply_calls)
            )

        with ThreadPoolExecutor(self._workers) as threads:
            list(threads.map(render, range(0, len(ordered), length)))
        return out


def changed(
    step: WaveformStep, clip: int, wave: np.ndarray, rate: int, recordings: Callable[[str], Recordings]
) -> np.ndarray:
    """The wave after a built-in step, with the parameters of its row `clip`."""
    length = len(wave)
    match step:
        case effects.Amplify():
            return wave * 10 ** (float(step.db[clip]) / 20)
        case effects.Transpose():
            speed = int(step.speed[clip])
            stretched = dsp.stretch(wave, speed / effects.SPEED_STEPS, effects.vocoder_window(rate))
            # The vocoder's frames partly cancel, which would make this a change of level too.
            return dsp.as_loud_as(dsp.fitted(dsp.resample(stretched, speed), length), wave)
        case effects.Resample():
            return dsp.fitted(dsp.resample(wave, int(step.speed[clip])), length)
        case effects.AddRecording():
            noise = _stretch_of(recordings(step.recordings), step.pick[clip], step.start[clip], length)
            return dsp.add_noise(wave, noise, float(step.snr[clip]))
        case effects.RecordedRoom():
            rooms = recordings(step.recordings)
            number, whole = _picked(rooms, step.pick[clip])
            return dsp.convolve(wave, dsp.recorded_response(rooms.read(number, 0, whole), length))
        case effects.SimulatedRoom():
            decay = float(step.rt60[clip]) * rate
            return dsp.convolve(wave, dsp.simulated_response(step.key[clip, None], decay, step.wet, length))
    raise NotImplementedError(step)


def _picked(recordings: Recordings, pick: float) -> tuple[int, int]:
    """A recording's number and length."""
    lengths = recordings.attributes.lengths
    number = int(pick * len(lengths))
    return number, lengths[number]


def _stretch_of(recordings: Recordings, pick: float, start: float, length: int) -> np.ndarray:
    number, whole = _picked(recordings, pick)
    if whole >= length:
        return recordings.read(number, int(start * (whole - length + 1)), length)
    return np.resize(np.roll(recordings.read(number, 0, whole), -int(start * whole)), length)
