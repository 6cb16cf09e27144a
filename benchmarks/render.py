"""Rendering, draws included, one op at a time: batches in memory to batches in memory, on one core or a GPU."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from augworth.draw.augmentation import Augmentation
from augworth.draw.ops import parse_op
from augworth.draw.samples import Samples
from augworth.render.renderer import Renderer
from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.data import base_store, crops
from benchmarks.timing import OURS, Row, race

IMAGE_OPS = [
    *("classic", "flip", "rotate", "translate", "random_resized_crop", "color_jitter", "cutout"),
    *("mixup", "cutmix", "sample_pairing", "gaussian_noise", "uniform_noise", *peers.POLICIES),
]
SPECTROGRAM_SHAPE = (256, 431, 1)
# torchaudio has no time warp, so both sides only mask.
SPECTROGRAM_OPS = {"spec_augment": {"warp": 0}, "time_roll": {}, "mixup": {}}
# Shape, samples, ops, and the batch sizes of which each contender gets its best.
CASES = [
    ((32, 32, 3), 8192, IMAGE_OPS, (128, 512, 2048)),
    ((224, 224, 3), 512, IMAGE_OPS, (4, 8, 32, 64)),
    (SPECTROGRAM_SHAPE, 128, list(SPECTROGRAM_OPS), (4, 8, 16, 32)),
    ((96, 96, 3), 2048, ["classic"], (32, 256)),
    ((28, 28, 1), 8192, ["classic"], (128, 512, 2048)),
]
# By op and height, where the target is not twice the best peer. At 224 px the best peer's flip, rotation and
# crop are one OpenCV call, and its cutout is a bare copy.
CPU_TARGETS = {
    ("classic", 32): 8,
    ("classic", 224): 2.5,
    **{(op, 224): 1 for op in ("flip", "rotate", "random_resized_crop", "cutout")},
}


def ops_of(op: str) -> list[Any]:
    return [
        parse_op({name: SPECTROGRAM_OPS.get(name, {})})
        for name in (peers.CLASSIC if op == "classic" else [op])
    ]


def _ours(op: str, samples: Samples, renderer: Renderer) -> peers.Peer:
    """As a pool is filled: each pass over the samples is a new variant, drawn when the pass begins."""
    augmentation = Augmentation(ops_of(op), samples, samples.form.view, 0)
    everything = np.arange(len(samples))
    variants = np.zeros_like(everything)

    def render(rows: slice) -> Any:
        if rows.start == 0:
            variants[:] += 1
        return renderer.variants(augmentation, variants[rows], everything[rows], augmentation.draw_cached).x

    return render


def _batches(peer: peers.Peer, count: int, batch: int, device: str) -> Callable[[], float]:
    starts = itertools.cycle(range(0, count, batch))

    def work() -> float:
        start = next(starts)
        peer(slice(start, start + batch))
        if device == "cuda":
            torch.cuda.synchronize()
        return batch

    return work


def rows(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(1)
    for shape, count, ops, sizes in CASES:
        count = 8 if bench.rehearsal else count
        sizes = (count // 4,) if bench.gpu else sizes
        x = crops(count, shape)
        if shape == SPECTROGRAM_SHAPE:
            x = x / np.float32(64) - 2
        with Renderer(bench.renderer, gpu=bench.device == "cuda") as renderer:
            samples = Samples(base_store(bench.scratch / f"render{shape}", x), "train", renderer.block_cache)
            for op in ops:
                rates = _race(bench, op, x, _ours(op, samples, renderer), sizes)
                aside = {name: rates.pop(name) for name in [peers.PER_BATCH] if name in rates}
                label = f"{op}, {'×'.join(map(str, shape))}"
                if bench.gpu and "DALI" in rates:
                    yield Row(
                        f"{label}, against stock DALI", 1, {OURS: rates[OURS], "DALI": rates.pop("DALI")}
                    )
                if len(rates) > 1:
                    yield Row(label, 2 if bench.gpu else CPU_TARGETS.get((op, shape[0]), 2), rates, aside)


def _race(
    bench: Bench, op: str, x: np.ndarray, ours: peers.Peer, sizes: Sequence[int]
) -> dict[str, list[float]]:
    tried: dict[tuple[str, int], Callable[[], float]] = {}
    for size in sizes:
        if x.dtype == np.uint8:
            found = peers.image_peers(op, x, size, bench.device)
        else:
            found = peers.spectrogram_peers(op, x, bench.device)
        for name, peer in ({OURS: ours} | found).items():
            if name == OURS or _works(peer, size):
                tried[name, size] = _batches(peer, len(x), size, bench.device)
    seconds = 0 if bench.rehearsal else 0.2
    trial = {
        key: statistics.median(rates) for key, rates in race(tried, min(bench.rounds, 3), seconds / 8).items()
    }
    best = {name: tried[name, size] for name, size in sorted(trial, key=trial.__getitem__)}
    return race({OURS: best.pop(OURS)} | best, bench.rounds, seconds)


def _works(peer: peers.Peer, size: int) -> bool:
    """Some peers jitter the colour of RGB images only."""
    try:
        peer(slice(0, size))
    except (ValueError, TypeError, RuntimeError):
        return False
    return True
