"""A sound file becomes a log-mel spectrogram of a fixed length."""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from pydantic import Field, PositiveInt

from augworth.errors import AugworthError
from augworth.prepare.contents import Sound, UnreadableError
from augworth.prepare.decode.waveform import MAX_SECONDS as MAX_SECONDS
from augworth.prepare.decode.waveform import Waveform, clip_length, read_waveform
from augworth.settings import Settings
from augworth.store.base import SampleFormat
from augworth.store.waveforms import LOG_FLOOR as LOG_FLOOR
from augworth.store.waveforms import SoundFormat

if TYPE_CHECKING:
    from torch import Tensor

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
        wave = read_wave(file, self.sample_rate, seconds).numpy()
        return _finite(log_mel(self.sample_rate, self.n_fft, self.hop, self.mels)(wave))[..., None]

    def sound_format(self, seconds: float) -> SoundFormat:
        keys = {key: getattr(self, key) for key in AudioKeys.model_fields}
        return SoundFormat(length=round(seconds * self.sample_rate), **keys)

    def sound_like(self, form: SampleFormat) -> SoundFormat:
        """The shortest clips that give spectrograms of this form: less than a hop shorter than the true ones."""
        return self.sound_format(((form.shape[1] - 1) * self.hop + self.n_fft % 2) / self.sample_rate)

    def sound(self, seconds: float) -> Sound:
        """How to read files as waveforms of this length."""
        return Sound(
            self.sound_format(seconds), lambda file: read_wave(file, self.sample_rate, seconds).numpy()
        )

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


def read_whole(file: str, sample_rate: int) -> np.ndarray:
    """All of a recording, mixed down and resampled."""
    seconds = clip_length(file).seconds + MARGIN_SECONDS
    wave = _finite(_mono(read_waveform(file, seconds), sample_rate).numpy())
    if not wave.any():
        raise UnreadableError("it is silent")
    return wave


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise UnreadableError("it has samples that are not finite; replace them with numbers")
    return values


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


def mel_filters(sample_rate: int, n_fft: int, mels: int) -> "Tensor":
    """The weights of torchaudio's `MelSpectrogram`, as (band, frequency)."""
    from torchaudio.functional import melscale_fbanks

    return melscale_fbanks(n_fft // 2 + 1, 0, sample_rate // 2, mels, sample_rate).T


@functools.cache
def log_mel(sample_rate: int, n_fft: int, hop: int, mels: int) -> Callable[[np.ndarray], np.ndarray]:
    """torchaudio's `MelSpectrogram`, without its square roots and its products with zero."""
    import torch
    from torchaudio.transforms import Spectrogram

    transform = Spectrogram(n_fft, hop_length=hop, power=None)
    products = []
    for filters in mel_filters(sample_rate, n_fft, mels).split(BANDS_PER_PRODUCT):
        used = np.flatnonzero(filters.any(0).numpy())
        bins = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
        products.append((filters[:, bins].contiguous(), bins))

    def features(wave: np.ndarray) -> np.ndarray:
        squares = torch.view_as_real(transform(torch.from_numpy(wave))).square_()
        power = squares[..., 0] + squares[..., 1]
        bands = torch.cat([filters @ power[bins] for filters, bins in products])
        return bands.add_(LOG_FLOOR).log_().numpy()

    return features
