"""A user's own code, named by import path: loading it, and hashing it without running it."""

import ast
import functools
import hashlib
import importlib.metadata
import os
import pkgutil
import sys
import sysconfig
import textwrap
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from augworth.errors import AugworthError
from augworth.store import saved

IMPORT_PATH = r"^\w+([.:]\w+)+$"
_PACKAGE = Path(__file__).parents[1]
_ERROR_LENGTH = 400
_PICKLED_FILE = "<dynamic-code>"
"""cloudpickle's name for the file of a function that it saved."""


class UserCodeError(AugworthError):
    """A user's own code, or the library that they named, raised an exception or tried to exit."""


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turns a failure into one line that starts with `what`, and says where in the user's files it arose."""
    try:
        yield
    except (AugworthError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        # Torch's own type for a GPU that is full, which has advice of its own.
        if type(error).__name__ == "OutOfMemoryError":
            raise
        raise UserCodeError(f"{what}{_place(error)}: {_describe(error)}.") from error


def _place(error: BaseException) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == _PICKLED_FILE:
            return f" in {frame.name}, line {frame.lineno}"
        if _is_users_file(Path(frame.filename)):
            return f" at {os.path.relpath(frame.filename)}, line {frame.lineno}"
    return ""


def _describe(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}), which would end the job"
    text = textwrap.shorten(f"{type(error).__name__}: {error}", _ERROR_LENGTH, placeholder=" …")
    return text.rstrip(".:")


def load(path: str) -> Any:
    """What an import path names. Modules are looked for in the working folder first."""
    with blaming(f"Cannot import {path}"):
        # `resolve_name` would hide an import that fails within a submodule behind "has no attribute".
        for spec in local_modules(path.partition(":")[0]):
            importlib.import_module(spec.name)
        return pkgutil.resolve_name(path)


def fingerprint(path: str) -> dict[str, str]:
    """An installed library's version, or a hash of a local module and of each local one that it imports.

    Comments, docstrings and layout are not hashed.
    """
    return _fingerprint(path, _meaning)


def is_unchanged(paths: list[str], marks: dict[str, str]) -> bool:
    """Whether the code behind the paths still has these fingerprints. Older pools hold those of its bytes."""
    return any(
        marks == {module: mark for path in paths for module, mark in _fingerprint(path, content).items()}
        for content in (_meaning, _bytes)
    )


def _fingerprint(path: str, content: Callable[[Path], bytes]) -> dict[str, str]:
    _search_working_directory()
    name = path.replace(":", ".")
    top, _, rest = name.partition(".")
    hashes: dict[str, str] = {}
    if top == saved.PACKAGE:
        for imported in saved.imports_of(rest):
            _hash_local(imported, content, hashes)
        return hashes | {top: str(saved.FORMAT_VERSION)}
    spec = find_spec(top)
    if spec is None:
        raise AugworthError(
            f"Cannot import {path}: there is no module {top}. Install it, or put {top}.py in {Path.cwd()}."
        )
    if _is_installed(spec):
        return {top: _version(top)}
    _hash_local(name, content, hashes)
    return hashes


def is_users_module(module: ModuleType | None) -> bool:
    """Whether it is made of the user's own Python files, and so may be edited without a new version."""
    attributes = vars(module) if isinstance(module, ModuleType) else {}
    if file := attributes.get("__file__"):
        return file.endswith(".py") and _is_users_file(Path(file))
    # A folder without `__init__.py` is a package too.
    spec = attributes.get("__spec__")
    return bool(spec and spec.submodule_search_locations and not _is_installed(spec))


def _search_working_directory() -> None:
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)


def _is_installed(spec: ModuleSpec) -> bool:
    if spec.name in sys.stdlib_module_names or spec.name == "augworth":
        return True
    return _is_in_library(Path(spec.origin or next(iter(spec.submodule_search_locations or ()))))


@functools.cache
def _is_in_library(file: Path) -> bool:
    if {"site-packages", "dist-packages"} & set(file.parts):
        return True
    folders = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), str(_PACKAGE))
    return any(map(file.is_relative_to, folders))


def _is_users_file(file: Path) -> bool:
    return not _is_in_library(file) and file.is_file()


@functools.cache
def _version(top: str) -> str:
    try:
        version = importlib.metadata.version(top)
    except importlib.metadata.PackageNotFoundError:
        owners = importlib.metadata.packages_distributions().get(top, [])
        version = importlib.metadata.version(owners[0]) if owners else ""
    # The CPU and CUDA builds of one release are the same code.
    return version.partition("+")[0]


def local_modules(name: str) -> Iterator[ModuleSpec]:
    """The packages and the module along a dotted name. `find_spec` alone would run the packages."""
    _search_working_directory()
    top, *rest = name.split(".")
    spec = find_spec(top) if top != "__main__" else None
    if spec is None or _is_installed(spec):
        return
    yield spec
    for part in rest:
        folders = spec.submodule_search_locations
        if not folders or (found := PathFinder.find_spec(part, list(folders))) is None:
            return
        found.name = f"{spec.name}.{part}"
        spec = found
        yield spec


def _hash_local(name: str, content: Callable[[Path], bytes], hashes: dict[str, str]) -> None:
    for spec in local_modules(name):
        if spec.name in hashes or spec.origin is None:
            continue
        file = Path(spec.origin)
        hashes[spec.name] = hashlib.sha256(content(file)).hexdigest()[:16]
        if file.suffix == ".py":
            for imported in _imports(parse(file), spec):
                _hash_local(imported, content, hashes)


def _bytes(file: Path) -> bytes:
    return file.read_bytes().replace(b"\r\n", b"\n")


def _meaning(file: Path) -> bytes:
    return ascii(_plain(parse(file))).encode() if file.suffix == ".py" else _bytes(file)


def parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise AugworthError(f"{file}, line {error.lineno}: {error.msg}.") from None


def _plain(node: Any) -> Any:
    """A syntax tree as lists, without docstrings, or the empty fields that newer Pythons add."""
    if isinstance(node, list):
        return [_plain(each) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _plain(value)) for name, value in ast.iter_fields(node)]
    return [type(node).__name__, *(field for field in fields if field[1] not in (None, []))]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(tree: ast.Module, spec: ModuleSpec) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (spec.parent or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), spec.parent)
            yield from (f"{module}.{alias.name}" for alias in node.names)
