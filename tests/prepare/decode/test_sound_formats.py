"""Every healthy sound file gives all of its sound, whatever its container and its header."""

import io

import numpy as np
import pytest
import soundfile

from augworth.errors import AugworthError
from augworth.prepare.build import prepare_stores
from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.audio import read_wave
from augworth.prepare.decode.waveform import clip_length, read_waveform
from augworth.store.base import BaseStore
from tests.prepare import trees
from tests.prepare.decode.sound_files import RATE, encode, noise, tone
from tests.prepare.stores import dataset, read

# The first packet is far larger than the rest, or far smaller.
LOUD_START = np.concatenate([noise(0.5), tone(1000, 3.5)])
QUIET_START = np.concatenate([np.zeros(RATE // 2), noise(3.5)])


def mp3(wave, piped=True):
    return encode(wave, "mp3", "libmp3lame", piped=piped)


def wav(wave, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, wave, rate, "PCM_16", format="WAV")
    return file.getvalue()


def assert_holds_tone(wave, hertz):
    assert np.fft.rfftfreq(len(wave), 1 / 16_000)[np.abs(np.fft.rfft(wave)).argmax()] == pytest.approx(hertz)
    assert wave.std() == pytest.approx(0.3 / np.sqrt(2), rel=0.06)


@pytest.fixture
def folder(tmp_path):
    """Two classes of ordinary clips with their own split, and `extra` files."""

    def write(extra=(), seconds_each=1, name="data", **keys):
        files = {
            f"{split}/{label}/{n}.wav": trees.clip(label, n + start, seconds_each, 8000)
            for split, start, count in (("train", 0, 5), ("test", 5, 2))
            for label in range(2)
            for n in range(count)
        }
        return {
            "type": "audio_folder",
            "path": trees.write_files(tmp_path / name, files | dict(extra)),
        } | keys

    return write


@pytest.mark.parametrize(
    ("container", "codec", "piped"),
    [
        ("ipod", "aac", False),
        ("ipod", "alac", False),
        ("adts", "aac", True),
        ("webm", "libopus", False),
        ("webm", "libopus", True),
        ("ogg", "flac", False),
        ("ogg", "libopus", True),
        ("caf", "alac", False),
        ("flac", "flac", True),
        ("wav", "pcm_s16le", True),
    ],
)
@pytest.mark.parametrize("stereo", [False, True])
def test_each_format_holds_its_tone(container, codec, piped, stereo, tmp_path):
    wave = np.stack([1.5 * tone(400, 1), 0.5 * tone(400, 1)], 1) if stereo else tone(400, 1)
    (tmp_path / "clip").write_bytes(encode(wave, container, codec, piped=piped))
    assert_holds_tone(read_wave(str(tmp_path / "clip"), 16_000, 1).numpy(), 400)
    assert clip_length(str(tmp_path / "clip")).seconds == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("container", ["flac", "ogg"])
def test_flac_without_a_length_is_read_without_loss(container):
    samples = read_waveform(io.BytesIO(encode(LOUD_START, container, "flac", piped=True)), 9).samples
    np.testing.assert_allclose(samples[:, 0], LOUD_START, atol=2**-15)


def test_a_wav_whose_recorder_never_wrote_the_length_is_read():
    content = bytearray(wav(tone(400, 1)))
    content[40:44] = bytes(4)
    assert_holds_tone(read_wave(io.BytesIO(content), 16_000, 1).numpy(), 400)


@pytest.mark.parametrize(
    "content",
    [mp3(LOUD_START), encode(LOUD_START, "wav", "libmp3lame"), mp3(tone(1000, 2), piped=False) * 2],
    ids=["no header", "in a wav", "joined"],
)
def test_an_mp3_is_read_to_its_end(content):
    assert soundfile.info(io.BytesIO(content)).duration < 2.1
    assert_holds_tone(read_wave(io.BytesIO(content), 16_000, 4).numpy()[-16_000:], 1000)
    assert clip_length(io.BytesIO(content)).seconds == pytest.approx(4, abs=0.15)


def test_an_mp3_is_no_longer_than_its_sound():
    assert soundfile.info(io.BytesIO(mp3(QUIET_START))).duration > 8
    assert clip_length(io.BytesIO(mp3(QUIET_START))).seconds == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize(
    "content", [mp3(LOUD_START, piped=False), mp3(QUIET_START)], ids=["header", "overstated"]
)
def test_an_mp3_that_libsndfile_reads_whole_keeps_its_values(content):
    expected, _ = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
    np.testing.assert_array_equal(read_waveform(io.BytesIO(content), 20).samples, expected)


@pytest.mark.parametrize(
    ("content", "keys", "renamed"),
    [
        (mp3(LOUD_START), {"seconds": 4}, True),
        (mp3(LOUD_START), {"seconds": 0.1}, False),
        (mp3(LOUD_START, piped=False), {"seconds": 4}, False),
        (mp3(LOUD_START, piped=False), {}, False),
        (mp3(QUIET_START), {"seconds": 4}, False),
        (mp3(QUIET_START), {}, True),
        (encode(tone(400, 1), "ipod", "aac"), {"skip_unreadable": True}, True),
        (b"no sound", {"skip_unreadable": True}, False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_only_a_store_that_headers_would_have_spoilt_gets_a_new_name(content, keys, renamed, folder, survey):
    assert ("lengths" in survey(folder({"train/0/odd": content}, seconds_each=3, **keys)).spec) == renamed


def test_a_stored_mp3_equals_its_wav_to_the_end(folder, build):
    files = {"test/0/same.mp3": mp3(LOUD_START), "test/0/same.wav": wav(LOUD_START)}
    x, _, sources = read(build(folder(files, seconds=4)), "test")
    from_mp3, from_wav = (x[sources.index(name), :, 50:-5, 0] for name in files)
    band = from_wav.mean(1).argmax()
    np.testing.assert_allclose(from_mp3[band], from_wav[band], rtol=0.02)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (trees.encoded(trees.picture(0, 0)), "it holds no sound"),
        (encode(noise(1), "ipod", "aac")[:5000], "if it plays, export it as WAV"),
        (encode(noise(1), "flac", "flac")[:30_000], "if it plays, export it as WAV"),
    ],
    ids=["empty", "picture", "half an m4a", "half a flac"],
)
def test_other_files_are_refused_with_the_cause(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_wave(io.BytesIO(content), 16_000, 1)


def test_a_playlist_does_not_stand_for_the_clips_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trees.write_files(tmp_path, {"a.wav": wav(tone(400, 1)), "list": b"ffconcat version 1.0\nfile a.wav\n"})
    with pytest.raises(UnreadableError):
        read_wave("list", 16_000, 1)


def test_folds_share_one_length_and_normalise_bands_by_their_own_training_side(tmp_path):
    files = {f"{n % 2}/{n}.wav": trees.clip(n, n, 0.3 + 0.02 * n, 16_000) for n in range(10)}
    clips = dataset({"type": "audio_folder", "path": trees.write_files(tmp_path / "data", files)})
    specs = {tmp_path / f"fold-{fold.fold}": fold.spec for fold in clips.describe(tmp_path / "cache")}
    prepare_stores(clips, specs, cache=tmp_path / "cache", workers=2)
    assert len(specs) == 5
    for store in map(BaseStore, specs):
        x = read(store, "train").x
        assert x.shape[1:] == (64, 31, 1)
        np.testing.assert_allclose(x.mean((0, 2)), 0, atol=1e-4)
        np.testing.assert_allclose(x.std((0, 2)), 1, atol=1e-4)


def long_clips(label, count, seconds):
    return {f"train/{label}/long{n}.wav": trees.clip(0, n, seconds, 8000) for n in range(count)}


@pytest.mark.parametrize(("count", "seconds", "frames"), [(1, 20, 63), (3, 4, 63), (1, 2, 126)])
def test_a_few_long_clips_stretch_no_other(count, seconds, frames, folder, survey):
    found = survey(folder(long_clips(0, count, seconds)))
    assert found.form.shape == (64, frames, 1)
    assert ("lengths" in found.spec) == (frames == 63)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (long_clips("hum", 3, 20), "most clips of hum are longer than 3 s, while the others fit in 1 s"),
        (
            long_clips(0, 3, 20) | long_clips(1, 3, 20),
            "half of the clips fit in 1 s.*the 20 s of train/0/long0",
        ),
    ],
    ids=["a class", "many"],
)
def test_clips_that_no_one_length_suits_need_seconds(extra, message, folder, survey):
    with pytest.raises(AugworthError, match=f"{message}.*set `seconds`"):
        survey(folder(extra))
    assert survey(folder(extra, seconds=2)).form.shape == (64, 126, 1)


@pytest.mark.parametrize(
    ("wave", "rate", "message"),
    [
        (tone(40_000, 0.1, 192_000), 192_000, "above 8,000 Hz.*own 192000"),
        (np.stack([tone(400, 0.1), -tone(400, 0.1)], 1), RATE, "channels cancel"),
    ],
    ids=["bat calls", "opposite channels"],
)
def test_sound_that_conversion_would_silence_is_refused(wave, rate, message, build, tmp_path):
    files = {f"{split}/{n}/a.wav": wav(wave / (n + 1), rate) for split in ("train", "test") for n in range(2)}
    with pytest.raises(AugworthError, match=message):
        build({"type": "audio_folder", "path": trees.write_files(tmp_path / "data", files)})
