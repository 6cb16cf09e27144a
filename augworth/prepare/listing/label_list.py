"""A CSV or TSV that gives each file a label and, optionally, a split and a group."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample
from augworth.prepare.listing.folders import SPLIT_NAMES, portable_name, walk
from augworth.text import listed

COLUMNS = {
    "path": ("path", "file", "filename", "file_name", "filepath", "file_path"),
    "label": ("label", "class"),
    "split": ("split",),
    "group": ("group",),
}

NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "?")


def canonical_name(name: str) -> str:
    """The same for two spellings that a person would take for one class, or one group."""
    plain = "".join(c for c in unicodedata.normalize("NFKC", name) if c.isprintable() and not c.isspace())
    if re.fullmatch(r"\d+(\.0*)?", plain):
        return str(int(plain.partition(".")[0]))
    # `A` and `a` are two classes of handwriting.
    return plain.casefold().removesuffix(".") if len(plain) > 1 else plain or name


def read_table(
    content: bytes, name: str, columns: Mapping[str, tuple[str, ...]], required: tuple[str, ...]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and cells. `columns` maps a column to its headings, the preferred one first."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise AugworthError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    for delimiter in ",;\t":
        rows = _rows(text, delimiter, name)
        # The header is the first row with the required headings: a title may stand above it.
        for _, cells in rows:
            headings = [cell.lower().replace(" ", "_") for cell in cells]
            chosen = {key: next((n for n in names if n in headings), None) for key, names in columns.items()}
            if all(chosen[key] for key in required):
                places = {key: headings.index(heading) for key, heading in chosen.items() if heading}
                if twice := [
                    heading for heading in chosen.values() if heading and headings.count(heading) > 1
                ]:
                    raise AugworthError(f"{name} has two columns named {twice[0]}. Keep one.")
                return _records(rows, name, places, len(cells))
    wanted = " and ".join(f"`{columns[key][0]}`" for key in required)
    raise AugworthError(f"{name} needs a header row with {wanted}, separated by commas, semicolons or tabs.")


def listed_samples(root: Path, file: Path) -> tuple[list[Sample], dict[str, str]]:
    """The samples, all `train` if the list names no splits, and the group of each source."""
    lines: dict[str, int] = {}
    samples, groups = [], {}
    for line, row in read_table(file.read_bytes(), str(file), COLUMNS, ("path", "label")):
        where = f"{file}, line {line}"
        if empty := [column for column, cell in row.items() if not cell]:
            raise AugworthError(f"{where}: the {empty[0]} is empty. Fill it in, or delete the row.")
        split = SPLIT_NAMES.get(row.get("split", "train").lower())
        if split is None:
            raise AugworthError(f"{where}: the split `{row['split']}` is not train, val or test.")
        written = row["path"].replace("\\", "/")
        source = Path(os.path.relpath(root / written, root)).as_posix()
        if lines.setdefault(source, line) != line:
            raise AugworthError(f"{where}: {source} is also on line {lines[source]}. List each file once.")
        samples.append(Sample(split, row["label"], source, str(root / written)))
        if "group" in row:
            groups[source] = canonical_name(row["group"])
    if not samples:
        raise AugworthError(f"{file} lists no files.")
    _check_groups(file, samples, groups)
    return _located(root, file, samples), groups


def _rows(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [portable_name(cell.strip()) for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise AugworthError(f"{name}, line {reader.line_num}: {error}. Check its quotation marks.") from None


def _records(
    rows: Iterator[tuple[int, list[str]]], name: str, places: dict[str, int], width: int
) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in rows:
        if any(cells[width:]):
            raise AugworthError(
                f"{name}, line {line}: more cells than headings. Quote cells with separators."
            )
        record = {key: cells[place] if place < len(cells) else "" for key, place in places.items()}
        if any("\n" in cell or "\r" in cell for cell in record.values()):
            raise AugworthError(f"{name}, line {line}: a cell spans lines. Check the quotation marks above.")
        yield line, record


def _check_groups(file: Path, samples: list[Sample], groups: dict[str, str]) -> None:
    splits: dict[str, str] = {}
    for sample in samples:
        group = groups.get(sample.source)
        if group and splits.setdefault(group, sample.split) != sample.split:
            raise AugworthError(
                f"{file}: group `{group}` is in both {splits[group]} and {sample.split}. "
                "Keep each group in one split, or delete the split column to have them split for you."
            )


def _located(root: Path, file: Path, samples: list[Sample]) -> list[Sample]:
    absent = {sample.source for sample in samples if not os.path.lexists(sample.location)}
    if not absent:
        return samples
    # On disk an accent may be decomposed.
    found = {name: path for name, path in walk(root) if name in absent}
    if lost := sorted(absent - set(found)):
        raise AugworthError(
            f"{file} lists files that are not in {root}: {listed(lost)}. "
            "Paths start at the dataset's `path` and include the extension."
        )
    return [sample._replace(location=found.get(sample.source, sample.location)) for sample in samples]
