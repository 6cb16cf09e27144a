"""A sound file becomes a log-mel spectrogram of a fixed length."""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from pydantic import Field, PositiveInt

from augworth.errors import AugworthError
from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.waveform import MAX_SECONDS as MAX_SECONDS
from augworth.prepare.decode.waveform import Waveform, read_waveform
from augworth.settings import Settings
from augworth.store.base import SampleFormat

if TYPE_CHECKING:
    from torch import Tensor

LOG_FLOOR = 1e-5
# Read past the cut by more than the resampling filter reaches, so that the cut leaves no ringing.
MARGIN_SECONDS = 0.05
BANDS_PER_PRODUCT = 32
# The resampling filter has numerator × denominator taps: gigabytes for an odd rate such as 44,101.
MAX_RATE_DENOMINATOR = 2000
# A clip must keep this share of its power once mixed down and resampled.
LEAST_POWER = 0.05

SAMPLE_RATE = "Clips are resampled to this many samples a second."
SECONDS = "Clips are cut, or padded with silence, at their end to this length."
N_FFT = "The length of the Fourier window, in samples."
HOP = "The step from frame to frame, in samples."
MELS = "The number of mel bands."


class AudioKeys(Settings):
    """The config keys of datasets of sound, and the decoding that they describe."""

    sample_rate: int = Field(16_000, ge=1000, le=384_000, description=SAMPLE_RATE)
    n_fft: int = Field(512, ge=8, description=N_FFT)
    hop: PositiveInt = Field(256, description=HOP)
    mels: PositiveInt = Field(64, description=MELS)

    def form(self, seconds: float) -> SampleFormat:
        """The format of a stored clip of this length."""
        length = round(seconds * self.sample_rate)
        if length < self.n_fft:
            raise AugworthError(
                f"Clips of {seconds:g} s have {length} samples, fewer than `n_fft` ({self.n_fft}). "
                "Raise `seconds` or lower `n_fft`."
            )
        padded = length + 2 * (self.n_fft // 2)
        frames = 1 + (padded - self.n_fft) // self.hop
        shape = (self.mels, frames, 1)
        return SampleFormat(kind="spectrogram", shape=shape, view=shape)

    def decode(self, file: str | BinaryIO, seconds: float) -> np.ndarray:
        """The file's log-mel spectrogram, not yet normalised."""
        wave = read_wave(file, self.sample_rate, seconds)
        features = _log_mel(self.sample_rate, self.n_fft, self.hop, self.mels)(wave).numpy()
        if not np.isfinite(features).all():
            raise UnreadableError("it has samples that are not finite; replace them with numbers")
        return features[..., None]

    def lost_sound(self, file: str, seconds: float) -> str | None:
        """Why mixing down or resampling would leave little of the clip's sound, with the fix."""
        waveform = read_waveform(file, seconds)
        if not np.isfinite(waveform.samples).all():
            return None
        power = waveform.samples.var(0).mean()
        if waveform.samples.mean(1).var() < LEAST_POWER * power:
            return "the clips' channels cancel when they are mixed down. Export one channel of each."
        if _mono(waveform, self.sample_rate).numpy().var() < LEAST_POWER * power:
            return (
                f"nearly all of the clips' sound lies above {self.sample_rate // 2:,} Hz, which `sample_rate: "
                f"{self.sample_rate}` cuts off. Raise it, up to the files' own {waveform.rate}."
            )
        return None


def read_wave(file: str | BinaryIO, sample_rate: int, seconds: float) -> "Tensor":
    """The file's waveform: mixed down, resampled, and cut or padded to length."""
    import torch

    wave = _mono(read_waveform(file, seconds + MARGIN_SECONDS), sample_rate)
    length = round(seconds * sample_rate)
    return torch.nn.functional.pad(wave[:length], (0, max(length - len(wave), 0)))


def _mono(waveform: Waveform, sample_rate: int) -> "Tensor":
    import torch
    import torchaudio  # noqa: F401 (threads that each begin with another submodule can deadlock)

    torch.set_num_threads(1)
    wave = torch.from_numpy(waveform.samples)
    wave = wave[:, 0] if wave.shape[1] == 1 else wave.mean(1)
    return wave if waveform.rate == sample_rate else _resampler(waveform.rate, sample_rate)(wave)


@functools.cache
def _resampler(source: int, target: int) -> Callable[["Tensor"], "Tensor"]:
    from torchaudio.transforms import Resample

    ratio = Fraction(source, target).limit_denominator(MAX_RATE_DENOMINATOR)
    return Resample(ratio.numerator, ratio.denominator)


@functools.cache
def _log_mel(sample_rate: int, n_fft: int, hop: int, mels: int) -> Callable[["Tensor"], "Tensor"]:
    """torchaudio's `MelSpectrogram`, without its square roots and its products with zero."""
    import torch
    from torchaudio.functional import melscale_fbanks
    from torchaudio.transforms import Spectrogram

    transform = Spectrogram(n_fft, hop_length=hop, power=None)
    bank = melscale_fbanks(n_fft // 2 + 1, 0, sample_rate // 2, mels, sample_rate)
    products = []
    for filters in bank.T.split(BANDS_PER_PRODUCT):
        used = np.flatnonzero(filters.any(0).numpy())
        bins = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
        products.append((filters[:, bins].contiguous(), bins))

    def log_mel(wave: "Tensor") -> "Tensor":
        squares = torch.view_as_real(transform(wave)).square_()
        power = squares[..., 0] + squares[..., 1]
        bands = torch.cat([filters @ power[bins] for filters, bins in products])
        return bands.add_(LOG_FLOOR).log_()

    return log_mel
