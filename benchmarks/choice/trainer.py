"""Training a given augmentation on a draw of a task, with the one model and recipe that every contender gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from augworth.config.load import load_config
from augworth.config.schema import Config
from augworth.jobs.choosing import choose
from augworth.jobs.execute import execute
from augworth.jobs.job import CollectWork
from augworth.jobs.schedule import Schedule
from augworth.plan.plan import Plan
from augworth.search.space import Entry
from augworth.store.base import SampleFormat
from augworth.store.choice import Choice, read_choice
from augworth.store.records import RunRecord, read_record
from benchmarks.choice.tasks import Labelled

FEATURES = {"sample_rate": 8000, "n_fft": 512, "hop": 256, "mels": 20, "seconds": 0.7}


@dataclass(frozen=True)
class Setup:
    """The width of `small_cnn`, and its recipe."""

    width: int = 16
    epochs: int = 40
    batch_size: int = 32


def write_dataset(folder: Path, train: Labelled, test: Labelled | None = None) -> dict[str, Any]:
    """The config's entry for these samples. Clips are given by their paths."""
    splits = {"train": train, "test": test} if test else {"": train}
    folder.mkdir(parents=True)
    if train[0].dtype.kind == "U":
        for split, (files, labels) in splits.items():
            for file, label in zip(map(Path, files), labels, strict=True):
                (folder / split / str(label)).mkdir(parents=True, exist_ok=True)
                (folder / split / str(label) / file.name).symlink_to(file.absolute())
        return {"type": "audio_folder", "path": folder, **FEATURES}
    arrays = {
        f"{name}_{split}".rstrip("_"): values
        for split, pair in splits.items()
        for name, values in zip("xy", pair, strict=True)
    }
    np.savez(folder / "samples.npz", **arrays)
    return {"type": "arrays", "path": folder / "samples.npz"}


@dataclass(frozen=True)
class Trainer:
    """Runs on one dataset, in this process."""

    dataset: dict[str, Any]
    results: Path
    setup: Setup

    def accuracies(self, ops: Sequence[Entry], seeds: int) -> list[float]:
        """On the dataset's test split."""
        config = self._config({"tried": list(ops) or ["mixup"]}, seeds=seeds, k=[], augment_prob=1)
        plan = Plan(config)
        (study,), name = plan.studies, "tried" if ops else "none"
        study.pending[:] = [
            replace(run, probes=[]) for run in study.pending if run.trains and run.arm.augmentation == name
        ]
        for job in Schedule(plan).add_rounds().jobs.values():
            if not isinstance(job.work, CollectWork):
                execute(job, 1)
        records = [read_record(run.path, RunRecord) for run in study.outline.runs if run.augmentation == name]
        return [record.scores["test"].accuracy for record in records]

    def choose(self, runs: int) -> Choice:
        choose(self._config({}, choose={"runs": runs}), "task", cores=1, progress=False)
        choice = read_choice(self.results / "studies" / "task")
        assert choice
        return choice

    def form(self) -> SampleFormat:
        source = self._config({"tried": ["mixup"]}).datasets["task"].source
        return source.describe(self.results / "cache")[0].form

    def _config(self, augmentations: dict[str, Any], **keys: Any) -> Config:
        recipe = {"epochs": self.setup.epochs, "batch_size": self.setup.batch_size, "curves": False}
        study = {"datasets": "task", "models": "net", "augmentations": list(augmentations), "train": recipe}
        settings = {
            "run": "task",
            "results": self.results,
            "device": "cpu",
            "datasets": {"task": self.dataset},
            "augmentations": augmentations,
            "models": {"net": {"type": "small_cnn", "width": self.setup.width}},
            "studies": {"task": study | keys},
        }
        return load_config(overrides=settings, local=None)
