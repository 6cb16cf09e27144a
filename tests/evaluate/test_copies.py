import numpy as np

import augworth
from augworth.store.records import ProbeRecord, RunRecord, read_record


def test_a_study_measures_air_on_the_samples_that_it_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.arange(100) % 2
    x = np.random.default_rng(0).normal(2 * y[:, None], 1, (100, 3))
    # Ten of the 50 test samples are training samples too.
    train, test = (x[:60], y[:60]), (x[50:], y[50:])
    augworth.compare(
        train, test, augmentations=["mixup"], seeds=1, train={"epochs": 1}, cores=1, device="cpu"
    )
    runs = tmp_path / "results/runs/data/mlp"
    for name, kind in (("mixup-mrr-*.json", RunRecord), ("mixup-probe-*.json", ProbeRecord)):
        assert [read_record(path, kind).invariance["test"].samples for path in runs.glob(name)] == [40]
