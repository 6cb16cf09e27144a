"""Each command, on inputs that nothing was tuned to."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from PIL import Image

from benchmarks.api import RAND_AUGMENT
from benchmarks.bench import Bench
from benchmarks.data import crops
from benchmarks.studies import project, timed
from benchmarks.timing import line, table

COMMANDS = ("plan", "prepare", "pool", "train", "report")


def _many_classes(folder: Path) -> tuple[dict[str, Any], list[str]]:
    x, y = crops(30_000, (28, 28, 1)), np.arange(30_000) % 1000
    np.savez(folder / "data", x_train=x[:20_000], y_train=y[:20_000], x_test=x[20_000:], y_test=y[20_000:])
    return {"type": "arrays", "path": "data.npz"}, ["flip_crop", "mixup"]


def _photographs(folder: Path) -> tuple[dict[str, Any], list[str]]:
    for number, pixels in enumerate(crops(1500, (375, 500, 3))):
        (place := folder / "data" / str(number % 10)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(place / f"{number}.jpg", quality=90)
    return {"type": "image_folder", "path": "data", "size": 96}, ["own", "cutmix"]


def _clips(folder: Path) -> tuple[dict[str, Any], list[str]]:
    for number, wave in enumerate(np.random.default_rng(0).uniform(-1, 1, (600, 5 * 22_050))):
        (place := folder / "data" / str(number % 10)).mkdir(parents=True, exist_ok=True)
        soundfile.write(place / f"{number}.wav", wave, 22_050)
    return {"type": "audio_folder", "path": "data"}, ["spec_augment", "time_roll"]


INPUTS = {
    "30,000 grey 28×28 in 1,000 classes": _many_classes,
    "1,500 JPEGs at 96×96, with RandAugment": _photographs,
    "600 clips of 5 s": _clips,
}


def show(bench: Bench) -> None:
    """Ten brief runs of a narrow CNN each, so that all but training shows."""
    table("Commands, in seconds", "input", *(f"`{name}`" for name in (*COMMANDS, "snakemake")))
    for title, make in INPUTS.items():
        (folder := bench.scratch / make.__name__).mkdir()
        dataset, augmentations = make(folder)
        study = {
            "datasets": ["x"],
            "models": ["narrow"],
            "augmentations": augmentations,
            "k": [2],
            "seeds": 2,
        }
        config = {
            "run": ["x"],
            "device": "cpu",
            "datasets": {"x": dataset},
            "augmentations": {"own": [RAND_AUGMENT]},
            "models": {"narrow": {"type": "small_cnn", "width": 4}},
            "studies": {"x": study | {"train": {"epochs": 2}}},
        }
        project(folder, config)
        seconds = {name: timed(folder, "augworth", name) for name in COMMANDS[:-1]}
        shutil.rmtree(folder / "results" / "studies")
        seconds["report"] = timed(folder, "augworth", "report")
        shutil.rmtree(folder / "results")
        seconds["snakemake"] = timed(folder, "snakemake", "--cores", "all")
        line(title, *(f"{each:.1f}" for each in seconds.values()))
