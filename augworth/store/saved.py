"""Functions and objects from a script or a notebook, saved so that jobs can import them as `augworth_code.<name>`.

Each is a pickle after a line of JSON. Its name ends in a hash of all that it is made of.
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

from augworth.errors import AugworthError
from augworth.store.files import atomic_write, check_version, write_text

FORMAT_VERSION = 1
PACKAGE = "augworth_code"
_PACKAGE_TEXT = '''\
"""What augworth.compare and augworth.choose were handed. Their configs name it, and they write it anew."""

from augworth.store.saved import load as __getattr__
'''


def save(name: str, pickled: bytes, imports: list[str]) -> str:
    """Writes it into the working folder and gives its import path. `imports` are the modules it imports later."""
    header = {"format_version": FORMAT_VERSION, "python": sys.implementation.cache_tag, "imports": imports}
    write_text(Path(PACKAGE, "__init__.py"), _PACKAGE_TEXT)
    with atomic_write(_file(name), durable=True) as file:
        file.write(json.dumps(header).encode() + b"\n" + pickled)
    return f"{PACKAGE}.{name}"


def load(name: str) -> Any:
    """A new copy each time, so that no run sees what another did to it."""
    if name.startswith("__"):
        raise AttributeError(name)
    imports_of(name)
    with _file(name).open("rb") as file:
        file.readline()
        return pickle.load(file)


def imports_of(name: str) -> list[str]:
    """Raises unless this Python can load it."""
    path, advice = _file(name), "Make the Python call again from this folder, which saves it."
    if not path.is_file():
        raise AugworthError(f"There is no {path} in {Path.cwd()}. {advice}")
    with path.open("rb") as file:
        header = json.loads(file.readline())
    check_version(path, header["format_version"], FORMAT_VERSION)
    if header["python"] != sys.implementation.cache_tag:
        raise AugworthError(f"{path} holds the bytecode of {header['python']}. {advice}")
    return list(header["imports"])


def _file(name: str) -> Path:
    return Path(PACKAGE, f"{name}.pickle")
