"""Small studies on folders of pictures, run in this process as far as their records."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image

from augworth.config.load import load_config
from augworth.jobs.execute import execute
from augworth.jobs.schedule import Schedule
from augworth.plan.plan import Plan
from augworth.store.records import RunRecord, read_record

CLASSES = ("hen", "owl")
SIDE = 16


def picture(*seed):
    """Blobs that are like no other seed's, with a class's colour if the seed begins with one."""
    rng = np.random.default_rng(list(json.dumps(seed).encode()))
    pixels = rng.integers(0, 200, (4, 4, 3), np.uint8)
    if seed[0] in CLASSES:
        pixels[..., CLASSES.index(seed[0])] += 55
    return np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def save(path, pixels):
    """Without loss, whatever the name says."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    Path(path).write_bytes(content.getvalue())


def birds(per_class, splits=("",)):
    """Writes the dataset into the working folder, and gives each source's pixels."""
    pictures = {
        Path(split, label, f"{label}_{split}{number}.png").as_posix(): picture(label, split, number)
        for split in splits
        for label in CLASSES
        for number in range(1, per_class + 1)
    }
    for source, pixels in pictures.items():
        save(f"birds/{source}", pixels)
    return pictures


def settings(augmentations, dataset=None, **study):
    keys = {"datasets": ["birds"], "models": ["net"], "augmentations": list(augmentations), "seeds": 1}
    return {
        "run": ["mine"],
        "device": "cpu",
        "datasets": {"birds": {"type": "image_folder", "path": "birds", "size": SIDE} | (dataset or {})},
        "models": {"net": {"type": "small_cnn", "width": 4}},
        "augmentations": augmentations,
        "studies": {"mine": keys | {"train": {"epochs": 4, "batch_size": 8}} | study},
    }


def plan(config):
    return Plan(load_config((), config)).studies[0]


def run(config):
    """The study as it was planned."""
    planned = Plan(load_config((), config))
    for job in Schedule(planned).add_rounds().jobs.values():
        execute(job, threads=1)
    return planned.studies[0]


def records(study):
    """By augmentation, k and seed."""
    return {(r.augmentation, r.k, r.seed): read_record(r.path, RunRecord) for r in study.outline.runs}


def to_train(config):
    return {(run.arm.spec.k, run.seed) for run in plan(config).pending if run.trains}
