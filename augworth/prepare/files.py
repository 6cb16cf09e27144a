"""The bases of the dataset types that keep a file for each sample."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt

from augworth.errors import AugworthError
from augworth.prepare.contents import DatasetSummary, Sample, class_names, shuffle_key
from augworth.prepare.dataset import Dataset
from augworth.prepare.fingerprint import fingerprint
from augworth.prepare.listing.folders import folder_samples, portable_name
from augworth.prepare.listing.label_list import NO_VALUE, canonical_name, listed_samples
from augworth.prepare.listing.splitting import hold_out
from augworth.store.base import SampleFormat
from augworth.text import listed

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


class FolderDataset(FileDataset):
    """A user's own files, in folders or in a label list."""

    labels: DataPath | None = Field(
        None, description="A CSV or TSV with the columns path, label and optionally split and group."
    )
    test_fraction: float = Field(
        0.2, gt=0, lt=1, description="The share of each class to hold out, if the data names no such split."
    )
    split_seed: NonNegativeInt = Field(0, description="Which samples are held out in that case.")

    def missing(self) -> str | None:
        if not self.path.is_dir():
            return f"{self.path} is not a folder. Put the data there, or correct the dataset's `path`."
        if self.labels and not self._label_list(self.labels).is_file():
            return f"{self.labels} is neither in {self.path} nor in the working folder. Correct `labels`."
        return None

    def fingerprint(self, cache: Path) -> str:
        return self.fingerprint_samples(self.samples(), cache)

    def samples(self) -> list[Sample]:
        if self.labels:
            samples, groups = listed_samples(self.path, self._label_list(self.labels))
        else:
            samples, groups = folder_samples(self.path), {}
        samples = self.select_classes(samples)
        if not isinstance(self.classes, list):
            self._check_spellings(samples)
        splits = {sample.split for sample in samples}
        if "train" not in splits:
            raise AugworthError(f"{self.labels or self.path} has no training samples. Add a train split.")
        if splits == {"train"}:
            return hold_out(samples, self.test_fraction, self.split_seed, groups)
        if "test" not in splits:
            return [sample._replace(split="test") if sample.split == "val" else sample for sample in samples]
        return samples

    def _label_list(self, labels: Path) -> Path:
        return labels if labels.is_file() else self.path / labels

    def _check_spellings(self, samples: list[Sample]) -> None:
        seen: dict[str, str] = {}
        for name in class_names(sample.label for sample in samples):
            if self.labels and canonical_name(name) in NO_VALUE:
                raise AugworthError(
                    f"{self.labels} has the label `{name}`. Delete the rows without a label "
                    "or, if that is a class, list all classes under `classes`."
                )
            if seen.setdefault(canonical_name(name), name) != name:
                raise AugworthError(
                    f"{self.labels or self.path} has the classes `{seen[canonical_name(name)]}` and `{name}`. "
                    "Spell them alike or, if they do differ, list all classes under `classes`."
                )
