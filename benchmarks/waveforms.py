"""Ops on the waveform with their features, against audiomentations and torchaudio in a DataLoader."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import audiomentations
import numpy as np
import soundfile
import torch
import torchaudio

from augworth.draw.augmentation import Augmentation
from augworth.draw.ops import parse_op
from augworth.draw.samples import Samples
from augworth.draw.sound.planning import prepare_for, settle_waveforms
from augworth.prepare.build import prepare_stores
from augworth.prepare.sources.audio_folder import AudioFolder
from augworth.render.renderer import Renderer
from augworth.store.base import BaseStore
from augworth.store.waveforms import LOG_FLOOR, Waveforms
from benchmarks.bench import Bench
from benchmarks.data import Mapped
from benchmarks.scaling import peak_mb
from benchmarks.studies import project
from benchmarks.timing import OURS, Row, line, race, table

RATE, TARGET = 16_000, 2
WORKERS = os.cpu_count() or 1


def _sounds(folder: Path, clips: int) -> Path:
    """One-second tones in noise, in two classes, with noise and rooms beside them. The ops' work is the same on any."""
    rng, time = np.random.default_rng(0), np.arange(RATE) / RATE

    def write(name: str, wave: np.ndarray) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, wave, RATE)

    for number in range(clips + 20):
        wave = 0.3 * np.sin(2 * np.pi * rng.uniform(100, 2000) * time) + rng.normal(0, 0.02, RATE)
        write(f"clips/{'train' if number < clips else 'test'}/{number % 2}/{number}.wav", wave)
    for number in range(8):
        write(f"noise/{number}.wav", rng.normal(0, 0.1, 10 * RATE))
        steps = np.arange(round(rng.uniform(0.1, 0.6) * RATE))
        write(f"rooms/{number}.wav", rng.normal(0, 0.2, len(steps)) * 1000.0 ** (-steps / len(steps)))
    return folder


def _cases(folder: Path) -> dict[str, tuple[list[Any], list[Any]]]:
    """Our ops and theirs, with the same ranges."""
    cases = {
        "gain": (["gain"], [audiomentations.Gain(-6, 6, p=1)]),
        "speed": (["speed"], [audiomentations.Resample(round(RATE / 1.1), round(RATE / 0.9), p=1)]),
        "pitch_shift": (["pitch_shift"], [audiomentations.PitchShift(-2, 2, p=1)]),
        "background": (
            [{"background": {"path": folder / "noise"}}],
            [audiomentations.AddBackgroundNoise(folder / "noise", 5, 20, p=1)],
        ),
        "reverb": (["reverb"], [audiomentations.ApplyImpulseResponse(folder / "rooms", p=1)]),
    }
    ours, theirs = ([step for case in cases.values() for step in case[side]] for side in (0, 1))
    return cases | {"all five": (ours, theirs)}


class _Features:
    """A plain script's work on one clip, which it holds in memory."""

    def __init__(self, steps: list[Any], waveforms: Waveforms) -> None:
        stored = waveforms.attributes
        self.augment, sound = audiomentations.Compose(steps), stored.sound
        self.mel = torchaudio.transforms.MelSpectrogram(
            RATE, sound.n_fft, hop_length=sound.hop, n_mels=sound.mels
        )
        self.mean, self.std = torch.tensor([stored.band_mean, stored.band_std])[..., None]

    def __call__(self, wave: np.ndarray) -> torch.Tensor:
        x = torch.from_numpy(self.augment(wave, RATE))
        x = x if len(x) == len(wave) else torch.nn.functional.pad(x, (0, len(wave) - len(x)))
        return ((self.mel(x) + LOG_FLOOR).log() - self.mean) / self.std


def rows(bench: Bench) -> Iterator[Row]:
    count = 64 if bench.rehearsal else 1024
    folder = _sounds(bench.scratch / "sounds", count)
    dataset, cache, base = (
        AudioFolder(path=folder / "clips"),
        folder / "cache",
        BaseStore(folder / "base" / "clips"),
    )
    specs, everything, variants = (
        {base.path: dataset.describe(cache)[0].spec},
        np.arange(count),
        itertools.count(),
    )
    prepare_stores(dataset, specs, cache=cache, workers=WORKERS)
    for name, (entries, steps) in _cases(folder).items():
        ops = settle_waveforms(list(map(parse_op, entries)), "spectrogram", cache)
        prepare_for(ops, dataset, specs, cache=cache, workers=WORKERS)
        clips = Mapped(Waveforms(base).take("train", everything), _Features(steps, Waveforms(base)))
        loader = torch.utils.data.DataLoader(clips, 64, num_workers=WORKERS, persistent_workers=True)
        with Renderer("cpu", workers=WORKERS) as renderer:
            samples = Samples(base, "train", renderer.block_cache)
            augmentation = Augmentation(ops, samples, samples.form.view, 0)

            def ours(augmentation: Augmentation = augmentation, renderer: Renderer = renderer) -> int:
                return len(renderer.variants(augmentation, np.full(count, next(variants)), everything).x)

            contenders = {OURS: ours, "audiomentations": lambda loader=loader: sum(map(len, loader))}
            yield Row(f"{name}, with features, on 1 s clips", TARGET, race(contenders, bench.rounds, 0.5))


def show_memory(bench: Bench) -> None:
    """The smaller set has 100 MB of waveforms. `block_size` makes the spectrograms of both stream alike."""
    few = 100 if bench.rehearsal else 1600
    study = {"datasets": ["x"], "models": ["mlp"], "augmentations": ["x"], "seeds": 1, "train": {"epochs": 1}}
    config = {
        "run": ["x"],
        "device": "cpu",
        "memory_gb": 0.03,
        "datasets": {"x": {"type": "audio_folder", "path": "clips", "seconds": 1, "block_size": few // 8}},
        "augmentations": {"x": ["speed", {"background": {"path": "noise"}}, "reverb"]},
        "studies": {"x": study},
    }
    folders = [project(_sounds(bench.scratch / f"sounds{clips}", clips), config) for clips in (few, 10 * few)]
    table("Memory of ops on the waveform", "peak", f"{few:,} clips", "ten times as many", "ratio")
    for stage in ("prepare", "pool", "train"):
        small, large = (peak_mb(folder, stage) for folder in folders)
        line(f"`augworth {stage}`", f"{small:,.0f} MB", f"{large:,.0f} MB", f"{large / small:.2f}")
