"""The import path of a live function, class or object, and the config entries that hold such."""

import functools
import inspect
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from augworth.api.code.hashing import ObjectHash, package
from augworth.api.code.pickling import is_own, own_modules_by_value, pickled
from augworth.draw.sound.libraries import is_for_waveforms
from augworth.errors import AugworthError
from augworth.prepare.decode.levels import UNIT_LEVELS, PixelLevels
from augworth.store import saved

_TAKE_TENSORS = ("torch", "torchvision", "torchaudio")


@dataclass(frozen=True)
class SampleForm:
    """How the user's data gives a sample, which is how their own functions expect one."""

    input: str = "auto"
    """As a `call` names it."""
    channel_axis: int | None = -1
    """0 or -1, or None where a grey image or a series has no such axis."""
    levels: PixelLevels = UNIT_LEVELS
    """Black and white, where images are floats."""

    @property
    def usual_axis(self) -> int:
        return 0 if "tensor" in self.input else -1

    @property
    def is_usual(self) -> bool:
        """Whether a `call` with this `input` hands samples over in just this way."""
        return self.input == "pil" or (self.channel_axis, self.levels) == (self.usual_axis, UNIT_LEVELS)


@dataclass(frozen=True)
class _InForm:
    """A function whose samples have other axes or levels than a `call` gives them."""

    function: Any
    form: SampleForm

    def __call__(self, sample: Any) -> Any:
        usual, own, (black, white) = self.form.usual_axis, self.form.channel_axis, self.form.levels
        is_scaled = self.form.levels != UNIT_LEVELS
        given = sample.squeeze(usual) if own is None else _moved(sample, usual, own)
        result = self.function(given * (white - black) + black if is_scaled else given)
        if not hasattr(result, "ndim"):
            return result
        if is_scaled:
            result = result / (white - black) - black / (white - black)
        return _moved(result, own, usual) if own is not None and result.ndim == sample.ndim else result


def import_path(value: Any) -> str:
    """Saves the object as it is now. The path changes whenever anything that it is made of does."""
    return _save(value, _name(value))[0]


def _save(value: Any, name: str) -> tuple[str, ObjectHash]:
    try:
        with own_modules_by_value():
            content, hashed = pickled(value), ObjectHash(value)
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise AugworthError(
            f"{name} cannot be handed to another process: {error}. Let it use no open file, lock or connection "
            "from outside, or put it in a module and give its import path."
        ) from error
    return saved.save(f"{name}_{hashed.digest}", content, sorted(hashed.imports)), hashed


def written_ops(ops: Any, form: SampleForm) -> Any:
    """The ops as a config writes them, with a `call` for each callable among them."""
    if callable(ops):
        return {"call": _call(ops, {}, form)}
    if isinstance(ops, list | tuple):
        return [written_ops(op, form) for op in ops]
    if not isinstance(ops, Mapping):
        return ops.tolist() if isinstance(ops, np.generic | np.ndarray) else ops
    if callable(ops.get("path")):
        return _call(ops["path"], dict(ops), form)
    return {key: written_ops(value, form) for key, value in ops.items()}


def _call(target: Any, keys: dict[str, Any], form: SampleForm) -> dict[str, Any]:
    name, inner = _name(target), _unwrapped(target)
    if "input" not in keys and _takes(form, target):
        keys["input"] = form.input
        if not form.is_usual:
            if keys.get("batch"):
                raise AugworthError(f"{name} takes batches. Say in which form, with `input` beside `batch`.")
            target = _InForm(functools.partial(target, **keys.pop("args", {})), form)
    elif "input" not in keys and inspect.isroutine(inner) and package(inner) in _TAKE_TENSORS:
        keys["input"] = "tensor"
    path, hashed = _save(target, name)
    usual = {"input": "waveform"} if form.input == "auto" and _is_for_waveforms(hashed) else {}
    return usual | keys | {"path": path}


def _is_for_waveforms(hashed: ObjectHash) -> bool:
    named = (f"torchaudio.transforms.{name}" for name in hashed.names())
    return hashed.uses("audiomentations") or (hashed.uses("torchaudio") and any(map(is_for_waveforms, named)))


def _takes(form: SampleForm, target: Any) -> bool:
    """Whether it is handed the data's form, and not that of a library."""
    if form.input in ("auto", "waveform"):
        return form.input == "waveform"
    inner = _unwrapped(target)
    extended = set(map(package, type(inner).__mro__))
    # torchvision's transforms let a NumPy array pass unchanged.
    has_own_form = "albumentations" in extended or ("torchvision" in extended and "numpy" in form.input)
    return is_own(inner) and not inspect.isclass(target) and not has_own_form


def _unwrapped(target: Any) -> Any:
    return _unwrapped(target.func) if isinstance(target, functools.partial) else target


def _name(target: Any) -> str:
    inner = _unwrapped(target)
    name = re.sub(r"\W", "", getattr(inner, "__name__", type(inner).__name__), flags=re.ASCII)
    return name.lstrip("_0123456789")[:60] or "function"


def _moved(sample: Any, source: int, destination: int) -> Any:
    if isinstance(sample, np.ndarray):
        return np.ascontiguousarray(np.moveaxis(sample, source, destination))
    return sample.movedim(source, destination).contiguous()
