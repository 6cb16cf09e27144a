"""Results live at `<name>-<hash>`, where the hash covers all that decides their content."""

import hashlib
import json
import re
from typing import Any

HASH_LENGTH = 12


def digest(spec: Any) -> str:
    canonical = json.dumps(spec, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:HASH_LENGTH]


def slug(name: str) -> str:
    """A user's name as one harmless path component."""
    return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII).lstrip(".-")[:60] or "_"
