"""Data that is generated, embedded or already in arrays."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from augworth.errors import AugworthError
from tests.prepare.stores import read

POINTS = np.arange(12.0).reshape(4, 3)
IMAGES = np.arange(4 * 2 * 5 * 3, dtype=np.uint8).reshape(4, 2, 5, 3)


@pytest.fixture
def npz(tmp_path):
    def save(x=POINTS, y=(0, 1, 1, 0), **changes):
        arrays = {"x_train": x, "y_train": y, "x_test": x[:2], "y_test": y[:2]} | changes
        np.savez(tmp_path / "data.npz", **{name: a for name, a in arrays.items() if a is not None})
        return {"type": "arrays", "path": tmp_path / "data.npz"}

    return save


def in_order(store, split):
    x, classes, sources = read(store, split)
    order = np.argsort(sources)
    return x[order], [classes[row] for row in order]


def test_circles_have_their_radii(build):
    store = build({"type": "circles", "noise": 0.02, "factor": 0.4, "samples": 600, "test_samples": 100})
    radii, labels = np.hypot(*read(store, "train").x.T), store.labels("train")
    assert [radii[labels == label].mean() for label in (0, 1)] == pytest.approx([1, 0.4], abs=0.01)
    assert radii[labels == 0].std() == pytest.approx(0.02, rel=0.15)
    assert store.attributes.facts.duplicates == {"test": 0}


def test_moons_have_their_centres(build):
    store = build({"type": "moons"})
    x, labels = read(store, "train").x, store.labels("train")
    assert x[labels == 0].mean(0) == pytest.approx([0, 2 / np.pi], abs=0.02)
    assert x[labels == 1].mean(0) == pytest.approx([1, 0.5 - 2 / np.pi], abs=0.02)


def test_digits_are_scikit_learns_in_stratified_halves(build):
    store, digits = build({"type": "digits", "size": 8}), load_digits()
    rows = {}
    for split in "train", "test":
        x, _, sources = read(store, split)
        rows[split] = [int(source.removeprefix("digits[")[:-1]) for source in sources]
        np.testing.assert_allclose(x[..., 0], digits.images[rows[split]] * 255 / 16, atol=0.5)
        np.testing.assert_array_equal(store.labels(split), digits.target[rows[split]])
    assert sorted(rows["train"] + rows["test"]) == list(range(1797))
    assert np.abs(np.bincount(store.labels("train")) - np.bincount(store.labels("test"))).max() <= 1


@pytest.mark.parametrize(
    ("x", "stored"),
    [
        (POINTS, POINTS),
        (IMAGES, IMAGES),
        (IMAGES / 255, IMAGES),
        (IMAGES[..., 0].astype(int), IMAGES[..., :1]),
    ],
)
def test_points_and_images_are_kept(x, stored, npz, build):
    np.testing.assert_array_equal(in_order(build(npz(x)), "train")[0], stored)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([[10], [-1], [2], [2]], "10 -1 2 2"),
        ([1.0, 0, 0, 1], "1 0 0 1"),
        ([b"x", b"y", b"y", b"x"], "x y y x"),
    ],
)
def test_labels_may_be_numbers_or_names(y, classes, npz, build):
    assert in_order(build(npz(y=y)), "train")[1] == classes.split()


def test_val_is_the_test_split_unless_there_is_one(npz, build):
    val = {"x_val": POINTS[:3], "y_val": [0, 1, 1]}
    assert build(npz(**val)).attributes.facts.sizes == {"train": 4, "val": 3, "test": 2}
    assert build(npz(**val, x_test=None, y_test=None)).attributes.facts.sizes == {"train": 4, "test": 3}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y_test": None}, "has no y_test"),
        ({"x": np.where(POINTS == 7, np.nan, POINTS)}, r"x_train\[2\] is not finite"),
        ({"x": POINTS * 1e300}, "not finite"),
        ({"x": IMAGES.transpose(0, 1, 3, 2)}, "1 or 3 channels"),
        ({"x": IMAGES / 50 - 1}, "without normalising"),
        ({"x": IMAGES, "x_test": IMAGES[:2] / 255}, "on one scale"),
        ({"x": POINTS.astype(object)}, "real numbers"),
        ({"x_test": POINTS[:2, :2]}, "one shape"),
        ({"y": [0, 1, 1]}, "a label for each"),
        ({"y": [0.5, 1, 0, 1]}, "whole numbers"),
        ({"y": [1, 1, 1, 1]}, "two classes"),
    ],
)
def test_wrong_arrays_are_refused(arrays, message, npz, build):
    with pytest.raises(AugworthError, match=message):
        build(npz(**arrays))
