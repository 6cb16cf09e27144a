"""`compare`, `choose`, `load` and `augworth choose`, from data to an answer."""

import json
import pickle
import random
from contextlib import chdir
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import augworth
from augworth.cli.main import app
from augworth.config.load import load_config
from augworth.plan.plan import Plan
from tests.api.test_arguments import save_folder

pytestmark = pytest.mark.xdist_group("api")

QUICK = {"seeds": 3, "train": {"epochs": 8, "batch_size": 8, "lr": 0.003}, "cores": 1, "device": "cpu"}


def linear(num_classes):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(8 * 12 * 3, num_classes))


def shifting(columns):
    return lambda image: image[:, [(column + columns) % 12 for column in range(12)]]


def generators():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002


def records(folder):
    return {file.name: file.stat().st_mtime_ns for file in Path(folder).glob("results/runs/*/*/*.json")}


def test_compare_answers_reuses_its_runs_and_tells_an_edited_closure_apart(here, images):
    def compare(columns):
        augmentations = {"=shift": shifting(columns)}
        return augworth.compare(images, model=linear, augmentations=augmentations, **QUICK)

    def accuracy(result):
        return result.runs.groupby("augmentation")["test_acc"].mean().to_dict()

    # A shift by half the width turns each class into the other.
    before = generators()
    with torch.no_grad():
        swapped = compare(6)
    assert generators() == before
    assert joblib.Parallel(2)([]) == []
    assert accuracy(swapped) == {"none": 100, "=shift": 0}
    kept = records(here)
    assert compare(6).folder == swapped.folder
    assert records(here) == kept

    unchanged = compare(12)
    assert accuracy(unchanged) == {"none": 100, "=shift": 100}
    assert kept.items() < records(here).items()
    loaded = augworth.load("results")
    assert list(loaded) == [swapped.name, unchanged.name] == ["data", "data-2"]
    pd.testing.assert_frame_equal(loaded["data"].summary, swapped.summary)
    assert swapped.lines[0] in repr(swapped) and "<img" in swapped._repr_html_()
    assert swapped.report.read_text("utf-8") != unchanged.report.read_text("utf-8")
    assert not hasattr(swapped, "transform")
    assert not Plan(load_config(["results/configs/data.yaml"])).studies[0].pending


def test_the_command_makes_a_choice_that_its_config_reproduces(here, images, tmp_path_factory):
    save_folder(here / "bars", *images)
    options = ["--model", "mlp", "--runs", "14", "--epochs", "2", "--cores", "1", "--set", "device=cpu"]
    printed = CliRunner().invoke(app, ["choose", "bars", *options], catch_exceptions=False).output
    result = augworth.load()["bars"]
    assert "40 images of 8×8" in printed and f"Code: {result.folder / 'choice.py'}" in printed
    assert result.ops == json.loads((result.folder / "choice.json").read_text())["ops"]
    image = torch.tensor(images[0][0]).permute(2, 0, 1)
    assert pickle.loads(pickle.dumps(result.transform))(image).shape == (3, 8, 8)
    with chdir(tmp_path_factory.mktemp("elsewhere")):
        (study,) = Plan(load_config([here / "results" / "configs" / "bars.yaml"])).studies
        assert study.has_current_tables()


def test_every_public_name_is_there_and_verdicts_needs_only_scores():
    assert all(getattr(augworth, name).__name__ == name for name in augworth.__all__)
    rows = [
        (name, seed, sample, int((sample + seed) % 4 < right))
        for name, right in (("none", 1), ("mine", 3))
        for seed in range(4)
        for sample in range(100)
    ]
    table = augworth.verdicts(pd.DataFrame(rows, columns=["augmentation", "seed", "sample", "score"]))
    assert table.set_index("augmentation")["gain"]["mine"] == pytest.approx(50)
