"""Counter-based randomness: each number is a hash of what it is for, so no order of work changes it.

The hash is SplitMix64 (Steele, Lea and Flood, 2014), whose n-th output needs none of the earlier ones.
"""

import functools

import numpy as np
from numpy.typing import ArrayLike

from augworth.store.identity import digest

_STEP = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))


def _scramble(state: np.ndarray) -> np.ndarray:
    shifted = np.empty_like(state)
    for shift, factor in _ROUNDS:
        state ^= np.right_shift(state, shift, out=shifted)
        state *= factor
    state ^= np.right_shift(state, 31, out=shifted)
    return state


@functools.lru_cache(maxsize=4096)
def _root(stream: tuple[int | str, ...]) -> int:
    return int(digest(stream), 16)


def keys_for(stream: tuple[int | str, ...], *counters: ArrayLike) -> np.ndarray:
    """One key per combination of counters, which broadcast. `stream` is the seed and the purpose."""
    state = np.array([_root(stream)], np.uint64)
    for counter in counters:
        state = _scramble(state + (np.array(counter, np.uint64, ndmin=1) + 1) * _STEP)
    return state


@functools.lru_cache(maxsize=16)
def _steps(count: int) -> np.ndarray:
    return np.arange(1, count + 1, dtype=np.uint64) * _STEP


def words(keys: np.ndarray, count: int) -> np.ndarray:
    """(key, count) random 64-bit words."""
    return _scramble(keys[:, None] + _steps(count))


def as_unit(word: np.ndarray) -> np.ndarray:
    """Uniform on the open interval (0, 1)."""
    return ((word >> 12).view(np.int64) + 0.5) * 2.0**-52


def uniforms(keys: np.ndarray, count: int) -> np.ndarray:
    """(count, key) numbers, so that a caller can unpack one row per parameter."""
    return as_unit(_scramble(_steps(count)[:, None] + keys))


def shuffled(stream: tuple[int | str, ...], count: int, *counters: int) -> np.ndarray:
    return np.argsort(keys_for(stream, *counters, np.arange(count)))
