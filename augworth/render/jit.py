"""Numba's set-up for the loops of the CPU renderer and of the small CNN.

Their indices are often cast to `uint64`: Numba tests each signed one for being negative, and a loop
with such a test is not vectorised. `NUMBA_BOUNDSCHECK=1` checks every index.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba import uint64
from numba.core.codegen import get_host_cpu_features

from augworth.draw import uniforms

# Numba renews its cache when a kernel's own file changes, but not when one that it calls into does.
_CALLED_SOURCES = Path(__file__).read_bytes() + Path(uniforms.__file__).read_bytes()
_CACHE_NAME = hashlib.sha256(_CALLED_SOURCES).hexdigest()[:12]

# On Intel processors LLVM uses only half of each AVX-512 register, unless told otherwise.
if numba.config.CPU_FEATURES is None and "+avx512f" in (_features := get_host_cpu_features()):
    numba.config.CPU_FEATURES = f"{_features},-prefer-256-bit"


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles a function on first use, and caches it in the user's cache folder, not in the package."""
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(chosen or platformdirs.user_cache_dir("augworth"), _CACHE_NAME))
    try:
        # No fastmath unless asked for: a pixel must not round differently in a vector lane and in a loop's tail.
        return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)
    finally:
        numba.config.CACHE_DIR = chosen


inline: Any = numba.njit(inline="always")


@inline
def copy(source: np.ndarray, start: int, target: np.ndarray, landing: int, count: int) -> None:
    """`target[landing:][:count] = source[start:][:count]`, which Numba compiles to a far slower loop."""
    for at in range(count):
        target[uint64(landing + at)] = source[uint64(start + at)]
