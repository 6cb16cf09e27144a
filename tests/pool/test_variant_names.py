"""Which sample a ready-made file belongs to."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample
from augworth.prepare.variants.matching import VariantKeys, match_files
from augworth.prepare.variants.names import NamePattern

UUID = "0a8e4c1d-77b2-4f10-9d3e-5c6b7a8f9e01"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples_of(sources):
    splits = ["test" if source.startswith("test/") else "train" for source in sources]
    return [Sample(split, s.split("/")[-2], s, f"data/{s}") for split, s in zip(splits, sources, strict=True)]


def match(sources, files, **keys):
    """Each source's files, and those left over."""
    keys = VariantKeys.parse({"path": "made"} | keys)
    for name in files:
        (keys.root / name).parent.mkdir(parents=True, exist_ok=True)
        (keys.root / name).touch()
    samples = samples_of(sources)
    found = match_files(keys, samples, {sample.source for sample in samples if sample.split == "train"})
    return {source: [name for name, _ in each] for source, each in found.tied.items()}, found.unmatched


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (
            "{stem}_jpg.rf.*",
            {
                "hen/IMG (1).jpg": ["train/hen/IMG-1-_jpg.rf.0a1b.jpg"],
                "hen/a.b.JPG": ["valid/hen/a-b_JPG.rf.77.jpg"],
                "owl/7.jpg": ["train/owl/7_jpg.rf.a9.jpg", "train/owl/7_jpg.rf.b1.jpg"],
                "hen/7.jpg": ["train/hen/7_jpg.rf.a9.jpg"],
            },
        ),
        (
            "{class}_original_{name}_*",
            {
                "hen/1.jpg": [f"hen_original_1.jpg_{UUID}.jpg"],
                "hen/1.png": [f"hen_original_1.png_{UUID}.png"],
                "barn_owl/1.jpg": [f"barn_owl_original_1.jpg_{UUID}.jpg"],
                "owl/1.jpg": [f"owl_original_1.jpg_{UUID}.jpg"],
            },
        ),
        ("_{index}_*", {"hen/b.jpg": ["_0_4471.png"], "owl/a.jpg": ["_1_0.png", "_1_93.png"]}),
        (
            "{stem}_*",
            {
                "hen/img_1.png": ["img_1_0.png", "img_1_2.png", "img_1_10.png"],
                "hen/img_1_2.png": ["img_1_2_0.png"],
                "owl/img_10.png": ["img_10_0.png"],
            },
        ),
        ("*{stem}*", {"hen/1.png": ["aug1.png"], "owl/11.png": ["aug11b.png"]}),
        ("{stem}/*", {"0/1.png": ["1/a.png"], "1/0.png": ["0/a.png", "0/b.png"]}),
        ("*/{stem}", {"0/a.png": ["0/a.jpg", "1/a.jpg"], "1/b.png": ["0/b.jpg"]}),
        ("[new] {stem}", {"hen/[1].png": ["[new] [1].png"], "owl/é.png": ["[new] é.png"]}),
        (
            "{stem}_aug",
            {"train/hen/1.png": ["train/hen/1_aug.png"], "test/hen/1.png": ["test/hen/1_aug.png"]},
        ),
    ],
)
def test_names_as_tools_write_them(pattern, expected):
    files = [name for names in expected.values() for name in names]
    assert match(list(expected), files, match=pattern) == (expected, [])


def test_a_file_is_never_given_to_a_namesake_of_a_sample_that_is_absent():
    files = ["hen/1_a.png", "hen/12_a.png", "owl/1_a.png", "tit/2_a.png", "hen/notes.txt"]
    tied, unmatched = match(["hen/1.png", "owl/2.png"], files, match="{stem}*")
    assert (tied, unmatched) == (
        {"hen/1.png": ["hen/1_a.png"]},
        ["hen/12_a.png", "owl/1_a.png", "tit/2_a.png"],
    )


@given(st.lists(st.text("ab1_", min_size=1, max_size=5), min_size=1, max_size=8, unique=True))
def test_stems_within_one_another_are_told_apart(stems):
    samples = samples_of([f"hen/{stem}.png" for stem in stems])
    pattern = NamePattern("{stem}_*", samples)
    assert [pattern.candidates(f"{stem}_v7.png") for stem in stems] == [[sample] for sample in samples]


@pytest.mark.parametrize(
    ("sources", "files", "keys", "message"),
    [
        (
            ["hen/1.png", "owl/1.png"],
            ["1_a.png"],
            {"match": "{stem}_*"},
            "1_a.png to hen/1.png and owl/1.png",
        ),
        (["train/hen/1.png", "test/hen/1.png"], ["hen/1_a.png"], {"match": "{stem}_*"}, "several samples"),
        (["hen/a.png", "hen/a_1.png"], ["a_1.png"], {"match": "{stem}*"}, "several samples"),
        (
            ["hen/1.png", "hen/1_a.png"],
            ["hen/1.png", "hen/1_a.png"],
            {"path": "data", "match": "{stem}*"},
            "Move",
        ),
        (
            ["hen/1.png", "new/2.png"],
            ["2.png"],
            {"path": "data/new", "match": "class"},
            "dataset's own samples",
        ),
        (
            ["hen/1.png"],
            ["1.aug.png"],
            {"match": "{stem}_*"},
            "It has 1.aug.png, and the dataset has hen/1.png",
        ),
        (["hen/1.png"], [], {"match": "class"}, "made is not a folder"),
        (["hen/1.png"], ["a.png"], {"list": "none.csv"}, "Correct `list`"),
    ],
)
def test_doubtful_ties_are_refused(sources, files, keys, message):
    with pytest.raises(AugworthError, match=re.escape(message)):
        match(sources, files, **keys)


@pytest.mark.parametrize(
    "keys",
    [{}, {"match": "*"}, {"match": "{steam}*"}, {"match": "{stem}{name}"}, {"match": "class", "list": "a"}],
)
def test_keys_that_tie_nothing_are_refused(keys):
    with pytest.raises(ValueError, match="match"):
        VariantKeys.parse({"path": "made"} | keys)


def test_originals_may_lie_among_their_variants():
    files = ["hen/1.png", "hen/1_a.png"]
    assert match(files[:1], files, path="data", match="{stem}*") == ({"hen/1.png": ["hen/1_a.png"]}, [])


def test_a_list_gives_sources_in_any_spelling_and_the_order():
    rows = ["b.png;hen/0017.png", "a.png;17", "c;C:\\photos\\owl\\x.png", "hen/d.png;x", "e.png;gone.png"]
    Path("list.csv").write_text("\r\n".join(["Made in May", "", "Variant;Original", *rows]), "utf-8-sig")
    files = ["a.png", "b.png", "c.png", "hen/d.png", "e.png", "unlisted.png"]
    tied, unmatched = match(["hen/0017.png", "hen/x.png", "owl/x.png"], files, list="list.csv")
    assert tied == {"hen/0017.png": ["b.png", "a.png"], "owl/x.png": ["c.png"], "hen/x.png": ["hen/d.png"]}
    assert unmatched == ["e.png", "unlisted.png"]
    Path("list.csv").write_text("variant,source\na.png,hen/x.png\na.png,owl/x.png")
    with pytest.raises(AugworthError, match=r"line 3: a\.png is also on line 2"):
        match(["hen/x.png", "owl/x.png"], files, list="list.csv")


@pytest.mark.parametrize(("pattern", "name"), [("class", "{}/{}.png"), ("{class}_*", "{}_{}.png")])
def test_a_classs_files_go_round_its_training_samples(pattern, name):
    sources = ["train/hen/a.png", "train/hen/b.png", "train/owl/c.png", "test/hen/d.png"]
    strays = [f"test/{name.format('hen', 0)}", name.format("tit", 0)]
    tied, unmatched = match(sources, [*strays, *(name.format("hen", n) for n in (1, 2, 10))], match=pattern)
    assert sorted(tied) == sources[:2]
    assert sorted(tied.values()) == [[name.format("hen", n) for n in numbers] for numbers in ((1, 10), (2,))]
    assert unmatched == strays
