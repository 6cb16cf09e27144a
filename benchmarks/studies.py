"""Whole studies through `snakemake`, beside the plain script."""

import contextlib
import io
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from augworth.cli.init import create_project
from augworth.config.load import load_config
from benchmarks.bench import Bench
from benchmarks.timing import OURS, Row, line, table, verdict

MOST_ROUNDS = 3
VERDICT_SEEDS, VERDICT_TARGET = 20, 5
FAST_MINUTES, FAST_ACCURACY = 10, 60
REHEARSED_FAST = {"augmentations": ["cutmix"], "k": [1], "train": {"epochs": 1}}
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


def _with(config: dict[str, Any], **keys: Any) -> dict[str, Any]:
    """The config, with these keys of its one study changed."""
    (name,) = config["run"]
    return config | {"studies": {name: config["studies"][name] | keys}}


def _table(folder: Path, config: dict[str, Any], name: str) -> pd.DataFrame:
    return pd.read_csv(folder / "results" / "studies" / config["run"][0] / f"{name}.csv")


def _script_seconds(folder: Path, config: dict[str, Any], seeds: int, share: float) -> float:
    """The script's runs are independent, so it trains a `share` of the seeds, and its runs' time is scaled up."""
    root, file = Path(__file__).parents[1], folder / "plain.yaml"
    file.write_text(yaml.safe_dump(_with(config, seeds=round(seeds * share))))
    seconds = timed(root, "benchmarks.plain_study", file, *config["run"], folder / "plain.csv")
    return seconds + pd.read_csv(folder / "plain.csv").seconds.sum() * (1 / share - 1)


def _accuracies(folder: Path, ours: pd.DataFrame) -> str:
    ours, theirs = (table.groupby(ARM).test_acc.mean() for table in (ours, pd.read_csv(folder / "plain.csv")))
    apart = (ours - theirs).abs().max()
    return f"; mean accuracy {ours.mean():.1f}% and {theirs.mean():.1f}%, arms at most {apart:.1f} apart"


def _beside_the_script(
    scratch: Path, title: str, target: float, config: dict[str, Any], rounds: int, share: float = 1
) -> Row:
    (name,) = config["run"]
    rates: dict[str, list[float]] = {OURS: [], "the script": []}
    for turn in range(min(rounds, MOST_ROUNDS)):
        folder = project(scratch / f"{name}{turn}", config)
        seconds = timed(folder, "snakemake", "--cores", "all")
        ours = _table(folder, config, "runs")
        rates[OURS].append(60 * len(ours) / seconds)
        seconds = _script_seconds(folder, config, config["studies"][name]["seeds"], share)
        rates["the script"].append(60 * len(ours) / seconds)
    return Row(title, target, rates, note=_accuracies(folder, ours))


def _to_the_verdicts(scratch: Path, title: str, config: dict[str, Any]) -> Row:
    """`seeds: auto` beside the script on all seeds. The study is then taken to all seeds, to compare its verdicts."""
    folder = project(scratch / config["run"][0], _with(config, seeds="auto", max_seeds=VERDICT_SEEDS))
    seconds = timed(folder, "snakemake", "--cores", "all")
    runs, early = _table(folder, config, "runs"), _table(folder, config, "summary")
    script = _script_seconds(folder, config, VERDICT_SEEDS, 1 / VERDICT_SEEDS)
    (folder / "config.yaml").write_text(yaml.safe_dump(_with(config, seeds=VERDICT_SEEDS)))
    timed(folder, "snakemake", "--cores", "all")
    both = early.merge(_table(folder, config, "summary"), on=[*ARM, "k"]).query("regime != 'none'")
    differing = [
        f"{first} for {last}"
        for first, last in zip(both.verdict_x.map(str), both.verdict_y.map(str), strict=True)
        if first != last
    ]
    note = (
        f"; {seconds:.0f} s for {len(runs)} of {len(_table(folder, config, 'runs'))} runs"
        f"; the script's time is one seed's, scaled to {VERDICT_SEEDS}{_accuracies(folder, runs)}"
        f"; {len(both) - len(differing)} of {len(both)} verdicts are those of {VERDICT_SEEDS} fixed seeds"
    )
    primary = both[both.primary_x]
    note += "".join(f", {count} {change}" for change, count in Counter(differing).items())
    note += f"; of the primary verdicts, {(primary.verdict_x == primary.verdict_y).sum()} of {len(primary)}"
    return Row(title, VERDICT_TARGET, {OURS: [3600 / seconds], "the script": [3600 / script]}, note=note)


def verdict_rows(bench: Bench) -> Iterator[Row]:
    """One round each, as these take minutes."""
    # The script trains no learning curve.
    digits = {"run": ["digits"], "device": "cpu", "studies": {"digits": {"learning_curve": []}}}
    yield _to_the_verdicts(bench.scratch, "`digits`", digits)
    if bench.images:
        study = {"models": ["small_cnn"], "augmentations": ["classic", "flip_crop"], "k": [4]}
        config = _study_of_images(bench, bench.images, study | {"train": {"epochs": 16}}, train_size=1000)
        yield _to_the_verdicts(bench.scratch, f"1,000 images of {bench.images.name}", config)


def _study_of_images(bench: Bench, images: Path, study: dict[str, Any], **dataset: Any) -> dict[str, Any]:
    return {
        "run": ["images"],
        "device": bench.device,
        "renderer": bench.renderer,
        "datasets": {"images": {"type": "image_folder", "path": str(images), "size": 32} | dataset},
        "studies": {"images": {"datasets": ["images"]} | study},
    }


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.gpu:
        toy = {"run": ["toy"], "device": "cpu", "studies": {"toy": {"seeds": 100}}}
        yield _beside_the_script(bench.scratch, "the toy study, 100 seeds", 10, toy, bench.rounds, share=0.2)
    if images := _cifar100(bench) if bench.gpu else bench.images:
        model, target, batch = ("resnet18", 3, 256) if bench.gpu else ("small_cnn", 3, 64)
        k, seeds, epochs = (1, 1, 1) if bench.rehearsal else (4, 2, 8 if bench.gpu else 16)
        study = {"models": [model], "augmentations": ["classic"], "k": [k], "seeds": seeds}
        config = _study_of_images(bench, images, study | {"train": {"epochs": epochs, "batch_size": batch}})
        # On all of CIFAR-100, one round is what fits a part's time.
        rounds = 1 if bench.gpu else bench.rounds
        yield _beside_the_script(bench.scratch, f"a {model} study of {images.name}", target, config, rounds)


def _cifar100(bench: Bench) -> Path:
    return bench.images or sys.exit("This part needs CIFAR-100. Pass its folder as --images.")


def _one_seed_of_fast(bench: Bench, **keys: Any) -> tuple[Path, float]:
    """The folder with the tables of `cifar100_fast` under these keys, and the minutes that the call took."""
    config = {
        "run": ["cifar100_fast"],
        "device": bench.device,
        "renderer": bench.renderer,
        "datasets": {"cifar100": {"path": str(_cifar100(bench))}},
        "studies": {"cifar100_fast": (REHEARSED_FAST if bench.rehearsal else {}) | {"seeds": 1} | keys},
    }
    folder = project(bench.scratch / "fast", config)
    return folder / "results" / "studies" / "cifar100_fast", timed(folder, "snakemake", "--cores", "all") / 60


def fast_baseline(bench: Bench) -> None:
    """One baseline of the shipped study `cifar100_fast`. A study needs an arm too, so it gets one."""
    table("A baseline of `cifar100_fast`", "measure", "figure", "target")
    tables, minutes = _one_seed_of_fast(bench, augmentations=["cutout"], k=[1], mrr=False)
    run = pd.read_csv(tables / "runs.csv").query("regime == 'none'").squeeze()
    met = verdict(run.test_acc >= FAST_ACCURACY)
    line("the baseline's accuracy", f"{run.test_acc:.1f}%", f"{FAST_ACCURACY}% {met}")
    line("its training", f"{run.seconds:.1f} s", "–")
    line("the whole call: prepare, it and one arm", f"{minutes:.1f} min", "–")


def fast_study(bench: Bench) -> None:
    """One seed of `cifar100_fast`, as all of them would not fit a part's time. The target is for one H100."""
    table("`cifar100_fast`", "measure", "figure", "target")
    tables, minutes = _one_seed_of_fast(bench)
    seeds = load_config([]).studies["cifar100_fast"].seeds
    line("one seed", f"{minutes:.1f} min", "–")
    met = verdict(seeds * minutes <= FAST_MINUTES)
    line(
        f"{seeds} times that, which overstates start-up",
        f"{seeds * minutes:.1f} min",
        f"{FAST_MINUTES} min {met}",
    )
    print(f"\n#{(tables / 'summary.md').read_text('utf-8')}")
