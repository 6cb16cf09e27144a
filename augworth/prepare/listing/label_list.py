"""Label lists: tables that give each file a label and, optionally, a split, a group and a fold."""

import itertools
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from augworth.errors import AugworthError
from augworth.prepare.contents import Listing, Sample, class_names, notify_once
from augworth.prepare.listing.columns import NO_VALUE, WANTED, Columns, canonical_name
from augworth.prepare.listing.folders import SPLIT_NAMES, split_folders, splits_by_name, without_class
from augworth.prepare.listing.locating import locate
from augworth.prepare.listing.tables import ListTable, read_table
from augworth.text import listed

SplitName = Literal["train", "val", "test"]
Lists = dict[str | None, Path]
"""The file of each split's list, or under None that of the one list for all."""

# What programs write for an empty cell. `NA` may well be a speaker's initials.
_MISSING = re.compile(r"nan|null|#?n/a|#[\w/]+[!?]")


def find_lists(root: Path, labels: Path | Mapping[SplitName, Path]) -> Lists:
    """The lists that `labels` refers to. It is empty if one of them is missing."""
    if not isinstance(labels, Path):
        named: Lists = {split: _in_working_folder_or(root, file) for split, file in labels.items()}
        return named if all(file.is_file() for file in named.values()) else {}
    file, folders = _in_working_folder_or(root, labels), split_folders(root)
    if not file.is_file():
        return _in_each(folders, labels)
    # One split's list brings the lists of the same name that lie in the other splits' folders.
    if any(file.parent.samefile(folder) for folder in folders.values()):
        siblings = _in_each(folders, Path(file.name))
        if len(siblings) > 1:
            return siblings
    return {None: file}


def read_lists(root: Path, lists: Lists, columns: Columns) -> Listing:
    """The samples, all `train` if neither the lists nor the files' folders name a split."""
    samples: list[Sample] = []
    extras: dict[str, dict[str, str]] = {"group": {}, "fold": {}}
    visited: list[str] = []
    rows: dict[str, tuple[ListTable, int]] = {}
    folders = split_folders(root)
    for split, file in lists.items():
        table = read_table(_read(file), str(file), columns.header_fit, WANTED)
        if not table.lines:
            raise AugworthError(f"{file} lists no files.")
        cells = columns.read(table)
        home = _home(file, split, folders)
        sources, paths = zip(*locate(cells["path"], root, file, home, visited), strict=True)
        _check_once(table, sources, rows)
        if "split" in cells:
            splits = [_split(table, row, cell) for row, cell in enumerate(cells["split"])]
        else:
            splits = [split] * len(sources) if split else _splits_of_folders(file, sources, cells["label"])
        samples += map(Sample, splits, cells["label"], sources, paths)
        for role in extras.keys() & cells.keys():
            extras[role] |= zip(sources, _canonical(table, cells[role], role), strict=True)
    if not any(sample.split != "train" for sample in samples):
        _mention_other_lists(next(iter(lists.values())))
    elif None not in lists:
        _mention_unlisted(folders, lists)
    files = [*map(str, lists.values()), *(sample.location for sample in samples)]
    return Listing(samples, extras["group"], numbered_folds(extras["fold"]), files, visited)


def _in_working_folder_or(root: Path, file: Path) -> Path:
    return file if file.is_file() else root / file


def _in_each(folders: dict[str, Path], name: Path) -> Lists:
    return {split: folder / name for split, folder in folders.items() if (folder / name).is_file()}


def _home(file: Path, split: str | None, folders: dict[str, Path]) -> Path | None:
    """The folder of one split's list: the split folder that it lies in, or else the one of that name."""
    if split is None:
        return None
    return next((folder for folder in folders.values() if file.parent.samefile(folder)), folders.get(split))


def _mention_other_lists(file: Path) -> None:
    """Whether a `test.csv` beside `train.csv` has labels, and its files lie in `path`, is for the user to say."""
    splits = splits_by_name(other.stem for other in file.parent.glob(f"*{file.suffix}"))
    if splits.get(file.stem) == "train" and len(splits) > 1:
        lists = ", ".join(f"{split}: {file.with_stem(stem)}" for stem, split in sorted(splits.items()))
        notify_once(f"Only {file} is read, and split. If the others have labels, set `labels: {{{lists}}}`.")


def _mention_unlisted(folders: dict[str, Path], lists: Lists) -> None:
    for split, folder in folders.items():
        if split not in lists and not any(file.parent.samefile(folder) for file in lists.values()):
            notify_once(f"{folder} has no label list, and is not read.")


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise AugworthError(f"Cannot read {file}: {error.strerror}.") from None


def _check_once(table: ListTable, sources: Sequence[str], rows: dict[str, tuple[ListTable, int]]) -> None:
    """`rows` gathers where each source was first listed."""
    for row, source in enumerate(sources):
        if source in rows:
            other, first = rows[source]
            place = f"on line {table.lines[first]}" if other is table else f"in {other.where(first)}"
            raise AugworthError(f"{table.where(row)}: {source} is also {place}. List each file once.")
        rows[source] = table, row


def _split(table: ListTable, row: int, cell: str) -> str:
    if cell.lower() not in SPLIT_NAMES:
        raise AugworthError(f"{table.where(row)}: the split `{cell}` is not train, val or test.")
    return SPLIT_NAMES[cell.lower()]


def _splits_of_folders(file: Path, sources: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Each file's split, where the files lie in folders that are named as splits."""
    places = list(zip(labels, map(posixpath.dirname, sources), strict=True))
    # Among classes of vehicles, a folder `train` is no split.
    folders = {place: without_class(*place) for place in set(places)}
    named = splits_by_name(set(itertools.chain(*folders.values())))
    split_of = {place: next(filter(None, map(named.get, names)), None) for place, names in folders.items()}
    splits = [split_of[place] for place in places]
    found = set(splits)
    if len(found) == 1 or not found & {"val", "test"}:
        return ["train"] * len(sources)
    if {"train", None} <= found:
        strays = [source for source, split in zip(sources, splits, strict=True) if not split]
        raise AugworthError(
            f"{file} lists files in split folders, but also {listed(strays)} outside them. "
            "Give the list a `split` column, or move those files."
        )
    return [split or "train" for split in splits]


def _canonical(table: ListTable, cells: Sequence[str], role: str) -> list[str]:
    names = {cell: canonical_name(cell) for cell in dict.fromkeys(cells)}
    for cell, name in names.items():
        if role == "group" and _MISSING.fullmatch(name):
            raise AugworthError(
                f"{table.where(cells.index(cell))}: `{cell}` is no group. Fill it in, or delete the row."
            )
        # Folds are numbered from 0 or 1, and by custom -1 marks a file that is in none.
        if role == "fold" and (name in NO_VALUE or name in SPLIT_NAMES or re.fullmatch(r"-\d+", name)):
            raise AugworthError(
                f"{table.where(cells.index(cell))}: `{cell}` is no fold. Give every file a fold, "
                "or name the column as `split`, or under `ignore`, in `columns`."
            )
    return [names[cell] for cell in cells]


def numbered_folds(folds: dict[str, str]) -> dict[str, int]:
    """Each source's fold as a number from 0, in the order of the folds' names."""
    numbers = {name: number for number, name in enumerate(class_names(folds.values()))}
    return {source: numbers[name] for source, name in folds.items()}
