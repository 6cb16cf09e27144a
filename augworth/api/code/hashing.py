"""A hash of all that an object is made of. A pickle's bytes would differ with each process and line number."""

import dis
import hashlib
import io
import itertools
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from augworth.api.code.pickling import Pickler
from augworth.store.identity import HASH_LENGTH

_PLAIN = (type(None), type(...), bool, int, float, complex, str)
# Where it stands, how it is documented, and what Python notes on it as it is used.
_NO_BEHAVIOUR = {"__module__", "__doc__", "__file__", "__path__", "__firstlineno__", "__annotations__"}
_NO_BEHAVIOUR |= {"__dict__", "__weakref__", "__slotnames__", "__warningregistry__", "_abc_impl"}
# What a library's transform notes of its last call, generators that augworth replaces, and a table in set order.
_PASSING_STATE = {
    "albumentations": {"params", "py_random", "random_generator", "_key2func"},
    "audiomentations": {"parameters"},
}


class ObjectHash:
    """Follows what `Pickler` saves of an object: code, defaults, closures, the globals in use, and state."""

    def __init__(self, value: Any) -> None:
        self.imports: set[str] = set()
        """The modules that its code imports only once it runs."""
        self._pickler = Pickler(io.BytesIO())
        # The objects are kept, so that no other gets their id.
        self._seen: dict[int, tuple[int, Any]] = {}
        self.digest = self._hash(value).hex()[:HASH_LENGTH]

    def uses(self, name: str) -> bool:
        """Whether it is made of anything from this package."""
        named = (
            value for _, value in self._seen.values() if isinstance(value, type | FunctionType | ModuleType)
        )
        return name in {*map(package, named), *(module.partition(".")[0] for module in self.imports)}

    def names(self) -> set[str]:
        """Of the classes that it is made of, and of the globals and attributes that its code reads."""
        values = [value for _, value in self._seen.values()]
        read = {name for value in values if isinstance(value, CodeType) for name in value.co_names}
        return read | {value.__name__ for value in values if isinstance(value, type)}

    def _hash(self, value: Any) -> bytes:
        kind = type(value)
        if kind in _PLAIN:
            content = ascii(value).encode()
        elif kind in (bytes, bytearray):
            content = value
        elif kind in (set, frozenset):
            content = b"".join(sorted(map(self._hash, value)))
        elif kind is not tuple and id(value) in self._seen:
            content = f"again {self._seen[id(value)][0]}".encode()
        else:
            # Whether two equal tuples are one object is the compiler's whim.
            if kind is not tuple:
                self._seen[id(value)] = len(self._seen), value
            content = b"".join(map(self._hash, self._parts(value)))
        return hashlib.sha256(f"{kind.__name__}:".encode() + content).digest()

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if kind in (tuple, list):
            return value
        if kind is dict:
            return value.items()
        if kind is CodeType:
            return _code_parts(value)
        if kind is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, value.tobytes()
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            plain = value.detach().to_dense().cpu().contiguous().reshape(-1).view(torch.uint8)
            return kind, str(value.dtype), tuple(value.shape), value.requires_grad, plain.numpy().tobytes()
        return self._pickled_parts(value)

    def _pickled_parts(self, value: Any) -> Any:
        reduced = self._pickler.reducer_override(value)
        if isinstance(value, type | FunctionType):
            if reduced is NotImplemented or len(reduced) == 2:
                return value.__module__, value.__qualname__
            if isinstance(value, type):
                return value.__name__, type(value), value.__bases__, _behaviour(vars(value))
            return self._function_parts(value)
        if reduced is NotImplemented:
            reducer = self._pickler.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        if isinstance(reduced, str):
            return getattr(value, "__module__", None), reduced
        make, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if isinstance(state, dict) and isinstance(value, ModuleType):
            state = _behaviour(state)
        elif isinstance(state, dict) and not state.get("are_parameters_frozen"):
            passing = {name for kind in type(value).__mro__ for name in _PASSING_STATE.get(package(kind), ())}
            state = {name: each for name, each in state.items() if name not in passing}
        return make, arguments, state, tuple(items or ()), tuple(pairs or ())

    def _function_parts(self, function: FunctionType) -> Any:
        instructions = list(_instructions(function.__code__))
        self.imports.update(_imported(instructions, function.__globals__.get("__package__")))
        names = sorted(
            {each.argval for each in instructions if each.opname.endswith(("_GLOBAL", "LOAD_NAME"))}
        )
        used = tuple((name, function.__globals__[name]) for name in names if name in function.__globals__)
        closure = tuple(map(_contents, function.__closure__ or ()))
        return (
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            closure,
            used,
            vars(function),
        )


def _code_parts(code: CodeType) -> Any:
    """With each constant in place of its number, so that a docstring changes nothing."""
    steps = tuple(
        (each.opname, code.co_consts[each.arg or 0] if each.opcode in dis.hasconst else each.arg)
        for each in dis.get_instructions(code)
        if each.opname != "NOP"
    )
    arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return steps, arguments, names, code.co_exceptiontable


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _imported(instructions: list[dis.Instruction], parent: str | None) -> Iterator[str]:
    """An import is three instructions: its leading dots, the names after `import`, and the module."""
    for (dots, names), (_, statement) in zip(
        itertools.pairwise(instructions), itertools.pairwise(instructions[1:]), strict=False
    ):
        if statement.opname == "IMPORT_NAME" and (parent or not dots.argval):
            module = resolve_name("." * dots.argval + statement.argval, parent)
            yield from (f"{module}.{name}" for name in names.argval) if names.argval else [module]


def _contents(cell: CellType) -> tuple[Any, ...]:
    with suppress(ValueError):
        return (cell.cell_contents,)
    return ()


def _behaviour(attributes: Any) -> tuple[tuple[str, Any], ...]:
    return tuple((name, attributes[name]) for name in sorted(attributes) if name not in _NO_BEHAVIOUR)


def package(value: Any) -> str:
    """The top-level package of a module, a function, a class or an object's class."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(name).partition(".")[0]
