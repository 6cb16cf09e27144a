"""The built-in ops on the waveform, each against another library, and in lists with ops on the spectrogram."""

import re
import shutil

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
import torchaudio.functional as F
from hypothesis import given
from hypothesis import strategies as st

from augworth.draw.ops import parse_op
from augworth.draw.sound.planning import is_prepared, order_problem
from augworth.errors import AugworthError, DamagedError
from augworth.prepare.fingerprint import ChangedError
from augworth.render.sound import dsp
from augworth.store.chunks import Store
from tests.prepare.stores import chunks
from tests.render.sound.clips import LENGTH, RATE, Clips, log_mel, tones, write
from tests.stores import flip_byte, render

pytestmark = pytest.mark.xdist_group("waveforms")

MASKS = {"spec_augment": {"warp": 0, "frequency_mask": 8, "time_mask": 8}}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return Clips(tmp_path_factory.mktemp("clips"), block_size=6)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """A recording longer than a chunk, and one shorter than a clip."""
    folder, rng = tmp_path_factory.mktemp("noise"), np.random.default_rng(1)
    write(folder / "a" / "long.wav", rng.uniform(-0.5, 0.5, 70_000))
    write(folder / "b.flac", rng.uniform(-0.1, 0.1, 3000))
    (folder / "README.txt").write_text("Two noises")
    return folder


def fitted(wave):
    return np.pad(np.asarray(wave)[:LENGTH], (0, max(LENGTH - len(wave), 0)))


def pitch(wave):
    return np.abs(np.fft.rfft(wave, 16 * RATE)).argmax() / 16


@pytest.mark.parametrize("keys", [{}, {"n_fft": 401, "hop": 100, "mels": 20}], ids=["usual", "odd"])
def test_no_change_gives_the_stored_spectrogram_and_torchaudios(tmp_path, keys):
    clips = Clips(tmp_path, **keys)
    x, _, out = render(clips.base, clips.prepared([{"gain": {"db": 0}}]))
    np.testing.assert_allclose(out, x, atol=1e-3)
    np.testing.assert_allclose(clips.raw(out), log_mel(clips.originals(), **keys), atol=1e-3)


def test_gain_is_torchaudios(clips):
    draws, heard = clips.heard([{"gain": {"db": 12}}])
    assert -12 < draws["op0_gain_db"].min() < -6 < 6 < draws["op0_gain_db"].max() < 12
    for wave, db, ours in zip(clips.originals(), draws["op0_gain_db"], heard, strict=True):
        np.testing.assert_allclose(ours, F.gain(torch.tensor(wave), float(db)), atol=1e-6)


def test_speed_is_torchaudios(clips):
    draws, heard = clips.heard([{"speed": {"amount": 0.3}}])
    for wave, factor, ours in zip(clips.originals(), draws["op0_speed_factor"], heard, strict=True):
        np.testing.assert_allclose(
            ours, fitted(F.resample(torch.tensor(wave), round(200 * factor), 200)), atol=1e-4
        )
        assert pitch(ours) / pitch(wave) == pytest.approx(factor, abs=0.003)


def test_pitch_shift_moves_the_pitch_and_neither_the_end_nor_the_level(clips):
    draws, heard = clips.heard([{"pitch_shift": {"semitones": 5}}])
    for wave, semitones, ours in zip(
        clips.originals(), draws["op0_pitch_shift_semitones"], heard, strict=True
    ):
        assert 12 * np.log2(pitch(ours) / pitch(wave)) == pytest.approx(semitones, abs=0.07)
        end, our_end = (np.flatnonzero(np.abs(each) > 0.1)[-1] for each in (wave, ours))
        assert abs(our_end - end) < 400
        assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(wave), rel=1e-4)


@pytest.mark.parametrize("steps", [151, 251])
def test_pitch_shift_is_torchaudios(clips, steps):
    # A hair above the step, as torchaudio rounds its rates down.
    semitones = 12 * np.log2(steps / 200) + 1e-9
    _, heard = clips.heard([{"pitch_shift": {"semitones": [semitones, semitones]}}])
    waves = torch.tensor(clips.originals()).double()
    theirs = F.pitch_shift(waves, 200, semitones)
    theirs *= waves.norm(dim=1, keepdim=True) / theirs.norm(dim=1, keepdim=True)
    assert np.linalg.norm(heard - theirs.numpy()) < 0.01 * np.linalg.norm(heard)


def test_background_is_torchaudios_mix_with_a_stretch_of_a_file(clips, noise):
    draws, heard = clips.heard([{"background": {"path": noise, "snr": [0, 20]}}])
    long, short = (soundfile.read(noise / name)[0] for name in ("a/long.wav", "b.flac"))
    sources, found = [long, np.tile(short, 4)], set()
    for wave, snr, ours in zip(clips.originals(), draws["op0_background_snr"], heard, strict=True):
        matches = [scipy.signal.correlate(each / each.std(), ours - wave, "valid") for each in sources]
        file = int(np.argmax([match.max() for match in matches]))
        start = matches[file].argmax()
        stretch = torch.tensor(sources[file][start : start + LENGTH])
        np.testing.assert_allclose(
            ours, F.add_noise(torch.tensor(wave), stretch, torch.tensor(snr)), atol=1e-5
        )
        found.add((file, start))
    assert len(found) == len(heard)
    assert {file for file, _ in found} == {0, 1}


def test_a_recorded_room_is_a_convolution(clips, tmp_path):
    response = np.random.default_rng(2).normal(0, 0.05, 3000) * np.exp(-np.arange(3000) / 500)
    response[40] = 0.9
    write(tmp_path / "room.wav", response)
    _, heard = clips.heard([{"reverb": {"path": tmp_path / "room.wav"}}])
    kept = torch.tensor(soundfile.read(tmp_path / "room.wav", dtype="float32")[0][40:])
    theirs = F.fftconvolve(torch.tensor(clips.originals()), (kept / kept.norm())[None])
    np.testing.assert_allclose(heard, theirs[:, :LENGTH], atol=1e-5)


def test_a_simulated_room_has_its_reverberation_time_and_its_share_of_echoes(tmp_path):
    for number in range(10):
        write(
            tmp_path / "clicks" / str(number % 2) / f"{number}.wav", np.eye(1, LENGTH)[0] * (number + 1) / 16
        )
    clips = Clips(tmp_path, tmp_path / "clicks")
    draws, heard = clips.heard([{"reverb": {"rt60": [0.1, 0.45], "wet": 0.3}}])
    for click, rt60, response in zip(clips.originals()[:, 0], draws["op0_reverb_rt60"], heard, strict=True):
        assert [response[0] ** 2, (response[1:] ** 2).sum()] == pytest.approx(
            click**2 * np.array([0.7, 0.3]), 1e-3
        )
        # Schroeder's backward integration, over the fall from 5 to 35 dB.
        left = np.cumsum(response[:0:-1].astype(float) ** 2)[::-1]
        start, stop = (np.argmax(left < left[0] * 10 ** (-db / 10)) for db in (5, 35))
        assert 2 * (stop - start) / RATE == pytest.approx(rt60, rel=0.08)
    assert np.abs(np.corrcoef(heard[:, 1:400]) - np.eye(len(heard))).max() < 0.3


@given(length=st.integers(8, 3000), speed=st.integers(50, 800), level=st.sampled_from([0, 1e-40, 1e-20, 1]))
def test_any_clip_survives_a_stretch(length, speed, level):
    wave = (level * np.random.default_rng(length).uniform(-1, 1, length)).astype(np.float32)
    stretched = dsp.stretch(wave, speed / 200, 512)
    assert abs(len(stretched) - length * speed / 200) <= 1
    assert np.abs(stretched).max() <= 10 * level + 1e-30


def every_op(noise):
    choice = {"one_of": ["speed", "pitch_shift", {"reverb": {"p": 0.8}}]}
    return [{"gain": {"p": 0.5}}, choice, {"background": {"path": noise, "p": 0.7}}]


def test_spectrogram_ops_follow_on_the_features_of_what_is_heard(clips, noise):
    ops = [*every_op(noise), {"time_roll": {"frames": 5}}]
    draws, heard = clips.heard(ops)
    out = clips.raw(render(clips.base, clips.prepared(ops))[2])
    for ours, theirs, shift in zip(out, log_mel(heard), draws["op3_time_roll_shift"], strict=True):
        np.testing.assert_allclose(ours, np.roll(theirs, shift, axis=1), atol=2e-3)


def test_a_clip_that_no_op_applies_to_is_exactly_as_stored(clips):
    x, draws, out = render(clips.base, clips.prepared([{"speed": {"amount": [0.1, 0.2], "p": 0.5}}]))
    assert np.array_equal((out != x).any(axis=(1, 2, 3)), draws["op0_speed_applied"])


@pytest.mark.parametrize(
    "mix", ["mixup", {"one_of": [{"gain": {"db": [20, 20]}}, "mixup"]}], ids=["last", "one_of"]
)
def test_a_partner_has_its_own_draws_of_the_ops_before_the_mix(clips, mix):
    before = render(clips.base, clips.prepared(["speed"]))[2]
    _, draws, out = render(clips.base, clips.prepared(["speed", mix]))
    weight, louder = (
        draws["weight"][:, None, None, None],
        draws.get("op1_0_gain_applied", draws["weight"] > 1),
    )
    mixed = weight * before + (1 - weight) * before[draws["partner"]]
    np.testing.assert_allclose(out[~louder], mixed[~louder], atol=1e-5)
    assert (draws["weight"] < 1).any()
    if mix != "mixup":
        expected = log_mel(10 * clips.heard(["speed"])[1][louder])
        np.testing.assert_allclose(clips.raw(out[louder]), expected, atol=2e-2)


def test_variants_follow_neither_the_batch_nor_the_threads_nor_the_renderer(clips, noise, dali):
    ops = clips.prepared([*every_op(noise), MASKS, "mixup"])
    whole = render(clips.base, ops)[2]
    assert (whole != render(clips.base, ops, variant=1)[2]).any(axis=(1, 2, 3)).all()
    for rows in ([7], [12, 2, 2, 11], np.arange(len(whole))[::-1]):
        assert np.array_equal(render(clips.base, ops, rows=rows, workers=3)[2], whole[rows])
    np.testing.assert_allclose(render(clips.base, ops, "dali")[2], whole, atol=1e-4)


@pytest.mark.parametrize(
    ("ops", "on_top", "message"),
    [
        ([MASKS, "gain"], False, "`gain` .* cannot follow `spec_augment`"),
        (["mixup", {"one_of": [MASKS, "speed"]}], False, "`speed` .* cannot follow `mixup`"),
        ([{"one_of": ["gain", MASKS]}, "reverb"], False, "`reverb` .* cannot follow `spec_augment`"),
        (["gain"], True, "start of each augmentation"),
    ],
)
def test_an_impossible_order_is_named(ops, on_top, message):
    assert re.search(message, order_problem([parse_op(op) for op in ops], on_top=on_top))
    assert order_problem([parse_op(op) for op in ("gain", {"one_of": [MASKS, "speed"]}, "mixup")]) is None


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ({"gain": {"db": [6, -6]}}, "lower end first"),
        ({"gain": {"db": "loud"}}, r"a number or \[low, high\]"),
        ({"speed": {"amount": 1.1}}, "from -0.9 to 3"),
        ({"background": {"snr": 5}}, "path: this key is required"),
        ({"reverb": {"path": "rooms", "rt60": 1}}, "simulated room"),
    ],
)
def test_a_wrong_setting_is_named(op, message):
    with pytest.raises(ValueError, match=message):
        parse_op(op)


def test_recordings_are_hashed_and_must_be_those_that_were_planned(clips, noise, tmp_path):
    folder = shutil.copytree(noise, tmp_path / "noise")
    entry = [{"background": {"path": folder}}]
    (first,) = clips.prepared(entry)
    write(folder / "b.flac", np.random.default_rng(5).uniform(-0.1, 0.1, 3000))
    (second,) = clips.prepared(entry)
    assert first.entry() != second.entry() == clips.prepared(entry)[0].entry()
    flip_byte(clips.base.path.parent / f"recordings-{first.fingerprint}" / str(RATE) / "x" / "c.0.0")
    with pytest.raises(ChangedError):
        clips.prepare([first])
    assert not is_prepared([first], clips.base.path)
    assert is_prepared([second], clips.base.path)


def test_a_held_out_clip_is_refused_as_a_recording_even_in_disguise(clips, tmp_path):
    trained, held_out = (clips.base.sources(split)[0] for split in ("train", "test"))
    write(tmp_path / "noise" / "fine.wav", soundfile.read(clips.data / trained)[0])
    clips.prepared([{"background": {"path": tmp_path / "noise"}}])
    write(tmp_path / "noise" / "street.flac", -0.3 * soundfile.read(clips.data / held_out)[0])
    with pytest.raises(AugworthError, match=rf"Held-out clips .*street.flac \(as {held_out}\)\. "):
        clips.prepared([{"background": {"path": tmp_path / "noise"}}])


def test_a_short_held_out_clip_is_found_where_the_recording_goes_on(clips, tmp_path):
    waves = {source: soundfile.read(clips.data / source)[0] for source in clips.base.sources("test")}
    source = min(waves, key=lambda source: len(waves[source]))
    assert len(waves[source]) < LENGTH
    write(tmp_path / "hum.wav", np.full(LENGTH, 0.3))
    write(tmp_path / "take.wav", np.append(waves[source], np.random.default_rng(0).uniform(-1, 1, LENGTH)))
    with pytest.raises(AugworthError, match=rf"recordings: \S*take.wav \(as {source}\)\. "):
        clips.prepared([{"background": {"path": tmp_path}}])


def test_unusable_recordings_are_named_together(clips, tmp_path):
    for path, message in ((tmp_path / "nowhere", "does not exist"), (tmp_path, "holds no sound files")):
        with pytest.raises(AugworthError, match=message):
            clips.prepared([{"background": {"path": path}}])
    write(tmp_path / "quiet.wav", np.zeros(100))
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    with pytest.raises(AugworthError, match=r"broken.wav: .*\n.*quiet.wav: it is silent"):
        clips.prepared([{"background": {"path": tmp_path}}])


def test_waveforms_are_made_when_needed_and_again_when_damaged(tmp_path):
    clips = Clips(tmp_path, tones(tmp_path / "data", 5))
    base, stored = clips.base, chunks(clips.base.path)
    assert not (base.path / "waveforms").exists()
    ops = clips.prepared(["gain"])
    sound = render(base, ops)[2]
    flip_byte(base.path / "waveforms" / "train_x" / "c.0.0.0")
    with pytest.raises(DamagedError, match="augworth prepare"):
        render(base, ops)
    assert not is_prepared(ops, base.path)
    (base.path / "manifest" / "notes" / "bands.memo").unlink()
    np.testing.assert_allclose(render(base, clips.prepared(ops))[2], sound, atol=1e-5)
    assert chunks(base.path) == stored


def test_an_interrupted_store_of_waveforms_keeps_the_blocks_that_it_has(tmp_path, monkeypatch):
    clips, written, write_chunk = Clips(tmp_path, tones(tmp_path / "data", 5)), [], Store.write

    def interrupted_once(store, array, index, values):
        written.append(array.name)
        if len(written) == 2:
            raise InterruptedError
        write_chunk(store, array, index, values)

    monkeypatch.setattr(Store, "write", interrupted_once)
    with pytest.raises(InterruptedError):
        clips.prepared(["gain"])
    assert np.array_equal(clips.heard([{"gain": {"db": 0}}])[1], clips.originals())
    assert written.count(written[0]) == 1
