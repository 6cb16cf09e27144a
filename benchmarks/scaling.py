"""Time at ten times the samples, variants and runs; the workflow's fixed costs; memory."""

import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.data import base_store, crops, jpegs, linked
from benchmarks.pools import build
from benchmarks.studies import project, timed
from benchmarks.timing import line, table

_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def peak_mb(folder: Path, *arguments: str, module: str = "augworth") -> float:
    """From a small process in between, as a child's peak starts at its parent's."""
    command = [sys.executable, "-c", _PEAK, sys.executable, "-m", module, *arguments]
    return int(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout) / 1e6


def _streamed(folder: Path, samples: int) -> Path:
    """A study whose pool is ten times `memory_gb` at the larger size."""
    x = crops(2000, (64, 64, 3))[np.arange(samples) % 2000]
    folder.mkdir()
    np.savez(
        folder / "x.npz",
        x_train=x,
        y_train=np.arange(samples) % 10,
        x_test=x[:100] // 2,
        y_test=np.arange(100) % 10,
    )
    study: dict[str, Any] = {
        "datasets": ["x"],
        "models": ["mlp"],
        "augmentations": ["flip"],
        "k": [4],
        "mrr": False,
    }
    config = {
        "run": ["x"],
        "device": "cpu",
        "memory_gb": 0.25,
        "datasets": {"x": {"type": "arrays", "path": "x.npz", "block_size": 512}},
        "studies": {"x": study | {"seeds": 1, "train": {"epochs": 4, "batch_size": 256}}},
    }
    return project(folder, config)


def show(bench: Bench) -> None:
    scratch = bench.scratch
    table("Growth", "case", "small", "ten times as much", "ratio")
    x, numbers = crops(20_000, (32, 32, 3)), itertools.count()
    small, large = base_store(scratch / "small", x), base_store(scratch / "large", x, repeats=10)

    def pool_seconds(base: Any, variants: int) -> float:
        start = time.perf_counter()
        build(base, scratch / f"grown{next(numbers)}.zarr", variants)
        return time.perf_counter() - start

    def pair(what: str, few: float, many: float, unit: str = "s") -> None:
        line(what, f"{few:,.4g} {unit}", f"{many:,.4g} {unit}", f"{many / few:.1f}")

    one = min(pool_seconds(small, 1) for _ in range(3))
    pair("a pool of 20,000 samples", one, pool_seconds(large, 1))
    pair("a pool of 1 variant", one, pool_seconds(small, 10))
    toys = [
        project(scratch / f"toy{n}", {"run": ["toy"], "device": "cpu", "studies": {"toy": {"seeds": n}}})
        for n in (100, 1000)
    ]
    pair("a toy study of 1,000 runs", *(timed(folder, "snakemake", "--cores", "all") for folder in toys))
    pair(
        "a call with nothing to do, after it",
        *(timed(folder, "snakemake", "--cores", "all") for folder in toys),
    )
    for folder in toys:
        shutil.rmtree(folder / "results" / "studies")
    pair("`augworth report` on its records", *(timed(folder, "augworth", "report") for folder in toys))
    if bench.photos:
        images = {"x": {"type": "image_folder", "path": "data", "size": 256}}
        study = {"datasets": ["x"], "models": ["mlp"], "augmentations": ["flip"]}
        config = {"run": ["x"], "datasets": images, "studies": {"x": study}}
        roots = [linked(jpegs(bench.photos), n, scratch / f"photos{n}").parent for n in (1500, 15_000)]
        peaks = [peak_mb(project(root, config), "prepare") for root in roots]
        pair("peak memory of prepare, on 1,500 JPEGs", *peaks, unit="MB")
    folders = [_streamed(scratch / f"streamed{samples}", samples) for samples in (5200, 52_000)]
    for folder in folders:
        timed(folder, "augworth", "prepare")
    for stage in ("pool", "train"):
        pair(
            f"peak memory of {stage}, on a 255 MB pool",
            *(peak_mb(folder, stage) for folder in folders),
            unit="MB",
        )

    table("Fixed costs", "command", "seconds", "target")
    pool = next(folders[1].glob("results/pools/*/*/*.zarr"))
    for title, folder, arguments, target in (
        ("`snakemake -n paper`", project(scratch / "paper", {}), ["snakemake", "-n", "paper"], 10),
        ("`augworth --help`", scratch, ["augworth", "--help"], 0.5),
        ("`augworth inspect` on a 2.6 GB pool", scratch, ["augworth", "inspect", pool], 2),
        ("`augworth verify` on it", scratch, ["augworth", "verify", pool], "–"),
    ):
        line(title, f"{np.median([timed(folder, *arguments) for _ in range(3)]):.2f}", str(target))
