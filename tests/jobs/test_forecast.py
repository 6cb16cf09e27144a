"""What `augworth plan` forecasts, against what is then done."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from augworth.cli.clean import clean
from augworth.cli.forecast import Forecast, show_forecast
from augworth.config.load import load_config
from augworth.jobs.forecast import Cost, disk, timing
from augworth.jobs.forecast.waiting import wall_seconds
from augworth.jobs.job import CollectWork, Job, TrainWork
from augworth.plan.plan import Plan
from augworth.train.frozen.cache import ROW_BYTES
from tests.pool import studies

FROZEN = {"models": {"net": {"path": "tests.train.backbones.small", "frozen": True}}}
NORMALISED = {"models": {"net": FROZEN["models"]["net"] | {"mean": [0.5] * 3, "std": [0.2] * 3}}}
EMBEDDING_BYTES = 28 * 4 + ROW_BYTES
TURN, SLEEPY = {"turn": ["color_jitter"]}, {"dear": [{"call": {"path": "tests.pool.dear.sleepy"}}]}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(timing, "_SECONDS", 0.02)
    monkeypatch.setattr(timing, "import_seconds", lambda: 1.0)


def forecast(config, timed=True):
    return Forecast(Plan(load_config((), config)), timed=timed)


def embedded():
    rows = 0
    for file in Path().glob("results/embeddings/*/*.sqlite"):
        with closing(sqlite3.connect(file)) as database:
            rows += database.execute("SELECT count(*) FROM embeddings").fetchone()[0]
    return rows


def embeddings_to_come(config, monkeypatch):
    """They are all that is left of a forecast's bytes without the other kinds of file."""
    with monkeypatch.context() as patch:
        for kind in ("pool", "base_store", "records", "tables"):
            patch.setattr(disk, kind, lambda *_: Cost())
        return forecast(config).total.bytes / EMBEDDING_BYTES


@pytest.mark.parametrize(
    ("augmentations", "splits", "keys"),
    [
        (TURN, ("train", "test"), {"k": [1, 2], "train": {"epochs": 6, "curves": False}}),
        ({"flip": ["flip"]}, ("train", "test"), {"k": [1, 4]}),
        (TURN, ("",), {"k": [2], "mrr": False}),
        (TURN, ("train", "test"), {"mrr": False, "base_augmentation": "classic"}),
    ],
    ids=["shared by k", "a flip has one variant", "folds", "a base augmentation"],
)
def test_the_embeddings_are_counted(monkeypatch, augmentations, splits, keys):
    studies.birds(20, splits)
    config = studies.settings(augmentations, seeds=3, **keys) | NORMALISED
    expected = embeddings_to_come(config, monkeypatch)
    studies.run(config)
    assert expected == pytest.approx(embedded(), rel=0.1)


def test_a_larger_k_counts_only_new_embeddings_and_clean_keeps_them_while_they_are_used(monkeypatch, capsys):
    studies.birds(20, ("train", "test"))
    studies.run(studies.settings(TURN, k=[2], mrr=False) | FROZEN)
    before, grown = embedded(), studies.settings(TURN, k=[2, 4], mrr=False) | FROZEN
    assert embeddings_to_come(grown, monkeypatch) == 2 * 40
    studies.run(grown)
    assert embedded() == before + 2 * 40

    clean(load_config((), grown), delete=True)
    assert embedded() == before + 2 * 40
    clean(load_config((), studies.settings(TURN)), delete=True)
    assert "results/embeddings/tests.train.backbones.small-" in capsys.readouterr().out
    assert not embedded()


def test_a_slow_transform_is_timed_in_three_calls_and_its_cost_is_stated(capsys):
    studies.birds(6, ("train", "test"))
    config, calls = studies.settings(SLEEPY, k=[1, 2], mrr=False, seeds=2), Path("calls.txt")
    Path("slow").touch()
    show_forecast(Plan(load_config((), config)), timed=True)
    assert len(calls.read_text().splitlines()) == 3
    each = capsys.readouterr().out.partition("dear runs your transform for 96 variants, at ")[2].split()
    assert float(each[0]) >= {"ms": 600, "s": 0.6}[each[1]]

    Path("slow").unlink()
    calls.unlink()
    studies.run(config)
    assert len(calls.read_text().splitlines()) == 96


def test_ready_made_variants_are_counted_once_for_all_seeds():
    for source, pixels in studies.birds(20).items():
        for number in range(4):
            studies.save(f"made/{Path(source).stem}_v{number}.png", pixels // 2 + number)
    config = studies.settings(
        {"made": [{"from_files": {"path": "made", "match": "{stem}_v*"}}]}, k=[2], seeds=5
    )
    plan = Plan(load_config((), config))
    expected = Forecast(plan, timed=False).total.bytes - disk.tables(plan.studies[0]).bytes
    studies.run(config)
    files = [file for file in Path("results").rglob("*") if file.is_file() and "cache" not in file.parts]
    assert expected == pytest.approx(sum(file.stat().st_size for file in files), rel=0.1)


def test_seeds_auto_ranges_up_to_a_study_with_all_its_seeds(capsys):
    studies.birds(20, ("train", "test"))
    auto, most = (studies.settings(TURN, seeds=seeds, max_seeds=20) for seeds in ("auto", 20))
    upper, whole = forecast(auto, timed=False).most["mine"], forecast(most, timed=False).total
    assert (upper.steps, upper.files) == (whole.steps, whole.files)
    assert upper.bytes == pytest.approx(whole.bytes, rel=0.02)
    show_forecast(Plan(load_config((), auto)), timed=False)
    assert "it takes 15 to 60 runs" in capsys.readouterr().out


def test_a_search_is_forecast_with_all_its_rounds():
    studies.birds(16, ("train", "test"))
    config = studies.settings({}, choose={"runs": 30}, seeds=3)
    del config["studies"]["mine"]["augmentations"]
    # Four epochs: 24 runs on three quarters of the samples, in 3 batches, and 6 on all, in 4.
    assert forecast(config, timed=False).total.steps == 4 * (24 * 3 + 6 * 4)


def test_jobs_wait_for_each_other_and_for_cores():
    def job(name, work, after=(), threads=1):
        keys = [f"s/r/{each}" for each in after]
        return Job(
            results=Path(), study="s", rule="r", name=name, summary="", work=work, after=keys, threads=threads
        )

    training = TrainWork(arms=[], memory_bytes=0, checkpoint_seconds=1)
    jobs = [job("a", CollectWork(), threads=8), *(job(name, training, "a") for name in "bcd")]
    seconds = {"s/r/a": (1, 8), "s/r/b": (0, 10), "s/r/c": (0, 4), "s/r/d": (0, 7)}
    assert [wall_seconds(jobs, seconds, cores, 0) for cores in (1, 2, 4)] == [9 + 21, 5 + 11, 3 + 10]
