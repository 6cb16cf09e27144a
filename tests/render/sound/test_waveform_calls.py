"""Users' transforms of the waveform, through `call`."""

import random
from functools import partial

import numpy as np
import pytest
import torch
import torchaudio

from augworth.draw.ops import parse_op
from augworth.draw.sound.libraries import is_for_waveforms
from augworth.draw.sound.planning import settle_waveforms
from augworth.errors import AugworthError
from augworth.jobs.trial import try_one_batch
from augworth.prepare.sound.clips import few_clips
from tests.render.sound.clips import LENGTH, RATE, Clips, log_mel
from tests.stores import augmentation_spec, render

pytestmark = pytest.mark.xdist_group("workers")

THEIRS = "tests.render.sound.theirs"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return Clips(tmp_path_factory.mktemp("clips"))


def call(path, **settings):
    return {"call": {"path": path if "." in path else f"{THEIRS}.{path}", **settings}}


def trial(clips, ops):
    few = partial(few_clips, clips.dataset, 4, clips.cache)
    try_one_batch(
        clips.base.block("train", 0), clips.base.attributes.form, 2, [], [augmentation_spec(ops)], few
    )


def test_six_decibels_raise_each_loud_log_mel_value_by_1_38(clips):
    ops = clips.prepared([call("six_decibels", args={"sample_rate": 16_000})])
    trial(clips, ops)
    x, _, out = render(clips.base, ops)
    before, after = clips.raw(x), clips.raw(out)
    assert (before > -3).mean() > 0.5
    np.testing.assert_allclose((after - before)[before > -3], 1.3816, atol=1e-3)


def test_audiomentations_noise_is_added_to_the_waveform(clips):
    ops = [call("audiomentations.AddGaussianNoise", args={"p": 1})]
    trial(clips, clips.prepared(ops))
    _, heard = clips.heard(ops)
    deviations = (heard - clips.originals()).std(axis=1)
    assert 0.001 * 0.9 < deviations.min() < deviations.max() / 2 < deviations.max() < 0.015 * 1.1
    np.testing.assert_allclose(
        clips.raw(render(clips.base, clips.prepared(ops))[2]), log_mel(heard), atol=1e-3
    )


@pytest.mark.parametrize("name", ["chain", "wrapped"])
def test_a_pipeline_gives_the_scripts_own_samples_for_each_seed(clips, name):
    from tests.render.sound.theirs import chain

    draws, heard = clips.heard([call(name)])
    for wave, key, ours in zip(clips.originals(), draws["op0_call_key"].tolist(), heard, strict=True):
        random.seed(key)
        np.random.seed(key % 2**32)  # noqa: NPY002
        assert np.array_equal(ours, chain(wave, RATE))


def test_a_torch_module_gets_a_tensor_and_lengths_are_fitted(clips):
    _, heard = clips.heard([call("torchaudio.transforms.Speed", args={"orig_freq": RATE, "factor": 0.8})])
    slower, _ = torchaudio.functional.speed(torch.tensor(clips.originals()), RATE, 0.8)
    np.testing.assert_allclose(heard, slower[:, :LENGTH], atol=1e-5)
    _, heard = clips.heard(["gain", call("first_tenth_second", input="waveform")])
    assert np.array_equal(heard, clips.heard(["gain"])[1] * (np.arange(LENGTH) < RATE // 10))


def test_waveforms_come_in_batches_too(clips):
    ops = clips.prepared([call("noisy_batch", input="waveform", batch=5)])
    trial(clips, ops)
    x, _, whole = render(clips.base, ops)
    assert (whole != x).mean() > 0.9
    assert np.array_equal(render(clips.base, ops, rows=[9, 3])[2], whole[[9, 3]])


def test_what_is_built_on_audiomentations_is_known_without_running_it(tmp_path, monkeypatch):
    assert all(is_for_waveforms(f"{THEIRS}.{name}") for name in ("six_decibels", "wrapped", "imports_late"))
    assert not any(map(is_for_waveforms, [f"{THEIRS}.mask", "torchaudio.transforms.TimeMasking", "absent.f"]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "star.py").write_text(
        "from audiomentations import *\nexit()\nt = Gain()\nf = lambda x: abs(x)"
    )
    (tmp_path / "relay.py").write_text("import star as s\nfrom star import f\nclass T:\n  step = s.t")
    assert [is_for_waveforms(path) for path in ("relay:T", "relay.f")] == [True, False]


@pytest.mark.parametrize(("op", "kind"), [(call("mask"), "spectrogram"), (call("chain"), "series")])
def test_other_calls_keep_their_hash(op, kind, tmp_path):
    assert settle_waveforms([parse_op(op)], kind, tmp_path) == [parse_op(op)]


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (call("six_decibels", input="waveform", args={"sample_rate": 44_100}), "resampled to 16000"),
        (call("stereo", input="waveform"), r"shape \(2, 8000\).*one channel"),
        (call("six_decibels"), "set `input: waveform`"),
    ],
)
def test_a_mistake_is_named(clips, op, message):
    with pytest.raises(AugworthError, match=message):
        trial(clips, [op])
