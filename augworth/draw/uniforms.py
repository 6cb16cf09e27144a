"""Counter-based randomness: each number is a hash of what it is for, so no order of work changes it.

The hash is SplitMix64 (Steele, Lea and Flood, 2014), whose n-th output needs none of the earlier ones.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from augworth.store.identity import digest

STEP = np.uint64(0x9E3779B97F4A7C15)
_FACTOR_1, _FACTOR_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFT_1, _SHIFT_2, _SHIFT_3 = np.uint64(30), np.uint64(27), np.uint64(31)
_WORD_BITS, _MANTISSA_BITS = 64, 52


def scramble(state: np.ndarray) -> np.ndarray:
    """SplitMix64's hash of each word. The CPU renderer also compiles this, for single words."""
    state = (state ^ (state >> _SHIFT_1)) * _FACTOR_1
    state = (state ^ (state >> _SHIFT_2)) * _FACTOR_2
    return state ^ (state >> _SHIFT_3)


@functools.lru_cache(maxsize=4096)
def _root(stream: tuple[int | str, ...]) -> int:
    return int(digest(stream), 16)


Stream = tuple[int | str, ...]
"""The seed, and what the numbers are for."""


def keys_for(stream: Stream, *counters: ArrayLike) -> np.ndarray:
    """One key per combination of counters, which broadcast."""
    return _hash_in(np.array([_root(stream)], np.uint64), counters)


def keys_for_each(streams: Sequence[Stream], *counters: ArrayLike) -> np.ndarray:
    """`keys_for` each stream as a row, in one pass."""
    return _hash_in(np.array([[_root(stream)] for stream in streams], np.uint64), counters)


def _hash_in(state: np.ndarray, counters: Sequence[ArrayLike]) -> np.ndarray:
    for counter in counters:
        state = scramble(np.array(counter, np.uint64, ndmin=1) * STEP + (state + STEP))
    return state


@functools.lru_cache(maxsize=16)
def word_steps(count: int) -> np.ndarray:
    """What is added to a key for each of its first `count` words."""
    return np.arange(1, count + 1, dtype=np.uint64) * STEP


def words(keys: np.ndarray, count: int) -> np.ndarray:
    """(key, count) random 64-bit words."""
    return scramble(keys[:, None] + word_steps(count))


def signed_words(keys: Any, steps: Any) -> Any:
    """`words` from int64 tensors of the keys and of `word_steps`, as torch cannot shift unsigned ones."""
    state = keys[:, None] + steps
    for shift, factor in ((_SHIFT_1, _FACTOR_1), (_SHIFT_2, _FACTOR_2), (_SHIFT_3, np.uint64(1))):
        state ^= (state >> int(shift)) & (2 ** (_WORD_BITS - int(shift)) - 1)
        state *= int(factor.view(np.int64))
    return state


def as_unit(word: np.ndarray) -> np.ndarray:
    """Uniform on the open interval (0, 1)."""
    top_bits = (word >> (_WORD_BITS - _MANTISSA_BITS)).view(np.int64)
    return (top_bits + 0.5) * 2.0**-_MANTISSA_BITS


def uniforms(keys: np.ndarray, count: int) -> np.ndarray:
    """(count, key) numbers, so that a caller can unpack one row per parameter."""
    return as_unit(scramble(word_steps(count)[:, None] + keys))


def shuffled(stream: Stream, count: int, *counters: int) -> np.ndarray:
    """A random order of 0 to `count` − 1."""
    return np.argsort(keys_for(stream, *counters, np.arange(count)))
