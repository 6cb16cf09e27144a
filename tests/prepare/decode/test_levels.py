"""No picture is squeezed into a few grey levels without a stop that names its range."""

import io
import re

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from augworth.errors import AugworthError
from augworth.prepare.build import prepare_stores
from augworth.prepare.contents import Sample
from augworth.prepare.decode import images
from augworth.prepare.decode.images import ImageKeys
from augworth.prepare.decode.levels import PixelLevels
from augworth.prepare.held_out import describe_held_out
from augworth.store.base import BaseStore
from tests.prepare import trees
from tests.prepare.stores import dataset, read

RANDOM = np.random.default_rng(0)
# Twenty pictures, each with plenty of pure black and pure white.
PICTURES = RANDOM.uniform(-0.3, 1.3, (20, 12, 12)).clip(0, 1)
MASKS = (PICTURES > 0.5).astype(np.uint8)


def counts(black, white, dtype=np.uint16):
    return np.rint(black + PICTURES * (white - black)).astype(dtype)


def stuck(pictures, which):
    pictures = pictures.copy()
    pictures[which, 0, 0] = np.iinfo(pictures.dtype).max
    return pictures


@pytest.fixture
def files(tmp_path):
    """The first 16 pictures are for training."""

    def write(pictures, **keys):
        named = {
            f"{'train' if n < 16 else 'test'}/{n % 2}/{n:02}.tif": trees.encoded(picture, "TIFF")
            for n, picture in enumerate(pictures)
        }
        path = trees.write_files(tmp_path / "data", named)
        return {"type": "image_folder", "path": path, "size": 12, "grey": True} | keys

    return write


@pytest.fixture
def arrays(tmp_path):
    def write(pictures, **keys):
        y = np.arange(20) % 2
        np.savez(
            tmp_path / "a.npz", x_train=pictures[:16], y_train=y[:16], x_test=pictures[16:], y_test=y[16:]
        )
        return {"type": "arrays", "path": tmp_path / "a.npz"} | keys

    return write


def training_pictures(store):
    x, _, sources = read(store, "train")
    return x[np.argsort([int(re.findall(r"\d+", source)[-1]) for source in sources]), ..., 0]


@pytest.mark.parametrize(
    ("form", "pictures", "span", "right"),
    [
        ("files", MASKS, "0 to 1", MASKS),
        ("arrays", MASKS, "0 to 1", MASKS),
        ("files", MASKS.astype(np.uint16), "0 to 1", MASKS),
        ("arrays", MASKS.astype(np.int64), "0 to 1", MASKS),
        ("files", counts(0, 16, np.uint8), "0 to 16", counts(0, 16) / 16),
        ("arrays", counts(0, 16, float), "0 to 16", counts(0, 16) / 16),
        ("files", stuck(counts(0, 1020), 3), "0 to 1020", PICTURES),
        ("files", stuck(counts(0, 1020), slice(None)), "0 to 1020", PICTURES),
        ("files", np.where(np.arange(12)[:, None] > 0, counts(0, 1020), 65535), "0 to 1020", PICTURES),
        ("files", counts(0, 4200), "0 to 4200", PICTURES),
        ("files", counts(29_300, 31_000), "29300 to 31000", PICTURES),
        ("files", (PICTURES / 500).astype(np.float32), "0 to 0.002", PICTURES),
        ("arrays", PICTURES / 255, "0 to 0.00392157", PICTURES),
    ],
    ids=lambda value: value if isinstance(value, str) else str(value.dtype),
)
def test_a_squeezed_range_stops_with_the_keys_that_restore_it(form, pictures, span, right, build, request):
    keys = request.getfixturevalue(form)(pictures)
    with pytest.raises(AugworthError, match=f"run from {span},") as caught:
        build(keys)
    advice = re.search(r"such as (.*?`)\. ", str(caught.value))[1]
    keys |= yaml.safe_load("\n".join(re.findall("`(.*?)`", advice)))
    # The first row holds the stuck pixels.
    np.testing.assert_allclose(training_pictures(build(keys))[:, 1:], 255 * right[:16, 1:], atol=0.7)


def test_a_squeezed_store_that_exists_is_not_vouched_for(files, build, survey, tmp_path, monkeypatch):
    keys = files(stuck(counts(0, 1020), 3))
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(images, "check_ranges", lambda *arguments: None)
        store = build(keys)
    with pytest.raises(AugworthError, match="white_level: 1020"):
        describe_held_out(
            dataset(keys), survey(keys).spec, store.path, tmp_path / "out", cache=tmp_path / "cache"
        )


def test_one_saturated_picture_does_not_vouch_for_the_others(files, build):
    pictures = counts(0, 1020)
    pictures[5] = counts(0, 65535)[5]
    with pytest.raises(AugworthError, match=r"0 to 1020.*white is taken to be 65535.*keep 5 of 256"):
        build(files(pictures))


@pytest.mark.parametrize(
    ("pictures", "stored"),
    [
        (counts(120, 135, np.uint8), counts(120, 135)),
        (counts(0, 40, np.uint8), counts(0, 40)),
        (MASKS * np.uint16(65535), 255 * MASKS),
        (counts(0, 1023), np.rint(counts(0, 1023) / 4095 * 255)),
        (np.uint8(255) * (PICTURES[:, 3:4, 3:4] == PICTURES) * (np.arange(20) == 2)[:, None, None], None),
    ],
    ids=["faint", "dim", "16-bit masks", "10 bits", "mostly blank"],
)
def test_other_pictures_are_stored_as_they_are(pictures, stored, files, build):
    expected = pictures if stored is None else stored
    np.testing.assert_array_equal(training_pictures(build(files(pictures))), expected[:16])


def test_a_white_level_of_255_keeps_dark_pictures_dark(files, build):
    np.testing.assert_array_equal(training_pictures(build(files(MASKS, white_level=255))), MASKS[:16])


def test_masks_are_rescaled_before_they_are_resized(files, build):
    stored = training_pictures(build(files(MASKS, white_level=1, size=6)))
    resized = [Image.fromarray(255 * mask).resize((6, 6), Image.Resampling.BILINEAR) for mask in MASKS[:16]]
    np.testing.assert_array_equal(stored, resized)


def test_masks_saved_on_two_scales_are_brought_to_one(files, build):
    pictures = np.concatenate([MASKS[:6], 255 * MASKS[6:]])
    with pytest.raises(AugworthError, match="some training images run from 0 to 1 and others to 255"):
        build(files(pictures))
    np.testing.assert_array_equal(training_pictures(build(files(pictures, white_level=1))), 255 * MASKS[:16])


@pytest.mark.parametrize(("train", "test"), [(65535, 4095), (4095, 60_000), (255, 1)])
def test_a_held_out_split_on_another_scale_is_refused(train, test, files, build):
    with pytest.raises(AugworthError, match=f"test images run from 0 to {test}, but white is {train}"):
        build(files(np.concatenate([counts(0, train)[:16], counts(0, test)[16:]])))


@pytest.mark.parametrize(("colour", "alpha"), [(255, 255 * MASKS), (255 * MASKS, 0)], ids=["white", "unseen"])
def test_pictures_that_vanish_on_white_are_refused(colour, alpha, files, build):
    pictures = np.stack(np.broadcast_arrays(colour, alpha), -1).astype(np.uint8)
    with pytest.raises(AugworthError, match=r"laid on white.*blank"):
        build(files(pictures))


def test_black_shapes_on_nothing_are_black_on_white(files, build):
    store = build(files(np.stack([0 * MASKS, 255 * MASKS], -1)))
    np.testing.assert_array_equal(training_pictures(store), 255 * (1 - MASKS[:16]))


def test_strips_are_cropped_only_when_asked(files, build, survey):
    keys = files(np.tile(255 * MASKS, 5))
    with pytest.raises(AugworthError, match="12×12 would keep about 20%"):
        build(keys)
    np.testing.assert_array_equal(training_pictures(build(keys | {"fit": "crop"})), 255 * MASKS[:16])
    assert survey(keys | {"fit": "crop"}).spec == survey(keys).spec
    assert build(keys | {"size": [12, 60]}).attributes.form.shape == (12, 60, 1)


def test_the_level_of_float_files_leaves_the_8_bit_ones_beside_them_alone(files, build, survey):
    keys = files([*PICTURES[:8].astype(np.float32), *counts(0, 255, np.uint8)[8:]], white_level=1)
    np.testing.assert_allclose(training_pictures(build(keys)), 255 * PICTURES[:16], atol=0.51)
    assert "rescales_8_bits" not in survey(keys).spec
    assert "rescales_8_bits" in survey(files(MASKS, white_level=1)).spec


@pytest.mark.parametrize("form", ["files", "arrays"])
def test_a_black_level_admits_negative_pixels(form, build, request):
    keys = request.getfixturevalue(form)((2 * PICTURES - 1).astype(np.float32), black_level=-1, white_level=1)
    np.testing.assert_allclose(training_pictures(build(keys)), 255 * PICTURES[:16], atol=0.51)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"black_level": 5}, "needs a `white_level`"), ({"white_level": 0}, "must be above black")],
)
def test_levels_that_span_nothing_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        dataset({"type": "arrays", "path": "a.npz"} | keys)


@given(st.integers(-30_000, 30_000), st.integers(1, 8), st.sampled_from([np.int16, np.int64, np.float32]))
def test_any_levels_give_back_the_8_bits_that_were_spread_over_them(black, step, dtype):
    values = (black + step * np.arange(-1, 257)).astype(dtype)
    assert PixelLevels(black, black + 255 * step).eight_bit(values).tolist() == [0, *range(256), 255]


def test_each_fold_takes_its_white_level_from_its_own_training_side(tmp_path):
    pictures = PICTURES.astype(np.float32)
    pictures[19] *= 1.5
    named = {f"{n % 2}/{n:02}.tif": trees.encoded(picture, "TIFF") for n, picture in enumerate(pictures)}
    path = trees.write_files(tmp_path / "data", named)
    keys = dataset({"type": "image_folder", "path": path, "size": 12, "grey": True})
    specs = {tmp_path / f"fold-{fold.fold}": fold.spec for fold in keys.describe(tmp_path / "cache")}
    prepare_stores(keys, specs, cache=tmp_path / "cache", workers=2)
    whites = []
    for store in map(BaseStore, specs):
        x, _, sources = read(store, "train")
        whites.append(1.5 if "1/19.tif" in sources else 1)
        expected = [255 * pictures[int(source[2:4])] / whites[-1] for source in sources]
        np.testing.assert_allclose(x[..., 0], expected, atol=0.51)
    assert sorted(whites) == [1, 1.5, 1.5, 1.5, 1.5]


def test_a_thumbnail_shows_the_whole_picture_whatever_its_depth(tmp_path):
    def thumbnail(picture):
        content = trees.encoded(picture, "TIFF")
        contents = ImageKeys(size=4).file_contents([Sample("train", "a", "a", content)], tmp_path, io.BytesIO)
        return contents.thumbnail(content, 12), contents.follows_split()

    for pictures in counts(0, 255, np.uint8), stuck(counts(300, 1320), 0):
        pixels, follows_split = thumbnail(pictures[0])
        np.testing.assert_allclose(pixels[1:], 255 * np.dstack([PICTURES[0, 1:]] * 3), atol=0.7)
        assert not follows_split
