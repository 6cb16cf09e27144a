"""A user's own code, named by import path: loading it, and hashing it without running it."""

import ast
import functools
import hashlib
import importlib.metadata
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from augworth.errors import AugworthError

IMPORT_PATH = r"^\w+([.:]\w+)+$"


def load(path: str) -> Any:
    _search_working_directory()
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise AugworthError(
            f"Cannot import {path}: {error}. Correct the path, or install its package."
        ) from error


def fingerprint(path: str) -> dict[str, str]:
    """An installed library's version, or the hash of a local module and all the local ones it imports."""
    _search_working_directory()
    name = path.replace(":", ".")
    top = name.partition(".")[0]
    spec = find_spec(top)
    if spec is None:
        raise AugworthError(
            f"Cannot import {path}: there is no module {top}. Install it, or put {top}.py in {Path.cwd()}."
        )
    if _is_installed(spec):
        return {top: _version(top)}
    hashes: dict[str, str] = {}
    _hash_local(name, hashes)
    return hashes


def _search_working_directory() -> None:
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)


def _is_installed(spec: ModuleSpec) -> bool:
    if spec.name in sys.stdlib_module_names or spec.name == "augworth":
        return True
    location = Path(spec.origin or next(iter(spec.submodule_search_locations or ())))
    return location.is_relative_to(sysconfig.get_path("purelib")) or bool(
        {"site-packages", "dist-packages"} & set(location.parts)
    )


@functools.cache
def _version(top: str) -> str:
    try:
        version = importlib.metadata.version(top)
    except importlib.metadata.PackageNotFoundError:
        owners = importlib.metadata.packages_distributions().get(top, [])
        version = importlib.metadata.version(owners[0]) if owners else ""
    # The CPU and CUDA builds of one release are the same code.
    return version.partition("+")[0]


def _local_modules(name: str) -> Iterator[ModuleSpec]:
    """The packages and the module along a dotted name. `find_spec` alone would run the packages."""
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


def _hash_local(name: str, hashes: dict[str, str]) -> None:
    for spec in _local_modules(name):
        if spec.name in hashes or spec.origin is None:
            continue
        source = Path(spec.origin).read_bytes()
        hashes[spec.name] = hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()[:16]
        if spec.origin.endswith(".py"):
            for imported in _imports(source, spec):
                _hash_local(imported, hashes)


def _imports(source: bytes, spec: ModuleSpec) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise AugworthError(f"{spec.origin}, line {error.lineno}: {error.msg}.") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (spec.parent or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), spec.parent)
            yield from (f"{module}.{alias.name}" for alias in node.names)
