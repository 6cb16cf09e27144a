"""Which arrays of an `.npz` are the samples, the labels and the groups of which split."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from augworth.errors import AugworthError
from augworth.prepare.contents import SPLITS
from augworth.prepare.decode.npz import read_array, read_headers
from augworth.prepare.listing.columns import could_divide
from augworth.prepare.listing.folders import SPLIT_NAMES
from augworth.settings import Settings, as_list
from augworth.text import listed

MOST_LISTED_NAMES = 24
# What a missing value becomes when it is saved as text.
NO_VALUE = ("", "nan", "<NA>")

# For each role, the names that it goes by. Where a file has two, the earlier one is used.
USUAL_NAMES = {
    "x": ("x", "images", "image", "imgs", "img", "data", "inputs", "input", "features", "signals", "series"),
    "label": ("y", "labels", "label", "targets", "target"),
    "group": ("group", "groups"),
    "split": ("split", "splits"),
    "fold": ("fold", "folds"),
}

Roles = dict[str, str]
"""The name of the array that plays each role."""


class ArrayColumns(Settings):
    """The names of a file's arrays, where they are not the usual ones. Each is given without its split."""

    x: str | None = Field(None, description="The samples.")
    label: str | None = Field(None, description="Each sample's class.")
    group: str | None = Field(None, description="Each sample's patient, speaker or site.")
    split: str | None = Field(None, description="Each sample's split, where one array holds all samples.")
    fold: str | None = Field(None, description="Each sample's official fold.")
    ignore: Annotated[list[str], BeforeValidator(as_list)] = Field(
        [], description="Arrays that play no part."
    )

    def ignores(self, name: str) -> bool:
        return any(_is_called(name, word, split) for word in self.ignore for split in (None, *SPLITS))

    def assign(self, names: Collection[str]) -> dict[str | None, Roles]:
        """The roles of each split's arrays. Where no samples are named for a split, the one key is None."""
        names = sorted(name for name in names if not self.ignores(name))
        splits: dict[str | None, Roles] = {split: self._roles(names, split) for split in SPLITS}
        plain = self._roles(names, None)
        if not any("x" in roles for roles in splits.values()):
            return {None: plain}
        splits = {split: roles for split, roles in splits.items() if "x" in roles or "label" in roles}
        if list(splits) == ["train"]:
            # Beside x_train alone, `y` and `groups` can only be its own.
            splits["train"] = plain | splits["train"]
        return splits

    def _roles(self, names: list[str], split: str | None) -> Roles:
        roles = {}
        for role, usual in USUAL_NAMES.items():
            chosen = getattr(self, role)
            for word in (chosen,) if chosen else usual:
                if found := [name for name in names if _is_called(name, word, split)]:
                    roles[role] = found[0]
                    break
        return roles


class ArrayFile:
    """An `.npz` whose arrays have been given their roles. Of the samples it reads only the headers."""

    def __init__(self, path: Path, columns: ArrayColumns) -> None:
        self.headers = read_headers(path)
        self.splits = columns.assign(self.headers)
        self._path = path
        self._columns = columns
        self._check_roles()

    @property
    def sample_shape(self) -> tuple[int, ...]:
        first, *_ = self.splits.values()
        return self.headers[first["x"]].shape[1:]

    def sources(self) -> list[str]:
        """Each sample's name, for all splits in turn."""
        return [f"{split or 'x'}[{row}]" for split in self.splits for row in range(self._count(split))]

    def locations(self) -> list[tuple[str, int]]:
        """Each sample's array and row."""
        return [
            (roles["x"], row) for split, roles in self.splits.items() for row in range(self._count(split))
        ]

    def cells(self) -> dict[str, list[str]]:
        """Each sample's label and split as text, and its group and fold where the file has them."""
        cells: dict[str, list[str]] = {}
        for split, roles in self.splits.items():
            count = self._count(split)
            for role in roles.keys() - {"x"}:
                cells.setdefault(role, []).extend(self._column(roles[role], role, count))
            if "split" not in roles:
                cells.setdefault("split", []).extend([split or "train"] * count)
        if unknown := sorted(name for name in set(cells["split"]) if name.lower() not in SPLIT_NAMES):
            raise AugworthError(f"{self._path} has the split `{unknown[0]}`. Call each train, val or test.")
        cells["split"] = [SPLIT_NAMES[name.lower()] for name in cells["split"]]
        return cells

    def check_unused(self, cells: dict[str, list[str]]) -> None:
        """Stop at an array without a role that could be more samples, or could tie samples together."""
        used = {name for roles in self.splits.values() for name in roles.values()}
        unused = [name for name in self.headers if name not in used and not self._columns.ignores(name)]
        if more := [name for name in unused if self._could_be_samples(name)]:
            raise AugworthError(
                f"{self._path}: {listed(more)} could be samples, and would go unused. Name each split's arrays "
                f"for train, val or test, or set {self._ignoring(more)}. {self._inventory()}"
            )
        if dividing := [name for name in unused if self._could_divide(name, cells)]:
            raise AugworthError(
                f"{self._path}: {listed(dividing)} could be a group, a split or a fold, and is not used. Samples "
                "of one patient, speaker or site on both sides of a split make scores too high. In the dataset, "
                f"use it, as in `columns: {{group: {_without_split(dividing[0])}}}` (or `split`, `fold`), "
                f"or set {self._ignoring(dividing)}."
            )

    def _check_roles(self) -> None:
        for role in USUAL_NAMES:
            having = [roles[role] for roles in self.splits.values() if role in roles]
            chosen = getattr(self._columns, role)
            if not having and chosen:
                wanted = listed(f"{chosen}_{split}" if split else chosen for split in self.splits)
                raise AugworthError(
                    f"{self._path} lacks {wanted}. Correct `{role}` under `columns`. {self._inventory()}"
                )
            if not having and role in ("x", "label"):
                raise AugworthError(
                    f"{self._path} needs arrays named x and y, or x_train, y_train, x_test and y_test. "
                    f"{self._inventory()} Pass them to `numpy.savez` by name, or say which is which "
                    "with `columns: {x: ..., label: ...}` in the dataset."
                )
            for split, roles in self.splits.items():
                if having and role not in roles:
                    unwanted = list(roles.values()) if role in ("x", "label") else having
                    raise AugworthError(
                        f"{self._path} has no {USUAL_NAMES[role][0]}_{split} to go with {having[0]}. "
                        f"Add it, or set {self._ignoring(unwanted)}. {self._inventory()}"
                    )

    def _count(self, split: str | None) -> int:
        return self.headers[self.splits[split]["x"]].shape[0]

    def _column(self, name: str, role: str, count: int) -> list[str]:
        """An array with a value for each of `count` samples, as text."""
        where, header = f"{self._path}: {name}", self.headers[name]
        if header.dtype.hasobject:
            raise AugworthError(
                f"{where} holds Python objects, and loading those can run code. Save `{name}.astype(str)`."
            )
        if header.shape[:1] != (count,) or len(header.shape) > 2:
            raise AugworthError(
                f"{where} has shape {header.shape}. It needs a {role} for each of {count} samples."
            )
        values = read_array(self._path, name).reshape(count, -1)
        values = values[:, 0] if values.shape[1] == 1 else _from_one_hot(where, role, values)
        texts = _as_text(values)
        if texts is None:
            raise AugworthError(f"{where} must hold names or whole numbers, one {role} for each sample.")
        if absent := [row for row, text in enumerate(texts) if text in NO_VALUE]:
            raise AugworthError(
                f"{where}[{absent[0]}] has no value. Give that sample a {role}, or leave it out."
            )
        return texts

    def _could_be_samples(self, name: str) -> bool:
        shape = self.headers[name].shape
        return len(shape) > 1 and shape[0] > 1 and shape[1:] == self.sample_shape

    def _could_divide(self, name: str, cells: dict[str, list[str]]) -> bool:
        """Whether the array has a value for each sample, of one split or of all, that ties some together."""
        header, start = self.headers[name], 0
        spans = [slice(0, len(cells["label"]))]
        for split in self.splits:
            if _without_split(name) == name or _is_called(name, _without_split(name), split):
                spans.append(slice(start, start + self._count(split)))
            start += self._count(split)
        for span in spans:
            count = span.stop - span.start
            if header.shape in ((count,), (count, 1)):
                # What cannot be read cannot be cleared.
                if header.dtype.hasobject:
                    return True
                texts = _as_text(read_array(self._path, name).ravel())
                if texts and could_divide(texts, {role: column[span] for role, column in cells.items()}):
                    return True
        return False

    def _inventory(self) -> str:
        return f"It holds {listed(self.headers, MOST_LISTED_NAMES) or 'no array'}."

    def _ignoring(self, names: Sequence[str]) -> str:
        return f"`columns: {{ignore: {json.dumps([*self._columns.ignore, *names], ensure_ascii=False)}}}`"


def _from_one_hot(where: str, role: str, values: np.ndarray) -> np.ndarray:
    marked = values == 1
    sound = (marked.sum(1) == 1) & (marked | (values == 0)).all(1)
    if not sound.all():
        raise AugworthError(
            f"{where} has {values.shape[1]} columns, but row {sound.argmin()} is not one 1 among zeros. "
            f"Give each sample one {role}: of several labels, save the one to predict."
        )
    return np.asarray(marked.argmax(1))


def _as_text(values: np.ndarray) -> list[str] | None:
    """Names or whole numbers as text; None for any other values."""
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    elif values.dtype.kind in "bf":
        if not np.isfinite(values).all() or (values != np.rint(values)).any():
            return None
        values = values.astype(np.int64)
    elif values.dtype.kind not in "iuUM":
        return None
    return [str(value) for value in values.tolist()]


def _without_split(name: str) -> str:
    words = "|".join(sorted(SPLIT_NAMES, key=len, reverse=True))
    return re.sub(rf"^({words})[\W_]|[\W_]({words})$", "", name, flags=re.IGNORECASE)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_called(name: str, word: str, split: str | None) -> bool:
    """Whether `name` is `word`, with a name for `split` before or after it, in any case and with any joint."""
    word = _letters(word)
    split_words = [_letters(spelling) for spelling, meant in SPLIT_NAMES.items() if meant == split] or [""]
    return any(_letters(name) in (word + split_word, split_word + word) for split_word in split_words)
