"""A project folder in which the real Snakemake, or the commands, run small studies."""

import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import yaml

from augworth.cli.init import create_project
from augworth.cli.stages import load_plan, run_stage
from augworth.jobs.schedule import Schedule

SNAKEMAKE = [sys.executable, "-m", "snakemake"]
ENVIRONMENT = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "COLUMNS": "200"}


def tiny(**study):
    """A study of small images that has a baseline, LRR and MRR."""
    return {
        "run": ["tiny"],
        "device": "cpu",
        "datasets": {"small": {"type": "digits", "size": 8, "train_size": 30}},
        "models": {"net": {"type": "small_cnn", "width": 4}},
        "studies": {
            "tiny": {
                "datasets": ["small"],
                "models": ["net"],
                "augmentations": ["small_rotation"],
                "k": [2],
                "seeds": 2,
                "train": {"epochs": 4, "batch_size": 10},
            }
            | study
        },
    }


def points(**study):
    """A study that trains in a moment."""
    keys = {"datasets": ["circles"], "models": ["mlp"], "augmentations": ["aligned"], "k": [2]}
    keys["train"] = {"epochs": 30, "batch_size": 16, "lr": 0.01}
    return {"run": ["dots"], "device": "cpu", "studies": {"dots": keys | study}}


def rounds():
    """One augmentation wrecks the task and is settled at once. The other's small effect takes more seeds."""
    config = points(
        augmentations=["wreck", "aligned"], k=[], seeds="auto", max_seeds=15, augment_prob=1, margin=0.05
    )
    config["augmentations"] = {"wreck": [{"gaussian_noise": {"scale": 50}}]}
    return config | {"datasets": {"circles": {"test_samples": 20_000}}}


class Project:
    def __init__(self, folder, config=None):
        self.folder, self.results = Path(folder), Path(folder) / "results"
        if not (self.folder / "Snakefile").exists():
            create_project(self.folder)
        if config is not None:
            self.configure(config)

    def configure(self, config):
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config, allow_unicode=True), "utf-8")

    def start(self, *arguments, environment=None, **options):
        return subprocess.Popen(
            [*SNAKEMAKE, *arguments],
            cwd=self.folder,
            env=os.environ | ENVIRONMENT | (environment or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options,
        )

    def snakemake(self, *arguments, fails=False, cores=("--cores", "2"), **options):
        process = self.start(*arguments, *cores, **options)
        try:
            output = process.communicate(timeout=600)[0]
        finally:
            process.kill()
        assert bool(process.returncode) == fails, output
        return output

    def plan(self, *studies):
        with chdir(self.folder):
            return load_plan(list(studies), None)

    def jobs(self):
        with chdir(self.folder):
            return list(Schedule(self.plan()).add_rounds().jobs.values())

    def command(self, stage, *studies):
        """In this process, which has torch loaded already."""
        with chdir(self.folder):
            run_stage(stage, load_plan(list(studies), None))

    def records(self):
        """Each run's record, with the time that it was written."""
        files = self.results.glob("runs/*/*/*.json")
        return {file.name: file.stat().st_mtime_ns for file in files if "-probe-" not in file.name}

    def table(self, study, name="runs"):
        return pd.read_csv(self.results / "studies" / study / f"{name}.csv")

    def metrics(self, study):
        return self.table(study).drop(columns=["seconds", "finished"], errors="ignore")


def executable(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}{os.pathsep}{os.environ['PATH']}"}
