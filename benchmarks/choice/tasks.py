"""The tasks. A draw of one is a user's small dataset, and fresh samples that no contender sees."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SIDE = 16
FRESH_SAMPLES = 1500
OBJECTS = ("apple", "bicycle", "castle", "dolphin", "forest", "lamp", "lion", "rose", "tractor", "woman")

Labelled = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Sources:
    """Where the full datasets are: class folders of CIFAR-100 and Imagenette, and the spoken digits' clips."""

    cifar: Path
    imagenette: Path
    clips: Path


@dataclass(frozen=True)
class Task:
    """Labelled samples, of which a user has `size`."""

    load: Callable[[Sources], Labelled]
    size: int
    tuned_on: bool
    """Whether the search's priors were set with this task in view."""
    is_audio: bool = False

    def draw(self, sources: Sources, number: int, size: int | None = None) -> tuple[Labelled, Labelled]:
        """The user's samples, as many of each class, and the fresh ones."""
        x, y = self.load(sources)
        order = np.random.default_rng(number).permutation(len(y))
        each = (size or self.size) // len(set(y.tolist()))
        own = np.concatenate([order[y[order] == label][:each] for label in np.unique(y)])
        fresh = order[~np.isin(order, own)][:FRESH_SAMPLES]
        return (x[own], y[own]), (x[fresh], y[fresh])


@functools.cache
def _pictures(folders: tuple[Path, ...], most: int) -> Labelled:
    def read(file: Path) -> Any:
        with Image.open(file) as image:
            image.draft("RGB", (4 * SIDE, 4 * SIDE))
            return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BOX))

    files = [
        (file, label) for label, folder in enumerate(folders) for file in sorted(folder.iterdir())[:most]
    ]
    return np.stack([read(file) for file, _ in files]), np.array([label for _, label in files])


@functools.cache
def _digits(sources: Sources) -> Labelled:
    from sklearn.datasets import load_digits

    digits = load_digits()
    small = np.rint(digits.images * 255 / digits.images.max()).astype(np.uint8)
    large = [Image.fromarray(each).resize((SIDE, SIDE), Image.Resampling.BILINEAR) for each in small]
    return np.stack(large)[..., None], digits.target


def _objects(sources: Sources) -> Labelled:
    return _pictures(tuple(sources.cifar / "train" / name for name in OBJECTS), 500)


def _photographs(sources: Sources) -> Labelled:
    return _pictures(tuple(sorted((sources.imagenette / "train").iterdir())), 400)


def _graded(pictures: np.ndarray, gains: list[Any]) -> Labelled:
    """Each picture with one of `gains` on its channels, which is then its label."""
    labels = np.arange(len(pictures)) % len(gains)
    scaled = pictures * np.array(gains)[labels][:, None, None]
    return np.clip(np.rint(scaled), 0, 255).astype(np.uint8), labels


def _exposure(sources: Sources) -> Labelled:
    pictures, _ = _pictures(tuple(sorted((sources.cifar / "train").iterdir())), 40)
    return _graded(pictures, [[0.5], [1.0], [2.0]])


def _white_balance(sources: Sources) -> Labelled:
    return _graded(_photographs(sources)[0], [[1, 1, 0.75], [1, 1, 1], [0.75, 1, 1], [1, 0.85, 1]])


@functools.cache
def _spoken_digits(sources: Sources) -> Labelled:
    files = sorted(sources.clips.glob("*.wav"))
    return np.array(list(map(str, files))), np.array([int(file.name[0]) for file in files])


TASKS = {
    "digits": Task(_digits, 150, tuned_on=True),
    "objects": Task(_objects, 300, tuned_on=True),
    "exposure": Task(_exposure, 300, tuned_on=True),
    "photographs": Task(_photographs, 300, tuned_on=False),
    "white_balance": Task(_white_balance, 300, tuned_on=False),
    "spoken_digits": Task(_spoken_digits, 150, tuned_on=False, is_audio=True),
}
