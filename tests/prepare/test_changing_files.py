"""Raw files that change: while they are prepared, and between two descriptions."""

import os
import time

import numpy as np
import pytest

from augworth.errors import AugworthError
from augworth.prepare import fingerprint
from augworth.prepare.build import prepare_part, prepare_stores
from augworth.prepare.files import FolderDataset
from augworth.store.base import BaseStore, complete_marker
from tests.prepare import trees
from tests.prepare.stores import chunks, dataset


class KilledError(BaseException):
    """Stands for a kill: nothing in prepare catches it."""


def rewrite(files):
    """Each write shows in its file's stamp, however coarse the file system's clock."""
    for file, content in files.items():
        before = file.stat()
        while file.stat().st_ctime_ns == before.st_ctime_ns:
            file.write_bytes(content)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(params=["images", "folds", "spectrograms"])
def job(request, tmp_path, survey, build):
    """A store's job, and ways to exchange the raw files for others and back."""
    root = tmp_path / "data"
    keys = trees.dcase_unpacked(root) if request.param == "spectrograms" else trees.cifar_folders(root)
    if request.param == "folds":
        keys = {"type": "image_folder", "path": root / "train", "size": 8}
    keys["block_size"] = 5
    original = {file: file.read_bytes() for file in root.rglob("*") if file.suffix in (".png", ".wav")}
    other = trees.clip(7, 7) if request.param == "spectrograms" else trees.encoded(trees.picture(7, 7))

    class Job:
        spec, path, right = survey(keys).spec, tmp_path / "store", chunks(build(keys).path)
        cache, changed = tmp_path / "cache", False

        def change(self, *_):
            if not self.changed:
                self.changed = True
                rewrite(dict.fromkeys(original, other))

        def change_and_die(self, done, total):
            self.change()
            if done == total:
                raise KilledError

        def restore(self):
            rewrite(original)

        def whole(self, progress=None):
            prepare_stores(
                dataset(keys), {self.path: self.spec}, cache=self.cache, workers=1, progress=progress
            )

        def part(self, part, progress=None):
            options = {"cache": self.cache, "workers": 1, "progress": progress}
            prepare_part(dataset(keys), self.spec, self.path, part=part, parts=2, **options)

    return Job()


def test_a_change_during_prepare_leaves_no_store(job):
    with pytest.raises(AugworthError, match="have changed"):
        job.whole(job.change)
    assert not complete_marker(job.path).exists()
    assert not list(job.path.rglob("c.*"))
    with pytest.raises(AugworthError, match="have changed"):
        job.whole()
    job.restore()
    job.whole()
    assert chunks(job.path) == job.right


def test_a_change_that_is_undone_in_time_is_noticed_too(job):
    def there_and_back(done, total):
        job.restore() if done == total else job.change()

    with pytest.raises(AugworthError, match="have changed"):
        job.whole(there_and_back)


def test_what_a_killed_part_read_from_changed_files_is_not_trusted(job):
    job.part(0)
    with pytest.raises(KilledError):
        job.part(1, job.change_and_die)
    job.restore()
    job.whole()
    assert chunks(job.path) == job.right


def test_a_killed_repair_loses_only_what_it_wrote(job):
    job.whole()
    for file in sorted(job.path.glob("train_x/c.*"))[:2]:
        file.unlink()
    with pytest.raises(KilledError):
        job.whole(job.change_and_die)
    job.restore()
    totals = []
    job.whole(lambda done, total: totals.append(total))
    assert chunks(job.path) == job.right
    assert set(totals) == {10}


def test_touching_the_files_of_a_whole_store_decodes_nothing(job):
    job.whole()
    job.restore()
    job.whole(lambda *_: pytest.fail("decoded again"))
    assert chunks(job.path) == job.right


def test_copies_found_in_changing_files_are_not_remembered(tmp_path, build_all, survey):
    names = [f"{'ab'[n % 2]}/{n}.png" for n in range(200)]
    keys, root = trees.image_folder(tmp_path / "data", names), tmp_path / "data"
    original = {root / name: (root / name).read_bytes() for name in names}
    specs = {tmp_path / "store": survey(keys).spec}

    def make_all_alike(*_):
        rewrite(dict.fromkeys(original, original[root / names[0]]))

    with pytest.raises(AugworthError, match="have changed"):
        prepare_stores(dataset(keys), specs, cache=tmp_path / "cache", workers=1, progress=make_all_alike)
    assert not list((tmp_path / "cache").glob("copies-*.memo"))
    rewrite(original)
    assert [len(set(fold.held_out.splits["test"].unit)) for fold in build_all(keys)] == [40] * 5


def test_arrays_that_change_leave_no_store(tmp_path, survey):
    def save(seed):
        x, y = np.random.default_rng(seed).normal(size=(8, 2)), np.arange(8) % 2
        np.savez(tmp_path / "data.npz", x_train=x, y_train=y, x_test=x, y_test=y)

    save(0)
    keys, path = {"type": "arrays", "path": tmp_path / "data.npz"}, tmp_path / "store"
    with pytest.raises(AugworthError, match="have changed"):
        prepare_stores(
            dataset(keys), {path: survey(keys).spec}, cache=tmp_path, workers=1, progress=lambda *_: save(1)
        )
    with pytest.raises(AugworthError, match="missing"):
        BaseStore(path).block("train", 0)


EDITS = {
    "content": lambda root: rewrite({root / "a/1.png": b"other"}),
    "new file": lambda root: (root / "a/9.png").write_bytes(b"new"),
    "file in an empty class": lambda root: (root / "c/9.png").write_bytes(b"new"),
    "deleted file": lambda root: (root / "a/1.png").unlink(),
    "renamed class": lambda root: (root / "a").rename(root / "z"),
    "split list": lambda root: (root / "test.txt").write_text("a/1.png"),
    "label": lambda root: rewrite({root / "l.csv": (root / "l.csv").read_bytes().replace(b"g,a", b"g,b", 1)}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_untouched_data_is_not_listed_again_and_every_edit_is_seen(edit, survey, monkeypatch, tmp_path):
    root, names = tmp_path / "data", [f"{label}/{n}.png" for label in "ab" for n in range(5)]
    keys = trees.image_folder(root, names) | {"labels": "l.csv" if edit == "label" else None}
    (root / "c").mkdir()
    (root / "l.csv").write_text("\n".join(["path,label", *(f"{name},{name[0]}" for name in names)]))
    monkeypatch.setattr(fingerprint, "SETTLE_SECONDS", 0.02)
    time.sleep(0.05)
    first = survey(keys)
    with monkeypatch.context() as patch:
        patch.setattr(FolderDataset, "listing", lambda _: pytest.fail("listed again"))
        assert survey(keys) == first
    EDITS[edit](root)
    assert survey(keys).spec != first.spec
