"""The base of every dataset type.

The workflow imports this and all of `sources` whenever it is parsed, so they import their
libraries inside functions.
"""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, DatasetSummary, UnreadableError, shuffle_key
from augworth.prepare.download import Download
from augworth.prepare.memo import memo
from augworth.prepare.splits.assign import deal_folds, with_test
from augworth.prepare.statistics import moments
from augworth.prepare.workspace import Workspace
from augworth.settings import Settings
from augworth.store.base import SampleFormat
from augworth.store.identity import digest

# Keys that say where data is, or act after prepare. Whatever they bring is in the fingerprint.
NOT_CONTENT = ("train_size", "path", "labels", "columns", "subfolders", "url", "checksums", "inner_folds")
BAND_AXIS = 1
HELD_OUT_VERSION = 1
"""Raise it when the same store and groups come to give another held-out file."""


@dataclass(frozen=True)
class DatasetInfo:
    """What is known of a base store before it is built."""

    spec: dict[str, Any]
    """All that decides its content."""
    form: SampleFormat
    sizes: dict[str, int]
    classes: int
    """These two are estimates before a download, and count files that will be skipped.

    Where augworth splits, keeping copies together may move samples between `train` and `test`.
    """
    fold: int | None = None
    held_out_id: str = ""
    """A hash of all that decides the store's held-out file."""
    has_given_split: bool = False
    """A user's data says what is held out. Only then can there be copies to leave out of its scores.

    augworth's own splits part no copies, and benchmarks are scored whole.
    """


def held_out_id(spec: dict[str, Any], groups: str | None = None) -> str:
    """`groups` is a hash of the samples' groups, unless the spec decides them."""
    return digest([spec, groups, HELD_OUT_VERSION])


class Dataset(Settings):
    """A dataset of the config: its keys, and how to list and decode its samples."""

    version: ClassVar[int] = 1
    """Raise it, here or in one type, when the same files and keys come to give another store."""

    type: str = Field(description="How the data is laid out, or generated.")
    train_size: PositiveInt | None = Field(
        None, description="Train on a stratified subset of this size, which each seed draws anew."
    )
    block_size: PositiveInt | None = Field(
        None, description="The most samples in a block of the store. By default it follows the data's size."
    )
    inner_folds: int | None = Field(
        None,
        ge=2,
        description="Leave out the held-out samples, or the first fold, and make this many folds of the rest. "
        "A search does this by itself.",
    )

    def missing(self) -> str | None:
        """Why the raw data cannot be read and what to do about it; None if it is there."""
        return None

    def downloads(self) -> list[Download]:
        """The files of the official release that are needed and not yet on disk."""
        return []

    def require_data(self) -> None:
        """Stop unless the raw data is there, or can be downloaded."""
        problem = self.missing()
        if problem and not self.downloads():
            raise AugworthError(problem)

    def describe(self, cache: Path) -> list[DatasetInfo]:
        """The dataset's base stores: one for each fold, or a single one."""
        if not (folds := self.inner_folds):
            return self.given_stores(cache)
        outer = self._whole().describe(cache)[0]
        tested = outer.sizes["train"] // folds
        sizes = {"train": outer.sizes["train"] - tested, "test": tested}
        # The outer file's name is a hash of the groups too.
        dealing = {"folds": folds, "of": outer.held_out_id}
        specs = [outer.spec | {"inner": dealing | {"fold": fold}} for fold in range(folds)]
        return [
            replace(
                outer, spec=spec, sizes=sizes, fold=fold, held_out_id=held_out_id(spec), has_given_split=False
            )
            for fold, spec in enumerate(specs)
        ]

    def given_stores(self, cache: Path) -> list[DatasetInfo]:
        """As `describe`, with no inner folds."""
        self.require_data()
        spec = self.spec(*NOT_CONTENT) | {"data": self.fingerprint(cache), "version": self.version}
        summary = self.summary(cache / digest(spec))
        return [DatasetInfo(spec, summary.form, summary.sizes, summary.classes, None, held_out_id(spec))]

    def few_samples(self, count: int, cache: Path) -> np.ndarray:
        """Up to `count` training samples, about as they will be stored, to try a transform or a model on."""
        contents = self.contents(cache / digest(self._whole().describe(cache)[0].spec))
        training = [sample for sample in contents.samples if sample.split == "train"]
        training.sort(key=lambda sample: shuffle_key(sample.source, "order"))

        def readable() -> Iterator[np.ndarray]:
            for sample in training:
                with suppress(UnreadableError):
                    yield contents.decode(sample.location)

        form = contents.form
        values = np.array(list(itertools.islice(readable(), count)), form.dtype).reshape(-1, *form.shape)
        if form.kind != "spectrogram" or not len(values):
            return values
        bands = moments(values, BAND_AXIS)
        return ((values - bands.mean[:, None, None]) / bands.scale[:, None, None]).astype(form.dtype)

    def raw_files(self) -> list[str]:
        """The files that `contents` reads, which must not change while it does."""
        return []

    def groups(self, sources: list[str]) -> dict[str, str]:
        """For a published dataset: the group of each sample that is not independent of the others."""
        return {}

    def fingerprint(self, cache: Path) -> str | None:
        """A hash of the raw data; None where the keys alone decide it."""
        return None

    def summary(self, notes: Path) -> DatasetSummary:
        """The samples' shape and counts. A type that knows them without `contents` says so here."""
        known = memo(notes / "outline.memo", lambda: self.contents(notes).summary().model_dump())
        return DatasetSummary.model_validate(known)

    def contents(self, notes: Path) -> Contents:
        """List the samples. `notes` is a folder for memos that hold for as long as the spec does."""
        raise NotImplementedError

    def store_contents(self, spec: dict[str, Any], notes: Path, workspace: Workspace) -> Contents:
        """The samples, split as in the store that `spec` describes."""
        if not self.inner_folds:
            return self.given_contents(spec, notes, workspace)
        whole, outer = self._whole(), {key: value for key, value in spec.items() if key != "inner"}
        contents = whole.given_contents(outer, notes, workspace)
        training = [sample for sample in contents.samples if sample.split == "train"]

        def held_out() -> list[str]:
            units = whole.inner_units([sample.source for sample in training], workspace)
            folds = deal_folds(training, spec["inner"]["folds"], 0, units)
            # With fewer groups than folds, some are held out twice.
            wanted = spec["inner"]["fold"] % len(set(folds.values()))
            return [source for source, fold in folds.items() if fold == wanted]

        return replace(contents, samples=with_test(training, set(memo(notes / "inner.memo", held_out))))

    def given_contents(self, spec: dict[str, Any], notes: Path, workspace: Workspace) -> Contents:
        """As `store_contents`, with no inner folds."""
        return self.contents(notes)

    def units(self, sources: list[str], workspace: Workspace) -> dict[str, str]:
        """By source, what must stay on one side of a split."""
        return self.groups(sources)

    def inner_units(self, training: list[str], workspace: Workspace) -> dict[str, str]:
        """The same for the folds that are made of a training split."""
        return self.units(training, workspace)

    def may_skip(self) -> bool:
        """Whether unreadable samples are left out instead of stopping prepare."""
        return False

    def _whole(self) -> Self:
        return self.model_copy(update={"inner_folds": None})
