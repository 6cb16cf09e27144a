"""Choosing and sharing the GPUs of one machine. They are stand-ins, which only nvidia-smi lists."""

import os
import re
from contextlib import ExitStack

import pytest

from augworth.errors import AugworthError
from augworth.jobs import gpu_claims
from augworth.plan import first_kernel, gpus
from tests.jobs.project import Project, executable, tiny

V100 = 'case "$1" in *compute_cap) echo 7.0;; *) echo GPU-old;; esac'


def forget_gpus():
    gpus.listed_gpus.cache_clear()
    gpus.try_gpus.cache_clear()


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PATH", executable(tmp_path / "bin" / "nvidia-smi", r"printf 'GPU-a\nGPU-b\nGPU-c\n'")["PATH"]
    )
    monkeypatch.setattr(gpu_claims.tempfile, "tempdir", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    forget_gpus()
    yield
    forget_gpus()


@pytest.mark.parametrize(("inherited", "expected"), [("2,0", ("2", "0")), ("", ()), ("1,-1,2", ("1",))])
def test_only_inherited_gpus_are_used(three_gpus, monkeypatch, inherited, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", inherited)
    assert gpus.listed_gpus() == expected


def test_jobs_spread_over_the_gpus_and_wait_when_all_are_taken(three_gpus, monkeypatch):
    def claim(held, slots):
        held.enter_context(gpu_claims.claim_gpus(slots, gpus.listed_gpus()))
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with ExitStack() as held:
        assert [claim(held, 1) for _ in range(4)] == ["GPU-a", "GPU-b", "GPU-c", "GPU-a"]
    with ExitStack() as held, ExitStack() as pair:
        assert [claim(held, 4), claim(pair, 8)] == ["GPU-a", "GPU-b,GPU-c"]
        monkeypatch.setattr(gpu_claims.time, "sleep", lambda seconds: pair.close())
        assert claim(held, 1) == "GPU-b"


def test_a_listed_card_that_torch_cannot_use_leaves_the_work_to_the_cpu(tmp_path):
    project = Project(tmp_path / "project", tiny(k=[]) | {"device": "auto"})
    path = executable(tmp_path / "bin" / "nvidia-smi", f"touch '{tmp_path}/asked'; {V100}")
    output = project.snakemake(environment=path)
    assert "4 of 4 runs to train, on the CPU" in output
    assert re.search(r"torch cannot use the GPU \(.+\)\. .*--torch-backend=cu126 torch", output)
    assert "small_rotation" in (project.results / "report.html").read_text()
    assert project.table("tiny").device.str.startswith("CPU").all()
    (tmp_path / "asked").unlink()
    assert "Nothing to be done" in project.snakemake(environment=path)
    assert not (tmp_path / "asked").exists()


def test_an_explicit_cuda_fails_before_any_work(tmp_path):
    project = Project(tmp_path / "project", tiny() | {"device": "cuda"})
    output = project.snakemake(fails=True, environment=executable(tmp_path / "bin" / "nvidia-smi", V100))
    assert re.search("needs 1 GPU.* 0 can be used.*--torch-backend=cu126", output)
    assert not (project.results / "base").exists()


def test_only_cards_on_which_a_kernel_ran_are_used(three_gpus, tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "_failure_on", lambda gpu, library="torch": "no" if gpu == "GPU-a" else None)
    config = tiny() | {"device": "auto"}
    jobs = Project(tmp_path / "project", config).jobs()
    assert {job.cards for job in jobs if job.gpu_slots} == {("GPU-b", "GPU-c")}
    config["studies"]["tiny"]["train"]["gpus"] = 3
    with pytest.raises(AugworthError, match=r"needs 3 GPUs.* 2 can be used"):
        Project(tmp_path / "project", config).command("train")


def test_a_card_that_only_dali_cannot_use_trains_with_the_cpu_renderer(
    three_gpus, tmp_path, monkeypatch, dali
):
    monkeypatch.setattr(
        gpus, "_failure_on", lambda gpu, library="torch": "too old" if library == "dali" else None
    )
    plan = Project(tmp_path / "project", tiny() | {"device": "auto"}).plan()
    assert plan.studies[0].engine == ("cuda", "cpu")
    assert "too old" in plan.opening()


def test_snakemake_is_told_the_machines_gpus_and_memory(tmp_path, three_gpus):
    project = Project(tmp_path / "project", tiny() | {"device": "auto"})
    snakefile = project.folder / "Snakefile"
    every_card_works = "import augworth.plan.gpus\naugworth.plan.gpus._failure_on = lambda *_: None\n"
    snakefile.write_text(every_card_works + snakefile.read_text())
    output = project.snakemake(fails=True)
    assert re.search(r"Provided resources: .*mem_mb.*gpu_slots\D+12", output)
    # The GPUs are made up, and a job that cannot comply must fail rather than fall back.
    assert re.search("needs 1 GPU|cannot be used", output)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_first_kernels_run_where_the_device_works(device, dali):
    first_kernel.run_torch(device)
    first_kernel.run_dali(device)
    if device == "cuda":
        forget_gpus()
        assert gpus.try_gpus() == (gpus.listed_gpus(), None, None)
