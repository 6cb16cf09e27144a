"""Scripts for sound files: ops on the waveform, the log-mel features, then ops on the spectrogram."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from augworth.draw.op import Op, OpContext
from augworth.draw.ops.custom import Call
from augworth.draw.ops.waveform import Background, Gain, PitchShift, Reverb, Speed, on_waveform
from augworth.draw.sound.effects import SPEED_STEPS, vocoder_window
from augworth.draw.sound.planning import order_problem, settle_input
from augworth.errors import AugworthError
from augworth.export.calls import imported
from augworth.export.flow import assignments, statements
from augworth.export.source import INDENT, WIDTH, Script, Step, function, indented, literal
from augworth.export.steps import no_code_for, steps_of
from augworth.prepare.sound.clips import stored_features
from augworth.prepare.sound.recordings import recording_files
from augworth.store.base import BaseStore
from augworth.store.waveforms import LOG_FLOOR, SoundFormat, WaveformAttributes


def has_sound(base: BaseStore) -> bool:
    """Whether the store was made from sound files."""
    return base.attributes.form.kind == "spectrogram" and "sample_rate" in base.attributes.spec


def about(base: BaseStore) -> str:
    """What `transform` takes and gives, for the docstring."""
    sound, (bands, frames, _) = stored_features(base).sound, base.attributes.form.shape
    return (
        "`transform(x, sample_rate)` takes a waveform in floats, as (step,) or (channel, step), and its rate, which "
        f"is {sound.sample_rate} unless given. It mixes it down, resamples it, and cuts or pads it to "
        f"{sound.length / sound.sample_rate:.4g} s. It gives a log-mel spectrogram of {(1, bands, frames)}, with "
        "each band normalised as in the training data."
    )


def define_transforms(ops: Sequence[Op], base: BaseStore, context: OpContext, script: Script) -> None:
    ops, features = list(map(settle_input, ops)), stored_features(base)
    if problem := order_problem(ops):
        raise AugworthError(problem)
    _define_features(features, script)

    def lines_of(op: Op) -> list[str]:
        steps = [_step(op, features.sound, script)] if on_waveform(op) else steps_of(op, context, script)
        return assignments("x", steps)

    before, after = ["x = to_clip(x, sample_rate)"], ["x = log_mel(x)"]
    for op in ops:
        if len({on_waveform(choice) for choice in op.choices()}) == 1:
            (before if on_waveform(op) else after).extend(statements(op, lines_of))
            continue
        # One pick holds on both sides of the features.
        otherwise = f" if chance({literal(op.p)}) else None" if op.p < 1 else ""
        before.append(f"picked = integer(0, {len(op.choices()) - 1}){otherwise}")
        for number, choice in enumerate(op.choices()):
            lines = [f"if picked == {number}:", *indented(statements(choice, lines_of) or ["pass"])]
            (before if on_waveform(choice) else after).extend(lines)
    parameters = f"x, sample_rate={features.sound.sample_rate}"
    script.add(function("transform", parameters, "For training.", [*before, *after, "return x"]))
    script.add(
        function("eval_transform", parameters, "For evaluation.", ["return log_mel(to_clip(x, sample_rate))"])
    )


def _define_features(features: WaveformAttributes, script: Script) -> None:
    sound = features.sound
    blocks = [
        f"MEL = MelSpectrogram({sound.sample_rate}, {sound.n_fft}, hop_length={sound.hop}, n_mels={sound.mels})"
    ]
    for name, values in (("BAND_MEAN", features.band_mean), ("BAND_STD", features.band_std)):
        numbers = textwrap.fill(literal(values)[1:-1], WIDTH, initial_indent=INDENT, subsequent_indent=INDENT)
        blocks.append(f"{name} = torch.tensor([\n{numbers}\n])[:, None]")
    for block in blocks:
        script.add(block)
    to_clip = f"return cut_or_pad(mono(x, sample_rate, {sound.sample_rate}), {sound.length})"
    script.add(
        function("to_clip", "x, sample_rate", "One channel, at the measured rate and length.", [to_clip])
    )
    log_mel = f"return ((MEL(x) + {LOG_FLOOR}).log() - BAND_MEAN) / BAND_STD"
    script.add(function("log_mel", "x", "The normalised features of a clip.", [log_mel]))


def _step(op: Op, sound: SoundFormat, script: Script) -> Step:
    rate = sound.sample_rate
    match op:
        case Gain():
            return Step("gain", {"db": op.db})
        case Speed():
            return Step("speed", {"amount": op.amount, "steps": SPEED_STEPS})
        case PitchShift():
            return Step(
                "pitch_shift",
                {"semitones": op.semitones, "steps": SPEED_STEPS, "n_fft": vocoder_window(rate)},
            )
        case Background():
            return Step("background", _files(op.path) | {"rate": rate, "snr": op.snr})
        case Reverb(path=Path() as path):
            return Step("recorded_room", _files(path) | {"rate": rate})
        case Reverb():
            return Step("simulated_room", {"rt60": op.rt60, "wet": op.wet, "rate": rate})
        case Call():
            return _call_step(op, sound, script)
    raise no_code_for(op)


def _files(path: Path) -> dict[str, object]:
    suffixes = {Path(name).suffix for name in recording_files(path.expanduser())}
    return {"path": str(path), "suffixes": sorted(suffixes)}


def _call_step(op: Call, sound: SoundFormat, script: Script) -> Step:
    import torch

    target, pipeline = imported(op, script, sound.sample_rate)
    if isinstance(pipeline.target, torch.nn.Module):
        body = [f"x = {target.applied_to('x.clone()')}", "x = x[0] if isinstance(x, tuple) else x"]
    else:
        body = [f"x = {target.applied_to('x[0].numpy().copy()')}"]
    name, about = script.new_name("own_transform"), "Hands the clip over as it was when it was measured."
    script.add(function(name, "x", about, [*body, f"return cut_or_pad(x, {sound.length})"]))
    return Step(name)
