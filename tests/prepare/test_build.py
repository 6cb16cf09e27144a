import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st

from augworth.errors import AugworthError
from augworth.prepare.blocks import Decoder, cut_blocks
from augworth.prepare.build import prepare_part, prepare_stores
from augworth.prepare.contents import Contents, Sample
from augworth.prepare.statistics import merge, moments
from augworth.store.base import SampleFormat, complete_marker
from tests.prepare import trees
from tests.prepare.stores import chunks, dataset, read

KILLED_AFTER_WRITES = """
import json, os, signal, sys
from pathlib import Path
from augworth.prepare.build import prepare_stores
from augworth.store.chunks import Store
from tests.prepare.stores import dataset

keys, spec, path, writes = json.loads(sys.argv[1])
write, written = Store.write, []

def write_or_die(*arguments):
    if len(written) == writes:
        os.kill(os.getpid(), signal.SIGKILL)
    written.append(write(*arguments))

Store.write = write_or_die
prepare_stores(dataset(keys), {Path(path): spec}, cache=Path(path).with_name("cache"), workers=1)
"""


@pytest.fixture(params=["images", "spectrograms"])
def keys(request, tmp_path):
    """Five blocks of train and three of test."""
    tree = trees.cifar_folders if request.param == "images" else trees.dcase_unpacked
    return tree(tmp_path / "data") | {"block_size": 5}


def test_workers_and_parts_change_nothing(keys, build, survey, tmp_path):
    alone = build(keys, workers=1)
    for part in range(3):
        prepare_part(
            dataset(keys),
            survey(keys).spec,
            tmp_path / "parts",
            cache=tmp_path,
            workers=2,
            part=part,
            parts=3,
        )
    assert not complete_marker(tmp_path / "parts").exists()
    decoded = []
    for other in (
        build(keys, workers=3),
        build(keys, tmp_path / "parts", progress=lambda *n: decoded.append(n)),
    ):
        assert chunks(other.path) == chunks(alone.path)
        assert other.attributes == alone.attributes
    assert decoded == []


def test_what_killed_writers_left_is_swept_and_live_writers_are_spared(keys, build, tmp_path):
    path = tmp_path / "store"
    folders = ("", "train_x", "test_label", "manifest/notes", "manifest/notes/staging/train_x")
    trees.write_files(path, {f"./{folder}/.c.0.dead.partial": b"" for folder in folders})
    for file in path.rglob("*.partial"):
        os.utime(file, (0, 0))
    trees.write_files(path, {"train_x/.c.0.live.partial": b""})
    build(keys, path)
    assert [file.name for file in path.rglob("*.partial")] == [".c.0.live.partial"]


def test_repair_decodes_only_the_damaged_blocks(keys, build):
    store = build(keys)
    whole, attributes = chunks(store.path), store.attributes
    flipped, _, deleted, *_ = sorted(store.path.glob("train_x/c.*"))
    flipped.write_bytes(bytes([flipped.read_bytes()[0] ^ 1]) + flipped.read_bytes()[1:])
    for file in deleted, store.path / "test_label/c.0", store.path / "zarr.json":
        file.unlink()
    progress = []
    repaired = build(keys, store.path, progress=lambda *counts: progress.append(counts))
    assert progress[-1] == (10, 10)
    assert (chunks(store.path), repaired.attributes) == (whole, attributes)
    assert not list(store.path.glob("manifest/**/c.*"))


def test_resumes_after_sigkill(keys, build, survey, tmp_path, pytestconfig):
    # Spectrograms die among their second writes, with some blocks normalised and others not.
    job = [keys, survey(keys).spec, str(tmp_path / "killed"), 11 if "mels" in keys else 3]
    command = [sys.executable, "-c", KILLED_AFTER_WRITES, json.dumps(job)]
    assert subprocess.run(command, cwd=pytestconfig.rootpath).returncode == -signal.SIGKILL
    assert len(chunks(tmp_path / "killed")) == 3
    assert not complete_marker(tmp_path / "killed").exists()
    resumed, undisturbed = build(keys, tmp_path / "killed"), build(keys)
    assert (chunks(resumed.path), resumed.attributes) == (chunks(undisturbed.path), undisturbed.attributes)


def test_jobs_may_prepare_one_path_at_once(keys, build, survey, tmp_path):
    spec, path, options = survey(keys).spec, tmp_path / "shared", {"cache": tmp_path, "workers": 1}
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(prepare_stores, dataset(keys), {path: spec}, **options) for _ in range(2)]
        jobs.append(pool.submit(prepare_part, dataset(keys), spec, path, part=0, parts=1, **options))
    assert [job.exception() for job in jobs] == [None] * 3
    assert chunks(tmp_path / "shared") == chunks(build(keys).path)


def test_statistics_are_the_training_splits(keys, build):
    store = build(keys)
    x = read(store, "train").x.astype(float)
    assert store.attributes.mean == pytest.approx(x.mean((0, 1, 2)), abs=1e-9)
    assert store.attributes.std == pytest.approx(x.std((0, 1, 2)))


def test_blocks_mix_the_classes(build, tmp_path):
    classes = read(build(trees.cifar_folders(tmp_path / "data", train=30)), "train").classes
    assert all(len(set(classes[start : start + 30])) == 3 for start in (0, 30, 60))


def test_xarray_opens_the_store(build, tmp_path):
    store = build(trees.cifar_folders(tmp_path / "data") | {"block_size": 5})
    opened = xarray.open_zarr(store.path, consolidated=False)
    np.testing.assert_array_equal(opened.train_x, read(store, "train").x)
    assert opened.test_source.values.tolist() == read(store, "test").sources


def test_a_newer_store_is_not_overwritten(build):
    store = build({"type": "moons"})
    node = store.path / "zarr.json"
    node.write_text(node.read_text().replace('"format_version": 1', '"format_version": 9'))
    with pytest.raises(AugworthError, match="Upgrade"):
        build({"type": "moons"}, store.path)


def test_duplicates_across_splits_are_counted(build, tmp_path, capsys):
    seeds = {"train/a/1": 1, "train/a/2": 1, "train/b/3": 2, "val/a/1": 1, "val/b/2": 3}
    seeds |= {"test/a/1": 2, "test/b/2": 3, "test/b/3": 4}
    trees.write_files(
        tmp_path / "data", {f"{n}.png": trees.encoded(trees.picture(0, s)) for n, s in seeds.items()}
    )
    store = build({"type": "image_folder", "path": tmp_path / "data", "size": 32})
    assert store.attributes.facts.duplicates == {"val": 1, "test": 2}
    assert "2 of 3 test samples are also in train or val" in capsys.readouterr().err


def test_unreadable_files_are_all_named_or_skipped_on_request(build, tmp_path):
    root = tmp_path / "data"
    keys = trees.image_folder(
        root, [f"{s}/{c}/{n}.png" for s in ("train", "test") for c in "ab" for n in "12"]
    )
    cut = trees.encoded(trees.picture(0, 0), "JPEG")[:800]
    trees.write_files(root, {"train/a/cut.jpg": cut, "train/b/phone.heic": b"?", "test/a/empty.png": b""})
    (root / "test/b/gone.png").symlink_to("nowhere")
    bad = ["test/a/empty.png", "test/b/gone.png", "train/a/cut.jpg", "train/b/phone.heic"]
    with pytest.raises(AugworthError, match="(?s)" + ".*".join([*bad, "skip_unreadable"])):
        build(keys | {"block_size": 2})
    facts = build(keys | {"skip_unreadable": True}).attributes.facts
    assert (facts.skipped, facts.sizes) == (bad, {"train": 4, "test": 4})


def test_few_blocks_are_in_memory_and_few_threads_at_work():
    form, started, kept, ahead, threads = (
        SampleFormat(kind="points", shape=(1,), view=(1,)),
        set(),
        [],
        [],
        set(),
    )

    def decode(number):
        started.add(number // 4)
        ahead.append(len(started) - len(kept))
        threads.add(threading.get_ident())
        time.sleep(0.0002)
        return np.zeros(1)

    contents = Contents(form, [Sample("train", "a", str(n), n) for n in range(400)], decode)
    blocks = cut_blocks({"train": contents.samples}, form, 4)
    Decoder(contents, 3, None).decode(blocks, lambda block, values: kept.append(block.number))
    assert sorted(kept) == list(range(100))
    assert max(ahead) <= 4
    assert len(threads) <= 3


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5), st.floats(-1e5, 1e5))
def test_merged_moments_equal_those_of_the_whole(lengths, offset):
    x = np.random.default_rng(0).normal(offset, 1, (sum(lengths), 2)).astype(np.float32)
    x[:, 1] = offset
    merged = merge([moments(block, -1) for block in np.split(x, np.cumsum(lengths)[:-1])])
    assert merged.mean == pytest.approx(x.mean(0, np.float64))
    assert merged.scale == pytest.approx([x[:, 0].std(dtype=np.float64) or 1, 1])
