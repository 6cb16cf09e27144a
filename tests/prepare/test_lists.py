"""Label lists in the formats, and with the headings and paths, that people have."""

import csv
import io
import json

import openpyxl
import pyarrow
import pytest
from pyarrow.parquet import write_table

from augworth.errors import AugworthError
from tests.prepare import trees
from tests.prepare.stores import dataset

LABELS = {f"{n}.png": ("café", "thé")[n % 2] for n in range(12)}
ROWS = [["path", "label"], *map(list, LABELS.items())]


def text(rows, encoding="utf-8", separator=","):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(rows)
    return file.getvalue().encode(encoding)


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def json_lines(rows):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records(rows)).encode()


def parquet(rows):
    file = io.BytesIO()
    write_table(pyarrow.Table.from_pylist(records(rows)), file)
    return file.getvalue()


def with_column(heading, cell, rows=ROWS):
    return [[*rows[0], heading], *([*row, cell(n)] for n, row in enumerate(rows[1:]))]


@pytest.fixture
def listing(tmp_path, monkeypatch):
    """Write the lists and empty files, with the folder above the data as the working folder."""
    monkeypatch.chdir(tmp_path)

    def read(lists, files=LABELS, **keys):
        trees.write_files(tmp_path / "data", dict.fromkeys(files, b"") | lists)
        source = dataset(
            {"type": "image_folder", "path": "data", "size": 8, "labels": next(iter(lists))} | keys
        )
        source.require_data()
        return source.checked_listing()

    return read


def labels(found):
    return {sample.source: sample.label for sample in found.samples}


def splits(found):
    return {sample.source: sample.split for sample in found.samples}


FORMATS = {
    "excel.csv": text(ROWS, "cp1252", ";"),
    "excel utf-8.csv": b"\xef\xbb\xbfsep=;\r\n" + text(ROWS, separator=";"),
    "unicode.txt": text(ROWS, "utf-16", "\t"),
    "mac.csv": text(ROWS).replace(b"\r\n", b"\r"),
    "pandas.csv": text([[n - 1 if n else "", *row] for n, row in enumerate(ROWS)]),
    "book.xlsx": workbook([["Notes"]], [["Drinks"], [], *([None, *row] for row in ROWS)]),
    "metadata.jsonl": json_lines(ROWS),
    "array.json": json.dumps(records(ROWS), indent=1).encode(),
    "metadata.parquet": parquet(ROWS),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_labels(name, listing):
    assert labels(listing({name: FORMATS[name]})) == LABELS


@pytest.mark.parametrize(("name", "write"), [("list.xlsx", workbook), ("list.jsonl", json_lines)])
def test_numbers_read_as_they_were_typed(name, write, listing):
    found = listing({name: write([["id", "target"], [7, 1.0], [12, 0]])}, ["0007.jpg", "0012.jpg"])
    assert labels(found) == {"0007.jpg": "1", "0012.jpg": "0"}


def test_whole_numbers_may_be_written_as_floats(listing):
    found = listing({"list.csv": b"id,a,b,group\n10.0,1.0,0.0,1E+01\n0.0,0e+00,1.000e+00,10\n"})
    assert (labels(found), set(found.groups.values())) == ({"10.png": "a", "0.png": "b"}, {"10"})


def test_text_stays_text(listing):
    found = listing({"list.csv": b"id,label\n007,01\n1e3,None\n"}, ["007.png", "7.png", "1e3.png"])
    assert labels(found) == {"007.png": "01", "1e3.png": "None"}


@pytest.mark.parametrize(
    ("headings", "columns"),
    [
        (["image", "category"], None),
        (["image_id", "target"], None),
        (["ImageName", "Class Name"], None),
        (["scan", "diagnosis"], {"path": "scan", "label": "Diagnosis"}),
        (["label", "path"], {"path": "label", "label": "path"}),
    ],
)
def test_headings_are_usual_or_named(headings, columns, listing):
    assert labels(listing({"list.csv": text([headings, *ROWS[1:]])}, columns=columns)) == LABELS


@pytest.mark.parametrize(
    ("written", "folder"),
    [("{}", ""), ("{}", "images/"), ("{}.png", "part 1/"), ("images/{}", "images/"), ("data/{}.png", "")],
)
def test_a_file_is_found_by_its_id(written, folder, listing):
    rows = [ROWS[0], *([written.format(n), label] for n, label in enumerate(LABELS.values()))]
    expected = {folder + name: label for name, label in LABELS.items()}
    assert labels(listing({"list.csv": text(rows)}, [*expected, f"{folder}0.xml"])) == expected


def test_an_id_of_two_files_is_not_guessed(listing):
    with pytest.raises(AugworthError, match=r"`1`, which could be images/1\.png and masks/1\.png"):
        listing({"list.csv": b"id,label\n1,a\n2,b\n"}, ["images/1.png", "masks/1.png", "images/2.png"])


def test_a_missing_file_is_not_replaced_by_its_namesake(listing):
    with pytest.raises(AugworthError, match=r"not in data: 2\.png"):
        listing({"list.csv": b"id,label\n1.png,a\n2.png,b\n"}, ["1.png", "masks/2.png"])


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("all/Train/x", "all/valid/x"), ("train_images", "test_images")]
)
def test_a_list_follows_the_split_folders_of_its_files(train, test, listing):
    expected = {
        f"{folder}/{n}.png": split for folder, split in [(train, "train"), (test, "test")] for n in "01"
    }
    rows = [["file_name", "label"], *([name, name[-5]] for name in expected)]
    assert splits(listing({"list.csv": text(rows)}, expected)) == expected


@pytest.mark.parametrize("names", [["train/1.png", "bus/2.png"], ["val/train/1.png", "val/bus/2.png"]])
def test_folders_that_divide_nothing_give_no_split(names, listing):
    found = listing({"list.csv": text([ROWS[0], *zip(names, ["train", "bus"], strict=True)])}, names)
    assert not found.has_held_out()


@pytest.mark.parametrize(
    "named",
    [
        "_classes.csv",
        "train/_classes.csv",
        {"train": "train/_classes.csv", "test": "data/valid/_classes.csv"},
    ],
)
def test_each_split_may_have_its_own_list(named, listing):
    lists = {"train/_classes.csv": b"filename, a, b\n1.jpg, 1, 0\n2.jpg, 0, 1\n"}
    lists["valid/_classes.csv"] = b"filename, b, a\n1.jpg, TRUE, FALSE\n"
    found = listing(lists, ["train/1.jpg", "train/2.jpg", "valid/1.jpg", "test/1.jpg"], labels=named)
    expected = [("train", "a", "train/1.jpg"), ("train", "b", "train/2.jpg"), ("test", "b", "valid/1.jpg")]
    assert [sample[:3] for sample in found.samples] == expected


def test_lists_that_are_not_read_are_mentioned(listing, capsys):
    listing({"train_labels.csv": text(ROWS), "test_labels.csv": b""})
    assert "`labels: {test: data/test_labels.csv, train: data/train_labels.csv}`" in capsys.readouterr().err


SUSPECTS = {
    "patient_id": lambda n: n // 4,
    "subset": lambda n: "dev" if n < 8 else "eval",
    "lesion": lambda n: max(n, 1),
    "is_valid": lambda n: "x" if n < 3 else "",
    "site": lambda n: f"{n % 2} {n // 6}",
}
HARMLESS = {
    "row": lambda n: n,
    "licence": lambda n: "CC0",
    "class_number": lambda n: n % 2,
    "seconds": lambda n: n // 2 + 0.25,
    "note": lambda n: f"odd one {n}\nsee above" if n < 2 else "",
}


@pytest.mark.parametrize("heading", SUSPECTS)
def test_a_column_that_could_divide_the_files_must_be_named(heading, listing):
    lists = {"list.csv": text(with_column(heading, SUSPECTS[heading]))}
    with pytest.raises(AugworthError, match=rf'group: {heading}.*ignore: \["{heading}"\]'):
        listing(lists)
    assert labels(listing(lists, columns={"ignore": [heading]})) == LABELS


@pytest.mark.parametrize("heading", HARMLESS)
def test_other_columns_need_no_word(heading, listing):
    assert labels(listing({"list.csv": text(with_column(heading, HARMLESS[heading]))})) == LABELS


def test_beside_a_group_only_a_coarser_column_matters(listing):
    rows = with_column("visit", lambda n: n // 2, with_column("Patient ID", lambda n: n // 4))
    found = listing({"list.csv": text(rows)}, columns={"group": "patient_id"})
    assert found.groups == {f"{n}.png": str(n // 4) for n in range(12)}
    with pytest.raises(AugworthError, match="`Patient ID`"):
        listing({"list.csv": text(rows)}, columns={"group": "visit"})


def test_the_folders_of_listed_files_could_be_groups(listing):
    rows = [[f"patient {n // 4}/{label}/{n}.png", label] for n, label in enumerate(LABELS.values())]
    arguments = {"list.csv": text([ROWS[0], *rows])}, [name for name, _ in rows]
    with pytest.raises(AugworthError, match="subfolders: group"):
        listing(*arguments)
    assert listing(*arguments, subfolders="group").groups == {name: f"patient{name[8]}" for name, _ in rows}


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.csv", b"id,a,b\n0,1,0\n1,1,1\n", {}, "line 3: the list has a column per class.*marks a and b"),
        ("a.csv", b"id,a,b\n0,1,0\n1,0,0\n", {}, "marks none"),
        ("a.csv", b"id,a,b\n0,1,0\n1,,1\n2,1,maybe\n", {}, "line 4: .*has `maybe` for 0 or 1"),
        ("a.csv", b"id,label,group\n0,a,7\n1,b,#REF!\n", {}, "line 3: `#REF!` is no group"),
        ("a.csv", b"id,breed\n0,pug\n", {}, "columns: .* It has id and breed"),
        ("a.csv", b"0.png;cat\n1.png;dog\n", {}, r"needs a header row.*It has `0\.png` and `cat`"),
        ("a.csv", b'id,label,note\n0,a,"open\n1,b,\n2,a,\n', {}, "line 2: a quoted cell never ends"),
        ("a.csv", text(ROWS), {"columns": {"group": "patient"}}, "no column `patient`, only path and label"),
        ("a.csv", workbook(ROWS), {}, "not text"),
        ("a.xlsx", text(ROWS), {}, "does not open as a workbook"),
        ("a.xlsx", workbook(ROWS, ROWS), {}, "several sheets"),
        ("a.jsonl", json_lines(ROWS) + b"\n{oops", {}, "line 13: not JSON"),
        ("a.jsonl", json_lines(ROWS) + b'\n{"path": "x"}', {}, "line 13: the label is empty"),
        ("a.jsonl", json_lines([["id", "labels"], [0, ["a"]], [1, ["a", "b"]]]), {}, "Give each file one"),
        ("a.json", b'["0.png"]', {}, "not an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_list_is_explained(name, content, keys, message, listing):
    with pytest.raises(AugworthError, match=message):
        listing({name: content}, **keys)
