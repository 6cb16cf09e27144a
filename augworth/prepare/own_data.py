"""The base of the dataset types for a user's own data, which is split for them if it names no split."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeInt, TypeAdapter, model_validator

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, Listing, Sample, class_names, notify
from augworth.prepare.dataset import NOT_CONTENT, Dataset, DatasetInfo, held_out_id
from augworth.prepare.fingerprint import memo_while_untouched, stamp_files, unchanged
from augworth.prepare.memo import memo
from augworth.prepare.splits.assign import deal_folds, hold_out, with_test
from augworth.prepare.splits.copies import Families, find_copies, join_units, read_signatures
from augworth.prepare.workspace import Workspace
from augworth.store.identity import digest
from augworth.text import counted, listed

DEFAULT_FOLDS = 5
SPLIT_KEYS = ("folds", "test_fraction", "split_seed")
SPLIT_VERSION = 1
"""Raise it when the same samples come to be dealt otherwise, or other ones count as copies."""


class OwnData(Dataset):
    """A user's own data. A type of it defines `listing` and `contents_of`."""

    folds: int | None = Field(
        None,
        ge=2,
        description=f"How many folds to make if the data names no split; by default {DEFAULT_FOLDS}.",
    )
    test_fraction: float | None = Field(
        None, gt=0, lt=1, description="Instead of folds, hold out this share of each class, once."
    )
    split_seed: NonNegativeInt = Field(0, description="Which samples are held out together.")

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.folds and self.test_fraction:
            raise ValueError("`folds` and `test_fraction` are two ways to split. Keep one.")
        return self

    def listing(self) -> Listing:
        """The samples as the data has them, all in `train` if it names no split."""
        raise NotImplementedError

    def contents_of(self, samples: list[Sample], notes: Path) -> Contents:
        """How to decode the listing's samples when they are split like this."""
        raise NotImplementedError

    def contents(self, notes: Path) -> Contents:
        return self.contents_of(self.checked_listing().samples, notes)

    def raw_files(self) -> list[str]:
        return self.listing().files

    def given_stores(self, cache: Path) -> list[DatasetInfo]:
        self.require_data()
        adapter = TypeAdapter(list[DatasetInfo])

        def work_out() -> tuple[Any, list[str], list[str]]:
            listing = self.checked_listing()
            with unchanged(listing.files):
                described = self._describe(listing, cache)
            return adapter.dump_python(described, mode="json"), listing.files, listing.folders

        # Other code may list the same files otherwise.
        code = stamp_files(sorted(map(str, Path(__file__).parent.rglob("*.py"))))
        key = digest([self.spec("train_size"), self.whereabouts(), code])
        return adapter.validate_python(memo_while_untouched(cache / f"described-{key}.memo", work_out))

    def given_contents(self, spec: dict[str, Any], notes: Path, workspace: Workspace) -> Contents:
        listing = self.checked_listing()
        samples = listing.samples
        if not listing.has_held_out():
            # Kept with the store, so that a repair with other image libraries moves no sample.
            held_out = memo(notes / "held-out.memo", lambda: self._held_out(listing, spec, workspace))
            samples = with_test(samples, set(held_out))
        return self.contents_of(samples, notes)

    def units(self, sources: list[str], workspace: Workspace) -> dict[str, str]:
        return self._units_in(self.checked_listing(), workspace)

    def _units_in(self, listing: Listing, workspace: Workspace) -> dict[str, str]:
        return join_units(listing.groups, self.copies(listing, workspace))

    def inner_units(self, training: list[str], workspace: Workspace) -> dict[str, str]:
        """Official folds stay whole, as they often stand for groups that nothing else names."""
        listing = self.checked_listing()
        units, given = self._units_in(listing, workspace), listing.folds
        if not given:
            return units
        # Copies in several folds go with the first of them.
        fold_of = {units.get(source, source): given[source] for source in sorted(training, reverse=True)}
        if len(set(fold_of.values())) < 2:
            return units
        return {source: str(fold_of[units.get(source, source)]) for source in training}

    def whereabouts(self) -> list[str]:
        """What, beside the keys, decides which files they refer to."""
        return [str(Path.cwd())]

    def checked_listing(self) -> Listing:
        """The listing, with a lone `val` as the test split. It stops where splits and keys do not fit."""
        listing = self.listing()
        splits = {sample.split for sample in listing.samples}
        if "train" not in splits:
            raise AugworthError(f"{self._name()} has no training samples. Add a train split.")
        if listing.has_held_out():
            self._check_given_split(listing)
        if listing.folds:
            self._check_given_folds(listing)
        if splits != {"train", "val"}:
            return listing
        held_out = {sample.source for sample in listing.samples if sample.split == "val"}
        return replace(listing, samples=with_test(listing.samples, held_out))

    def spec_of(self, samples: list[Sample], cache: Path) -> dict[str, Any]:
        """All that decides a store of the listing's samples, but for how augworth splits them."""
        spec = self.spec(*NOT_CONTENT, *SPLIT_KEYS) | {
            "data": self.fingerprint(cache),
            "version": self.version,
        }
        return spec | self.amendments(samples, cache / digest(spec))

    def amendments(self, samples: list[Sample], notes: Path) -> dict[str, Any]:
        """Additions to the spec, for data that an earlier version stored otherwise. Other data keeps its name."""
        return {}

    def single_split(self, listing: Listing, cache: Path) -> tuple[dict[str, Any], list[Sample]]:
        """The spec under `test_fraction`, and the samples as they are expected to be split."""
        assert self.test_fraction
        spec = self._split_spec(
            self.spec_of(listing.samples, cache), listing, test_fraction=self.test_fraction
        )
        return spec, hold_out(listing.samples, self.test_fraction, self.split_seed, listing.groups)

    def split_once(self, listing: Listing, workspace: Workspace) -> list[Sample]:
        """The samples under `test_fraction`, with copies on one side."""
        assert self.test_fraction
        copies = self.copies(listing, workspace)
        samples = hold_out(listing.samples, self.test_fraction, self.split_seed, listing.groups)
        sides = {sample.source: sample.split for sample in samples}
        # Copies that fall on one side anyway are no reason to move a sample, and so to train again.
        if all(sides[source] == sides[first] for source, first in copies.items()):
            return samples
        units = join_units(listing.groups, copies)
        return hold_out(listing.samples, self.test_fraction, self.split_seed, units)

    def copies(self, listing: Listing, workspace: Workspace) -> Families:
        """Which samples are copies of one another. The first call reads them all."""
        spec = _without_split_keys(self.spec_of(listing.samples, workspace.cache))
        file = workspace.cache / f"copies-{digest([spec, SPLIT_VERSION])}.memo"

        def search() -> Families:
            notify(f"Looking for copies among the {len(listing.samples):,} samples of {self._name()}, once.")
            with unchanged(listing.files), tempfile.TemporaryDirectory() as notes:
                contents = workspace.reusing(self.contents_of(listing.samples, Path(notes)))
                signatures = read_signatures(contents, workspace.workers, workspace.progress)
            _, labels, sources, _ = zip(*listing.samples, strict=True)
            copies = find_copies(sources, labels, signatures)
            self._report_copies(copies)
            return copies

        return memo(file, search)

    def _describe(self, listing: Listing, cache: Path) -> list[DatasetInfo]:
        if self.test_fraction and not listing.has_held_out():
            spec, samples = self.single_split(listing, cache)
        else:
            spec, samples = self.spec_of(listing.samples, cache), listing.samples
        # Not in the cache, where what was read from a changing file would be kept.
        with tempfile.TemporaryDirectory() as notes:
            whole = self.contents_of(samples, Path(notes)).summary()
        groups = digest(listing.groups)
        given = listing.has_held_out() or bool(listing.folds)
        if "test" in whole.sizes:
            identity = held_out_id(spec, groups)
            return [DatasetInfo(spec, whole.form, whole.sizes, whole.classes, None, identity, given)]
        tested = Counter((listing.folds or self._planned_folds(listing)).values())
        described = []
        for fold, count in sorted(tested.items()):
            fold_spec = self._split_spec(spec, listing, folds=len(tested), fold=fold)
            sizes = {"train": len(samples) - count, "test": count}
            identity = held_out_id(fold_spec, groups)
            described.append(DatasetInfo(fold_spec, whole.form, sizes, whole.classes, fold, identity, given))
        return described

    def _split_spec(self, spec: dict[str, Any], listing: Listing, **split: float) -> dict[str, Any]:
        if listing.folds:
            basis: dict[str, Any] = {"given": digest(listing.folds)}
        else:
            basis = {"groups": digest(listing.groups), "seed": self.split_seed, "version": SPLIT_VERSION}
        return _without_split_keys(spec) | {"split": split | basis}

    def _planned_folds(self, listing: Listing) -> dict[str, int]:
        """The folds as they fall unless there are copies."""
        folds = deal_folds(listing.samples, self.folds or DEFAULT_FOLDS, self.split_seed, listing.groups)
        possible = len(set(folds.values()))
        if self.folds and possible < self.folds:
            units = counted(possible, "group" if listing.groups else "sample")
            raise AugworthError(f"{self._name()} has only {units} to hold out. Set `folds: {possible}`.")
        return folds

    def _held_out(self, listing: Listing, spec: dict[str, Any], workspace: Workspace) -> list[str]:
        """The sources of the test split of the store that `spec` describes."""
        if self.test_fraction:
            return [sample.source for sample in self.split_once(listing, workspace) if sample.split == "test"]
        folds, wanted = listing.folds, spec["split"]["folds"]
        if not folds:
            units = self.units([sample.source for sample in listing.samples], workspace)
            folds = deal_folds(listing.samples, wanted, self.split_seed, units)
        possible = len(set(folds.values()))
        if possible < wanted:
            raise AugworthError(
                f"With its copies kept together, {self._name()} has only {possible} parts to hold out. "
                f"Set `folds: {possible}`, or add samples that are not copies."
            )
        if spec["split"]["fold"] == 0:
            self._report_untested(listing, folds)
        return [source for source, fold in folds.items() if fold == spec["split"]["fold"]]

    def _check_given_split(self, listing: Listing) -> None:
        if self.folds or listing.folds:
            raise AugworthError(
                f"{self._name()} has its own held-out split, so it cannot have folds too. "
                "Remove `folds` or the data's fold numbers, or give the training samples alone."
            )
        trained = {sample.label for sample in listing.samples if sample.split == "train"}
        sizes = Counter(sample.split for sample in listing.samples)
        untrained = [sample for sample in listing.samples if sample.label not in trained]
        for split, count in Counter(sample.split for sample in untrained).items():
            if count > sizes[split] / 2:
                names = class_names(sample.label for sample in untrained if sample.split == split)
                problem = f"most of the {split} split is of classes that training lacks"
                if count == sizes[split]:
                    problem = f"no class of the {split} split occurs in training"
                raise AugworthError(
                    f"{self._name()}: {problem}. It has {listed(names)}, "
                    f"and training has {listed(class_names(trained))}. Name the classes alike or, if that split "
                    "has no labels, leave it out: the training samples alone are split for you."
                )
        self._check_groups(listing, {sample.source: sample.split for sample in listing.samples})

    def _check_given_folds(self, listing: Listing) -> None:
        count = len(set(listing.folds.values()))
        if count < 2:
            raise AugworthError(f"{self._name()} has one fold only. Give two or more, or none.")
        if self.test_fraction or self.folds not in (None, count):
            key = "test_fraction" if self.test_fraction else "folds"
            raise AugworthError(
                f"{self._name()} gives {count} folds of its own. Remove `{key}`, "
                "or name a list's fold column under `columns: {ignore: [...]}`."
            )
        self._check_groups(listing, {source: f"fold {fold}" for source, fold in listing.folds.items()})

    def _check_groups(self, listing: Listing, sides: dict[str, str]) -> None:
        first_side: dict[str, str] = {}
        for source, group in listing.groups.items():
            if first_side.setdefault(group, sides[source]) != sides[source]:
                raise AugworthError(
                    f"{self._name()}: group `{group}` is in both {first_side[group]} and {sides[source]}. Keep "
                    "each group on one side, or ignore either the groups or the data's own split."
                )

    def _report_copies(self, copies: Families) -> None:
        examples = [(source, first) for source, first in copies.items() if source != first]
        if examples:
            source, first = examples[0]
            notify(f"{self._name()}: {len(examples):,} of them copy another, as {source} copies {first}.")

    def _report_untested(self, listing: Listing, folds: dict[str, int]) -> None:
        untested = [sample.source for sample in listing.samples if sample.source not in folds]
        if untested:
            notify(
                f"{self._name()}: never held out, as training would then lack a class: {listed(untested)}."
            )

    def _name(self) -> str:
        return str(getattr(self, "path", self.type))


def _without_split_keys(spec: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key not in SPLIT_KEYS}
