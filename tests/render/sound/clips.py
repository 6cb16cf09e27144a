"""Small datasets of sound, prepared with their waveforms, and a plain torchaudio script's view of them."""

import numpy as np
import soundfile
import torch
import torchaudio

from augworth.draw.ops import parse_op
from augworth.draw.sound.planning import prepare_for, settle_waveforms
from augworth.prepare.build import prepare_stores
from augworth.render.renderer import Renderer
from augworth.store.base import BaseStore
from augworth.store.waveforms import Waveforms
from tests.prepare.stores import dataset
from tests.stores import bind

RATE, LENGTH = 16_000, 8000
PITCHES = {"low": 400, "high": 2500}


def write(path, wave, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, rate)


def tones(root, each=10):
    """A tone in a little noise. A third of the clips are short, and so padded."""
    rng = np.random.default_rng(0)
    for name, hertz in PITCHES.items():
        for number in range(each):
            time = np.arange(LENGTH if number % 3 else LENGTH * 3 // 4) / RATE
            wave = 0.3 * np.sin(2 * np.pi * (hertz + 10 * number) * time) + 0.01 * rng.normal(size=len(time))
            write(root / name / f"{number}.wav", wave)
    return root


class Clips:
    """The first fold of a folder of clips."""

    def __init__(self, folder, data=None, **keys):
        self.data, self.cache = data or tones(folder / "data"), folder / "cache"
        self.dataset = dataset({"type": "audio_folder", "path": self.data, "seconds": LENGTH / RATE} | keys)
        self.specs = {folder / "base" / "clips": self.dataset.describe(self.cache)[0].spec}
        prepare_stores(self.dataset, self.specs, cache=self.cache, workers=1)
        self.base = BaseStore(folder / "base" / "clips")

    def prepared(self, ops):
        return self.prepare(settle_waveforms([parse_op(op) for op in ops], "spectrogram", self.cache))

    def prepare(self, ops):
        prepare_for(ops, self.dataset, self.specs, cache=self.cache, workers=1)
        return ops

    def originals(self):
        """The training clips, read from their files."""
        waves = [
            soundfile.read(self.data / source, dtype="float32")[0] for source in self.base.sources("train")
        ]
        return np.stack([np.pad(wave, (0, LENGTH - len(wave))) for wave in waves])

    def heard(self, ops, variant=0):
        """The draws and the waveforms of a variant of each training clip."""
        with Renderer("cpu") as renderer:
            augmentation = bind(self.base, self.prepared(ops), renderer)
            rows = np.arange(len(augmentation.samples))
            variants = np.full_like(rows, variant)
            return augmentation.draw(variants, rows), renderer.waveforms(augmentation, variants, rows)[0]

    def raw(self, spectrograms):
        """Without their normalisation, as (clip, band, frame)."""
        bands = Waveforms(self.base).attributes
        return spectrograms[..., 0] * np.array(bands.band_std)[:, None] + np.array(bands.band_mean)[:, None]


def log_mel(waves, n_fft=512, hop=256, mels=64):
    transform = torchaudio.transforms.MelSpectrogram(RATE, n_fft, hop_length=hop, n_mels=mels)
    return (transform(torch.as_tensor(waves)) + 1e-5).log().numpy()
