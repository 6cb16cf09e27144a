"""The bases of the dataset types that keep a file for each sample."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from augworth.errors import AugworthError
from augworth.prepare.contents import DatasetSummary, Listing, Sample, class_names, shuffle_key
from augworth.prepare.dataset import NOT_CONTENT, Dataset
from augworth.prepare.fingerprint import THREADS, fingerprint
from augworth.prepare.listing.class_folders import Subfolders, read_class_folders, subfolder_groups
from augworth.prepare.listing.columns import NO_VALUE, Columns, canonical_name
from augworth.prepare.listing.folders import portable_name
from augworth.prepare.listing.label_list import Lists, SplitName, find_lists, read_lists
from augworth.prepare.own_data import OwnData
from augworth.prepare.workspace import Workspace
from augworth.store.base import SampleFormat
from augworth.store.identity import digest
from augworth.text import listed

# Part of the name of every store of a folder that has its own split, though it decides nothing there.
HASHED_TEST_FRACTION = 0.2

Value = TypeVar("Value")
DataPath = Annotated[Path, AfterValidator(Path.expanduser)]


class FileDataset(Dataset):
    """A dataset that is read from `path`, and of which some classes can be chosen."""

    # YAML reads class names such as 0 and 1 as numbers.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    path: DataPath = Field(description="Where the data is.")
    classes: Annotated[int, Field(ge=2)] | Annotated[list[str], Field(min_length=2)] | None = Field(
        None, description="Keep only these classes, or a fixed random choice of this many."
    )
    skip_unreadable: bool = Field(
        False, description="Leave out files that do not decode, and record them with the results."
    )

    def may_skip(self) -> bool:
        return self.skip_unreadable

    def select_classes(self, samples: list[Sample]) -> list[Sample]:
        """The samples of the classes that `classes` asks for."""
        present = class_names(sample.label for sample in samples)
        if len(present) < 2:
            raise AugworthError(
                f"{self.path} has fewer than two classes ({listed(present) or 'none'}). "
                "Is the data one folder further down?"
            )
        if self.classes is None:
            return samples
        if isinstance(self.classes, int):
            if self.classes > len(present):
                raise AugworthError(f"`classes` is {self.classes}, but {self.path} has only {len(present)}.")
            wanted = set(sorted(present, key=lambda name: shuffle_key(name, "classes"))[: self.classes])
        else:
            wanted = set(map(portable_name, self.classes))
            if unknown := sorted(wanted - set(present)):
                raise AugworthError(
                    f"`classes` names {listed(unknown)}, but {self.path} has {listed(present)}."
                )
        return [sample for sample in samples if sample.label in wanted]

    def estimate(self, form: SampleFormat, sizes: dict[str, int], classes: int) -> DatasetSummary:
        """A summary from the published counts of a dataset whose classes are about equally large."""
        kept = len(self.classes) if isinstance(self.classes, list) else self.classes or classes
        return DatasetSummary(
            form=form, sizes={split: n * kept // classes for split, n in sizes.items()}, classes=kept
        )

    def fingerprint_samples(self, samples: list[Sample], cache: Path) -> str:
        """A hash of samples whose locations are paths: their contents, names, labels and splits."""
        files = {f"{split}\t{label}\t{source}": path for split, label, source, path in samples}
        return fingerprint(self.path, files, cache)


class FolderDataset(OwnData, FileDataset):
    """A user's own files, in folders or in a label list."""

    labels: DataPath | dict[SplitName, DataPath] | None = Field(
        None, description="A table of files and their labels (CSV, .xlsx, JSON Lines), or one for each split."
    )
    columns: Columns | None = Field(
        None,
        description="Which columns are the `path`, `label`, `split`, `group` and `fold`, and which to `ignore`.",
    )
    subfolders: Subfolders | None = Field(
        None, description="What the folders below a class are: each a `group`, or something to `ignore`."
    )

    @model_validator(mode="after")
    def _columns_need_a_list(self) -> Self:
        if self.columns and not self.labels:
            raise ValueError("`columns` describes a label list. Name its file under `labels`.")
        return self

    def missing(self) -> str | None:
        if not self.path.is_dir():
            return f"{self.path} is not a folder. Put the data there, or correct the dataset's `path`."
        if self.labels and not self._lists():
            return f"{self._list_names()}: not in the working folder, {self.path} or its splits. Correct `labels`."
        return None

    def whereabouts(self) -> list[str]:
        return [*super().whereabouts(), *map(str, self._lists().values())]

    def listing(self) -> Listing:
        named = self.classes if isinstance(self.classes, list) else None
        if self.labels:
            found = read_lists(self.path, self._lists(), self.columns or Columns())
        else:
            found = read_class_folders(self.path, named)
        samples = self.select_classes(found.samples)
        if named is None:
            self._check_spellings(samples)
        if found.groups and self.subfolders == "group":
            raise AugworthError(
                f"{self._list_names()} has a group column. Ignore it, or remove `subfolders`."
            )
        groups = found.groups or subfolder_groups(self.path, samples, self.subfolders)
        return replace(found, samples=samples, groups=_of(samples, groups), folds=_of(samples, found.folds))

    def spec_of(self, samples: list[Sample], cache: Path) -> dict[str, Any]:
        spec = self.spec(*NOT_CONTENT, "folds") | {
            "test_fraction": self.test_fraction or HASHED_TEST_FRACTION,
            "data": self.fingerprint_samples(samples, cache),
            "version": self.version,
        }
        return spec | self.amendments(samples, cache / digest(spec))

    def single_split(self, listing: Listing, cache: Path) -> tuple[dict[str, Any], list[Sample]]:
        # Named after the split itself, so that copies give a new name only where they move a sample.
        samples = self.split_once(listing, Workspace(cache, THREADS))
        return self.spec_of(samples, cache), samples

    def _lists(self) -> Lists:
        return find_lists(self.path, self.labels) if self.labels else {}

    def _list_names(self) -> str:
        return listed(map(str, self.labels.values())) if isinstance(self.labels, dict) else str(self.labels)

    def _check_spellings(self, samples: list[Sample]) -> None:
        seen: dict[str, str] = {}
        for name in class_names(sample.label for sample in samples):
            if self.labels and canonical_name(name) in NO_VALUE:
                raise AugworthError(
                    f"{self._list_names()} has the label `{name}`. Delete the rows without a label "
                    "or, if that is a class, list all classes under `classes`."
                )
            if self.labels and name.startswith("[") and "," in name:
                raise AugworthError(
                    f"{self._list_names()} gives a file the labels {name}. Give each file one."
                )
            if seen.setdefault(canonical_name(name), name) != name:
                raise AugworthError(
                    f"{self._name()} has the classes `{seen[canonical_name(name)]}` and `{name}`. "
                    "Spell them alike or, if they do differ, list all classes under `classes`."
                )


def _of(samples: list[Sample], by_source: dict[str, Value]) -> dict[str, Value]:
    """The entries that belong to these samples."""
    return {sample.source: by_source[sample.source] for sample in samples if sample.source in by_source}
