"""Whole studies through `snakemake`, beside the plain script."""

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
from benchmarks.bench import Bench
from benchmarks.timing import OURS, Row, line, table, verdict

MOST_ROUNDS = 3
ARM = ["dataset", "augmentation", "regime"]


def timed(folder: Path, *arguments: Any) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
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
    for turn in range(min(rounds, MOST_ROUNDS)):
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


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.gpu:
        toy = {"run": ["toy"], "device": "cpu", "studies": {"toy": {"seeds": 100}}}
        yield _beside_the_script(bench.scratch, "the toy study, 100 seeds", 10, toy, bench.rounds, share=0.2)
    if images := bench.images:
        model, target, batch = ("resnet18", 3, 256) if bench.gpu else ("small_cnn", 2, 64)
        k, seeds, epochs = (1, 1, 1) if bench.rehearsal else (4, 2, 16)
        study = {
            "datasets": ["images"],
            "models": [model],
            "augmentations": ["classic"],
            "k": [k],
            "seeds": seeds,
        }
        config = {
            "run": ["images"],
            "device": bench.device,
            "renderer": bench.renderer,
            "datasets": {"images": {"type": "image_folder", "path": str(images), "size": 32}},
            "studies": {"images": study | {"train": {"epochs": epochs, "batch_size": batch}}},
        }
        yield _beside_the_script(
            bench.scratch, f"a {model} study of {images.name}", target, config, bench.rounds
        )


def fast(bench: Bench) -> None:
    """The shipped study `cifar100_fast`, once. Its targets are for one H100."""
    table("`cifar100_fast`", "measure", "figure", "target")
    config: dict[str, Any] = {"run": ["cifar100_fast"], "device": bench.device, "renderer": bench.renderer}
    config["datasets"] = {"cifar100": {"path": str(bench.images)}}
    if bench.rehearsal:
        fewer = {"augmentations": ["cutmix"], "k": [1], "seeds": 1, "train": {"epochs": 1}}
        config["studies"] = {"cifar100_fast": fewer}
    folder = project(bench.scratch / "fast", config)
    minutes = timed(folder, "snakemake", "--cores", "all") / 60
    summary = folder / "results" / "studies" / "cifar100_fast" / "summary.md"
    baseline = pd.read_csv(summary.with_suffix(".csv")).query("regime == 'none'").test_acc.item()
    line("time", f"{minutes:.1f} min", f"10 min {verdict(minutes <= 10)}")
    line("the baseline's accuracy", f"{baseline:.1f}%", f"60% {verdict(baseline >= 60)}")
    print(f"\n#{summary.read_text('utf-8')}")
