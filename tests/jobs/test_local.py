"""Plans done without Snakemake, on workers that stay alive."""

import os
import signal
import subprocess
import sys
import time
from contextlib import chdir

import pandas as pd
import psutil
import pytest

from augworth.jobs import local
from augworth.jobs.local import workers
from augworth.train.stopping import StopPolicy
from tests.jobs.project import Project, points, rounds, tiny

pytestmark = pytest.mark.xdist_group("local")

SLOW_AFTER_THE_TRIAL = """
import pathlib, time

def op(x):
    if pathlib.Path("results/base").exists():
        pathlib.Path("asleep").touch()
        time.sleep(600)
    return x
"""


def run(project, **options):
    with chdir(project.folder):
        return local.run(project.plan(), **options)


def start_training(project):
    command = [sys.executable, "-m", "augworth", "train", "--cores", "2"]
    return subprocess.Popen(
        command,
        cwd=project.folder,
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
        # Tests that run in a shell's background would hand down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def test_workers_give_the_numbers_of_one_process_round_after_round(tmp_path):
    config = rounds()
    config["datasets"]["circles"]["test_samples"] = 2000
    alone, shared, ended = Project(tmp_path / "a", config), Project(tmp_path / "b", config), []
    run(alone, cores=1)
    run(shared, cores=2, before_round=ended.append)
    pd.testing.assert_frame_equal(shared.metrics("dots"), alone.metrics("dots"), check_exact=True)
    assert len(ended) > 1 and set(ended) == {"dots"}
    assert run(shared, cores=2) == 0
    workers.idle.close()


def test_an_interrupt_keeps_the_finished_runs_and_leaves_no_process(tmp_path):
    project = Project(tmp_path, tiny(seeds=5, k=[]))
    process = start_training(project)
    wait_for(process, project.records)
    family = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode
    assert all(left.status() == psutil.STATUS_ZOMBIE for left in psutil.wait_procs(family, timeout=2)[1])
    kept = project.records()
    run(project, cores=1)
    assert kept.items() <= project.records().items()
    assert len(project.table("tiny")) == 10


def test_only_a_second_ctrl_c_does_not_wait_for_the_next_step():
    with (policy := StopPolicy()).deferring_signals():
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGTERM):
            signal.raise_signal(number)
        assert policy.must_stop()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


@pytest.mark.skipif(not os.environ.get("AUGWORTH_SLOW"), reason="starts workers that start their own")
def test_a_second_interrupt_ends_a_wait_for_a_slow_transform_without_a_warning(tmp_path):
    config = points(augmentations=["own"], k=[], seeds=2)
    project = Project(tmp_path, config | {"augmentations": {"own": [{"call": {"path": "slow.op"}}]}})
    (tmp_path / "slow.py").write_text(SLOW_AFTER_THE_TRIAL)
    process = start_training(project)
    wait_for(process, (tmp_path / "asleep").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert any("Interrupt again" in line for line in process.stderr)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=20)[1].strip() == ""


@pytest.mark.skipif(not os.environ.get("AUGWORTH_SLOW"), reason="starts workers three times")
@pytest.mark.parametrize("cores", [1, 2])
def test_a_module_edited_between_two_calls_runs_as_edited(tmp_path, monkeypatch, cores):
    config, module = points(augmentations=["own"], k=[], seeds=2, augment_prob=1), f"local_op_{cores}"
    project = Project(tmp_path, config | {"augmentations": {"own": [{"call": {"path": f"{module}.op"}}]}})
    monkeypatch.syspath_prepend(tmp_path)
    gains = []
    for variant in ("x", "0 * x"):
        (tmp_path / f"{module}.py").write_text(f"def op(x):\n    return {variant}\n")
        run(project, cores=cores)
        gains.append(project.table("dots", "summary")["gain"].iloc[-1])
    workers.idle.close()
    assert gains[0] == 0 and gains[1] < -20
