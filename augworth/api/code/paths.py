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
from augworth.errors import AugworthError
from augworth.store import saved

_TAKE_TENSORS = ("torch", "torchvision", "torchaudio")


@dataclass(frozen=True)
class SampleForm:
    """How the user's data gives a sample, which is how their own functions expect one."""

    input: str = "auto"
    """As a `call` names it."""
    channel_axis: int | None = -1
    """0 or -1, or None where a grey image or a series has no such axis."""

    @property
    def usual_axis(self) -> int:
        return 0 if "tensor" in self.input else -1


@dataclass(frozen=True)
class _InLayout:
    """A function whose samples have their channel axis elsewhere than a `call` puts it."""

    function: Any
    form: SampleForm

    def __call__(self, sample: Any) -> Any:
        usual, own = self.form.usual_axis, self.form.channel_axis
        result = self.function(sample.squeeze(usual) if own is None else _moved(sample, usual, own))
        return result if own is None or not hasattr(result, "ndim") else _moved(result, own, usual)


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
    if "input" not in keys and is_own(inner) and form.input != "auto" and not inspect.isclass(target):
        keys["input"] = form.input
        if form.input != "pil" and form.channel_axis != form.usual_axis:
            target = _InLayout(functools.partial(target, **keys.pop("args", {})), form)
    elif "input" not in keys and inspect.isroutine(inner) and package(inner) in _TAKE_TENSORS:
        keys["input"] = "tensor"
    path, hashed = _save(target, name)
    return ({"input": "waveform"} if hashed.uses("audiomentations") else {}) | keys | {"path": path}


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
