"""Results that are slow to work out, kept as checksummed JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import xxhash
from filelock import FileLock

from augworth.store.files import write_text

Value = TypeVar("Value")


def recall(file: Path) -> Any:
    """The value in a memo file, or None if the file is missing or damaged."""
    try:
        checksum, _, content = file.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    return json.loads(content) if checksum == xxhash.xxh3_128_hexdigest(content).encode() else None


def remember(file: Path, value: Any) -> None:
    content = json.dumps(value)
    write_text(file, f"{xxhash.xxh3_128_hexdigest(content.encode())}\n{content}")


def memo(file: Path, compute: Callable[[], Value]) -> Value:
    """The value in `file`, computed if need be. Of several processes that ask at once, one computes."""
    value: Value | None = recall(file)
    if value is None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            value = recall(file)
            if value is None:
                value = compute()
                remember(file, value)
    return value
