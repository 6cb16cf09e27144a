"""Tying each file of a folder or a list to a sample."""

import functools
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample, shuffle_key
from augworth.prepare.files import DataPath
from augworth.prepare.listing.folders import walk
from augworth.prepare.listing.locating import Located, locate
from augworth.prepare.listing.tables import heading_key, read_table
from augworth.prepare.variants.names import (
    FIELD,
    FIELDS,
    NamePattern,
    SourceNames,
    counting_order,
    folder_key,
    nearest,
)
from augworth.settings import Settings
from augworth.text import counted, listed

BY_CLASS = "class"
_HEADINGS = {
    "variant": ("variant", "augmented", "generated", "path", "file", "filename"),
    "source": ("source", "original"),
}


class VariantKeys(Settings):
    """The config keys that say where ready-made variants are, and how to tell their sources."""

    path: DataPath | None = Field(None, description="Their folder. With `list` it is by default the list's.")
    match: str | None = Field(
        None,
        description="Their names, with `*` and the source's `{stem}`, `{name}`, `{index}` or `{class}`. "
        "Or `class`, where they have no source and lie in a folder for each class.",
    )
    list: DataPath | None = Field(
        None, description="Instead, a table with the columns `variant` and `source`."
    )

    @model_validator(mode="after")
    def _one_way_to_tie(self) -> Self:
        if bool(self.match) == bool(self.list):
            raise ValueError('give one of `match: "{stem}_aug*"`, `match: class` and `list: variants.csv`.')
        if self.match and not self.path:
            raise ValueError("`match` needs the `path` of the variants' folder.")
        fields = set(FIELD.findall(self.match or ""))
        is_sound = fields and fields <= set(FIELDS) and len(fields - {BY_CLASS}) <= 1
        if self.match not in (None, BY_CLASS) and not is_sound:
            raise ValueError(
                "`match` is `class`, or a pattern with one of {stem}, {name} and {index}, or {class}, or both, "
                'such as "{stem}_aug*". Put it in quotation marks.'
            )
        return self

    @property
    def by_class(self) -> bool:
        """Whether the files' sources are unknown."""
        return self.match == BY_CLASS or set(FIELD.findall(self.match or "")) == {BY_CLASS}

    @property
    def table(self) -> Path | None:
        """The list's file, which may be named from the working folder or from `path`."""
        return self.path / self.list if self.list and self.path and not self.list.is_file() else self.list

    @property
    def root(self) -> Path:
        return self.path or Path(self.list or "").parent


@dataclass
class Matches:
    """The files that were found, by the source of their sample and in their order, and those that have none."""

    tied: dict[str, list[Located]] = field(default_factory=lambda: defaultdict(list))
    unmatched: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    """Every folder in which a new name could change them."""


def match_files(keys: VariantKeys, samples: list[Sample], trainable: set[str]) -> Matches:
    """Files with no source are dealt to the `trainable` samples of their class."""
    if keys.table and not keys.table.is_file():
        raise AugworthError(f"{keys.list} is neither in the working folder nor in `path`. Correct `list`.")
    if not keys.root.is_dir():
        raise AugworthError(f"{keys.root} is not a folder. Put the variants there, or correct `path`.")
    matcher = _Matcher(keys, samples)
    if keys.table:
        matcher.read_list(keys.table)
    elif keys.by_class:
        matcher.deal([sample for sample in samples if sample.source in trainable])
    else:
        matcher.read_names()
    return matcher.finish()


class _Matcher:
    """Goes through the files in one of three ways, and refuses what could tie a file to the wrong sample."""

    def __init__(self, keys: VariantKeys, samples: list[Sample]) -> None:
        self._keys, self._samples, self._matches = keys, samples, Matches()
        self._classes = {folder_key(sample.label): sample.label for sample in samples}
        self._real_folder = functools.cache(os.path.realpath)
        self._own = {self._real(s.location): s.source for s in samples if isinstance(s.location, str)}
        self._also_samples: list[str] = []
        self._ambiguous: list[tuple[str, list[Sample]]] = []

    def read_names(self) -> None:
        pattern, files = NamePattern(self._keys.match or "", self._samples), self._files()
        classes = [self._classes_in(name.split("/")[: -1 - pattern.folders]) for name, _ in files]
        has_class_folders = any(classes)
        for (name, path), named in zip(files, classes, strict=True):
            # Such as the folder of a class that the dataset leaves out, whose stems may be another's too.
            is_foreign = has_class_folders and not named and name.count("/") > pattern.folders
            self._tie((name, path), [] if is_foreign else pattern.candidates(name, named))

    def read_list(self, file: Path) -> None:
        def fit(cells: list[str]) -> int:
            return all(set(names) & set(map(heading_key, cells)) for names in _HEADINGS.values())

        table = read_table(file.read_bytes(), str(file), fit, "`variant` and `source`")
        if not table.lines:
            raise AugworthError(f"{file} lists no files.")
        names, cells = (table.filled(table.find(*each) or 0, role) for role, each in _HEADINGS.items())
        sources, first_rows = SourceNames(self._samples), dict[str, int]()
        for row, located in enumerate(locate(names, self._keys.root, file, None, self._matches.folders)):
            if first_rows.setdefault(located[0], row) != row:
                line = table.lines[first_rows[located[0]]]
                raise AugworthError(f"{table.where(row)}: {names[row]} is also on line {line}. List it once.")
            self._tie(located, sources.candidates(cells[row]))
        for name, path in self._files() if self._keys.path else ():
            if name not in first_rows:
                self._pass_over((name, path))

    def deal(self, trainable: list[Sample]) -> None:
        """Each class's files go to its samples in turn, so files that are added at the end move no other."""
        takers: dict[str, list[str]] = defaultdict(list)
        for sample in sorted(trainable, key=lambda sample: shuffle_key(sample.source, "variants")):
            takers[sample.label].append(sample.source)
        text, dealt = self._keys.match or "", dict.fromkeys(takers, 0)
        pattern = None if text == BY_CLASS else NamePattern(text, self._samples)
        for name, path in self._files():
            label = self._class_of(name, pattern)
            if label in takers and self._real(path) not in self._own:
                self._matches.tied[takers[label][dealt[label] % len(takers[label])]].append((name, path))
                dealt[label] += 1
            else:
                self._pass_over((name, path))

    def finish(self) -> Matches:
        keys, matches = self._keys, self._matches
        if self._also_samples:
            raise AugworthError(
                f"{keys.root}: the dataset has {counted(len(self._also_samples), 'variant')} among its own "
                f"samples, so the baseline would train on them and be tested on them: {listed(self._also_samples, 3)}. "
                "Move them out of the dataset's folder, or list the originals alone under its `labels`."
            )
        if self._ambiguous:
            name, candidates = self._ambiguous[0]
            raise AugworthError(
                f"{keys.root}: {counted(len(self._ambiguous), 'file')} could belong to several samples, as {name} "
                f"to {listed([sample.source for sample in candidates], 3)}. Put the variants in folders that are "
                "named as their sources' are, make `match` more exact, or give whole paths in a `list`."
            )
        if not matches.tied and not matches.unmatched:
            raise AugworthError(
                f"{keys.table or keys.root} has no files but the dataset's own samples. "
                "Put the variants in a folder outside the dataset's, and give that as `path`."
            )
        if not matches.tied:
            raise AugworthError(
                f"{keys.root}: no file belongs to a sample. It has {listed(matches.unmatched, 3)}, and the dataset "
                f"has {listed([sample.source for sample in self._samples], 3)}, in the classes "
                f"{listed(self._classes.values(), 3)}. Correct `{'list' if keys.list else 'match'}`."
            )
        return matches

    def _files(self) -> list[Located]:
        return sorted(walk(self._keys.root, self._matches.folders), key=lambda file: counting_order(file[0]))

    def _tie(self, file: Located, candidates: list[Sample]) -> None:
        name, path = file
        itself = self._own.get(self._real(path))
        others = [sample for sample in candidates if sample.source != itself]
        found = nearest(others, [self._keys.root.name, *name.split("/")[:-1]])
        if not found:
            self._pass_over(file)
        elif itself:
            self._also_samples.append(name)
        elif len(found) > 1:
            self._ambiguous.append((name, found))
        else:
            self._matches.tied[found[0].source].append(file)

    def _pass_over(self, file: Located) -> None:
        """Originals may well lie among their variants."""
        if self._real(file[1]) not in self._own:
            self._matches.unmatched.append(file[0])

    def _class_of(self, name: str, pattern: NamePattern | None) -> str | None:
        folders = name.split("/")[:-1]
        # What lies in a held-out split's folder was made from held-out samples.
        if any(key in ("val", "test") and key not in self._classes for key in map(folder_key, folders)):
            return None
        if pattern:
            labels = [sample.label for sample in pattern.candidates(name)]
            return labels[0] if len(labels) == 1 else None
        labels = self._classes_in(folders or [self._keys.root.name])
        # Among classes of vehicles, a first folder `train` may be the split.
        return min(labels, key=lambda label: folder_key(label) == "train", default=None)

    def _classes_in(self, folders: list[str]) -> list[str]:
        return [self._classes[key] for key in map(folder_key, folders) if key in self._classes]

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return f"{self._real_folder(folder)}/{name}"
