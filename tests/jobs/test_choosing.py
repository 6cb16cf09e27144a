"""A study that chooses, from its config to choice.json."""

import json
import os
import runpy
import shutil
import signal
import subprocess
import time
from contextlib import chdir

import numpy as np
import pytest
import torch

from augworth.config.load import load_config
from augworth.errors import AugworthError
from augworth.jobs.choosing import choose
from augworth.store.base import BaseStore
from tests.jobs.project import Project

PATIENTS = np.arange(120) // 3


def settings(runs=22, **study):
    keys = {"datasets": "sides", "models": "net", "train": {"epochs": 12, "batch_size": 16, "lr": 0.02}}
    return {
        "run": "pick",
        "device": "cpu",
        "datasets": {"sides": {"type": "arrays", "path": "sides.npz"}},
        "models": {"net": {"type": "mlp", "width": 16}},
        "studies": {"pick": keys | {"choose": {"runs": runs}} | study},
    }


def sides(folder, config):
    """The label is which half of a picture is the brighter one, so a flip destroys it."""
    random = np.random.default_rng(0)
    y = PATIENTS % 2
    x = random.integers(0, 150, (len(y), 8, 8, 3), np.uint8)
    x[y == 0, :, :4] += 60
    x[y == 1, :, 4:] += 60
    project = Project(folder, config)
    np.savez(project.folder / "sides.npz", x=x, y=y, group=PATIENTS)
    return project


def chosen(project, **options):
    with chdir(project.folder):
        return choose(load_config(), "pick", cores=1, progress=False, **options)


def choice(project):
    return json.loads((project.results / "studies/pick/choice.json").read_text())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = sides(tmp_path_factory.mktemp("choosing"), settings())
    chosen(project)
    return project


pytestmark = pytest.mark.xdist_group("choosing")


def test_the_pick_leaves_out_the_flip_and_the_budget_covers_every_run(finished):
    found = choice(finished)
    assert "flip" in found["avoid"]
    assert {"flip": {}} not in found["ops"]
    assert found["runs"] == len(finished.records()) == 22
    assert found["gain_low"] <= found["gain"] <= found["gain_high"]
    transform = runpy.run_path(str(finished.results / "studies/pick/choice.py"))["transform"]
    assert transform(torch.zeros(3, 8, 8, dtype=torch.uint8)).shape == (3, 8, 8)


def test_the_search_sees_no_confirming_sample_or_seed_and_parts_no_group(finished):
    def patients(store, split):
        return {PATIENTS[int(source.split("[")[1].rstrip("]"))] for source in store.sources(split)}

    with chdir(finished.folder):
        (study,) = finished.plan().studies
        outer = BaseStore(study.scored[0].path)
        searching = [arm for arm in study.arms if arm.data.path != outer.path]
        folds = [BaseStore(path) for path in {arm.data.path for arm in searching}]
        assert len(folds) == 4
        for fold in folds:
            assert not patients(fold, "train") & patients(fold, "test")
            assert patients(fold, "train") | patients(fold, "test") == patients(outer, "train")
        assert sum(len(fold.sources("test")) for fold in folds) == len(outer.sources("train"))
        assert not patients(outer, "test") & patients(outer, "train")
    confirming = set(finished.table("pick").seed)
    assert len(confirming) == 3
    assert not confirming & {seed for arm in searching for seed in arm.run_ids}


def test_other_confirming_samples_change_the_gain_and_not_the_pick(tmp_path):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 255, (64, 8, 8, 3), np.uint8), np.arange(64) % 2
    project, ids = Project(tmp_path, settings(14)), []
    for labels in (y[48:], 1 - y[48:]):
        np.savez(tmp_path / "sides.npz", x_train=x[:48], y_train=y[:48], x_test=x[48:], y_test=labels)
        chosen(project)
        search = json.loads((project.results / "studies/pick/study.json").read_text())["outline"]["search"]
        ids.append((search["ops"], search["findings"], project.table("pick").test_acc.mean()))
    assert ids[0][:2] == ids[1][:2]
    assert ids[0][2] == pytest.approx(100 - ids[1][2])


def test_the_same_call_trains_nothing_and_a_larger_budget_reuses_the_search(finished, tmp_path):
    project = Project(shutil.copytree(finished.folder, tmp_path / "copy"))
    before = project.records()
    assert project.jobs() == []
    project.configure(settings(26))
    assert project.plan().studies[0].to_train == 4
    chosen(project)
    assert before.items() <= project.records().items()
    assert choice(project)["runs"] == 26


def test_under_snakemake_and_after_a_kill_it_comes_to_the_same_choice(finished, tmp_path):
    project = sides(tmp_path, settings())
    process = project.start("--cores", "2", stdout=subprocess.DEVNULL, start_new_session=True)
    while len(project.records()) < 10:
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    kept = project.records()
    assert not (project.results / "studies/pick/choice.json").exists()
    output = project.snakemake()
    assert kept.items() <= project.records().items()
    assert choice(project) == choice(finished)
    assert "choice.py" in output


def test_minutes_settle_the_runs_once(tmp_path, monkeypatch):
    """On a clock by which a run takes ten seconds."""
    project = sides(
        tmp_path, settings() | {"studies": {"pick": settings()["studies"]["pick"] | {"choose": {}}}}
    )
    monkeypatch.setattr("augworth.jobs.choosing.monotonic", lambda: 1 + 10 * len(project.records()))
    runs = chosen(project, minutes=5).studies["pick"].choose.runs
    assert 20 <= runs == len(project.records()) <= 30
    assert chosen(project, minutes=5).studies["pick"].choose.runs == runs == len(project.records())


def test_too_few_minutes_are_refused_before_any_run(tmp_path):
    project = sides(tmp_path, settings(train={"epochs": 100_000}))
    with pytest.raises(AugworthError, match="Even a search of 14 runs would take about"):
        chosen(project, minutes=1)
    assert not project.records()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"choose": {"runs": 5}}, "choose.runs: should be greater than or equal to 14"),
        ({"models": ["net", "mlp"]}, "one dataset and one model"),
        ({"seeds": "auto"}, "these confirm the pick"),
        ({"k": [1, 2], "mrr": False}, "trains in one regime"),
        ({"base_augmentation": "flip"}, "cannot have this"),
        ({"choose": None}, "augmentations: this key is required"),
        ({"datasets": "moons"}, "neither images nor audio"),
    ],
)
def test_what_cannot_be_chosen_is_refused(tmp_path, keys, message):
    with pytest.raises(AugworthError, match=message):
        sides(tmp_path, settings(**keys)).plan()


def test_folds_of_the_training_split_cannot_confirm_a_search_over_that_split(tmp_path):
    config = settings()
    config["datasets"]["sides"]["inner_folds"] = 4
    with pytest.raises(AugworthError, match="a search makes its own"):
        sides(tmp_path, config).plan()
