"""What a call costs before it trains anything, on large data."""

import shutil
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from augworth.prepare.fingerprint import SETTLE_SECONDS
from benchmarks.bench import Bench
from benchmarks.scaling import peak_mb
from benchmarks.studies import project, timed
from benchmarks.timing import line, table, verdict

FILES, IDLE_SECONDS = 200_000, 3
ARRAY_SHAPE = (40_700, 128, 128, 3)


def _study(folder: Path, dataset: dict[str, Any]) -> Path:
    study = {"datasets": ["x"], "models": ["mlp"], "augmentations": ["flip"], "k": [], "seeds": 1}
    train = {"train": {"epochs": 1, "batch_size": 4096}}
    return project(
        folder, {"run": ["x"], "device": "cpu", "datasets": {"x": dataset}, "studies": {"x": study | train}}
    )


def _listed_files(folder: Path) -> Path:
    (data := folder / "data").mkdir(parents=True)
    rows = ["path,label,split"]
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(256, size=(FILES, 8, 8), dtype=np.uint8)
    ):
        Image.fromarray(pixels).save(data / f"{number}.png")
        rows.append(f"{number}.png,{number % 7},{'train' if number % 100 else 'test'}")
    (data / "list.csv").write_text("\n".join(rows))
    return _study(folder, {"type": "image_folder", "path": "data", "labels": "list.csv", "size": 8})


def _large_archive(folder: Path) -> Path:
    folder.mkdir()
    x = np.random.default_rng(0).integers(256, size=ARRAY_SHAPE, dtype=np.uint8)
    np.savez(folder / "data.npz", x=x, y=np.arange(len(x)) % 10)
    # The hash of a file that has only just been written is not kept.
    time.sleep(SETTLE_SECONDS)
    return _study(folder, {"type": "arrays", "path": "data.npz"})


def show(bench: Bench) -> None:
    table("Planning", "call", "figure", "target")
    folder = _listed_files(bench.scratch / "files")
    timed(folder, "snakemake", "--cores", "all")
    idle = median(timed(folder, "snakemake", "--cores", "all") for _ in range(bench.rounds))
    met = verdict(idle <= IDLE_SECONDS)
    line(f"nothing to do, on {FILES:,} files in a list", f"{idle:.1f} s", f"{IDLE_SECONDS} s {met}")

    folder = _large_archive(bench.scratch / "archive")
    line("the first dry run on a 2 GB `.npz`", f"{timed(folder, 'snakemake', '-n'):.1f} s", "–")
    line("a later one", f"{timed(folder, 'snakemake', '-n'):.1f} s", "–")
    shutil.rmtree(folder / "results")
    line(
        "the first one's peak memory", f"{peak_mb(folder, '-n', module='snakemake'):.0f} MB", "far below 2 GB"
    )
