"""What each column of a label list is for."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from augworth.errors import AugworthError
from augworth.prepare.listing.tables import ListTable, heading_key
from augworth.settings import Settings, as_list
from augworth.text import listed

# The preferred heading comes first. Case, spaces, hyphens and underscores do not count.
USUAL_HEADINGS = {
    "path": (
        *("path", "file", "filename", "filepath", "fname", "relative path", "slice file name"),
        *(
            f"{medium} {name}"
            for name in ("path", "file", "filename", "name", "", "id")
            for medium in ("image", "img", "audio", "wav", "clip")
        ),
        *("file id", "id code", "id", "name"),
    ),
    "label": ("label", "class", "labels", "class name", "label name", "target", "category", "class id"),
    "split": ("split",),
    "group": ("group",),
    "fold": ("fold",),
}
NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "?")
TRUTH = {"": False, "0": False, "1": True, "false": False, "true": True}
WANTED = "`path` and `label`, or other headings that the dataset names as `columns: {path: ..., label: ...}`"

_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?")


class Columns(Settings):
    """The headings of a label list's columns, where they are not the usual ones."""

    path: str | None = Field(None, description="The file, with or without its extension.")
    label: str | None = Field(None, description="The class.")
    split: str | None = Field(None, description="`train`, `val` or `test`.")
    group: str | None = Field(None, description="A patient, speaker or site, whose files stay on one side.")
    fold: str | None = Field(None, description="Official folds.")
    ignore: Annotated[list[str], BeforeValidator(as_list)] = Field(
        [], description="Columns that are none of these."
    )

    def header_fit(self, cells: list[str]) -> int:
        """How well a row would do as the header: a point for the path, and one more for the label."""
        keys = set(map(heading_key, cells)) - {""}
        has_path, has_label = (
            not keys.isdisjoint(map(heading_key, self._headings(role))) for role in ("path", "label")
        )
        return has_path + has_label if has_path and len(keys) > 1 else 0

    def read(self, table: ListTable) -> dict[str, Sequence[str]]:
        """The cells of each role that the table has. Every other column must be harmless, or ignored."""
        places = {}
        for role in USUAL_HEADINGS:
            place = table.find(*self._headings(role))
            if place is not None:
                places[role] = place
            elif getattr(self, role):
                raise AugworthError(
                    f"{table.name} has no column `{getattr(self, role)}`, only {listed(table.headings)}. "
                    f"Correct `{role}` under `columns`."
                )
        cells = {role: table.filled(place, role) for role, place in places.items()}
        ignored = set(map(heading_key, self.ignore))
        spare = [
            place
            for place in range(len(table.headings))
            if place not in places.values() and heading_key(_title(table, place)) not in ignored
        ]
        if "label" not in cells:
            one_hot = [place for place in spare if _is_mostly_binary(table.columns[place])]
            cells["label"] = _one_hot_labels(table, one_hot)
            spare = [place for place in spare if place not in one_hot]
        self._check_spare(table, [place for place in spare if could_divide(table.columns[place], cells)])
        return cells

    def _headings(self, role: str) -> list[str]:
        """What the column of a role may be called."""
        if getattr(self, role):
            return [getattr(self, role)]
        named = [getattr(self, other) for other in USUAL_HEADINGS]
        taken = {heading_key(heading) for heading in [*named, *self.ignore] if heading}
        return [heading for heading in USUAL_HEADINGS[role] if heading_key(heading) not in taken]

    def _check_spare(self, table: ListTable, doubtful: list[int]) -> None:
        if not doubtful:
            return
        titles = [_title(table, place) for place in doubtful]
        counts = [
            f"`{_title(table, place)}` ({len(set(table.columns[place])):,} values)" for place in doubtful
        ]
        ignore = json.dumps([*self.ignore, *titles], ensure_ascii=False)
        raise AugworthError(
            f"{table.name}: {listed(counts)} could be a group, a split or a fold, and is not used. Files of one "
            "patient, speaker or site on both sides of a split make scores too high. In the dataset, use the "
            f"column, as in `columns: {{group: {titles[0]}}}` (or `split`, `fold`), "
            f"or set `columns: {{ignore: {ignore}}}`."
        )


def canonical_name(name: str) -> str:
    """The same for two spellings that a person would take for one class, or one group."""
    plain = "".join(c for c in unicodedata.normalize("NFKC", name) if c.isprintable() and not c.isspace())
    if re.fullmatch(r"\d+(\.0*)?", plain):
        return str(int(plain.partition(".")[0]))
    # As `numpy.savetxt` and spreadsheets may write whole numbers.
    if re.fullmatch(r"\d(\.\d+)?[eE]\+[01]\d", plain) and float(plain).is_integer():
        return str(int(float(plain)))
    # `A` and `a` are two classes of handwriting.
    return plain.casefold().removesuffix(".") if len(plain) > 1 else plain or name


def _title(table: ListTable, place: int) -> str:
    return table.headings[place] or f"column {place + 1}"


def _marks(cells: Sequence[str]) -> list[bool | None]:
    """Whether each cell is ticked. None for one that is neither 0, 1 nor empty."""
    known = {cell: TRUTH.get(canonical_name(cell)) for cell in set(cells)}
    return [known[cell] for cell in cells]


def _is_mostly_binary(cells: Sequence[str]) -> bool:
    marks = _marks([cell for cell in cells if cell])
    return marks.count(None) < len(marks) / 2


def _one_hot_labels(table: ListTable, places: list[int]) -> list[str]:
    """The labels of a list that has a column of 0 and 1 for each class."""
    marks = {place: _marks(table.columns[place]) for place in places}
    if len(marks) < 2:
        raise AugworthError(
            f"{table.name} needs a header row with {WANTED}. It has {listed(table.headings)}."
        )
    labels = []
    for row in range(len(table.lines)):
        marked = [table.headings[place] for place in marks if marks[place][row]]
        unclear = [f"`{table.columns[place][row]}`" for place in marks if marks[place][row] is None]
        if unclear or len(marked) != 1:
            problem = f"has {listed(unclear)} for 0 or 1" if unclear else f"marks {listed(marked) or 'none'}"
            raise AugworthError(
                f"{table.where(row)}: the list has a column per class, and this row {problem}. Give each file "
                "one class, or say under `columns` which column is the `label`, or which to `ignore`."
            )
        labels += marked
    return labels


def could_divide(cells: Sequence[str], used: dict[str, Sequence[str]]) -> bool:
    """Whether a column ties files together in a way that the columns in use do not."""
    counts = Counter(cells)
    repeats = any(count > 1 for cell, count in counts.items() if cell and cell.lower() not in NO_VALUE)
    is_measurement = sum(bool(_FRACTION.fullmatch(cell)) for cell in counts) > len(counts) / 2
    if len(counts) < 2 or not repeats or is_measurement:
        return False

    def pairs(role: str) -> int:
        return len(set(zip(cells, used[role], strict=True)))

    # It only says the label, the split or the fold again, or divides each group further.
    if any(role in used and pairs(role) == len(set(used[role])) for role in ("label", "split", "fold")):
        return False
    return not ("group" in used and pairs("group") == len(counts))
