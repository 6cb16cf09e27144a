"""What must hold on a GPU. Each test has a twin on the CPU, unless it is about CUDA itself."""

import shutil

import pytest
import torch

from augworth.jobs.training import train
from augworth.train.spec import Limits
from augworth.train.stopping import StopPolicy
from tests.jobs.project import Project, tiny
from tests.stores import CLASSIC, DEVICES
from tests.train.runs import DROPOUT, arm, result, trained
from tests.train.test_resume import interrupt

OPS = [*CLASSIC, "gaussian_noise", "mixup"]
SGD = {"optimizer": "sgd", "lr": 0.01}


@pytest.mark.gpu
def test_the_first_epoch_on_a_gpu_is_that_on_the_cpu(tmp_path, bases, dali):
    cpu, gpu = (
        trained(arm(tmp_path, bases(), OPS, renderer="dali", device=device, **SGD)).record
        for device in ("cpu", "cuda")
    )
    assert gpu.loss_train[0] == pytest.approx(cpu.loss_train[0], rel=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_a_streamed_run_in_mixed_precision_resumes_exactly(tmp_path, bases, dali, device):
    options = {"renderer": "dali", "device": device, "deterministic": True, "precision": "bfloat16"}
    model = {"type": "resnet9", "width": 2}
    undisturbed, task = (arm(tmp_path, bases(block=4), OPS, 2, model=model, **options) for _ in range(2))
    interrupt(task, 0.35)
    assert trained(task, memory_bytes=0, gpu_share=0).numbers == trained(undisturbed).numbers


@pytest.mark.gpu
def test_no_step_within_an_epoch_waits_for_the_gpu(tmp_path, bases, dali):
    """The run is one piece, which the first step loads. Steps 7 to 9 of 20 close no epoch."""

    def advance(done):
        torch.cuda.set_sync_debug_mode("error" if 6 <= round(20 * done) < 9 else "default")

    task = arm(tmp_path, bases(), OPS, renderer="dali", device="cuda", precision="bfloat16", model=DROPOUT)
    try:
        assert not trained(task, StopPolicy(advance=advance)).record.diverged
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(
    ("device", "mode"),
    [
        ("cpu", "cuda_graphs"),
        *(pytest.param("cuda", m, marks=pytest.mark.gpu) for m in (True, "cuda_graphs")),
    ],
)
def test_a_job_compiles_once_and_trains_as_without(tmp_path, bases, require, device, mode):
    from torch._dynamo.utils import counters

    require(shutil.which("g++"), "torch.compile needs g++")
    options = {"model": {"type": "mlp"}, "seeds": (0, 1, 2), "device": device, "batch_size": 12, **SGD}
    plain, compiled = (arm(tmp_path, bases(), ["mixup"], compile=each, **options) for each in (False, mode))
    torch.compiler.reset()
    counters.clear()
    train([plain, compiled], Limits(), StopPolicy())
    assert counters["stats"]["unique_graphs"] == 1
    for one, other in zip(plain.runs, compiled.runs, strict=True):
        assert result(other).record.loss_train == pytest.approx(result(one).record.loss_train, rel=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_study_through_snakemake_with_dali(tmp_path, dali, device):
    study = {"k": [4], "train": {"epochs": 4, "batch_size": 10, "deterministic": True}}
    project = Project(tmp_path, tiny(**study) | {"device": device, "renderer": "dali"})
    project.snakemake()
    runs = project.table("tiny")
    lrr, mrr = (runs[runs.regime == regime] for regime in ("lrr", "mrr"))
    assert lrr.final_loss.tolist() == mrr.final_loss.tolist()
    assert set(mrr.renderer) == {"dali"}
    assert set(runs.device.str.startswith("CPU")) == {device == "cpu"}
