"""What a search may try. A policy gives each knob a level: 0 is off, and higher is stronger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from augworth.draw.augmentation import incompatibility, mixes
from augworth.draw.op import Op, OpContext
from augworth.draw.ops import parse_op
from augworth.draw.ops.waveform import on_waveform
from augworth.draw.sound.planning import settle_input
from augworth.store.base import SampleFormat

Entry = dict[str, Any]
"""An op as a config writes it."""
Policy = tuple[int, ...]

MILD = 0.3
"""The strength of a TrivialAugment op at level 1. At level 2 it has its full range."""

# TrivialAugment shifts by up to this many pixels, whatever the image's size.
_WIDEST_SHIFT = 32
_SMALLEST_ZOOMED_SIDE = 96


@dataclass(frozen=True)
class Knob:
    """One op, or one pair of ops, that a policy may leave out or apply at one of `levels`."""

    name: str
    levels: Sequence[Any]
    """Lists of entries or, for a member of TrivialAugment, strengths by its ops' names."""
    default: int = 0
    family: str = ""
    """Knobs of a family are expected to help or harm together."""
    is_member: bool = False
    """Whether it is among TrivialAugment's ops, of which a variant gets one."""
    mixes: bool = False
    mirrors: bool = False


class Space:
    """The knobs for one kind of data, in the order in which their ops apply. `own` are the user's candidates."""

    def __init__(self, form: SampleFormat, own: Mapping[str, Sequence[Op]]) -> None:
        context = OpContext(form.kind, form.shape, form.view, ())
        built_in = _image_knobs(form) if form.kind == "image" else _audio_knobs(form)
        theirs = [
            Knob(f"your {name}", [[op.entry() for op in ops]], mixes=mixes(ops)) for name, ops in own.items()
        ]
        usable = [
            knob
            for knob in built_in
            if knob.is_member or not incompatibility(list(map(parse_op, knob.levels[-1])), context)
        ]
        self.knobs = sorted(theirs + usable, key=lambda knob: knob.mixes)
        self._is_sound = form.kind == "spectrogram"
        self.none: Policy = (0,) * len(self.knobs)
        self.default: Policy = tuple(knob.default for knob in self.knobs)

    def ops(self, policy: Policy) -> list[Entry]:
        """The policy as a config writes it."""
        entries: list[Entry] = []
        strengths: dict[str, float] = {}
        for knob, level in zip(self.knobs, policy, strict=True):
            if level and knob.is_member:
                if not strengths:
                    strengths["identity"] = 1
                    entries.append({"trivial_augment": {"ops": strengths}})
                strengths |= knob.levels[level - 1]
            elif level:
                entries += knob.levels[level - 1]
        return sorted(entries, key=_place_in_sound) if self._is_sound else entries

    def alone(self, knob: Knob) -> list[Entry]:
        """The knob's ops at their strongest, for measuring a model under them."""
        strongest = knob.levels[-1]
        return [{"trivial_augment": {"ops": strongest}}] if knob.is_member else list(strongest)


def _place_in_sound(entry: Entry) -> tuple[bool, bool]:
    """Ops on the waveform come before the features are made."""
    early = [on_waveform(choice) for choice in settle_input(parse_op(entry)).choices()]
    return not any(early), not all(early)


def _plain(name: str, *settings: Entry, op: str | None = None, **keys: Any) -> Knob:
    return Knob(name, [[{op or name: each}] for each in settings], **keys)


def _member(name: str, family: str, *ops: str, full: float = 1, graded: bool = True) -> Knob:
    strengths = [round(MILD * full, 2), round(full, 2)] if graded else [full]
    levels = [dict.fromkeys(ops or [name], strength) for strength in strengths]
    return Knob(name, levels, len(levels), family, is_member=True)


def _image_knobs(form: SampleFormat) -> list[Knob]:
    side, is_grey = min(form.view[:2]), form.view[-1] == 1
    is_large = side >= _SMALLEST_ZOOMED_SIDE
    knobs = [
        _plain("translate", {}, default=int(not is_large)),
        _plain("random_resized_crop", {"scale": [0.5, 1]}, default=int(is_large)),
        _plain("flip", {}, default=1, mirrors=True),
        _plain("vertical flip", {"direction": "vertical"}, op="flip", mirrors=True),
    ]
    if form.view[-1] in (1, 3):
        knobs += [
            _member("rotate", "geometry"),
            _member("shear", "geometry", "shear_x", "shear_y"),
            _member("shift", "geometry", "translate_x", "translate_y", full=min(side / _WIDEST_SHIFT, 1)),
            _member("brightness", "light"),
            _member("contrast", "light"),
            _member("solarize", "light"),
            _member("auto_contrast", "light", graded=False),
            _member("equalize", "light", graded=False),
            *([] if is_grey else [_member("color", "light")]),
            _member("sharpness", "detail"),
            _member("posterize", "detail"),
        ]
    return [*knobs, _plain("cutout", {}), _plain("mixup", {"alpha": 0.4}, mixes=True)]


def _audio_knobs(form: SampleFormat) -> list[Knob]:
    bands, frames = form.view[:2]

    def masks(axis: str, length: int) -> list[Entry]:
        neither = {"warp": 0, "frequency_mask": 0, "time_mask": 0, "frequency_masks": 0, "time_masks": 0}
        return [neither | {f"{axis}_mask": max(length // part, 1), f"{axis}_masks": 1} for part in (8, 4)]

    return [
        _plain("gain", {"db": 6}, {"db": 12}, default=1),
        _plain("speed", {"amount": 0.1}, {"amount": 0.25}),
        _plain("pitch_shift", {"semitones": 1}, {"semitones": 3}),
        _plain("time_roll", {"frames": max(frames // 10, 1)}, {"frames": frames // 3}, default=1),
        _plain("frequency mask", *masks("frequency", bands), op="spec_augment", default=1, family="masks"),
        _plain("time mask", *masks("time", frames), op="spec_augment", default=1, family="masks"),
        _plain("gaussian_noise", {"scale": 0.1}, {"scale": 0.3}),
        _plain("mixup", {"alpha": 0.4}, mixes=True),
    ]
