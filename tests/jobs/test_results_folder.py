"""A results folder stands alone: `report --results`, `bundle` and `clean`."""

import io
import shutil
import zipfile
from contextlib import chdir

import numpy as np
import pytest
from typer.testing import CliRunner

from augworth.cli.main import app
from augworth.errors import AugworthError
from tests.jobs.project import Project, points, tiny
from tests.prepare import trees

pytestmark = pytest.mark.xdist_group("points")


def augworth(folder, *arguments):
    with chdir(folder):
        return CliRunner().invoke(app, list(arguments), catch_exceptions=False).output


def tables(results, study):
    return {path.name: path.read_bytes() for path in (results / "studies" / study).glob("*.[cmt][sde]*")}


def test_a_bundle_gives_the_same_tables_and_holds_nothing_of_the_data(tmp_path):
    config = tiny(augmentations=["flip"], train={"epochs": 2, "batch_size": 4})
    config["datasets"]["small"] = {
        "type": "image_folder",
        "path": "data/ward7",
        "size": 8,
        "skip_unreadable": True,
    }
    project = Project(tmp_path / "project", config)
    trees.cifar_folders(data := project.folder / "data" / "ward7", train=12, test=6)
    (next(data.glob("train/*")) / "jane_doe.png").write_text("broken")
    project.command("train")
    assert "jane_doe" in (project.results / "report.html").read_text()
    augworth(project.folder, "bundle", "../out.zip")

    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
        archive.extractall(tmp_path / "elsewhere")
    assert {name.rpartition(".")[2] for name in contents} == {"json", "npz"}
    private = [b"ward7", str(tmp_path).encode(), *(path.name.encode() for path in data.rglob("*.png"))]
    for name, content in contents.items():
        assert not [word for word in private if word in content], name
        if name.endswith(".npz"):
            assert all(array.ndim <= 1 for array in np.load(io.BytesIO(content)).values()), name

    original = tables(project.results, "tiny")
    shutil.rmtree(project.folder)
    augworth(tmp_path / "elsewhere", "report", "--results", "results")
    rebuilt = tables(tmp_path / "elsewhere/results", "tiny")
    assert {"runs.csv", "summary.csv", "summary.md", "summary.tex"} <= rebuilt.keys() == original.keys()
    # The other two name the unreadable file.
    assert all(rebuilt[name] == original[name] for name in original if name.endswith(".csv"))
    assert "<h2>tiny</h2>" in (tmp_path / "elsewhere/results/report.html").read_text()


def test_a_bundle_of_points_leaves_the_points_behind(dots, tmp_path):
    augworth(dots.folder, "bundle", "../out.zip")
    shutil.unpack_archive(tmp_path / "out.zip", tmp_path / "elsewhere")
    names = {name for path in (tmp_path / "elsewhere").rglob("*.npz") for name in np.load(path)}
    assert not names & {"train_x", "original", "variant"}
    augworth(tmp_path / "elsewhere", "report", "--results", "results")
    assert tables(tmp_path / "elsewhere/results", "dots") == tables(dots.results, "dots")


def test_a_folder_without_descriptions_gains_them_with_no_training(dots, finished_points):
    for path in ("report.json", "studies/dots/study.json", "studies/dots/.tables.json"):
        (dots.results / path).unlink()
    for folder in ("held_out", "jobs", "logs", "../.snakemake"):
        shutil.rmtree(dots.results / folder)
    with pytest.raises(AugworthError, match="call the workflow once"):
        augworth(dots.folder, "report", "--results", "results")
    dots.snakemake()
    assert dots.records() == finished_points.records()
    (dots.folder / "config.yaml").write_text("not: [valid")
    for folder in ("base", "pools"):
        shutil.rmtree(dots.results / folder)
    (dots.results / "studies/dots/summary.csv").unlink()
    augworth(dots.folder, "report", "--results", "results")
    assert tables(dots.results, "dots") == tables(finished_points.results, "dots")


def test_clean_removes_only_what_no_study_needs(dots):
    def held(*patterns):
        return {path for pattern in patterns for path in dots.results.glob(pattern)}

    kinds = ("pools/*/*/*.zarr", "base/*", "runs/*/*/*.pt")
    old = held(*kinds)
    config = points(seeds=3)
    config["datasets"] = {"circles": {"noise": 0.3}}
    dots.configure(config)
    assert "last ran with another config" in augworth(dots.folder, "clean", "--yes")
    assert held(*kinds) == old

    dots.command("train")
    unfinished = dots.folder / dots.plan().studies[0].outline.runs[-1].path
    unfinished.unlink()
    unfinished.with_suffix(".checkpoint.pt").write_text("under way")
    new, records = held(*kinds) - old, held("runs/*/*/*.json", "runs/*/*/*.npz")
    listing = augworth(dots.folder, "clean")
    assert {line.split()[-1] for line in listing.splitlines()[:-1]} == {
        str(p.relative_to(dots.folder)) for p in old
    }
    assert held(*kinds) == old | new
    augworth(dots.folder, "clean", "--yes")
    assert held(*kinds) == new
    assert held("runs/*/*/*.json", "runs/*/*/*.npz") == records


def test_clean_keeps_a_study_of_another_config_and_stops_where_it_cannot_tell(dots):
    dots.configure({})
    assert "Nothing to clean" in augworth(dots.folder, "clean", "--yes")
    (dots.results / "studies/dots/study.json").unlink()
    with pytest.raises(AugworthError, match="Cannot tell what dots needs"):
        augworth(dots.folder, "clean", "--yes")
    assert len(list(dots.results.glob("pools/*/*/*.zarr"))) == 3
