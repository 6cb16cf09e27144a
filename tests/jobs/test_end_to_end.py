import functools
import http.server
import stat
import threading
from contextlib import chdir

import pytest

import augworth
from augworth.jobs.forecast import Forecaster
from augworth.jobs.schedule import Schedule
from tests.jobs.project import Project, tiny
from tests.prepare import trees

FIGURES = [f"figures/{name}.{kind}" for name in ("accuracy", "worth", "air") for kind in ("png", "pdf")]


@pytest.mark.xdist_group("embedded")
class TestEmbeddedStudies:
    @pytest.fixture(scope="class")
    @classmethod
    def ran(cls, tmp_path_factory):
        """Scaled down, in a folder whose name a shell would split."""
        brief = {"seeds": 2, "train": {"epochs": 4}}
        digits = brief | {"k": [1, 4], "augmentations": ["flip", "mixup"]}
        config = {"device": "cpu", "studies": {"toy": brief, "toy_matched": brief, "digits": digits}}
        project = Project(tmp_path_factory.mktemp("embedded") / "my studies; $HOME's", config)
        return project, project.snakemake()

    def test_every_table_and_figure_is_written(self, ran):
        project, _ = ran
        for study in ("toy", "toy_matched", "digits"):
            names = ["summary.md", "summary.tex", *FIGURES]
            assert all((project.results / "studies" / study / name).stat().st_size > 1000 for name in names)
        assert (project.results / "studies/toy/figures/decision_boundaries.png").exists()
        runs = project.table("toy")
        assert len(runs) == 2 * 5 * 2
        assert set(zip(runs.regime, runs.k, runs.steps, strict=True)) == {
            ("none", 0, 16),
            ("lrr", 1, 32),
            ("mrr", 4, 16),
        }
        assert set(project.table("toy_matched").steps) == {16}

    def test_the_summary_follows_from_the_runs(self, ran):
        project, _ = ran
        means = project.table("digits").groupby(["augmentation", "regime", "k"]).test_acc.mean()
        for arm in project.table("digits", "summary").query("k > 0").itertuples():
            expected = augworth.worth(
                means[arm.augmentation, arm.regime, arm.k], means["none", "none", 0], arm.k
            )
            assert arm.aw == pytest.approx(expected, abs=1e-3)
        assert means["mixup", "lrr", 4] == means["mixup", "mrr", 4]

    def test_it_opens_by_saying_what_it_runs_and_skips(self, ran):
        project, output = ran
        assert "toy: 20 of 20 runs to train, on the CPU" in output
        assert "imagenet: skipped" in output
        assert "snakemake --cores all paper" in output
        assert "dcase2020" in (project.results / "report.html").read_text()

    def test_a_second_call_does_nothing(self, ran):
        assert "Nothing to be done" in ran[0].snakemake()

    def test_a_deleted_table_comes_back_without_training(self, ran):
        project, _ = ran
        before = project.records()
        (project.results / "studies/toy/summary.csv").unlink()
        project.snakemake("toy")
        assert len(project.table("toy", "summary")) == 10
        assert project.records() == before

    def test_snakemakes_own_report(self, ran):
        project, _ = ran
        project.snakemake("--report", "own.html")
        assert "decision_boundaries.png" in (project.folder / "own.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda c: c["studies"]["tiny"].update(seed=3),
            "studies.tiny: unknown key `seed`. Did you mean `seeds`?",
        ),
        (
            lambda c: c.update(augmentations={"a": [{"rotat": {}}]}),
            "unknown op `rotat`. Did you mean `rotate`?",
        ),
        (lambda c: c["studies"]["tiny"].update(k=[8]), "k: 8 is greater than the 4 epochs"),
        (
            lambda c: c["datasets"].update(small={"type": "image_folder", "path": "data/owls", "size": 8}),
            "data/owls",
        ),
    ],
)
def test_a_bad_config_stops_before_any_job(tmp_path, change, message):
    change(config := tiny())
    output = Project(tmp_path, config).snakemake(fails=True)
    assert message in output
    assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_a_failing_job_shows_its_cause_and_keeps_the_finished_runs(tmp_path):
    (tmp_path / "own.py").write_text(
        "import os, torch\n"
        "def net(num_classes):\n"
        "    if torch.initial_seed() == 1 and os.path.exists('broken'):\n"
        "        torch.empty(2**60, dtype=torch.uint8)\n"
        "    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, num_classes))\n"
    )
    (tmp_path / "broken").touch()
    project = Project(tmp_path, tiny(k=[]) | {"models": {"net": {"path": "own.net"}}})
    assert "Out of memory. Lower memory_gb" in project.snakemake(fails=True)
    kept = project.records()
    assert len(kept) == 2
    project.command("report")
    assert list(project.table("tiny").status).count("missing") == 2
    (tmp_path / "broken").unlink()
    project.command("train")
    assert kept.items() < project.records().items()


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_the_papers_studies_download_and_run_scaled_down_by_config(tmp_path, server):
    cifar = trees.cifar_archive(tmp_path / "served") | {"url": server, "path": "data/cifar100"}
    imagenet = trees.imagenet_tars(tmp_path / "imagenet", train=3) | {"size": 32, "store_size": 36}
    dcase = trees.dcase_zips(tmp_path / "dcase")
    dcase["augmentations"] = {
        "spec_augment": [{"spec_augment": {"warp": 2, "frequency_mask": 4, "time_mask": 4}}]
    }
    for path in (*(tmp_path / "imagenet").iterdir(), tmp_path / "imagenet"):
        path.chmod(path.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
    raw = {
        path: path.stat().st_mtime_ns for path in (tmp_path / "imagenet", *(tmp_path / "imagenet").iterdir())
    }
    brief = {"k": [1], "seeds": 1, "train": {"epochs": 1, "lr": 0.001}}
    heavy = brief | {"augmentations": ["cutout"]}
    studies = ("cifar100_fast", "cifar100", "imagenet", "dcase2020")
    config = {
        "device": "cpu",
        "datasets": {"cifar100": cifar, "imagenet": imagenet, "dcase2020": dcase},
        "models": {"resnet9": {"width": 4}, "cp_resnet": {"width": 4}, "resnet50": {"depth": 18}},
        "studies": dict.fromkeys(studies, brief)
        | {"cifar100": heavy | {"mrr": False}, "imagenet": heavy | {"k": []}},
    }
    project = Project(tmp_path / "project", config)
    assert "download data/cifar100/cifar-100-python.tar.gz" in project.snakemake("paper", "--dry-run")
    assert "cifar100_fast and cifar100: skipped" in project.snakemake("--dry-run")
    project.snakemake(*studies)
    for study, arms in zip(studies, (11, 4, 4, 7), strict=True):
        assert project.table(study, "summary").test_acc.notna().sum() == arms
    assert "Nothing to be done" in project.snakemake(*studies)
    # Root may write anywhere, so the check is that nothing changed.
    assert raw == {path: path.stat().st_mtime_ns for path in raw}
    assert set((tmp_path / "imagenet").iterdir()) < set(raw)


def test_the_forecast_is_near_what_is_then_written(tmp_path):
    config = tiny(k=[4], seeds=3, augmentations=["classic", "mixup"]) | {"disk_budget_gb": 0.015}
    config["datasets"]["small"] = {"type": "digits", "size": 32}
    config["studies"]["tiny"]["train"]["batch_size"] = 300
    project = Project(tmp_path, config)
    with chdir(tmp_path):
        plan = project.plan()
        forecast = Forecaster(Schedule(plan).add_rounds(), timed=True).cost(plan.studies[0])
    project.command("train")
    files = [file for file in project.results.rglob("*") if file.is_file()]
    assert forecast.bytes == pytest.approx(sum(file.stat().st_size for file in files), rel=0.1)
    assert forecast.files == pytest.approx(len(files), rel=0.1)
    assert forecast.steps == project.table("tiny").steps.sum()
    assert 0.014e9 < sum(file.stat().st_size for file in project.results.glob("pools/*/*/*/x/c*")) <= 0.015e9
