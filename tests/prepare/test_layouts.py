"""A user's own folders and label lists."""

import os
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample
from augworth.prepare.splits.assign import hold_out
from tests.prepare import trees
from tests.prepare.stores import dataset, read

FILES = ["a 1.png", "sub/b.png", "é.png", "d.png"]
CLEAN = "path,label,split\na 1.png,cat,train\nsub/b.png,dog,train\né.png,cat,test\nd.png,dog,test\n"


@pytest.fixture
def folder(tmp_path):
    return lambda names, **keys: trees.image_folder(tmp_path / "data", names) | keys


@pytest.fixture
def listed(folder, tmp_path):
    def write(text, names=FILES, encoding="utf-8"):
        keys = folder(names, labels="labels.csv")
        (tmp_path / "data/labels.csv").write_bytes(text.encode(encoding))
        return keys

    return write


def test_everyday_folders_just_work(folder, build, tmp_path):
    decomposed = unicodedata.normalize("NFD", "Train/café/x y.PNG")
    keys = folder([decomposed, "Train/license/deep/er/1.JPEG", "TEST/café/2", "../elsewhere/3.png"])
    clutter = [".DS_Store", "README.md", "Train/README", "Train/license/Thumbs.db", "Train/license/._1.png"]
    clutter += ["Train/.ipynb_checkpoints/1.png", "Train/__MACOSX/1.png", "TEST/café/notes.TXT"]
    root = trees.write_files(tmp_path / "data", dict.fromkeys(clutter, b"?"))
    (root / "TEST/license").symlink_to(tmp_path / "elsewhere")
    (root / "Train/license/deep/loop").symlink_to(root / "Train")
    store = build(keys)
    train = {"Train/café/x y.PNG": "café", "Train/license/deep/er/1.JPEG": "license"}
    assert read(store, "train").by_source() == train
    assert read(store, "test").by_source() == {"TEST/café/2": "café", "TEST/license/3.png": "license"}


def test_a_name_that_is_not_utf8_is_kept(folder, build):
    try:
        keys = folder([os.fsdecode(b"train/a/caf\xe9.png"), "train/b/2.png", "test/b/1.png"])
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert sorted(read(build(keys), "train").sources) == ["train/a/caf\\xe9.png", "train/b/2.png"]


def test_a_class_missing_from_a_split_shifts_no_label(folder, build, capsys):
    store = build(folder(["train/2/a.png", "train/10/b.png", "test/1/c.png", "test/10/d.png"]))
    assert store.attributes.facts.classes == ["1", "2", "10"]
    assert (sorted(store.labels("train")), sorted(store.labels("test"))) == ([1, 2], [0, 2])
    assert "without a training sample: 1" in capsys.readouterr().err


def test_val_is_the_test_split_unless_there_is_one(folder, build):
    names = ["train/a/1.png", "train/b/2.png", "Validation/a/3.png"]
    assert read(build(folder(names)), "test").sources == names[2:]
    both = build(folder([*names, "test/b/4.png"]))
    assert (read(both, "val").sources, read(both, "test").sources) == (names[2:], ["test/b/4.png"])


def test_class_folders_are_split_by_seed_and_class(folder, build):
    keys = folder(
        [f"{label}/{n}.png" for label, count in {"a": 20, "b": 10, "c": 2}.items() for n in range(count)],
        test_fraction=0.2,
    )
    first, again, other = (read(build(keys | {"split_seed": seed}), "test") for seed in (0, 0, 1))
    assert Counter(first.classes) == Counter(other.classes) == {"a": 4, "b": 2, "c": 1}
    assert first.sources == again.sources != other.sources


def test_a_class_may_be_called_train(folder, build):
    store = build(folder([f"{label}/{n}.png" for label in ("bus", "train") for n in "12"]))
    assert store.attributes.facts.classes == ["bus", "train"]


def splits_of(keys):
    return {sample.source: sample.split for sample in dataset(keys).checked_listing().samples}


@pytest.mark.parametrize(("train", "test"), [("seg_train", "seg_test"), ("Training Set", "Validation Set")])
def test_split_folders_may_share_a_word(train, test, folder):
    expected = {f"{train}/a/1.png": "train", f"{train}/b/2.png": "train", f"{test}/a/3.png": "test"}
    assert splits_of(folder(list(expected))) == expected


@pytest.mark.parametrize(
    ("names", "keys", "classes"),
    [
        (["a/1", "b/2", "_background_noise_/3"], {}, ["a", "b"]),
        (["a/1", "b/2", "test/3"], {"classes": ["a", "b"]}, ["a", "b"]),
        (["a/1", "b/2", "test/3"], {"classes": ["a", "test"]}, ["a", "test"]),
        (["valid/1", "invalid/2"], {}, ["invalid", "valid"]),
        (["train/a/1", "train/_silence_/2", "test/_silence_/3"], {}, ["_silence_", "a"]),
        (["a/images/1", "a/images/2", "b/images/3", "metadata.jsonl", "a/list.parquet"], {}, ["a", "b"]),
    ],
)
def test_which_folders_are_classes(names, keys, classes, folder):
    assert sorted({sample.label for sample in dataset(folder(names, **keys)).listing().samples}) == classes


def test_split_lists_beside_class_folders_are_followed(folder, tmp_path):
    keys = folder([f"{label}/{n}.png" for label in "ab" for n in "123"])
    lists = {"testing_list.txt": b"a/1.png\r\nb/1.png\r\ngone/1.png\r\n", "val.txt": b"a/2 0\n"}
    trees.write_files(tmp_path / "data", lists)
    held_out = {"a/1.png": "test", "b/1.png": "test", "a/2.png": "val"}
    assert splits_of(keys) == held_out | dict.fromkeys(["a/3.png", "b/2.png", "b/3.png"], "train")
    trees.write_files(tmp_path / "data", {"train.txt": b"a/3.png\nb/3.png"})
    assert splits_of(keys) == held_out | dict.fromkeys(["a/3.png", "b/3.png"], "train")


def test_subfolders_are_groups_across_classes_or_nothing(folder):
    groups = {"a/scans/Ann/1.png": "ann", "a/scans/Ann/day 2/2.png": "ann", "b/scans/ann/3.png": "ann"}
    groups["b/scans/bo/4.png"] = "bo"
    keys = folder([*groups, "b/scans/5.png"])
    assert dataset(keys | {"subfolders": "group"}).listing().groups == groups
    assert dataset(keys | {"subfolders": "ignore"}).listing().groups == {}


def test_a_count_of_classes_extends_a_smaller_one(folder):
    keys = folder([f"class{n}/{m}.png" for n in range(8) for m in "12"])
    few, more = (
        {sample.label for sample in dataset(keys | {"classes": n}).listing().samples} for n in (3, 5)
    )
    assert (len(few), len(more), few < more) == (3, 5, True)


@pytest.mark.parametrize(
    ("names", "keys", "message"),
    [
        (["1.png", "a/2.png", "b/3.png"], {}, "outside any class folder: .*1.png"),
        (["train/a/1.png", "train/b/2.png", "test/3.png"], {}, "outside any class folder: .*3.png"),
        (["birds/a/1.png", "birds/b/2.png"], {}, "one folder further down"),
        (["train/a/1.png", "train/b/2.png", "eval/a/3.png"], {}, "eval beside its train folder"),
        (["test/a/1.png", "test/b/2.png"], {}, "no train folder"),
        (["cat/1.png", "dog/2.png", "test/3.png"], {}, r'is test a class.*`classes: \["cat", "dog"\]`'),
        (["cat/1.png", "dog/2.png", "Test_Images/3.png"], {}, "is Test_Images a class"),
        (["cat/1.png", "dog/2.png", "_silence_/3.png", "unlabeled/4.png"], {}, "_silence_ and unlabeled a"),
        (["train/a/1.png", "train/b/2.png", "test/unknown/3.png"], {}, "no class of the test split"),
        (["train/a/1.png", "train/b/2.png", "val/a/3.png", "test/x/4.png"], {}, "no class of the test"),
        (["train/a/1.png", "train/b/2.png", "val/a/3", "val/x/4", "val/x/5"], {}, "most of the val split"),
        (["train/a/1.png", "train/b/2.png", "test/a/3.png"], {"folds": 3}, "cannot have folds too"),
        (["a/ann/1.png", "a/ann/2.png", "a/bo/3.png", "b/4.png"], {}, "ann and bo.*subfolders: group"),
        (["a/1.png", "b/2.png"], {"subfolders": "group"}, "no folders below"),
        (["train/a/p/1", "train/b/q/2", "test/a/p/3"], {"subfolders": "group"}, "`p` is in both"),
        (["train/a/1.png", "val/a/2.png", "valid/b/3.png"], {}, "both the val split"),
        (["train/Cat/1.png", "train/dog/2.png", "test/cat/3.png"], {}, "`Cat` and `cat`"),
        (["cat/train/1.png", "cat/test/2.png", "dog/train/3.png"], {}, "inside its class folders"),
        (["a/1.png", "b/2.png"], {}, "at least two samples"),
        (["a/1.png", "b/2.png"], {"classes": ["a", "c"]}, "names c"),
        (["a/1.png", "b/2.png"], {"classes": 3}, "has only 2"),
        (["a/1.png", "b/2.png"], {"labels": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_wrong_layout_stops_the_survey(names, keys, message, folder, survey):
    with pytest.raises(AugworthError, match=message):
        survey(folder(names, **keys))


def test_a_label_list_labels_and_splits(listed, build):
    store = build(listed(CLEAN, [unicodedata.normalize("NFD", name) for name in [*FILES, "unlisted.png"]]))
    assert read(store, "train").by_source() == {"a 1.png": "cat", "sub/b.png": "dog"}
    assert read(store, "test").by_source() == {"é.png": "cat", "d.png": "dog"}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n;;\r\n"),
        CLEAN.replace(",", "\t").strip(),
        CLEAN.replace("path,label,split", "File Name, Label, SPLIT").replace("train", " Train "),
        "My birds,,\n\n" + CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("sub/b.png", '".\\sub\\b.png"').replace("test", "val"),
    ],
)
def test_a_spreadsheets_list_is_the_same_data(text, listed, survey):
    assert survey(listed(text)).spec == survey(listed(CLEAN)).spec


def test_a_changed_label_is_other_data(listed, survey):
    assert survey(listed(CLEAN.replace("d.png,dog", "d.png,cat"))).spec != survey(listed(CLEAN)).spec


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("label", "species"), "header row with `path` and `label`"),
        (CLEAN.replace("split", "label"), "two columns named label"),
        (CLEAN.replace("dog,test", ",test"), "line 5: the label is empty"),
        (CLEAN.replace("dog,test", "dog,later"), "line 5: the split `later`"),
        (CLEAN.replace("dog,test", "dog,big,test"), "line 5: more cells"),
        (CLEAN.replace("cat,train", '"cat,train'), "quotation marks"),
        (CLEAN.replace("dog,test", "Dog,test"), "`Dog` and `dog`"),
        (CLEAN.replace("cat,test", "1.0,test").replace("cat", "1"), "`1.0` and `1`"),
        (CLEAN.replace("dog,test", "ｄｏｇ.,test"), "`dog` and `ｄｏｇ.`"),
        (CLEAN.replace("dog,test", "#N/A,test"), "the label `#N/A`"),
        (CLEAN.replace("d.png", "./sub/b.png"), "line 5: sub/b.png is also on line 3"),
        (CLEAN.replace("d.png", "e"), "not in .*: e\\."),
        (CLEAN.replace("train", "test"), "no training samples"),
        (
            "path,label,split,group\na 1.png,cat,train,Ann\né.png,dog,train,Bo\nd.png,dog,test,ann\n",
            "`ann` is in both",
        ),
        ("path,label\n", "lists no files"),
    ],
)
def test_a_wrong_list_stops_the_survey(text, message, listed, survey):
    with pytest.raises(AugworthError, match=message):
        survey(listed(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_a_list_in_another_encoding_is_the_same_data(encoding, listed, survey):
    assert survey(listed(CLEAN, encoding=encoding)).spec == survey(listed(CLEAN)).spec


def test_a_listed_group_is_held_out_whole(listed, build):
    rows = [f"{n}.png,{'ab'[n % 2]},patient {n // 4}" for n in range(20)]
    store = build(listed("\n".join(["path,label,group", *rows]), [f"{n}.png" for n in range(20)]))
    numbers = [int(source.removesuffix(".png")) for source in read(store, "test").sources]
    assert (len(numbers), len({n // 4 for n in numbers})) == (4, 1)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 7)), max_size=60), st.integers(0, 9))
def test_a_split_never_parts_a_group_or_empties_a_class(members, seed):
    members = [*members, ("a", 8), ("a", 9)]
    samples = [Sample("train", label, str(n), group) for n, (label, group) in enumerate(members)]
    split = hold_out(samples, 0.3, seed, {sample.source: f"g{sample.location}" for sample in samples})
    train, test = ([sample for sample in split if sample.split == name] for name in ("train", "test"))
    assert test
    assert not {sample.location for sample in train} & {sample.location for sample in test}
    assert {sample.label for sample in train} == {sample.label for sample in samples}
