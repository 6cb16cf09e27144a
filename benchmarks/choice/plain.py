"""The time of one trial in a plain script: stock transforms in a DataLoader, and one validation at the end."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import soundfile
import torch
import torchaudio
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from augworth.models.architectures.small import SmallCnn
from augworth.search.space import Entry
from augworth.store.base import SampleFormat
from benchmarks.choice.tasks import Labelled
from benchmarks.choice.trainer import FEATURES, Setup

Transform = Callable[[Any], Any]


def _image_transform(ops: Sequence[Entry], side: int) -> Transform:
    stock = {
        "random_resized_crop": v2.RandomResizedCrop(side, (0.5, 1)),
        "flip": v2.RandomHorizontalFlip(),
        "translate": v2.RandomCrop(side, padding=side // 8),
        "trivial_augment": v2.TrivialAugmentWide(),
        "cutout": v2.RandomErasing(1),
    }
    return v2.Compose([stock[name] for op in ops for name in op if name in stock] or [v2.Identity()])


def _audio_transform(ops: Sequence[Entry]) -> Transform:
    import audiomentations

    rate, names = FEATURES["sample_rate"], [name for op in ops for name in op]
    on_waveform = {
        "gain": audiomentations.Gain(p=1),
        "speed": audiomentations.TimeStretch(p=1),
        "pitch_shift": audiomentations.PitchShift(p=1),
    }
    on_features = {
        "time_roll": lambda x: x.roll(int(torch.randint(-2, 3, ())), -1),
        "spec_augment": torchaudio.transforms.TimeMasking(4),
        "gaussian_noise": lambda x: x + 0.1 * torch.randn_like(x),
    }
    mel = torchaudio.transforms.MelSpectrogram(
        rate, FEATURES["n_fft"], hop_length=FEATURES["hop"], n_mels=FEATURES["mels"]
    )

    def transform(waveform: np.ndarray) -> torch.Tensor:
        for name in filter(on_waveform.__contains__, names):
            waveform = on_waveform[name](waveform, rate)
        x = mel(torch.from_numpy(waveform)[None]).add(1e-6).log()
        for name in filter(on_features.__contains__, names):
            x = on_features[name](x)
        return x

    return transform


def _waveform(file: str) -> np.ndarray:
    length = round(FEATURES["seconds"] * FEATURES["sample_rate"])
    return soundfile.read(file, length, dtype="float32", fill_value=0)[0]


def trial_seconds(
    ops: Sequence[Entry], data: Labelled, share: float, form: SampleFormat, setup: Setup
) -> float:
    """CPU seconds, with `share` of the samples held out and all of them already in memory."""
    x, y = data
    if form.kind == "image":
        samples, transform = list(torch.from_numpy(x).permute(0, 3, 1, 2)), _image_transform(ops, x.shape[1])
        plain: Transform = v2.Identity()
    else:
        samples, transform, plain = list(map(_waveform, x)), _audio_transform(ops), _audio_transform([])
    pairs, cut, classes = (
        list(zip(samples, y.tolist(), strict=True)),
        round(share * len(y)),
        len(set(y.tolist())),
    )
    mixup = v2.MixUp(alpha=0.4, num_classes=classes) if any("mixup" in op for op in ops) else None

    def loader(part: list[Any], each: Transform) -> DataLoader:
        def collate(batch: list[Any]) -> tuple[torch.Tensor, torch.Tensor]:
            inputs, labels = zip(*batch, strict=True)
            return torch.stack(list(map(each, inputs))).float(), torch.tensor(labels)

        return DataLoader(part, setup.batch_size, shuffle=True, collate_fn=collate)

    torch.set_num_threads(1)
    model = SmallCnn(width=setup.width).build(form, classes).module
    optimizer, training = torch.optim.AdamW(model.parameters(), 0.003), loader(pairs[cut:], transform)
    started = time.process_time()
    for _ in range(setup.epochs):
        for batch in training:
            inputs, targets = mixup(*batch) if mixup else batch
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), targets).backward()
            optimizer.step()
    with torch.no_grad():
        for inputs, _ in loader(pairs[:cut], plain):
            model.eval()(inputs)
    return time.process_time() - started
