"""What a dataset type hands to the builder: a list of samples, and a way to decode one."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import xxhash

from augworth.store.base import SampleFormat
from augworth.store.records import Frozen
from augworth.store.waveforms import SoundFormat

SPLITS = ("train", "val", "test")


class UnreadableError(Exception):
    """One sample cannot be decoded. The message is the reason; the builder adds the name."""


class Sample(NamedTuple):
    """One labelled sample, not yet decoded."""

    split: str
    label: str
    source: str
    """A name that is the same on every machine. It decides the sample's place in the store."""
    location: Any
    """What `Contents.decode` takes."""


@dataclass(frozen=True)
class Listing:
    """A user's samples, with what their layout or list says about them."""

    samples: list[Sample]
    groups: dict[str, str] = field(default_factory=dict)
    """By source. A sample that is not named is a group of its own."""
    folds: dict[str, int] = field(default_factory=dict)
    """By source, from 0, if the data has official folds."""
    files: list[str] = field(default_factory=list)
    """Every file that is read, lists included."""
    folders: list[str] = field(default_factory=list)
    """Every folder in which a new name could change the listing."""

    def has_held_out(self) -> bool:
        return any(sample.split != "train" for sample in self.samples)


class DatasetSummary(Frozen):
    """The shape of a dataset's samples, and how many samples and classes it has."""

    form: SampleFormat
    sizes: dict[str, int]
    classes: int


class Sound(NamedTuple):
    """How to read a dataset's clips as the waveforms that their spectrograms are taken from."""

    format: SoundFormat
    read: Callable[[Any], np.ndarray]
    """Takes a sample's location."""


@dataclass(frozen=True)
class Contents:
    """A dataset's samples, and the function that decodes one."""

    form: SampleFormat
    samples: list[Sample]
    decode: Callable[[Any], np.ndarray] = np.asarray
    """Called from several threads at once, of which each must keep to one core."""
    check: Callable[[], None] = lambda: None
    """Raises an AugworthError if decoding would lose most of the signal. It reads a few files."""
    thumbnail: Callable[[Any, int], np.ndarray] | None = None
    """For image files: the whole picture at a location, squashed to a square of that side."""
    follows_split: Callable[[], bool] = lambda: False
    """Whether `decode` has so far drawn on the training split, so that another fold's pixels may differ."""
    sound: Sound | None = None

    @cached_property
    def classes(self) -> list[str]:
        """The class names of all splits together, so that a class which one split lacks shifts no label."""
        return class_names(sample.label for sample in self.samples)

    def summary(self) -> DatasetSummary:
        sizes = Counter(sample.split for sample in self.samples)
        return DatasetSummary(form=self.form, sizes=dict(sizes), classes=len(self.classes))


def shuffle_key(name: str, purpose: str) -> int:
    """A sort key that shuffles names, the same way under every version of Python and NumPy."""
    return xxhash.xxh3_64_intdigest(f"{purpose}:{name}".encode())


def class_names(labels: Iterable[str]) -> list[str]:
    """The distinct labels, sorted, with whole numbers in numerical order."""
    return sorted(set(labels), key=lambda name: (int(name) if name.isdecimal() else -1, name))


def rows(split: str, values: np.ndarray, labels: np.ndarray) -> list[Sample]:
    """The samples of a split that is already in memory."""
    pairs = zip(values, labels.tolist(), strict=True)
    return [Sample(split, str(label), f"{split}[{row}]", value) for row, (value, label) in enumerate(pairs)]


def notify(message: str) -> None:
    """Tell the user something that does not stop the run."""
    print(message, file=sys.stderr, flush=True)


@cache
def notify_once(message: str) -> None:
    """For what is noticed anew each time that a dataset is listed."""
    notify(message)
