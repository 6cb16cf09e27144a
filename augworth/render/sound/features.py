"""Waveforms become the normalised log-mel spectrograms that a base store holds.

Prepare takes them with torchaudio. This agrees with it up to rounding, in a quarter of the time, and leaves
torch's threads to training.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.signal import get_window
from scipy.sparse import csr_array

from augworth.store.waveforms import LOG_FLOOR, WaveformAttributes

# The frames of this many bytes are transformed at once, and stay in the processor's cache.
_FRAME_BYTES = 2**19


class LogMel:
    """The features of one base store."""

    def __init__(self, attributes: WaveformAttributes, mel_filters: np.ndarray) -> None:
        self._sound = sound = attributes.sound
        self._window = get_window("hann", sound.n_fft).astype(np.float32)
        # OpenCV packs a real signal's spectrum as re 0, re 1, im 1, re 2, ... Their squares add up to the power.
        self._filters = csr_array(mel_filters[:, (np.arange(sound.n_fft) + 1) // 2])
        self._mean, self._std = np.array([attributes.band_mean, attributes.band_std], np.float32)[..., None]

    def __call__(self, waves: np.ndarray) -> np.ndarray:
        """(clip, step) to (clip, band, frame, 1). No clip's values depend on the others."""
        n_fft, hop, margin = self._sound.n_fft, self._sound.hop, self._sound.n_fft // 2
        count = 1 + (waves.shape[1] + 2 * margin - n_fft) // hop
        out = np.empty((len(waves), self._sound.mels, count, 1), np.float32)
        at_once = max(_FRAME_BYTES // (count * self._window.nbytes), 1)
        for start in range(0, len(waves), at_once):
            clips = slice(start, start + at_once)
            padded = cv2.copyMakeBorder(waves[clips], 0, 0, margin, margin, cv2.BORDER_REFLECT_101)
            row, step = padded.strides
            frames = as_strided(padded, (len(padded), count, n_fft), (row, hop * step, step)) * self._window
            spectra = cv2.transpose(cv2.dft(frames.reshape(-1, n_fft), flags=cv2.DFT_ROWS))
            bands = self._filters @ np.square(spectra, out=spectra)
            bands = (np.log(bands + np.float32(LOG_FLOOR)) - self._mean) / self._std
            out[clips, ..., 0] = bands.reshape(len(bands), -1, count).swapaxes(0, 1)
        return out
