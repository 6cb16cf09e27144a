"""Ops on the waveform in a study: what is planned, prepared and named."""

import numpy as np
import pytest
import soundfile
import yaml

import augworth
from augworth.config.load import load_config
from augworth.errors import AugworthError
from augworth.jobs.execute import execute
from augworth.jobs.schedule import Schedule
from augworth.plan.plan import Plan
from tests.render.sound.clips import RATE, log_mel, tones, write
from tests.render.sound.theirs import six_decibels

pytestmark = pytest.mark.xdist_group("workers")

GAIN = {"call": {"path": "tests.render.sound.theirs.six_decibels", "args": {"sample_rate": RATE}}}
BACKGROUND = {"background": {"path": "noise"}}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones(tmp_path / "clips", 4)
    write(tmp_path / "noise" / "hiss.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 9000))

    def plan(*ops, **keys):
        study = {
            "datasets": ["d"],
            "models": ["mlp"],
            "augmentations": ["a"],
            "seeds": 2,
            "train": {"epochs": 1},
        }
        config = {
            "run": ["s"],
            "device": "cpu",
            "datasets": {"d": {"type": "audio_folder", "path": "clips", "seconds": 0.5, "folds": 2}},
            "augmentations": {"a": list(ops), "louder": ["gain"]},
            "studies": {"s": study | keys},
        }
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
        return Plan(load_config(["mine.yaml"]))

    return plan


def do(plan, *stages):
    """The plan's jobs of these stages, in this process."""
    jobs = [job for job in Schedule(plan).add_rounds().jobs.values() if job.work.stage in stages]
    for job in jobs:
        execute(job, 1)
    return jobs


def run_ids(plan, regime):
    return {run for arm in plan.studies[0].arms if arm.spec.regime == regime for run in arm.run_ids.values()}


def test_audiomentations_gets_the_waveform_and_its_pool_can_be_heard(plan, tmp_path):
    do(plan({"time_roll": {"frames": 3}}), "prepare")
    stores = sorted(tmp_path.glob("results/base/*"))
    assert not list(tmp_path.glob("results/base/*/waveforms"))
    assert len(do(plan(GAIN), "trial", "prepare", "pool")) == 3
    assert sorted(store.parent for store in tmp_path.glob("results/base/*/waveforms")) == stores
    assert not do(plan(GAIN), "prepare")
    pool = augworth.open_pool(next(tmp_path.glob("results/pools/*/*/seed-1.zarr")), trust_code=True)
    (original, rate), (heard, _) = pool.listen(None, 2), pool.listen(0, 2)
    file = soundfile.read(tmp_path / "clips" / pool.source[2], dtype="float32")[0]
    assert rate == RATE
    assert np.array_equal(original[: len(file)], file)
    assert np.array_equal(heard, six_decibels(original, RATE))
    # Within a band, normalising is one scale and one offset.
    assert np.corrcoef(pool[0, 2][30].ravel(), log_mel(heard)[30])[0, 1] > 0.9999


def test_a_changed_recording_renames_its_runs_alone(plan, tmp_path):
    before = plan(BACKGROUND)
    write(tmp_path / "noise" / "hiss.wav", np.random.default_rng(1).uniform(-0.5, 0.5, 9000))
    after = plan(BACKGROUND)
    assert run_ids(before, "none") == run_ids(after, "none")
    assert not run_ids(before, "mrr") & run_ids(after, "mrr")


def test_moved_recordings_rename_no_run_and_a_moved_pool_is_still_heard(plan, tmp_path):
    before = plan({"one_of": [BACKGROUND, {"reverb": {"path": "noise"}}]})
    do(before, "prepare", "pool")
    (tmp_path / "noise").rename("sounds")
    after = plan({"one_of": [{op: {"path": "sounds"}} for op in ("background", "reverb")]})
    assert run_ids(before, "lrr") == run_ids(after, "lrr")
    (tmp_path / "results").rename("moved")
    pool = augworth.open_pool(next(tmp_path.glob("moved/pools/*/*/seed-0.zarr")))
    assert not np.allclose(pool.listen(0, 0)[0], pool.listen(None, 0)[0])


def test_under_folds_no_clip_of_the_dataset_may_be_a_background(plan, tmp_path):
    (tmp_path / "noise" / "copy.wav").write_bytes((tmp_path / "clips" / "low" / "1.wav").read_bytes())
    with pytest.raises(AugworthError, match=r"copy.wav \(as low/1.wav\)"):
        do(plan(BACKGROUND), "prepare")


def test_an_impossible_order_is_refused_when_planning(plan):
    with pytest.raises(AugworthError, match=r"augmentation a, `call` acts on the waveform.*follow `mixup`"):
        plan("mixup", GAIN)
    with pytest.raises(AugworthError, match="augmentation louder, `gain` acts on the waveform, but a base"):
        plan("mixup", base_augmentation="louder")
