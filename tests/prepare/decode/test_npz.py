"""Arrays as people save them: their names, axes, kinds and groups."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from augworth.errors import AugworthError
from augworth.prepare.build import prepare_stores
from augworth.prepare.decode.array_roles import ArrayColumns
from augworth.store.base import BaseStore
from tests.prepare.stores import dataset, read

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (27, 8, 6, 3), np.uint8)
SERIES = RANDOM.uniform(0, 0.002, (27, 50, 6)).astype(np.float32)
LABELS = np.arange(27) % 3
PATIENTS = np.arange(27) // 2
ROWS = {"train": slice(0, 12), "val": slice(12, 21), "test": slice(21, 27)}
SIZES = {"train": 12, "val": 9, "test": 6}


def split(pattern, values, **spellings):
    """An array for each split, named by `pattern`."""
    return {pattern.format(spellings.get(name, name)): values[rows] for name, rows in ROWS.items()}


def usual(x=IMAGES, y=LABELS):
    return split("x_{}", x) | split("y_{}", y)


@pytest.fixture
def npz(tmp_path):
    def save(content, **keys):
        np.savez_compressed(tmp_path / "data.npz", **content)
        return {"type": "arrays", "path": tmp_path / "data.npz"} | keys

    return save


def row_of(source):
    return int(source.partition("[")[2][:-1])


def whole(store):
    """All samples and labels, in the order of the file."""
    xs, ys = [], []
    for name in ROWS:
        x, classes, sources = read(store, name)
        order = np.argsort([row_of(source) for source in sources])
        xs.append(x[order])
        ys.append(np.array(classes)[order])
    return np.concatenate(xs), np.concatenate(ys).astype(int)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (split("x_{}", IMAGES, val="valid") | split("y_{}", LABELS, val="valid"), {}),
        (split("{}_images", IMAGES) | split("{}_labels", LABELS.astype(np.uint8)[:, None]), {}),
        (split("X_{}", IMAGES, val="validation") | split("Y_{}", LABELS, val="val"), {}),
        (split("{}X", IMAGES) | split("{}Y", np.eye(3)[LABELS]), {}),
        (split("{}-data", IMAGES) | split("{}-target", LABELS) | {"labels": ["a", "b", "c"]}, {}),
        ({"x": IMAGES, "y": LABELS, "split": np.repeat(["Train", "valid", "test"], [12, 9, 6])}, {}),
        (split("scan_{}", IMAGES) | split("{}_grade", LABELS), {"columns": {"x": "scan", "label": "grade"}}),
        (usual(IMAGES.transpose(0, 3, 1, 2)), {}),
        (usual(IMAGES.transpose(0, 3, 1, 2) / 255), {}),
        (usual(np.asfortranarray(IMAGES).astype(">i2")), {}),
        (usual() | split("name_{}", np.array(["a", "b", "c"])[LABELS]) | {"mean": IMAGES[:1]}, {}),
    ],
    ids=["valid", "medmnist", "capitals", "one-hot", "hyphens", "split array", "columns", "channels first",
         "floats first", "big-endian", "harmless extras"],
)  # fmt: skip
def test_every_spelling_gives_the_same_samples(content, keys, npz, build):
    store = build(npz(content, **keys))
    assert store.attributes.facts.sizes == SIZES
    x, y = whole(store)
    np.testing.assert_array_equal(x, IMAGES)
    np.testing.assert_array_equal(y, LABELS)


@given(
    st.sampled_from([("train", "training"), ("val", "valid"), ("val", "validation"), ("test", "testing")]),
    st.sampled_from(["x", "images", "data"]),
    st.sampled_from(["", "_", "-", " "]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.booleans(),
)
def test_a_name_may_have_any_case_joint_and_order(spelling, word, joint, case, split_first):
    meant, written = spelling
    name = joint.join(map(case, (written, word) if split_first else (word, written)))
    assert ArrayColumns().assign([name]) == {meant: {"x": name}}


def test_only_a_file_with_other_names_or_another_kind_gets_a_new_name(npz, survey):
    plain = survey(npz(usual(IMAGES[..., 0]))).spec
    assert plain.keys() == {"type", "data", "version"}
    assert survey(npz(usual(IMAGES[..., 0]), kind="image", columns={"ignore": "age"})).spec == plain
    assert survey(npz(usual(IMAGES[..., 0]), kind="series")).spec != plain
    assert survey(npz(usual(IMAGES[..., 0]), columns={"ignore": ["x_val", "y_val"]})).spec != plain
    valid = split("x_{}", IMAGES, val="valid") | split("y_{}", LABELS, val="valid")
    assert "x_valid" in survey(npz(valid)).spec["arrays"]


@pytest.mark.parametrize(
    ("x", "keys", "stored"),
    [
        (SERIES, {}, SERIES),
        (SERIES.transpose(0, 2, 1), {"channels_first": True}, SERIES),
        (SERIES[:, :4], {"channels_first": False}, SERIES[:, :4]),
        (SERIES[..., 0], {}, SERIES[..., :1]),
        (SERIES[:, None, :, 0], {}, SERIES[..., :1]),
        ((1e7 * SERIES - 9000).astype(np.int16), {}, np.trunc(1e7 * SERIES - 9000)),
    ],
    ids=["steps first", "channels first", "few steps", "one channel", "one channel first", "counts"],
)
def test_series_keep_their_values_and_get_each_channels_training_statistics(x, keys, stored, npz, build):
    store = build(npz(usual(x), kind="series", **keys))
    assert store.attributes.form.kind == "series"
    np.testing.assert_array_equal(whole(store)[0], stored)
    np.testing.assert_allclose(store.attributes.mean, stored[:12].mean((0, 1), np.float64), rtol=1e-6)
    np.testing.assert_allclose(store.attributes.std, stored[:12].std((0, 1), np.float64), rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (usual(SERIES), {}, r"shape \(12, 50, 6\).*`kind: series` or `kind: image`"),
        (usual(SERIES[:, :10] * 500), {}, "`kind: series`"),
        (usual((SERIES * 1e5).astype(np.uint8)), {}, "`kind: series`"),
        (
            usual(SERIES.transpose(0, 2, 1)),
            {"kind": "series"},
            "`channels_first: true` if that is 6 channels",
        ),
        (usual(), {"kind": "series"}, r"Series are \(sample, step\)"),
        (usual(np.zeros((27, 8, 8, 8))), {}, "of volumes"),
        (usual(SERIES), {"kind": "series", "white_level": 1}, "holds no images"),
        ({"arr_0": IMAGES, "arr_1": LABELS}, {}, "It holds arr_0 and arr_1"),
        ({"x": IMAGES, "grade": LABELS}, {}, "It holds x and grade.*`columns"),
        (usual(), {"columns": {"label": "grade"}}, "lacks grade_train.*It holds x_train, x_val"),
        (usual() | {"x_dev": IMAGES, "y_dev": LABELS}, {}, "x_dev could be samples"),
        (usual() | {"x_valid": IMAGES, "y_valid": LABELS}, {}, "x_valid could be samples"),
        ({"x_train": IMAGES, "y_train": LABELS, "x_test": IMAGES}, {}, r'no y_test.*ignore: \["x_test"\]'),
        (usual(y=np.ones((27, 14))), {}, "14 columns, but row 0 is not one 1 among zeros"),
        (usual(y=LABELS.astype(object)), {}, r"Save `y_train.astype\(str\)`"),
        ({"x": IMAGES, "y": LABELS, "patient": PATIENTS}, {}, "patient could be a group.*{group: patient}"),
        (usual() | split("site_{}", PATIENTS), {}, "site_train, site_val and site_test could.*{group: site}"),
        (usual() | split("group_{}", PATIENTS), {}, "group `10` is in both val and test"),
        (usual(y=np.where(LABELS, LABELS, np.nan).astype(str)), {}, r"y_train\[0\] has no value"),
        ({"x": np.array([np.zeros(2), np.zeros(3)], object), "y": [0, 1]}, {}, "cut or pad the samples"),
        ({"x": IMAGES, "y": LABELS, "split": LABELS}, {}, "the split `0`"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_could_be_misread_stops_before_any_job(content, keys, message, npz, tmp_path):
    with pytest.raises(AugworthError, match=message):
        dataset(npz(content, **keys)).describe(tmp_path / "cache")


@pytest.mark.parametrize("kind", ["series", "points"])
def test_values_that_float32_would_flatten_are_refused(kind, npz, build):
    x = SERIES[:, :8].astype(float)
    x[..., 2] += 101_325
    with pytest.raises(AugworthError, match=r"(channel|feature) 2 runs only from 101325\.0.*Subtract"):
        build(npz(usual(x), kind=kind))


def test_a_file_that_is_no_npz_is_told_how_to_become_one(tmp_path, survey):
    np.save(tmp_path / "x.npy", IMAGES)
    with pytest.raises(AugworthError, match=r"numpy\.savez"):
        survey({"type": "arrays", "path": tmp_path / "x.npy"})


def test_describing_a_file_reads_no_sample(tmp_path):
    x = np.zeros((300, 224, 224, 1), np.uint8)
    np.savez(tmp_path / "large.npz", x=x, y=np.arange(300) % 3)
    keys = dataset({"type": "arrays", "path": tmp_path / "large.npz"})
    keys.describe(tmp_path / "imports")
    tracemalloc.start()
    folds = keys.describe(tmp_path / "cache")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [fold.sizes for fold in folds] == [{"train": 240, "test": 60}] * 5
    assert peak < x.nbytes / 10


@pytest.fixture
def folds(npz, tmp_path):
    """Each fold's store, and its held-out rows."""

    def prepare(content, **keys):
        arrays, cache = dataset(npz(content, **keys)), tmp_path / "cache"
        specs = {tmp_path / f"fold-{fold.fold}": fold.spec for fold in arrays.describe(cache)}
        prepare_stores(arrays, specs, cache=cache, workers=2)
        stores = [BaseStore(path) for path in specs]
        return stores, [sorted(map(row_of, store.sources("test"))) for store in stores]

    return prepare


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ({"X": SERIES, "y": LABELS, "groups": PATIENTS}, {}),
        ({"x_train": SERIES, "y_train": LABELS, "patient": PATIENTS}, {"columns": {"group": "patient"}}),
    ],
)
def test_arrays_without_a_split_get_folds_that_keep_groups_and_statistics_apart(content, keys, folds):
    stores, held_out = folds(content, kind="series", **keys)
    assert len(stores) == 5
    assert sorted(row for rows in held_out for row in rows) == list(range(27))
    for store, rows in zip(stores, held_out, strict=True):
        assert not set(PATIENTS[rows]) & set(np.delete(PATIENTS, rows))
        training = np.delete(SERIES, rows, 0)
        np.testing.assert_allclose(store.attributes.mean, training.mean((0, 1), np.float64), rtol=1e-6)


def test_a_fold_array_gives_the_folds(folds):
    _, held_out = folds({"x": IMAGES, "y": LABELS, "fold": 1 + np.arange(27) // 9})
    assert held_out == np.arange(27).reshape(3, 9).tolist()


def test_mirrored_rows_stay_with_their_originals(folds):
    pictures = np.kron(IMAGES[:, :6], np.ones((1, 4, 4, 1), np.uint8))
    _, held_out = folds({"x": np.concatenate([pictures, pictures[:, :, ::-1]]), "y": np.tile(LABELS, 2)})
    for rows in held_out:
        assert [row + 27 for row in rows if row < 27] == [row for row in rows if row >= 27]
