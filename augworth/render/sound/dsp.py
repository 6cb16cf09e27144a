"""Signal processing on one float32 clip at a time, so that no clip's result depends on its batch."""

import functools
import math

import cv2
import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import get_window, resample_poly

from augworth.draw.sound.effects import SPEED_STEPS, VOCODER_OVERLAP
from augworth.draw.uniforms import words

# The low-pass filter of torchaudio's `resample`.
_ZERO_CROSSINGS, _ROLLOFF = 6, 0.99
_SIXTY_DECIBELS = math.log(1000)
_NOISE_VALUES_PER_WORD = 4


def fitted(wave: np.ndarray, length: int) -> np.ndarray:
    """Cut, or padded with silence, at its end."""
    if len(wave) >= length:
        return wave[:length]
    return np.concatenate([wave, np.zeros(length - len(wave), wave.dtype)])


def resample(wave: np.ndarray, speed: int) -> np.ndarray:
    """The wave at `speed` / `SPEED_STEPS` times its speed."""
    up, down, taps = _low_pass(speed)
    return np.asarray(resample_poly(wave, up, down, window=taps))


@functools.cache
def _low_pass(speed: int) -> tuple[int, int, np.ndarray]:
    common = math.gcd(SPEED_STEPS, speed)
    up, down = SPEED_STEPS // common, speed // common
    cutoff = _ROLLOFF / max(up, down)
    reach = int(_ZERO_CROSSINGS / cutoff)
    time = np.arange(-reach, reach + 1) * cutoff
    taps = cutoff * np.sinc(time) * np.cos(time * np.pi / (2 * _ZERO_CROSSINGS)) ** 2
    return up, down, taps.astype(np.float32)


def stretch(wave: np.ndarray, factor: float, n_fft: int) -> np.ndarray:
    """The wave `factor` times as long at the same pitch, by a phase vocoder (Flanagan and Golden, 1966)."""
    hop, window = n_fft // VOCODER_OVERLAP, _hann(n_fft)
    frames = sliding_window_view(np.pad(wave, n_fft // 2, "reflect"), n_fft)[::hop]
    spectra = np.concatenate([scipy.fft.rfft(frames * window), np.zeros((1, n_fft // 2 + 1), np.complex64)])
    times = np.arange(0, len(frames), 1 / factor)
    times = times[times < len(frames)]
    before, share = times.astype(int), (times % 1).astype(np.float32)[:, None]
    level = np.abs(spectra)
    # Phases are kept as unit vectors, whose products add them up with no trigonometry.
    silent = level < np.finfo(np.float32).tiny
    phase = spectra * (1 / (level + silent)) + silent
    turns = np.concatenate([phase[:1], (phase[1:] * phase[:-1].conj())[before[:-1]]])
    stretched = np.cumprod(turns, axis=0) * (level[before] * (1 - share) + level[before + 1] * share)
    signal = _overlap_add(scipy.fft.irfft(stretched, n_fft) * window)
    kept = slice(n_fft // 2, n_fft // 2 + round(len(wave) * factor))
    return np.asarray(signal[kept] / _window_power(n_fft, len(times))[kept])


@functools.cache
def _hann(length: int) -> np.ndarray:
    return np.asarray(get_window("hann", length), np.float32)


@functools.lru_cache(maxsize=64)
def _window_power(n_fft: int, frames: int) -> np.ndarray:
    return _overlap_add(np.tile(_hann(n_fft) ** 2, (frames, 1)))


def _overlap_add(frames: np.ndarray) -> np.ndarray:
    parts = frames.reshape(len(frames), VOCODER_OVERLAP, -1)
    out = np.zeros((len(frames) + VOCODER_OVERLAP - 1, parts.shape[-1]), np.float32)
    for part in range(VOCODER_OVERLAP):
        out[part : part + len(frames)] += parts[:, part]
    return out.ravel()


def as_loud_as(wave: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The wave with the other's energy. Silence stays silent."""
    energy = _energy(wave)
    return wave * math.sqrt(_energy(other) / energy) if energy else wave


def add_noise(wave: np.ndarray, noise: np.ndarray, snr: float) -> np.ndarray:
    """With the noise `snr` decibels below the wave, by their energies."""
    return wave + as_loud_as(noise, wave) * 10 ** (-snr / 20)


def simulated_response(key: np.ndarray, decay: float, wet: float, longest: int) -> np.ndarray:
    """An impulse, then noise with `wet` of the energy that is 60 dB down after `decay` samples (Polack, 1993)."""
    length = max(round(decay), 2)
    response = words(key, math.ceil(length / _NOISE_VALUES_PER_WORD)).view(np.int16)[0, :length]
    response = response * np.exp(np.arange(length, dtype=np.float32) * np.float32(-_SIXTY_DECIBELS / decay))
    response *= math.sqrt(wet / _energy(response[1:]))
    response[0] = math.sqrt(1 - wet)
    return np.asarray(response[:longest])


def recorded_response(recording: np.ndarray, longest: int) -> np.ndarray:
    """From its peak on, so that the sound comes no later, and with an energy of 1, so that it is as loud."""
    response = recording[np.abs(recording).argmax() :]
    return response[:longest] / math.sqrt(_energy(response))


def convolve(wave: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The wave with its echoes, cut to its own length."""
    size = 2 ** math.ceil(math.log2(len(wave) + len(response) - 1))
    # One array, worked on in place: fresh ones of this size would cost as much as the transforms.
    both = np.zeros((2, size), np.float32)
    both[0, : len(wave)], both[1, : len(response)] = wave, response
    cv2.dft(both, both, cv2.DFT_ROWS)
    product = cv2.mulSpectrums(both[:1], both[1:], 0, both[:1])
    return cv2.idft(product, product, cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)[0, : len(wave)]


def _energy(wave: np.ndarray) -> float:
    return float(np.square(wave).sum())
