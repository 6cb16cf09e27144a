"""Reading a table, as text with separators, a workbook, JSON or Parquet, into columns of text."""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

from augworth.errors import AugworthError
from augworth.prepare.listing.folders import portable_name
from augworth.text import listed

SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
# A title and notes may stand above the header.
HEADER_WITHIN = 100

Row = tuple[int, list[str]]
"""A line's number, and its cells."""
Reading = Callable[[], Iterator[Row]]
"""One way to cut a file into rows: by one separator, or one sheet."""


@dataclass(frozen=True)
class ListTable:
    """The rows below a header, by column."""

    name: str
    headings: list[str]
    lines: list[int]
    columns: list[Sequence[str]]

    def find(self, *headings: str) -> int | None:
        """The place of the first of these headings that the table has, however it is capitalised or spaced."""
        keys = [heading_key(heading) for heading in self.headings]
        for key in map(heading_key, headings):
            if keys.count(key) > 1:
                raise AugworthError(f"{self.name} has two columns named {key}. Keep one.")
            if key in keys:
                return keys.index(key)
        return None

    def filled(self, place: int, role: str) -> Sequence[str]:
        """The cells of a column that needs one value in every row."""
        for row, cell in enumerate(self.columns[place]):
            if not cell:
                raise AugworthError(f"{self.where(row)}: the {role} is empty. Fill it in, or delete the row.")
            if "\n" in cell or "\r" in cell:
                raise AugworthError(
                    f"{self.where(row)}: a cell spans lines. Check the quotation marks above."
                )
        return self.columns[place]

    def where(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"


def heading_key(heading: str) -> str:
    """The same for `File Name`, `file_name` and `FileName`."""
    return re.sub(r"[\s_-]", "", heading.casefold())


def read_table(content: bytes, name: str, header_fit: Callable[[list[str]], int], wanted: str) -> ListTable:
    """The table in a file whose `name` tells its format.

    The header is the first of the rows that `header_fit` rates highest. If it rates all 0, the error says
    that the file needs `wanted`.
    """
    readings = _readings(content, name)
    tops = [list(itertools.islice(reading(), HEADER_WITHIN)) for reading in readings]
    fits = [[header_fit(cells) for _, cells in top] for top in tops]
    best = max(itertools.chain(*fits), default=0)
    if not best:
        widest = max((cells for top in tops for _, cells in top), key=_filled_cells, default=[])
        found = listed([f"`{cell}`" for cell in widest if cell]) or "nothing"
        raise AugworthError(f"{name} needs a header row with {wanted}. It has {found}.")
    chosen, *others = (number for number, fit in enumerate(fits) if best in fit)
    if others and PurePath(name).suffix.lower() in WORKBOOKS:
        raise AugworthError(
            f"{name} has such a list on several sheets. Put them on one, with a `split` column if they are splits."
        )
    (_, headings), *rows = itertools.islice(readings[chosen](), fits[chosen].index(best), None)
    width = len(headings)
    for line, cells in rows:
        if any(cells[width:]):
            raise AugworthError(
                f"{name}, line {line}: more cells than headings. Quote cells with separators."
            )
    columns = [[cells[place] if place < len(cells) else "" for _, cells in rows] for place in range(width)]
    return ListTable(name, headings, [line for line, _ in rows], list(columns))


def read_columns(content: bytes, name: str, headings: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each row's cells under these headings, for a published list whose headings are known."""

    def fit(cells: list[str]) -> int:
        return set(map(heading_key, headings)) <= set(map(heading_key, cells))

    table = read_table(content, name, fit, listed([f"`{heading}`" for heading in headings]))
    keys = [heading_key(heading) for heading in table.headings]
    return zip(*(table.columns[keys.index(heading_key(heading))] for heading in headings), strict=True)


def as_text(content: bytes, name: str) -> str:
    import chardet

    encoding = chardet.detect(content, max_bytes=len(content) + 1, prefer_superset=True)["encoding"]
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeError:
        raise AugworthError(f'{name} is not text. Save it as "CSV UTF-8" or as .xlsx.') from None


def _readings(content: bytes, name: str) -> list[Reading]:
    suffix = PurePath(name).suffix.lower()
    if suffix in WORKBOOKS:
        return [partial(_tidy_rows, sheet, 1) for sheet in _sheets(content, name)]
    if suffix == ".parquet":
        return [partial(_record_rows, _parquet_records(content, name))]
    text = as_text(content, name)
    if suffix in (*JSON_LINES, ".json"):
        return [partial(_record_rows, _json_records(text, name))]
    return [partial(_text_rows, text, separator, name) for separator in SEPARATORS]


def _text_rows(text: str, separator: str, name: str) -> Iterator[Row]:
    # Only a quotation mark that is never closed takes this last line into a cell.
    sentinel = "\N{OBJECT REPLACEMENT CHARACTER}"
    stream = io.StringIO(f"{text}\n{sentinel}", newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    line = 0
    try:
        for row in reader:
            cells = [portable_name(cell.strip()) for cell in row]
            if len(cells) > 1 and cells[-1].endswith(sentinel):
                raise csv.Error("a quoted cell never ends")
            line = reader.line_num
            if any(cells) and cells != [sentinel]:
                yield line, cells
    except csv.Error as error:
        raise AugworthError(f"{name}, line {line + 1}: {error}. Check its quotation marks.") from None


def _sheets(content: bytes, name: str) -> list[list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [book.get_sheet_by_name(sheet, load_merged_cells=False) for sheet in book.sheet_names]
        return [sheet.to_python(skip_empty_area=False) for sheet in sheets]
    except CalamineError as error:
        raise AugworthError(
            f"{name} does not open as a workbook ({error}). Save it again as .xlsx."
        ) from None


def _parquet_records(content: bytes, name: str) -> dict[int, dict[str, Any]]:
    import pyarrow.parquet

    try:
        return dict(enumerate(pyarrow.parquet.read_table(io.BytesIO(content)).to_pylist(), 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise AugworthError(f"{name} does not open as Parquet ({error}). Save it again.") from None


def _json_records(text: str, name: str) -> dict[int, dict[str, Any]]:
    """By line: one object on each, or else one array of objects."""
    is_array = text.lstrip().startswith("[")
    records = {}
    for line, piece in enumerate([text] if is_array else re.split(r"\r\n?|\n", text), 1):
        try:
            if piece.strip():
                records[line] = json.loads(piece)
        except json.JSONDecodeError as error:
            raise AugworthError(
                f"{name}, line {line + error.lineno - 1}: not JSON ({error.msg}). "
                "It needs an object on each line, or one array of objects."
            ) from None
    if is_array:
        records = dict(enumerate(records[1], 1))
    for line, record in records.items():
        if not isinstance(record, dict):
            raise AugworthError(
                f'{name}, line {line}: not an object such as {{"path": "1.png", "label": "cat"}}.'
            )
    return records


def _record_rows(records: dict[int, dict[str, Any]]) -> Iterator[Row]:
    keys = list(dict.fromkeys(itertools.chain.from_iterable(records.values())))
    yield 0, [_cell_text(key) for key in keys]
    for line, record in records.items():
        yield from _tidy_rows([[record.get(key) for key in keys]], line)


def _tidy_rows(rows: list[list[Any]], first_line: int) -> Iterator[Row]:
    for line, row in enumerate(rows, first_line):
        cells = [_cell_text(value) for value in row]
        if any(cells):
            yield line, cells


def _cell_text(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    # Workbooks hold every number as a float.
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else portable_name(str(value).strip())


def _filled_cells(cells: list[str]) -> int:
    return sum(map(bool, cells))
