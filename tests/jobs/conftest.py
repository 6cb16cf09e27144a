import shutil

import pytest

from tests.jobs.project import Project, points


@pytest.fixture(scope="session")
def finished_points(tmp_path_factory):
    """The study `dots` with three seeds, made by the real Snakemake. Tests must not change it."""
    project = Project(tmp_path_factory.mktemp("points"), points(seeds=3))
    project.snakemake()
    return project


@pytest.fixture
def dots(finished_points, tmp_path):
    """A copy of it, with its file times and Snakemake's notes."""
    return Project(shutil.copytree(finished_points.folder, tmp_path / "project"))
