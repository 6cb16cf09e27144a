"""Every example in the manual is run: Python as written, configs through the planner, commands in a project."""

import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from augworth.config.load import load_config
from augworth.plan.plan import Plan
from tests.docs import reference
from tests.jobs.project import Project
from tests.prepare import trees

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("[de]*/README.md")), *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.xdist_group("docs")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def having(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.stem
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With all that the examples name, and the `digits` study scaled down and done."""
    digits = {
        "seeds": 2,
        "k": [2],
        "mrr": False,
        "augmentations": ["mixup"],
        "learning_curve": [],
        "train": {"epochs": 2},
    }
    project = Project(tmp_path_factory.mktemp("docs"), {"device": "cpu", "studies": {"digits": digits}})
    project.command("train", "digits")
    trees.cifar_folders(project.folder / "data" / "birds", train=12, test=6)
    page = ROOT / "docs" / "extending.md"
    (project.folder / "my_ops.py").write_text(blocks(page, "python")[0])
    (project.folder / "mine.yaml").write_text(blocks(page, "yaml")[0])
    return project


def test_the_config_reference_is_that_of_the_model():
    assert (
        reference.START + reference.PAGE.read_text("utf-8").partition(reference.START)[2]
        == reference.generated()
    )
    assert "| None" not in reference.generated()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@having("python")
def test_python_examples(project, page):
    x, y = np.eye(4), np.arange(4) % 2
    names = {"numpy": np, "x_train": x, "y_train": y, "x_test": x / 2, "y_test": y}
    with chdir(project.folder):
        for block in blocks(page, "python"):
            exec(block, names)
    if page.stem == "formats":
        assert names["variants"].shape == (2, 16, 16, 1)
        assert 0 <= names["air"] < 1
        assert names["aw"] == pytest.approx(0.88)


@having("yaml")
def test_config_examples(project, page):
    with chdir(project.folder):
        for block in blocks(page, "yaml"):
            Path("example.yaml").write_text(block, "utf-8")
            config = load_config(["example.yaml"])
            if config.run == ["birds"]:
                assert Plan(config).studies[0].to_train > 0


def test_commands(project):
    """Snakemake does a dry run. Installing and testing are left to CI, and the benchmarks take long."""
    lines = {line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ours = sorted(line for line in lines if line.startswith(("augworth", "snakemake")))
    assert len(ours) > 8
    for line in ours:
        command = f"{line.partition('#')[0]} {'--dry-run' if line.startswith('snakemake') else ''}"
        done = subprocess.run(
            command, shell=True, cwd=project.folder, env=os.environ | {"PATH": path}, capture_output=True
        )
        assert done.returncode == 0, (line, done.stderr.decode())


def test_ci_runs_the_readmes_test_command():
    (command,) = [
        line for block in blocks(ROOT / "README.md", "sh") for line in block.splitlines() if "pytest" in line
    ]
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()
