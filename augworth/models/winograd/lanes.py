"""Steps on one lane of an inner loop, which the compiler then takes a vector of lanes at a time.

They are written out term by term: it vectorises no loop that holds another.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import uint64

from augworth.models.winograd.memory import LINE
from augworth.render.jit import kernel
from augworth.store.identity import digest

NOTHING = np.float32(-0.0)
"""Adding it changes no float, so the compiler leaves it out."""

# Numba renews its cache when a loop's own file changes, but not when this one does.
_SOURCE_HASH = digest(Path(__file__).read_text("utf-8"))
_FUSED = {"contract"}
inlined: Any = numba.njit(fastmath=_FUSED, forceinline=True)


def specialised(function: Callable[..., None], name: str = "") -> Any:
    """A compiled loop over such steps. One that holds constants needs a `name` that says which."""
    # Under one name, processes that compile at the same time could swap their cache files.
    function.__qualname__ = function.__name__ = f"{name or function.__name__}_{_SOURCE_HASH}"
    return kernel(function, fastmath=_FUSED)


@inlined
def aligned(count: int) -> Any:
    """At least `count` floats that start at a cache line."""
    room = np.empty(count + LINE, np.float32)
    return room[LINE - np.int64(room.ctypes.data) // room.itemsize % LINE :]


@inlined
def strided(array: Any, start: int, step: int, count: int) -> Any:
    """`count` values, at least three, filled up to six."""
    return (
        array[uint64(start)],
        array[uint64(start + step)],
        array[uint64(start + 2 * step)],
        array[uint64(start + min(3, count - 1) * step)],
        array[uint64(start + min(4, count - 1) * step)],
        array[uint64(start + min(5, count - 1) * step)],
    )


@inlined
def store(array: Any, at: int, value: Any, adds: bool) -> None:
    array[uint64(at)] = array[uint64(at)] + value if adds else value


@inlined
def store_strided(array: Any, start: int, step: int, count: int, values: Any, adds: bool) -> None:
    """The first `count` of six values, at least three."""
    store(array, start, values[0], adds)
    store(array, start + step, values[1], adds)
    store(array, start + 2 * step, values[2], adds)
    if count > 3:
        store(array, start + 3 * step, values[3], adds)
    if count > 4:
        store(array, start + 4 * step, values[4], adds)
        store(array, start + 5 * step, values[5], adds)


@inlined
def add_products(out: Any, at: int, by: Any, x: Any, keeps: bool) -> None:
    kept = out[uint64(at)] if keeps else NOTHING
    out[uint64(at)] = kept + by[0] * x[0] + by[1] * x[1] + by[2] * x[2] + by[3] * x[3]


@inlined
def largest(a: Any, b: Any, c: Any, d: Any) -> Any:
    """With its place among the four."""
    upper, lower = b if b > a else a, d if d > c else c
    winner = (3 if d > c else 2) if lower > upper else (1 if b > a else 0)
    # A run that diverges must show it, and comparing would drop a NaN.
    spoilt = np.isnan(a) | np.isnan(b) | np.isnan(c) | np.isnan(d)
    return np.float32(np.nan) if spoilt else max(upper, lower), winner


@inlined
def handed_out(gradient: Any, winner: Any) -> Any:
    """The gradients of four values, from that of the largest."""
    return (
        gradient * np.float32(winner == 0),
        gradient * np.float32(winner == 1),
        gradient * np.float32(winner == 2),
        gradient * np.float32(winner == 3),
    )
