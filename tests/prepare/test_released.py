"""Stores that version 0.1.1 made keep their names and bytes, so that their runs are not trained again."""

import pytest

from augworth.store.identity import digest
from tests.prepare import released, trees

# As that version gave them. Spectrograms differ in their last bits from one processor to another.
STORES = [
    (released.split_folders, {}, "ad7da7ecbf03", "1942401e02df"),
    (released.class_folders, {}, "1c1c15533597", "bdb5c0347184"),
    (released.grouped_list, {}, "3621dbdb562b", "abf0c2bc6de8"),
    (released.split_list, {"columns": {"ignore": "site"}}, "87a2834450e0", "d3e1f3fe2193"),
    (released.digits, {}, "73dc27f1c5cc", "d19993118fd0"),
    (released.sounds, {}, "67ec1c9d7dec", None),
    (released.cifar_to_download, {}, "e63c318dcc97", None),
]


@pytest.mark.parametrize(("tree", "new_keys", "name", "checksum"), STORES)
def test_a_store_keeps_its_name_and_bytes(tree, new_keys, name, checksum, survey, build, tmp_path):
    keys = tree(tmp_path / "data") | new_keys
    assert digest(survey(keys).spec) == name
    if checksum:
        assert released.store_checksum(build(keys).path) == checksum


def test_a_single_split_changes_only_where_it_parted_copies(build_all, tmp_path):
    keys = released.class_folders(tmp_path / "data")
    [before] = build_all(keys)
    tested, twin = sorted(before.sources())[:2]
    trees.write_files(tmp_path / "data", {twin: (tmp_path / "data" / tested).read_bytes()})
    assert build_all(keys)[0].sources() == before.sources()
    trained = next(source for source in before.sources("train") if source[0] == tested[0])
    trees.write_files(tmp_path / "data", {trained: (tmp_path / "data" / tested).read_bytes()})
    [after] = build_all(keys)
    assert (tested in after.sources()) == (trained in after.sources())
    assert not after.held_out.splits["test"].copy.any()
