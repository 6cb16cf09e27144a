"""Seeding every generator that a user's transform may draw from. It is for worker processes alone."""

import functools
import random
import sys
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch

_key, _twin = 0, random.Random()
_own_generators: dict[int, tuple[random.Random, np.random.Generator]] | None = None
"""Under `seed_steps_alike`, those of each Albumentations transform, by its id."""


class PythonWatch:
    """Tells whether a transform has ever used Python's generator.

    Seeding that one takes longer than all the others together, and few transforms use it. So it is left alone
    and compared with a twin after each call, and the one call that turns out to have needed it is repeated.
    """

    def __init__(self) -> None:
        self.is_used = False
        _notice_getstate()

    def start(self) -> None:
        """Before a run of calls, as others may have drawn from it since the last."""
        random.seed(0)
        _twin.seed(0)

    def has_moved(self) -> bool:
        self.is_used = random.random() != _twin.random()
        return self.is_used


@functools.cache
def _notice_getstate() -> None:
    """Code that reads the state, and perhaps restores it, uses the generator without moving it."""
    get_state = random.getstate

    def get_state_and_tell() -> tuple[Any, ...]:
        _twin.random()
        return get_state()

    random.getstate = get_state_and_tell


def seeded(
    key: int, work: Callable[[], Any], *, steps_alike: bool = False, watch: PythonWatch | None = None
) -> Any:
    """The result of `work`, with the generators of Python, NumPy, torch, OpenCV and Albumentations at `key`."""
    global _key, _own_generators
    _key, _own_generators = key, {} if steps_alike else None
    if watch is None or watch.is_used:
        watch = None
        random.seed(key)
    np.random.seed(key % 2**32)  # noqa: NPY002
    torch.default_generator.manual_seed(key)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(key)
    cv2.setRNGSeed(key % 2**31)
    _numpy_generator.cache_clear()
    if had_albumentations := "albumentations" in sys.modules:
        _share_albumentations_generators()
    try:
        result = work()
    except Exception:
        if not (watch and watch.has_moved()):
            raise
        return seeded(key, work, steps_alike=steps_alike)
    # It may also have imported Albumentations only now, and so drawn unseeded.
    if (watch and watch.has_moved()) or had_albumentations != ("albumentations" in sys.modules):
        return seeded(key, work, steps_alike=steps_alike)
    return result


@functools.cache
def _numpy_generator() -> np.random.Generator:
    return np.random.default_rng(_key)


def _generators(transform: Any) -> tuple[Any, np.random.Generator]:
    if _own_generators is None:
        return random, _numpy_generator()
    if id(transform) not in _own_generators:
        _own_generators[id(transform)] = random.Random(_key), np.random.default_rng(_key)
    return _own_generators[id(transform)]


@functools.cache
def _share_albumentations_generators() -> None:
    """Makes all its transforms draw from the same two generators, wherever and whenever they are built.

    Each has a pair of its own. `set_random_seed` cannot reach a pipeline inside a function, and gives all
    steps of a `Compose` one seed, so that their coins always fall alike.
    """
    from albumentations import BaseCompose, BasicTransform

    def ignore(transform: Any, generator: Any) -> None:
        pass

    for base in (BaseCompose, BasicTransform):
        base.py_random = property(lambda transform: _generators(transform)[0], ignore)
        base.random_generator = property(lambda transform: _generators(transform)[1], ignore)
