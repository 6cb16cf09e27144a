import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.images import ImageKeys
from tests.prepare import trees
from tests.prepare.stores import read


@pytest.fixture
def ordinary(shared_data):
    return shared_data("ordinary-files") / "images"


def decode_file(file, **keys):
    return ImageKeys(**keys).decode(file, lambda number: pytest.fail("An 8-bit file needs no white level."))


def decode(image, kind="PNG", save=None, **keys):
    file = io.BytesIO()
    image.save(file, kind, **save or {})
    return decode_file(file, **{"size": image.size[::-1]} | keys)


def distance(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@given(st.integers(1, 90), st.integers(1, 90), st.integers(2, 40))
def test_crop_is_torchvisions_resize_and_centre_crop(height, width, size):
    from torchvision.transforms import v2

    image = Image.fromarray(trees.picture(0, 0, height, width))
    assert distance(decode(image, size=size), v2.CenterCrop(size)(v2.Resize(size)(image))) < 0.5


def test_large_jpegs_shrunk_while_decoding_stay_close_to_a_full_decode(ordinary):
    with Image.open(ordinary / "Landscape_1.jpg") as image:
        full = image.resize((96, 64), Image.Resampling.BILINEAR)
    assert distance(decode_file(str(ordinary / "Landscape_1.jpg"), size=(64, 96)), full) < 1


def test_pad_and_squash_keep_the_whole_picture():
    image = Image.fromarray(np.array([[10, 20, 30, 40]] * 2, np.uint8))
    row, black = [10, 20, 30, 40], [0] * 4
    assert decode(image, size=4, fit="pad", grey=True)[..., 0].tolist() == [black, row, row, black]
    assert decode(image, size=4, fit="squash", grey=True)[..., 0].tolist() == [row] * 4


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone_once(orientation, kind):
    image = Image.fromarray(trees.picture(0, 0, 6, 6))
    image.getexif()[0x0112] = orientation
    decoded = decode(image, kind, {"exif": image.getexif()})
    np.testing.assert_array_equal(decoded, ImageOps.exif_transpose(image))


def test_a_sideways_grey_tiff_on_disk_is_not_scrambled(tmp_path):
    Image.fromarray(np.array([[1, 2, 3], [4, 5, 6]], np.uint8)).save(tmp_path / "a.tif", tiffinfo={0x0112: 6})
    decoded = decode_file(str(tmp_path / "a.tif"), size=(3, 2), grey=True)
    assert decoded[..., 0].tolist() == [[4, 1], [5, 2], [6, 3]]


@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_exif_is_ignored(exif):
    image = Image.fromarray(trees.picture(0, 0))
    np.testing.assert_array_equal(decode(image, "JPEG", {"exif": exif}), decode(image, "JPEG"))


@pytest.mark.parametrize(("value", "reason"), [(np.nan, "not finite"), (-1, "negative")])
def test_pixels_without_a_brightness_are_refused(value, reason):
    with pytest.raises(UnreadableError, match=reason):
        decode(Image.fromarray(np.array([[0, value]], np.float32)), "TIFF")


def test_transparency_is_flattened_onto_white():
    image = Image.fromarray(np.array([[[9, 9, 9, 0], [0, 0, 0, 204], [1, 2, 3, 255]]], np.uint8))
    assert decode(image).tolist() == [[[255, 255, 255], [51, 51, 51], [1, 2, 3]]]


def test_a_huge_image_is_refused_from_its_header():
    with pytest.raises(UnreadableError, match="80 megapixels"):
        decode_file(io.BytesIO(b"P5 9000 9000 255 "), size=8)


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("Landscape_6.jpg", "Landscape_1.jpg"),
        ("png_named_as.JPEG", "pil123rgba.png"),
        ("transparent.webp", "transparent.png"),
        *((f"hopper.{kind}", "hopper.png") for kind in ("bmp", "gif", "jpg", "tif", "webp")),
        *((f"hopper_orientation_{n}.jpg", "hopper.png") for n in (3, 6, 8)),
    ],
)
def test_ordinary_files_show_the_same_picture(name, like, ordinary):
    assert distance(*(decode_file(str(ordinary / file), size=32) for file in (name, like))) < 4


@pytest.mark.parametrize("name", ["pil_sample_cmyk.jpg", "hopper_gray.jpg", "imagenet_exif6.JPEG"])
def test_ordinary_jpegs_match_opencv(name, ordinary):
    import cv2

    expected = cv2.imread(ordinary / name, cv2.IMREAD_COLOR_RGB)
    assert distance(decode_file(str(ordinary / name), size=expected.shape[:2]), expected) < 2


def test_every_ordinary_image_is_prepared_with_contrast(ordinary, build, tmp_path):
    files = sorted(ordinary.iterdir())
    places = {f"{'ab'[n % 2]}/{file.name}": file.read_bytes() for n, file in enumerate(files)}
    store = build({"type": "image_folder", "path": trees.write_files(tmp_path / "data", places), "size": 32})
    x = np.concatenate([read(store, split).x for split in ("train", "test")])
    assert len(x) == len(files)
    assert np.ptp(x, axis=(1, 2, 3)).min() > 50
