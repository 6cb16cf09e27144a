"""Folds and `seeds: auto`, through the real Snakemake."""

import os
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

import augworth
from augworth.store.base import BaseStore
from tests.jobs.project import Project, points, rounds

pytestmark = pytest.mark.xdist_group("rounds")


def test_five_seeds_score_every_sample_once_and_none_is_in_its_own_runs_pool(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(100) % 2
    config = points(datasets=["own"], augmentations=["mixup"], mrr=False)
    project = Project(tmp_path, config | {"datasets": {"own": {"type": "arrays", "path": "own.npz"}}})
    np.savez(tmp_path / "own.npz", x=rng.normal(size=(100, 3)) + labels[:, None], y=labels)
    project.command("train")
    runs = project.table("dots")
    assert list(runs.fold) == list(runs.seed) == 2 * [0, 1, 2, 3, 4]
    assert list(project.table("dots", "summary").query("k > 0").n_units) == [100]
    scored = []
    for path in project.results.glob("pools/*/*/*.zarr"):
        pool = augworth.open_pool(path)
        held_out = set(BaseStore((path / pool.attributes.originals).resolve()).sources("test"))
        assert len(held_out | set(pool.source)) == len(held_out) + len(pool) == 100
        scored += held_out
    assert len(scored) == len(set(scored)) == 100


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("rounds"), rounds())
    project.command("train")
    return project


def test_only_unsettled_augmentations_get_more_seeds(undisturbed):
    summary = undisturbed.table("dots", "summary").set_index("augmentation")
    assert (summary.n["wreck"], summary.verdict["wreck"]) == (5, "harms")
    assert 5 < summary.n["aligned"] == summary.n["none"] <= 15
    assert len(undisturbed.records()) == summary.n.sum()


def test_under_snakemake_rounds_survive_a_kill_and_give_the_same(tmp_path, undisturbed):
    project = Project(tmp_path, rounds())
    process = project.start("--cores", "2", stdout=subprocess.DEVNULL, start_new_session=True)
    while not any(project.results.glob("runs/*/*/*-seed5-*.json")):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "unfinished</span>" in (project.results / "report.html").read_text()
    project.snakemake()
    pd.testing.assert_frame_equal(project.metrics("dots"), undisturbed.metrics("dots"))
    pd.testing.assert_frame_equal(project.table("dots", "summary"), undisturbed.table("dots", "summary"))
    assert "Nothing to be done" in project.snakemake()
