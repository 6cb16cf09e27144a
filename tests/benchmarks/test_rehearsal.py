import shutil
import subprocess
import sys
from pathlib import Path


def test_the_gpu_command_runs_to_its_end_on_the_cpu(require, dali):
    require(shutil.which("g++"), "torch.compile needs g++")
    command = [sys.executable, "-m", "benchmarks", "--rehearse"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for row in (
        "classic, 32×32×3, against stock DALI",
        "time_roll, 256×431×1",
        "an MRR epoch",
        "the baseline's accuracy",
        "a resnet18 study",
    ):
        assert f"| {row}" in done.stdout
