import errno
import os
import random
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from augworth.jobs.failure import explain
from augworth.store import files
from tests.jobs.project import Project, tiny

pytestmark = pytest.mark.xdist_group("faults")

MOMENTS = int(os.environ.get("AUGWORTH_KILLS", "3"))
# What exists once a stage has begun to write, and for about how many seconds it goes on.
STAGES = {
    "pool": ("results/pools/*/*/*/x", 0.5),
    "train": ("results/runs/*/*/*.checkpoint.pt", 3),
    "prepare": ("results/base/*/train_x", 0.2),
    "aggregate": ("results/studies/tiny/runs.csv", 2),
    "plan": (".snakemake", 2),
}


def settings():
    config = tiny(augmentations=["classic"], k=[6], train={"epochs": 8, "batch_size": 20})
    config["datasets"]["small"] = {"type": "digits", "size": 8, "train_size": 200, "block_size": 8}
    return config | {"checkpoint_minutes": 0.001}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("undisturbed"), settings())
    project.command("train")
    return project.metrics("tiny")


@pytest.mark.parametrize("moment", range(MOMENTS))
def test_after_sigkill_the_same_command_ends_with_the_same_numbers(tmp_path, undisturbed, moment):
    project = Project(tmp_path, settings())
    pattern, seconds = list(STAGES.values())[moment % len(STAGES)]
    process = project.start("--cores", "2", stdout=subprocess.DEVNULL, start_new_session=True)
    while not any(tmp_path.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.005)
    time.sleep(random.Random(moment).uniform(0, seconds))
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGKILL)
    for child in family:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    assert process.wait() == -signal.SIGKILL
    kept = project.records()
    project.snakemake()
    pd.testing.assert_frame_equal(project.metrics("tiny"), undisturbed, check_exact=True)
    assert kept.items() <= project.records().items()


def test_a_disk_budget_of_zero_gives_the_same_numbers(tmp_path, undisturbed):
    project = Project(tmp_path, settings() | {"disk_budget_gb": 0})
    project.command("train")
    pd.testing.assert_frame_equal(project.metrics("tiny"), undisturbed, check_exact=True)
    assert list(project.results.glob("pools/*/*/*/partner/c.*"))
    assert not list(project.results.glob("pools/*/*/*/x/c.*"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("victim", ["/train_x/", "/x/", ".checkpoint.pt", ".npz", "summary.csv"])
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, undisturbed, monkeypatch, victim):
    """The kernel's own ENOSPC, from a device that is always full, at one kind of file after another."""
    project, real_open = Project(tmp_path, settings()), Path.open

    def open_on_a_full_disk(path, mode="r", *arguments, **options):
        full = "w" in mode and victim in path.as_posix()
        return real_open(Path("/dev/full") if full else path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(files.Path, "open", open_on_a_full_disk)
        with pytest.raises(OSError) as failure:
            project.command("train")
    assert failure.value.errno == errno.ENOSPC
    assert "disk_budget_gb" in explain(failure.value)
    project.command("train")
    pd.testing.assert_frame_equal(project.metrics("tiny"), undisturbed, check_exact=True)


def test_two_calls_at_once_share_their_pools_and_runs(tmp_path, undisturbed):
    project = Project(tmp_path, settings())
    other = project.start("--cores", "1")
    project.snakemake(cores=("--cores", "1"))
    assert other.wait() == 0, other.stdout.read()
    other.stdout.close()
    # Removing this folder is what two calls would race over.
    assert (tmp_path / ".snakemake" / "locks").is_dir()
    pd.testing.assert_frame_equal(project.metrics("tiny"), undisturbed, check_exact=True)
