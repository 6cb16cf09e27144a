"""However the workflow is included or called, it gives the study that was asked for, and fresh."""

import pandas as pd
import pytest
import yaml

from augworth.shipping import SNAKEFILE
from tests.jobs.project import Project, points

pytestmark = pytest.mark.xdist_group("points")

INCLUDE = f"include: {str(SNAKEFILE)!r}\n"
DOWNSTREAM = """
rule mine:
    default_target: True
    input: "results/studies/dots/runs.csv"
    output: "mine.csv"
    shell: "cp {input} {output}"
"""
OWN_ALL = 'rule all:\n    input: "mine.csv"\n'


def module(config, use="use rule * from augworth as aug_*"):
    return f"module augworth:\n    snakefile: {str(SNAKEFILE)!r}\n    {config}\n{use}\n"


# Each asks for two seeds, where the project's config.yaml says three.
COMPOSITIONS = {
    "configfile before include": ('configfile: "two.yaml"\n' + OWN_ALL + INCLUDE, []),
    "configfile after include": (INCLUDE + 'configfile: "two.yaml"\n', []),
    "config set in code": ('config["studies"] = {"dots": {"seeds": 2}}\n' + INCLUDE, []),
    "a section of a shared config": ('configfile: "shared.yaml"\n' + INCLUDE, ["--config", "colour=red"]),
    "--config over configfile": (
        'configfile: "config.yaml"\n' + INCLUDE,
        ["--config", "studies={dots: {seeds: 2}}"],
    ),
    "a module with its own config": (
        'configfile: "shared.yaml"\n' + module('config: config["augworth"]'),
        [],
    ),
    "a module without one": (module(""), ["--configfile", "two.yaml"]),
}


def first_seeds(project, seeds):
    return project.table("dots").query(f"seed < {seeds}").reset_index(drop=True)


@pytest.mark.parametrize("name", COMPOSITIONS)
def test_a_downstream_rule_gets_the_study_that_was_asked_for(dots, finished_points, name):
    snakefile, arguments = COMPOSITIONS[name]
    (dots.folder / "Snakefile").write_text(snakefile + DOWNSTREAM)
    (dots.folder / "two.yaml").write_text("studies: {dots: {seeds: 2}}")
    (dots.folder / "shared.yaml").write_text(yaml.safe_dump({"samples": [1], "augworth": points(seeds=2)}))
    dots.snakemake(*arguments)
    pd.testing.assert_frame_equal(pd.read_csv(dots.folder / "mine.csv"), first_seeds(finished_points, 2))
    assert dots.records() == finished_points.records()
    assert "Nothing to be done" in dots.snakemake(*arguments)


def test_a_downstream_rule_trains_a_study_that_run_does_not_select_and_follows_it(dots, finished_points):
    snakefile = dots.folder / "Snakefile"
    snakefile.write_text(snakefile.read_text() + DOWNSTREAM.replace("runs.csv", "randomness.csv"))
    dots.configure(points(seeds=3) | {"run": ["digits"]})
    dots.snakemake("mine.csv")
    assert (dots.folder / "mine.csv").read_text() == (
        finished_points.results / "studies/dots/randomness.csv"
    ).read_text()
    dots.configure(points(seeds=4) | {"run": ["digits"]})
    dots.snakemake("mine.csv")
    assert list(pd.read_csv(dots.folder / "mine.csv").n) == [4]
    assert not (dots.results / "studies/digits").exists()


def test_directory_moves_the_results_and_keeps_the_projects_config(tmp_path, finished_points):
    project = Project(tmp_path / "project", points(seeds=2))
    project.snakemake("--directory", tmp_path / "elsewhere")
    assert not project.results.exists()
    found = pd.read_csv(tmp_path / "elsewhere/results/studies/dots/runs.csv")
    pd.testing.assert_series_equal(found.test_acc, first_seeds(finished_points, 2).test_acc)


@pytest.mark.parametrize(
    ("snakefile", "message"),
    [
        (INCLUDE + 'config["results"] = "out"\n', "Put `configfile:` first"),
        (module('prefix: "out"'), "Set `results` in its config"),
        (INCLUDE + DOWNSTREAM.replace("dots", "dotz"), "unknown study `dotz`. Did you mean `dots`?"),
    ],
)
def test_what_cannot_work_is_refused(dots, snakefile, message):
    (dots.folder / "Snakefile").write_text(snakefile + ("" if "rule mine" in snakefile else DOWNSTREAM))
    assert message in dots.snakemake(fails=True)
