"""The base of every dataset type.

The workflow imports this and all of `sources` whenever it is parsed, so they import their
libraries inside functions.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, PositiveInt

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, DatasetSummary
from augworth.prepare.download import Download
from augworth.prepare.memo import memo
from augworth.settings import Settings
from augworth.store.base import SampleFormat
from augworth.store.identity import digest

# Keys that say where data is, or act after prepare. Whatever they bring is in the fingerprint.
NOT_CONTENT = ("train_size", "path", "labels", "url", "checksums")


@dataclass(frozen=True)
class DatasetInfo:
    """What is known of a base store before it is built."""

    spec: dict[str, Any]
    """All that decides its content."""
    form: SampleFormat
    sizes: dict[str, int]
    classes: int
    """These two are estimates before a download, and count files that will be skipped."""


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

    def missing(self) -> str | None:
        """Why the raw data cannot be read and what to do about it; None if it is there."""
        return None

    def downloads(self) -> list[Download]:
        """The files of the official release that are needed and not yet on disk."""
        return []

    def survey(self, cache: Path) -> DatasetInfo:
        if (problem := self.missing()) and not self.downloads():
            raise AugworthError(problem)
        spec = self.spec(*NOT_CONTENT) | {"data": self.fingerprint(cache), "version": self.version}
        spec |= self.amendments(cache / digest(spec))
        summary = self.summary(cache / digest(spec))
        return DatasetInfo(spec, summary.form, summary.sizes, summary.classes)

    def fingerprint(self, cache: Path) -> str | None:
        """A hash of the raw data; None where the keys alone decide it."""
        return None

    def amendments(self, notes: Path) -> dict[str, Any]:
        """Additions to the spec, for data that an earlier version stored otherwise. Other data keeps its name."""
        return {}

    def summary(self, notes: Path) -> DatasetSummary:
        """The samples' shape and counts. A type that knows them without `contents` says so here."""
        known = memo(notes / "outline.memo", lambda: self.contents(notes).summary().model_dump())
        return DatasetSummary.model_validate(known)

    def contents(self, notes: Path) -> Contents:
        """List the samples. `notes` is a folder for memos that hold for as long as the spec does."""
        raise NotImplementedError

    def may_skip(self) -> bool:
        """Whether unreadable samples are left out instead of stopping prepare."""
        return False
