"""Whole studies through `snakemake`, beside the plain script, and the workflow's fixed costs."""

import contextlib
import io
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from augworth.cli.init import create_project
from benchmarks.timing import OURS, Row

ARM = ["dataset", "augmentation", "regime"]


def timed(folder: Path, *arguments: Any) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *map(str, arguments)], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def project(folder: Path, config: dict[str, Any]) -> Path:
    with contextlib.redirect_stdout(io.StringIO()):
        create_project(folder)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def _beside_the_script(
    scratch: Path, title: str, target: float, config: dict[str, Any], rounds: int, share: float = 1
) -> Row:
    """The script's runs are independent, so with `share` it trains that part of the seeds and is scaled up."""
    (name,), root = config["run"], Path(__file__).parents[1]
    study = config["studies"][name]
    fewer = scratch / f"{name}.yaml"
    fewer.write_text(
        yaml.safe_dump(config | {"studies": {name: study | {"seeds": round(study["seeds"] * share)}}})
    )
    start_up = timed(
        root, "timeit", "-n1", "-r1", "import benchmarks.plain_study, torch._dynamo, sklearn.datasets"
    )
    rates: dict[str, list[float]] = {OURS: [], "the script": []}
    for turn in range(rounds):
        folder = project(scratch / f"{name}{turn}", config)
        seconds = timed(folder, "snakemake", "--cores", "all")
        ours = pd.read_csv(folder / "results" / "studies" / name / "runs.csv")
        rates[OURS].append(60 * len(ours) / seconds)
        seconds = timed(root, "benchmarks.plain_study", fewer, name, folder / "plain.csv")
        rates["the script"].append(60 * len(ours) / (start_up + (seconds - start_up) / share))
    ours, theirs = (table.groupby(ARM).test_acc.mean() for table in (ours, pd.read_csv(folder / "plain.csv")))
    apart = (ours - theirs).abs().max()
    note = f"; mean accuracy {ours.mean():.1f}% and {theirs.mean():.1f}%, arms at most {apart:.1f} apart"
    return Row(title, target, rates, note=note)


def rows(scratch: Path, device: str, rounds: int, images: Path | None) -> Iterator[Row]:
    if device == "cpu":
        toy = {"run": ["toy"], "device": "cpu", "studies": {"toy": {"seeds": 100}}}
        yield _beside_the_script(scratch, "the toy study, 100 seeds", 10, toy, rounds, share=0.2)
    if images:
        model, target = ("small_cnn", 2) if device == "cpu" else ("resnet18", 3)
        study = {
            "datasets": ["images"],
            "models": [model],
            "augmentations": ["classic"],
            "k": [4],
            "seeds": 2,
        }
        config = {
            "run": ["images"],
            "device": device,
            "datasets": {"images": {"type": "image_folder", "path": str(images.absolute()), "size": 32}},
            "studies": {
                "images": study | {"train": {"epochs": 16, "batch_size": 64 if device == "cpu" else 256}}
            },
        }
        yield _beside_the_script(scratch, f"a {model} study of {images.name}", target, config, rounds)
