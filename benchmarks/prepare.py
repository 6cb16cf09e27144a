"""Prepare beside a torch DataLoader with a worker per core, and prepare's peak memory.

Both sides read the same files, compute the same values and write them to disk. Imports, and the
hashing of the raw files when the workflow is first parsed, are outside the timing.

    python -m benchmarks.prepare FOLDER_OF_JPEGS
"""

import itertools
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from augworth.prepare.base import BaseStore
from augworth.prepare.build import prepare
from augworth.prepare.dataset import Dataset
from augworth.prepare.sources.audio_folder import AudioFolder
from augworth.prepare.sources.image_folder import ImageFolder

SIDE = 256


class Timing(NamedTuple):
    """Seconds per repeat, on the wall clock and summed over all cores."""

    wall: list[float]
    cpu: list[float]


class Comparison(NamedTuple):
    samples: int
    ours: Timing
    peer: Timing
    difference: float
    """The mean absolute difference of the outputs: in grey levels, or in standard deviations."""

    @property
    def ratios(self) -> list[float]:
        """Above 1, augworth is faster."""
        return [peer / ours for ours, peer in zip(self.ours.wall, self.peer.wall, strict=True)]


def compare_jpegs(photos: Path, *, workers: int, samples: int = 3000, repeats: int = 3) -> Comparison:
    """The JPEGs below `photos`, to a centre crop of 256×256."""
    from PIL import Image, ImageOps
    from torchvision.transforms import v2

    fit = v2.Compose([v2.Resize(SIDE), v2.CenterCrop(SIDE)])

    def load(file: Path) -> np.ndarray:
        with Image.open(file) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return np.array(fit(image.convert("RGB")))

    with tempfile.TemporaryDirectory() as scratch:
        folder = _linked(_jpegs(photos), samples, Path(scratch))
        return _compare(ImageFolder(path=folder, size=SIDE), load, workers, repeats)


def compare_log_mels(*, workers: int, samples: int = 1000, repeats: int = 3) -> Comparison:
    """Clips like DCASE2020's (10 s, 44.1 kHz, 24 bits, here of noise), to its 256×431 features."""
    import soundfile
    import torch
    from torchaudio.transforms import MelSpectrogram, Resample

    mels = MelSpectrogram(22_050, n_fft=2048, hop_length=512, n_mels=256)
    features = torch.nn.Sequential(Resample(44_100, 22_050), mels)

    def load(file: Path) -> np.ndarray:
        wave = torch.from_numpy(soundfile.read(file, dtype="float32")[0])
        return (features(wave) + 1e-5).log().numpy()[..., None]

    with tempfile.TemporaryDirectory() as scratch:
        clips = [Path(scratch, f"{number}.wav") for number in range(23)]
        for number, clip in enumerate(clips):
            soundfile.write(clip, np.random.default_rng(number).normal(0, 0.1, 441_000), 44_100, "PCM_24")
        folder = _linked(clips, samples, Path(scratch))
        dataset = AudioFolder(path=folder, sample_rate=22_050, seconds=10, n_fft=2048, hop=512, mels=256)
        return _compare(dataset, load, workers, repeats)


def peak_memory(photos: Path, *, workers: int, samples: int) -> int:
    """In bytes, of a fresh process that prepares `samples` images at 256×256."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        folder = _linked(_jpegs(photos), samples, Path(scratch))
        return process.submit(_peak_of_prepare, folder, Path(scratch), workers).result()


def _peak_of_prepare(folder: Path, scratch: Path, workers: int) -> int:
    dataset, peak = ImageFolder(path=folder, size=SIDE), 0
    spec = dataset.survey(scratch / "cache").spec
    # Sampled, because the kernel's own figure carries over the parent's peak.
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(prepare, dataset, spec, scratch / "store", workers=workers)
        while not job.done():
            peak = max(peak, psutil.Process().memory_info().rss)
            time.sleep(0.005)
        job.result()
    return peak


def _jpegs(folder: Path) -> list[Path]:
    return sorted(file.resolve() for file in folder.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))


def _linked(files: list[Path], samples: int, scratch: Path) -> Path:
    """A dataset of links that repeat `files`. A tenth is the test split."""
    for number, file in zip(range(samples), itertools.cycle(files)):
        folder = scratch / "data" / ("train" if number % 10 else "test") / str(number // 10 % 2)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}{file.suffix}").symlink_to(file)
    return scratch / "data"


class _Files:
    def __init__(self, files: list[Path], load: Callable[[Path], np.ndarray]) -> None:
        self.files, self.load = files, load

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.load(self.files[index])


def _data_loader(files: Any, train: int, workers: int, out: Path) -> None:
    """The first `train` files give the statistics that spectrograms are normalised with."""
    import torch

    loader = torch.utils.data.DataLoader(files, 16, num_workers=workers, multiprocessing_context="fork")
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


def _compare(dataset: Any, load: Callable[[Path], np.ndarray], workers: int, repeats: int) -> Comparison:
    scratch = dataset.path.parent
    spec = dataset.survey(scratch / "cache").spec
    store = _prepared(dataset, spec, scratch / "store", workers)
    sources = [*store.sources("train"), *store.sources("test")]
    files = _Files([dataset.path / source for source in sources], load)
    train = store.attributes.facts.sizes["train"]
    ours, peer = Timing([], []), Timing([], [])
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as out:
            _time(ours, _prepared, dataset, spec, Path(out), workers)
        _time(peer, _data_loader, files, train, workers, scratch / "peer")
    block = store.block("train", 0)
    theirs = np.fromfile(scratch / "peer", block.dtype, block.size).astype(np.float32)
    return Comparison(len(files), ours, peer, float(np.abs(block.ravel() - theirs).mean()))


def _prepared(dataset: Dataset, spec: dict[str, Any], path: Path, workers: int) -> BaseStore:
    prepare(dataset, spec, path, workers=workers)
    return BaseStore(path)


def _time(timing: Timing, work: Callable[..., object], *arguments: Any) -> None:
    wall, cpu = time.perf_counter(), _cpu_seconds()
    work(*arguments)
    timing.wall.append(time.perf_counter() - wall)
    timing.cpu.append(_cpu_seconds() - cpu)


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main(photos: Path) -> None:
    workers = os.cpu_count() or 1
    results = {"JPEGs": compare_jpegs(photos, workers=workers), "log-mels": compare_log_mels(workers=workers)}
    for name, result in results.items():
        ours, peer = (result.samples / np.median(side.wall) for side in (result.ours, result.peer))
        print(
            f"{name}: {ours:.0f}/s against {peer:.0f}/s, {min(result.ratios):.2f}× to "
            f"{max(result.ratios):.2f}×; CPU {min(result.ours.cpu):.1f} s against "
            f"{min(result.peer.cpu):.1f} s; outputs differ by {result.difference:.2g}"
        )
    for samples in (2000, 20_000):
        print(f"{samples} images: {peak_memory(photos, workers=workers, samples=samples) / 2**20:.0f} MiB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
