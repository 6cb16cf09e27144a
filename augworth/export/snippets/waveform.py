"""What scripts for sound may need. A clip is a float32 tensor of (1, step)."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import soundfile
import torch
from torch import Tensor
from torchaudio import functional as audio
from torchaudio.transforms import MelSpectrogram  # noqa: F401

from augworth.export.snippets.common import integer, uniform


def mono(x: Tensor, rate: int, to_rate: int) -> Tensor:
    return audio.resample(torch.atleast_2d(torch.as_tensor(x)).float().mean(0, keepdim=True), rate, to_rate)


def cut_or_pad(x: Any, length: int) -> Tensor:
    x = torch.as_tensor(x.copy() if hasattr(x, "copy") else x).float().reshape(1, -1)
    return torch.nn.functional.pad(x, (0, length - x.shape[-1]))


def gain(x: Tensor, db: list[float]) -> Tensor:
    return audio.gain(x, uniform(*db))


def speed(x: Tensor, amount: list[float], steps: int) -> Tensor:
    """The speed is a whole number of `steps`, which keeps the resampling filter short."""
    return cut_or_pad(audio.resample(x, round(steps * (1 + uniform(*amount))), steps), x.shape[-1])


def pitch_shift(x: Tensor, semitones: list[float], steps: int, n_fft: int) -> Tensor:
    """With `steps` as the sample rate, torchaudio resamples by a short filter. It rounds that ratio down."""
    ratio = round(steps * 2 ** (uniform(*semitones) / 12)) / steps
    shifted = audio.pitch_shift(x, steps, 12 * math.log2(ratio + 1e-9), n_fft=n_fft)
    return shifted * x.norm() / shifted.norm() if shifted.norm() else shifted


@cache
def sound_files(path: str, *suffixes: str) -> list[Path]:
    root = Path(path).expanduser()
    files = root.rglob("[!.]*") if root.is_dir() else [root]
    return sorted(file for file in files if file.is_file() and file.suffix in suffixes)


def random_recording(path: str, suffixes: list[str], rate: int) -> Tensor:
    files = sound_files(path, *suffixes)
    samples, own_rate = soundfile.read(files[integer(0, len(files) - 1)], dtype="float32", always_2d=True)
    return mono(samples.T, own_rate, rate)


def background(x: Tensor, path: str, suffixes: list[str], rate: int, snr: list[float]) -> Tensor:
    """A recording that is shorter than the clip is looped."""
    noise, length = random_recording(path, suffixes, rate), x.shape[-1]
    whole = noise.shape[-1]
    start = integer(0, whole - length if whole >= length else whole - 1)
    noise = noise[:, (start + torch.arange(length)) % whole]
    return audio.add_noise(x, noise, torch.tensor([uniform(*snr)])) if noise.any() else x


def recorded_room(x: Tensor, path: str, suffixes: list[str], rate: int) -> Tensor:
    response = random_recording(path, suffixes, rate)
    response = response[:, response.abs().argmax() :]
    return audio.fftconvolve(x, response / response.norm())[:, : x.shape[-1]]


def simulated_room(x: Tensor, rt60: list[float], wet: float, rate: int) -> Tensor:
    """An impulse, then noise with `wet` of the energy that falls by 60 dB in `rt60` seconds."""
    decay = uniform(*rt60) * rate
    steps = torch.arange(1, max(round(decay), 2))
    echoes = (2 * torch.rand(len(steps)) - 1) * 1000 ** (-steps / decay)
    response = torch.cat([torch.tensor([math.sqrt(1 - wet)]), math.sqrt(wet) * echoes / echoes.norm()])
    return audio.fftconvolve(x, response[None])[:, : x.shape[-1]]
