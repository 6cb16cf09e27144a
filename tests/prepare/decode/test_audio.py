import io

import numpy as np
import pytest
import soundfile
import torch
from scipy.io import wavfile
from torchaudio.functional import resample
from torchaudio.transforms import MelSpectrogram

from augworth.errors import AugworthError
from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.audio import AudioKeys, read_wave
from tests.prepare import trees
from tests.prepare.stores import read


@pytest.fixture
def ordinary(shared_data):
    return shared_data("ordinary-files") / "audio"


def wav(samples, rate):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, "FLOAT", format="WAV")
    return io.BytesIO(file.getvalue())


def torchaudios(file, seconds, sample_rate, n_fft, hop, mels):
    samples, rate = soundfile.read(file, dtype="float32")
    wave = resample(torch.from_numpy(samples), rate, sample_rate)
    wave = torch.nn.functional.pad(wave, (0, round(seconds * sample_rate) - len(wave)))
    return (MelSpectrogram(sample_rate, n_fft, hop_length=hop, n_mels=mels)(wave) + 1e-5).log().numpy()


@pytest.mark.parametrize(
    ("seconds", "features"),
    [
        (10, {"sample_rate": 22050, "n_fft": 2048, "hop": 512, "mels": 256}),
        (0.4, {"sample_rate": 16000, "n_fft": 401, "hop": 160, "mels": 40}),
    ],
)
def test_features_are_torchaudios(seconds, features):
    clip, keys = trees.clip(0, 0, seconds=10), AudioKeys(**features)
    ours = keys.decode(io.BytesIO(clip), seconds)
    assert ours.shape == keys.form(seconds).shape
    np.testing.assert_allclose(ours[..., 0], torchaudios(io.BytesIO(clip), seconds, **features), atol=2e-3)


def test_spoken_digits_are_normalised_per_band_with_training_statistics(shared_data, build):
    root, features = (
        shared_data("fsdd"),
        {"seconds": 0.5, "sample_rate": 8000, "n_fft": 256, "hop": 128, "mels": 32},
    )
    store = build({"type": "audio_folder", "path": root, "classes": [3, 7], "block_size": 50} | features)
    splits = {split: read(store, split) for split in ("train", "test")}
    raw = {
        n: np.stack([torchaudios(root / s, **features) for s in split.sources]) for n, split in splits.items()
    }
    mean, std = raw["train"].mean((0, 2))[:, None], raw["train"].std((0, 2))[:, None]
    for name, split in splits.items():
        np.testing.assert_allclose(split.x[..., 0], (raw[name] - mean) / std, atol=1e-3)
    assert store.attributes.facts.sizes == {"train": 120, "test": 60}


def test_the_default_length_ignores_an_outlier(build, tmp_path, capsys):
    clips = {f"train/{n % 2}/{n}.WAV": trees.clip(0, n, 0.4 if n else 3, 8000) for n in range(20)}
    trees.write_files(tmp_path / "data", clips | {"test/0/0.wav": trees.clip(0, 99, 2, 8000)})
    assert build({"type": "audio_folder", "path": tmp_path / "data"}).attributes.form.shape == (64, 26, 1)
    assert "cut or padded to 0.4 s" in capsys.readouterr().err


def test_channels_are_mixed_down_and_the_end_is_padded_or_cut():
    stereo = np.array([[0.5, 0], [0.25, -0.75], [1, 1]])
    assert read_wave(wav(stereo, 1000), 1000, 0.005).tolist() == [0.25, -0.25, 1, 0, 0]
    assert read_wave(wav(stereo, 1000), 1000, 0.002).tolist() == [0.25, -0.25]


@pytest.mark.parametrize("rate", [8000, 11025, 44101, 96000])
def test_resampling_keeps_the_pitch(rate):
    wave = read_wave(wav(np.sin(2 * np.pi * 1000 * np.arange(rate) / rate), rate), 16000, 1)
    assert np.abs(np.fft.rfft(wave.numpy())).argmax() == 1000


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_ordinary_wav_files_match_scipy(ordinary):
    files = [file for file in ordinary.glob("scipy_*") if "ulaw" not in file.name]
    assert len(files) == 7
    for file in files:
        rate, samples = wavfile.read(file)
        zero, full = {"u": (128, 128), "i": (0, 2**31), "f": (0, 1)}[samples.dtype.kind]
        expected = ((samples.astype(float) - zero) / full).reshape(len(samples), -1).mean(1)
        np.testing.assert_allclose(read_wave(str(file), rate, len(samples) / rate), expected, atol=1e-6)


def test_only_the_empty_ordinary_clip_is_refused(ordinary, build, tmp_path):
    files = {f"{'ab'[n % 2]}/{f.name}": f.read_bytes() for n, f in enumerate(sorted(ordinary.iterdir()))}
    keys = {"type": "audio_folder", "path": trees.write_files(tmp_path / "data", files), "seconds": 1}
    with pytest.raises(AugworthError, match=r"(?s)^1 of .*pydub_test1_empty.wav: it holds no"):
        build(keys)
    assert sum(build(keys | {"skip_unreadable": True}).attributes.facts.sizes.values()) == len(files) - 1


@pytest.mark.parametrize(("samples", "reason"), [([0, np.inf], "not finite"), (np.zeros(6001), "10 minutes")])
def test_infinite_and_overlong_clips_are_refused(samples, reason):
    with pytest.raises(UnreadableError, match=reason):
        AudioKeys().decode(wav(samples, 10 if len(samples) > 2 else 16000), 1)
