"""What format version 1 wrote must open in every later release. Add a folder for a new version; never redo one."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import augworth
from augworth.errors import AugworthError
from augworth.jobs.tables import rebuild
from augworth.store.base import BaseStore
from augworth.store.records import ProbeRecord, RunRecord, read_arrays, read_record
from augworth.train import checkpoint
from augworth.train.stopping import StopPolicy
from tests.train.runs import arm, trained


@pytest.fixture
def v1(tmp_path):
    return shutil.copytree(Path(__file__).parent / "v1", tmp_path / "v1")


def test_the_base_store(v1):
    base = BaseStore(v1 / "base")
    assert base.block("train", 0).mean(axis=(0, 1, 2)) == pytest.approx(base.attributes.mean)
    assert (base.labels("test").tolist(), base.sources("train")[5]) == ([0, 1, 2], "train/é 5")


def test_the_pool_with_its_variant_that_keeps_only_draws(v1):
    pool = augworth.open_pool(v1 / "pool.zarr")
    assert (pool.k, pool.attributes.stored_variants, pool.damage()) == (2, 1, [])
    assert np.array_equal(pool[:], pool.excerpt()["variant"])


def test_the_records(v1):
    run, arrays = read_record(v1 / "run.json", RunRecord), read_arrays(v1 / "run.json")
    assert run.scores["test"].accuracy == pytest.approx(
        100 * np.mean(arrays["test_prediction"] == arrays["test_label"])
    )
    assert set(read_record(v1 / "probe.json", ProbeRecord).invariance) == {"train", "test"}
    assert read_arrays(v1 / "probe.json")["variant"].shape == (4, 6, 4, 4, 3)
    assert checkpoint.load(v1 / "run.weights.pt", run.id)["network"]["body.1.weight"].shape == (3, 48)


def test_the_checkpoint_still_belongs_to_its_run_and_continues_to_its_record(v1):
    task, steps = arm(v1, BaseStore(v1 / "base"), model={"type": "mlp", "layers": 1}, batch_size=3), []
    task.runs[0].path.parent.mkdir()
    shutil.copy(v1 / "run.checkpoint.pt", task.runs[0].checkpoint)
    record, stored = (
        trained(task, StopPolicy(advance=steps.append)).record,
        read_record(v1 / "run.json", RunRecord),
    )
    assert (record.id, len(steps)) == (stored.id, 5)
    assert record.loss_train == pytest.approx(stored.loss_train, rel=1e-4)


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("base/zarr.json", lambda v1: BaseStore(v1 / "base").attributes),
        ("run.json", lambda v1: read_record(v1 / "run.json", RunRecord)),
    ],
)
def test_a_newer_version_is_refused(v1, file, read):
    text = (v1 / file).read_text().replace('"format_version": 1', '"format_version":1')
    (v1 / file).write_text(text.replace('"format_version":1', '"format_version":2'))
    with pytest.raises(AugworthError, match="Upgrade augworth"):
        read(v1)


def test_a_described_results_folder_with_its_held_out_files(v1):
    rebuild(v1 / "results", [])
    runs, summary = (pd.read_csv(v1 / f"results/studies/sample/{name}.csv") for name in ("runs", "summary"))
    records = [
        read_record(path, RunRecord)
        for path in v1.glob("results/runs/*/*/*-seed?-*.json")
        if "probe" not in path.name
    ]
    recorded = {record.id: record.scores["test"].accuracy for record in records}
    assert dict(zip(runs.id, runs.test_acc, strict=True)) == pytest.approx(recorded)
    assert list(runs.fold) == [0, 1, 0, 1]
    # The 48 rows are 12 groups.
    assert summary.n_units.max() == 12
