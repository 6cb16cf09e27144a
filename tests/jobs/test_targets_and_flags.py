"""Files as targets, and Snakemake's own flags."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import augworth
from tests.jobs.project import Project, points

pytestmark = pytest.mark.xdist_group("points")

SUMMARY = "results/studies/dots/summary.csv"


def files(project):
    found = (path for path in project.results.rglob("*") if path.is_file())
    return {path: path.stat().st_mtime_ns for path in found}


def test_pools_are_made_alone_and_then_a_table_as_a_file(tmp_path, finished_points):
    project = Project(tmp_path, points(seeds=3))
    project.snakemake("pools")
    assert not project.records()
    pools = sorted(path.relative_to(project.results) for path in project.results.glob("pools/*/*/*.zarr"))
    assert len(pools) == 3
    for pool in pools:
        ours, theirs = (augworth.open_pool(each.results / pool).x[:] for each in (project, finished_points))
        np.testing.assert_array_equal(ours, theirs)
    assert "Nothing to be done" in project.snakemake("pools")
    assert "fill" not in project.snakemake(SUMMARY)
    pd.testing.assert_frame_equal(project.metrics("dots"), finished_points.metrics("dots"))
    assert "unfinished</span>" not in (project.results / "report.html").read_text()


def test_a_dry_run_the_dag_and_the_summary_show_what_is_due_and_change_nothing(dots):
    assert "no update" in next(line for line in dots.snakemake("--summary").splitlines() if SUMMARY in line)
    next(dots.results.glob("runs/*/*/aligned-mrr-seed1-*.json")).unlink()
    before = files(dots)
    dry = dots.snakemake("--dry-run")
    assert "dots: 1 MRR run" in dry
    assert "LRR run" not in dry
    dag = dots.snakemake("--dag")
    assert all(f'label = "{rule}' in dag for rule in ("train_mrr", "collect_runs", "aggregate", "report"))
    assert "update pending" in next(
        line for line in dots.snakemake("--summary").splitlines() if SUMMARY in line
    )
    assert files(dots) == before


def test_the_workflow_passes_snakemakes_lint(dots):
    assert "good condition" in dots.snakemake("--lint")


def test_touch_accepts_tables_whose_records_only_got_newer(dots):
    for record in dots.results.glob("runs/*/*/*.json"):
        os.utime(record, (time.time(),) * 2)
    assert "dots: tables and figures" in dots.snakemake("--dry-run")
    dots.snakemake("--touch")
    assert "Nothing to be done" in dots.snakemake()


def test_touch_leaves_a_missing_run_due(dots, finished_points):
    dots.configure(points(seeds=4))
    dots.snakemake("--touch", "--forceall")
    assert dots.records() == finished_points.records()
    dots.snakemake()
    assert list(dots.table("dots", "summary").n) == [4, 4, 4]


@pytest.mark.parametrize("flags", [["--forcerun", "aggregate"], ["--forceall"]])
def test_forcing_makes_the_tables_again_and_keeps_the_runs(dots, finished_points, flags):
    (dots.folder / SUMMARY).write_text("edited")
    dots.snakemake(*flags)
    assert (dots.folder / SUMMARY).read_bytes() == (finished_points.folder / SUMMARY).read_bytes()
    assert dots.records() == finished_points.records()


def test_a_changed_metric_renews_the_tables_without_snakemakes_notes(dots):
    shutil.rmtree(dots.folder / ".snakemake")
    assert "Nothing to be done" in dots.snakemake()
    dots.configure(points(seeds=3, metric="auroc"))
    dots.snakemake(SUMMARY)
    assert set(dots.table("dots", "summary").metric) == {"auroc"}
    assert "AUROC" in (dots.results / "report.html").read_text()


def test_a_failed_call_leaves_no_table_that_looks_current(dots):
    (dots.folder / "own.py").write_text(
        "import torch\n"
        "def net(num_classes):\n"
        "    if torch.initial_seed() == 1:\n"
        "        raise OSError('the <b>licence</b> server is down')\n"
        "    return torch.nn.Linear(2, num_classes)\n"
    )
    (dots.results / "studies/dots/notes.csv").write_text("the user's own")
    dots.configure(points(seeds=3) | {"models": {"mlp": {"type": "import", "path": "own.net"}}})
    dots.snakemake(fails=True)
    assert {path.name for path in dots.results.glob("studies/dots/*.*")} == {
        "study.json",
        "notes.csv",
        "failure.txt",
    }
    page = (dots.results / "report.html").read_text()
    assert "It has failed" in page
    assert "the &lt;b&gt;licence&lt;/b&gt; server is down" in page
    assert "<img" not in page


def test_tables_made_while_a_call_runs_are_not_taken_for_its_final_ones(dots):
    (dots.folder / "gated.py").write_text(
        "import pathlib, time, torch\n"
        "def net(num_classes):\n"
        "    while torch.initial_seed() == 1 and not pathlib.Path('open').exists():\n"
        "        pathlib.Path('waiting').touch()\n"
        "        time.sleep(0.1)\n"
        "    return torch.nn.Linear(2, num_classes)\n"
    )
    dots.configure(points(seeds=2, k=[]) | {"models": {"mlp": {"type": "import", "path": "gated.net"}}})
    with dots.start("--cores", "2", stdout=subprocess.DEVNULL) as call:
        try:
            while not (dots.folder / "waiting").exists():
                assert call.poll() is None
                time.sleep(0.05)
            subprocess.run([sys.executable, "-m", "augworth", "report"], cwd=dots.folder, check=True)
            assert "missing" in set(dots.table("dots").status)
        finally:
            (dots.folder / "open").touch()
    assert call.returncode == 0
    assert list(dots.table("dots").status) == 4 * ["finished"]


def test_a_study_whose_config_changed_leaves_the_report_when_another_is_called(dots):
    config = points(seeds=4)
    config["studies"]["other"] = points(seeds=2)["studies"]["dots"]
    dots.configure(config)
    dots.snakemake("other")
    page = (dots.results / "report.html").read_text()
    assert "<h2>other</h2>" in page
    assert "<h2>dots</h2>" not in page
    assert "Its config or data has changed" in page
    assert not (dots.folder / SUMMARY).exists()
    assert "Nothing to be done" in dots.snakemake("other")
