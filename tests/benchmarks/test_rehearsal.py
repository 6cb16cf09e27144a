import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.isolation import run_parts

ROWS = {
    "tests": "test_dali_on_a_gpu_agrees_with_the_cpu_renderer",
    "agreement": "| spec_augment, 256×431×1 |",
    "baseline": "| the baseline's accuracy",
    "epochs": "| an MRR epoch of mlp, streamed",
    "render": "| classic, 32×32×3, against stock DALI",
    "studies": "| a resnet18 study",
    "fast": "| one seed",
    "compile": "| an LRR epoch with `compile: true`",
    "compile_tests": "test_a_job_compiles_once",
}


def test_the_gpu_command_runs_to_its_end_on_the_cpu(tmp_path, require, dali):
    require(shutil.which("g++"), "torch.compile needs g++")
    command = [sys.executable, "-m", "benchmarks", "--rehearse", "--out", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {file.stem for file in tmp_path.iterdir()} == set(ROWS)
    for part, row in ROWS.items():
        assert row in (tmp_path / f"{part}.md").read_text("utf-8")


def test_a_part_that_fails_or_hangs_keeps_its_figures_and_stops_no_other(tmp_path, capsys):
    scripts = {"fails": "echo first; exit 3", "hangs": "sleep 60 & echo $!; wait", "works": "echo last"}
    commands = {part: ["sh", "-c", script] for part, script in scripts.items()}
    assert not run_parts(commands, tmp_path, minutes=0.02, heading="machine")
    fails, hangs, works = ((tmp_path / f"{part}.md").read_text().split() for part in scripts)
    assert (fails, hangs[2], works) == (["machine", "first", "FAILED"], "STOPPED", ["machine", "last"])
    child = int(hangs[1])
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE
    assert "| works | done |" in capsys.readouterr().out
