"""An exported script for sound gives the stored features, and draws as the measured ops do."""

import numpy as np
import pytest
import soundfile
import torch
from scipy import stats

from augworth import export
from augworth.render.renderer import Renderer
from tests.export.scripts import LEVEL, run
from tests.render.sound.clips import Clips, tones, write
from tests.stores import bind

pytestmark = pytest.mark.xdist_group("workers")

DRAWS = 320
MASKS = {"spec_augment": {"warp": 0, "frequency_mask": 20, "time_mask": 10}}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    rng = np.random.default_rng(1)
    write(folder / "sounds" / "long.wav", rng.normal(0, 0.1, 9000) * np.linspace(1, 0, 9000) ** 4, 8000)
    write(
        folder / "sounds" / "below" / "short.flac", np.sin(np.arange(2000) ** 1.1) * np.linspace(0.5, 0, 2000)
    )
    return Clips(folder, tones(folder / "data", 5))


def statistics(x):
    """The level of quarters of the bands and of the frames, and how it varies."""
    parts = [part for axis in (1, 2) for part in np.array_split(x, 4, axis)]
    return [summary(part, axis=(1, 2)) for part in parts for summary in (np.mean, np.std, np.max)]


def least_p_value(clips, ops, text):
    """Of two-sample tests on the variants of one clip, corrected. The blur hides rounding among equal values."""
    with Renderer("cpu") as renderer:
        augmentation = bind(clips.base, ops, renderer)
        ours = renderer.variants(augmentation, np.arange(DRAWS), np.zeros(DRAWS, int)).x[..., 0]
    transform, wave = run(text)["transform"], torch.tensor(clips.originals()[0])
    torch.manual_seed(0)
    theirs = torch.cat([transform(wave) for _ in range(DRAWS)]).numpy()
    blur = np.random.default_rng(0).normal(0, 0.01, (2, DRAWS))
    pairs = list(zip(statistics(ours), statistics(theirs), strict=True))
    return len(pairs) * min(stats.ks_2samp(a + blur[0], b + blur[1], method="asymp").pvalue for a, b in pairs)


@pytest.mark.parametrize(
    ("op", "right", "wrong"),
    [
        ("gain", "db=[-6, 6]", "db=[-3, 6]"),
        ("speed", "amount=[-0.1, 0.1]", "amount=[-0.05, 0.05]"),
        ("pitch_shift", None, None),
        ("reverb", "wet=0.5", "wet=0.2"),
        ({"reverb": {"path": "sounds"}}, None, None),
        ({"background": {"path": "sounds"}}, "snr=[5, 20]", "snr=[10, 20]"),
        ({"one_of": {"ops": [MASKS, {"gain": {"db": [6, 12]}}], "p": 0.7}}, "chance(0.7)", "chance(1)"),
    ],
    ids=str,
)
def test_a_script_draws_as_the_op_does_and_an_altered_one_does_not(clips, op, right, wrong, monkeypatch):
    monkeypatch.chdir(clips.data.parent)
    ops = clips.prepared([op])
    text = export.script(ops, clips.base.path)
    assert least_p_value(clips, ops, text) > LEVEL
    if wrong:
        assert least_p_value(clips, ops, text.replace(right, wrong)) < LEVEL


def test_a_file_gives_its_stored_spectrogram_at_any_rate_and_length(tmp_path):
    clips = Clips(tmp_path, tones(tmp_path / "data", 5), seconds=None, sample_rate=8000, mels=40)
    names = run(export.script([], clips.base.path))
    for source, stored in zip(clips.base.sources("train"), clips.base.block("train", 0), strict=True):
        wave, rate = soundfile.read(clips.data / source, dtype="float32")
        for transform in (names["transform"], names["eval_transform"]):
            np.testing.assert_allclose(
                transform(torch.tensor(wave).expand(2, -1), rate)[0], stored[..., 0], atol=1e-3
            )


@pytest.mark.parametrize(
    "call",
    [
        {"path": "tests.render.sound.theirs.six_decibels"},
        {"path": "tests.render.sound.theirs.first_tenth_second", "input": "waveform"},
        {"path": "torchaudio.transforms.Speed", "args": {"orig_freq": 16_000, "factor": 0.8}},
    ],
    ids=lambda call: call["path"].rpartition(".")[2],
)
def test_a_users_transform_is_handed_the_waveform(clips, call):
    ops = [{"call": call}]
    names, (_, heard) = run(export.script(ops, clips.base.path)), clips.heard(ops)
    for wave, expected in zip(torch.tensor(clips.originals()), torch.tensor(heard), strict=True):
        np.testing.assert_allclose(names["transform"](wave), names["eval_transform"](expected), atol=1e-3)
