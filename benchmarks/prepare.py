"""Prepare beside a torch DataLoader with a worker per core.

Both sides read the same files, compute the same values and write them to disk. Imports, and the
hashing of the raw files when the workflow is first parsed, are outside the timing.
"""

import contextlib
import io
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from augworth.prepare.build import prepare_stores
from augworth.prepare.sources.audio_folder import AudioFolder
from augworth.prepare.sources.image_folder import ImageFolder
from augworth.store.base import BaseStore
from benchmarks.bench import Bench
from benchmarks.data import Mapped, jpegs, linked
from benchmarks.timing import OURS, Row, in_scratch, race

SIDE = 256
WORKERS = os.cpu_count() or 1


def rows(bench: Bench) -> Iterator[Row]:
    if bench.photos:
        yield _photographs(bench, jpegs(bench.photos))
    yield _log_mels(bench)


def _photographs(bench: Bench, files: list[Path]) -> Row:
    from PIL import Image, ImageOps
    from torchvision.transforms import v2

    fit = v2.Compose([v2.Resize(SIDE), v2.CenterCrop(SIDE)])

    def load(file: Path) -> np.ndarray:
        with Image.open(file) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return np.array(fit(image.convert("RGB")))

    dataset = ImageFolder(path=linked(files, 3000, bench.scratch / "jpegs"), size=SIDE)
    return _compare(f"native-size JPEGs to {SIDE}×{SIDE}", dataset, load, bench.rounds)


def _log_mels(bench: Bench) -> Row:
    """Clips like DCASE2020's (10 s, 44.1 kHz, 24 bits, here of noise), to its 256×431 features."""
    import soundfile
    import torch
    from torchaudio.transforms import MelSpectrogram, Resample

    mels = MelSpectrogram(22_050, n_fft=2048, hop_length=512, n_mels=256)
    features = torch.nn.Sequential(Resample(44_100, 22_050), mels)

    def load(file: Path) -> np.ndarray:
        wave = torch.from_numpy(soundfile.read(file, dtype="float32")[0])
        return (features(wave) + 1e-5).log().numpy()[..., None]

    clips = [bench.scratch / f"{number}.wav" for number in range(23)]
    for number, clip in enumerate(clips):
        soundfile.write(clip, np.random.default_rng(number).normal(0, 0.1, 441_000), 44_100, "PCM_24")
    folder = linked(clips, 1000, bench.scratch / "clips")
    dataset = AudioFolder(path=folder, sample_rate=22_050, seconds=10, n_fft=2048, hop=512, mels=256)
    return _compare("log-mel features of 10 s clips", dataset, load, bench.rounds)


def _data_loader(files: Any, train: int, out: Path) -> None:
    """The first `train` files give the statistics that spectrograms are normalised with."""
    import torch

    loader = torch.utils.data.DataLoader(files, 16, num_workers=WORKERS, multiprocessing_context="fork")
    batches = iter(loader)
    first = next(batches)
    with out.open("wb") as file:
        if first.dtype == torch.uint8:
            for batch in itertools.chain([first], batches):
                file.write(batch.numpy().data)
        else:
            x = torch.cat([first, *batches])
            std, mean = torch.std_mean(x[:train], (0, 2, 3), correction=0, keepdim=True)
            file.write(x.sub_(mean).div_(std).numpy().data)


def _compare(title: str, dataset: Any, load: Callable[[Path], np.ndarray], rounds: int) -> Row:
    scratch = dataset.path.parent
    cache = scratch / "cache"
    spec = dataset.describe(cache)[0].spec

    def prepared(path: Path) -> BaseStore:
        # The files repeat, which prepare would report as duplicates on every round.
        with contextlib.redirect_stderr(io.StringIO()):
            prepare_stores(dataset, {path: spec}, cache=cache, workers=WORKERS)
        return BaseStore(path)

    store = prepared(scratch / "store")
    sources = [*store.sources("train"), *store.sources("test")]
    files = Mapped([dataset.path / source for source in sources], load)

    def ours(path: Path) -> float:
        prepared(path)
        return len(files)

    def theirs() -> float:
        _data_loader(files, store.attributes.facts.sizes["train"], scratch / "peer")
        return len(files)

    rates = race({OURS: in_scratch(scratch, ours), "DataLoader": theirs}, rounds)
    block = store.block("train", 0)
    difference = np.abs(block.ravel() - np.fromfile(scratch / "peer", block.dtype, block.size).astype(float))
    return Row(title, 1, rates, note=f"; values differ by {difference.mean():.2g} on average")
