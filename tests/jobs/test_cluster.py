"""The SLURM profile on a real one-node cluster."""

import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import pandas as pd
import pytest

from augworth.config.load import load_config
from augworth.jobs.schedule import Schedule
from augworth.plan.plan import Plan
from augworth.prepare.dataset import DatasetInfo
from augworth.prepare.sources.imagenet import Imagenet
from augworth.store.base import SampleFormat
from tests.jobs.project import Project, executable, rounds, tiny
from tests.jobs.test_choosing import choice, settings, sides

PROFILE = ["--profile", "workflow/profiles/slurm", "--slurm-status-command", "squeue"]
PROFILE += ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]
TOY = {"run": ["toy"], "device": "cpu", "studies": {"toy": {"seeds": 3}}}


def slurm(test):
    return pytest.mark.slurm(pytest.mark.xdist_group("slurm")(pytest.mark.usefixtures("cluster")(test)))


def slow(test):
    return pytest.mark.skipif("AUGWORTH_SLOW" not in os.environ, reason="set AUGWORTH_SLOW=1")(test)


@pytest.fixture
def cluster(require):
    """Never a shared cluster: only one named as the loopback one is."""
    shown = shutil.which("scontrol") and subprocess.run(
        ["scontrol", "show", "config"], capture_output=True, text=True
    )
    require(
        shown and re.search(r"ClusterName\s+= local-slurm$", shown.stdout, re.M),
        "needs a SLURM named local-slurm",
    )


def same_as_local(project, config, study):
    local = Project(project.folder / "local", config)
    local.command("train")
    pd.testing.assert_frame_equal(project.metrics(study), local.metrics(study), check_exact=True)


@slurm
def test_an_embedded_study_gives_on_slurm_what_it_gives_locally(tmp_path):
    project = Project(tmp_path, TOY)
    output = project.snakemake(*PROFILE, cores=())
    assert output.count("has been submitted with SLURM jobid") == 7
    same_as_local(project, TOY, "toy")


@slow
@slurm
def test_rounds_of_seeds_follow_one_another_on_slurm(tmp_path):
    project = Project(tmp_path, rounds())
    project.snakemake(*PROFILE, cores=())
    assert project.table("dots").seed.max() > 5
    same_as_local(project, rounds(), "dots")


@slow
@slurm
def test_a_search_on_slurm_comes_to_the_choice_that_it_does_locally(tmp_path):
    project, local = (sides(tmp_path / name, settings(18)) for name in ("cluster", "local"))
    project.snakemake(*PROFILE, cores=())
    local.command("train")
    assert choice(project) == choice(local)


@slurm
def test_only_the_jobs_that_use_a_gpu_ask_for_one(tmp_path):
    """The node has no GPU, so `sbatch` is noted, and made to run the job as an empty one."""
    noted = tmp_path / "sbatch.log"
    script = f"""echo "$@" >> '{noted}'
kind=$(echo "$@" | sed -E 's/.*rule_([a-z_]+)_wildcards.*/\\1/')
for job in results/jobs/*/$kind/*.json; do touch "${{job%.json}}.done"; done
exec {shutil.which("sbatch")} --parsable --job-name "$3" --output=/dev/null --mem=1 --wrap true"""
    cluster = {"gpu_model": "a100", "partition": "main", "gpu_partition": "accelerated", "max_minutes": 7}
    project = Project(tmp_path / "project", tiny() | {"device": "auto", "cluster": cluster})
    output = project.snakemake(
        *PROFILE, cores=(), environment=executable(tmp_path / "bin" / "sbatch", script)
    )
    assert "on the GPU with the dali renderer" in output
    requests = {
        re.search(r"rule_([a-z_]+?)_wildcards", line)[1]: line for line in noted.read_text().splitlines()
    }
    assert set(requests) == {"prepare", "find_copies", "pool", "train_baseline", "train_lrr", "train_mrr"}
    for rule, line in requests.items():
        options = line.partition("--wrap")[0]
        assert re.search(r"-t 7 .*--mem \d+ .*--requeue", options)
        for option in ("--gpus=a100:1", "--nodes=1", "-p accelerated"):
            assert (option in options) == (rule not in ("prepare", "find_copies"))


def long_run(epochs):
    config = tiny(k=[], seeds=1, train={"epochs": epochs, "batch_size": 10})
    return config | {"checkpoint_minutes": 0.05}


@slow
@slurm
def test_a_requeued_job_goes_on_from_its_checkpoint(tmp_path):
    project = Project(tmp_path, config := long_run(3000))
    with ThreadPoolExecutor(1) as background:
        running = background.submit(project.snakemake, *PROFILE, cores=())
        while len(list(project.results.glob("runs/*/*/*.checkpoint.pt"))) < 2 and not running.done():
            time.sleep(0.2)
        jobs = subprocess.check_output(["squeue", "-h", "-t", "R", "-o", "%i %Z"], text=True).splitlines()
        ours = [line.split()[0] for line in jobs if line.endswith(str(tmp_path))]
        subprocess.run(["scontrol", "requeue", ",".join(ours)], check=True)
        running.result()
    assert "Restarts=1" in subprocess.check_output(["scontrol", "show", "job", ours[0]], text=True)
    same_as_local(project, config, "tiny")


@slow
@slurm
def test_a_run_longer_than_the_time_limit_requeues_itself(tmp_path):
    project = Project(tmp_path, config := long_run(11_000) | {"cluster": {"max_minutes": 1}})
    output = project.snakemake(*PROFILE, "--retries", "0", cores=())
    last = re.findall(r"submitted with SLURM jobid (\d+)", output)[-1]
    assert re.search(r"Restarts=[1-9]", subprocess.check_output(["scontrol", "show", "job", last], text=True))
    same_as_local(project, config, "tiny")


def test_the_papers_studies_fit_a_cluster(tmp_path, monkeypatch):
    """At full size, from the sizes alone."""
    form = SampleFormat(kind="image", shape=(256, 256, 3), view=(224, 224, 3))
    monkeypatch.setattr(Imagenet, "missing", lambda self: None)
    monkeypatch.setattr(
        Imagenet, "describe", lambda *_: [DatasetInfo({}, form, {"train": 1_281_167, "test": 50_000}, 1000)]
    )
    with chdir(tmp_path):
        plan = Plan(load_config((), {"disk_budget_gb": 10_000}), ["paper"], on_cluster=True)
        jobs = list(Schedule(plan).add_rounds().jobs.values())
    assert len(plan.studies) == 7
    assert len(jobs) < 2000
    for rule in ("prepare", "pool"):
        assert (
            sum(job.rule == rule and job.study == "imagenet" and ", part " in job.summary for job in jobs) > 1
        )
    longest = max(jobs, key=lambda job: job.seconds)
    assert [longest.minutes_request(attempt) for attempt in (1, 2)] == [1440, 1440]
    assert longest.memory_request(1) < longest.memory_request(2) <= longest.memory_request(9) == 64_000
    assert {job.study for job in jobs if job.priority == max(job.priority for job in jobs)} <= {
        "toy",
        "toy_matched",
    }
