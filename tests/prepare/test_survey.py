import os
import shutil
import subprocess
import sys

import pytest
from pydantic import ValidationError

from augworth.errors import AugworthError
from augworth.prepare import fingerprint
from augworth.prepare.sources import dataset_types
from tests.prepare import trees
from tests.prepare.stores import dataset

NAMES = [f"{split}/{label}/{n}.png" for split in ("train", "test") for label in "ab" for n in "12"]
LIGHT_SURVEY = """
import sys
from pathlib import Path
from augworth.prepare.sources import dataset_types

for name, kind in dataset_types().items():
    keys = {"path": "absent"} if name in ("cifar100", "dcase2020") else {}
    if name in ("circles", "moons", "digits") or keys:
        kind(**keys).describe(Path("cache"))
dataset_types()["image_folder"](path="data", size=8).describe(Path("cache"))
heavy = {"torch", "sklearn", "pandas", "dask", "PIL", "cv2", "scipy", "pooch", "pyarrow", "soundfile"}
print(sorted(heavy & set(sys.modules)))
"""


@pytest.fixture
def hashed(monkeypatch):
    """The files that were read. New files count as settled."""
    paths, hash_files = [], fingerprint._hash_files
    monkeypatch.setattr(fingerprint, "SETTLE_SECONDS", -1)
    monkeypatch.setattr(fingerprint, "_hash_files", lambda share: paths.extend(share) or hash_files(share))
    return paths


def test_every_type_is_found_and_describes_its_keys():
    types = dataset_types()
    assert set(types) == {
        *("circles", "moons", "digits", "cifar100", "imagenet", "dcase2020"),
        *("image_folder", "audio_folder", "arrays"),
    }
    assert all(field.description for kind in types.values() for field in kind.model_fields.values())


def test_a_survey_imports_nothing_heavy(tmp_path):
    trees.image_folder(tmp_path / "data", NAMES)
    result = subprocess.run(
        [sys.executable, "-c", LIGHT_SURVEY], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.strip() == "[]", result.stderr


def test_the_spec_follows_content_and_not_place(survey, tmp_path):
    keys = trees.image_folder(tmp_path / "data", NAMES)
    spec = survey(keys).spec
    copy = shutil.copytree(tmp_path / "data", tmp_path / "a copy", copy_function=shutil.copy)
    (copy / "train/a/.DS_Store").write_text("clutter")
    assert survey(keys | {"path": copy, "train_size": 2}).spec == spec
    for change in {"size": 6}, {"fit": "pad"}, {"block_size": 2}, {"grey": True}:
        assert survey(keys | change).spec != spec
    (copy / "train/a/1.png").rename(copy / "train/b/3.png")
    assert survey(keys | {"path": copy}).spec != spec


def test_only_changed_files_are_read_again(survey, tmp_path, hashed):
    keys = trees.image_folder(tmp_path / "data", NAMES)
    spec = survey(keys).spec
    assert survey(keys).spec == spec
    assert len(hashed) == len(NAMES)
    file = tmp_path / "data" / NAMES[0]
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(b"x" * before.st_size)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert survey(keys).spec != spec
    assert hashed[len(NAMES) :] == [str(file)]


def test_a_damaged_cache_is_not_believed(survey, tmp_path, hashed):
    keys = trees.image_folder(tmp_path / "data", NAMES)
    first = survey(keys)
    for file in (tmp_path / "cache").rglob("*.memo"):
        file.write_bytes(file.read_bytes().replace(b"4", b"5"))
    assert survey(keys) == first


def test_a_long_first_hashing_is_announced(survey, tmp_path, hashed, monkeypatch, capsys):
    monkeypatch.setattr(fingerprint, "SLOW_FILES", 4)
    keys = trees.image_folder(tmp_path / "data", NAMES)
    survey(keys)
    survey(keys)
    assert capsys.readouterr().err.count("Reading 8 files") == 1


def test_nothing_is_written_into_the_data(build, tmp_path):
    keys = trees.imagenet_tars(tmp_path / "data") | {"size": 8}
    before = (tmp_path / "data").stat().st_mtime_ns
    build(keys)
    assert (tmp_path / "data").stat().st_mtime_ns == before


@pytest.mark.parametrize("kind", ["imagenet", "audio_folder", "arrays"])
def test_missing_data_is_named(kind, survey, tmp_path):
    keys = {"type": kind, "path": tmp_path / "absent"}
    assert str(tmp_path / "absent") in dataset(keys).missing()
    with pytest.raises(AugworthError, match="absent"):
        survey(keys)


@pytest.mark.parametrize("keys", [{"store_size": 7}, {"store_size": [10, 6]}, {"size": 0}, {"classes": 1}])
def test_impossible_keys_are_refused(keys):
    with pytest.raises(ValidationError, match=next(iter(keys))):
        dataset({"type": "image_folder", "path": "data", "size": 8} | keys)
