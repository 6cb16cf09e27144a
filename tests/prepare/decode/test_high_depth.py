import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from augworth.prepare.build import prepare_part
from augworth.prepare.contents import Sample, UnreadableError
from augworth.prepare.decode import images, white_level
from augworth.prepare.decode.images import ImageKeys
from tests.prepare import trees
from tests.prepare.decode.high_depth_files import png, ppm, tiff
from tests.prepare.stores import chunks, dataset, read


@pytest.fixture(params=["path", "bytes"])
def decode(request, tmp_path):
    """A file as the only one of its dataset."""

    def run(content, size):
        path = trees.write_files(tmp_path, {"image": content}) / "image"
        location, to_file = (path, str) if request.param == "path" else (content, io.BytesIO)
        samples = [Sample("train", "a", "image", location)]
        return ImageKeys(size=size).file_contents(samples, tmp_path / "notes", to_file).decode(location)

    return run


def twelve_bit(picture):
    return np.rint(picture * (4095 / 255))


def flat(value):
    """One pixel: an int is 16-bit grey, a float is float, a tuple 16-bit colour, and bytes are 8-bit."""
    if isinstance(value, tuple):
        return png([[value]])
    dtype = {int: ">u2", float: "<f4", bytes: "u1"}[type(value)]
    file = io.BytesIO()
    Image.fromarray(np.array([list(value) if dtype == "u1" else [value]], dtype)).save(file, "TIFF")
    return file.getvalue()


def folder(root, splits):
    files = {
        f"{split}/{'ab'[n % 2]}/{n:03}": flat(value)
        for split, values in splits.items()
        for n, value in enumerate(values)
    }
    return {"type": "image_folder", "path": trees.write_files(root, files), "size": 1, "grey": True}


def brightness(store, split):
    x, _, sources = read(store, split)
    return x.ravel()[np.argsort([source[-3:] for source in sources])].tolist()


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        ({"train": [65535, 2570, 200], "test": [4000]}, [[255, 10, 1], [16]]),
        ({"train": [4095, 819, 160], "test": [65535, 160]}, [[255, 51, 10], [255, 10]]),
        ({"train": [200, 51], "test": [300]}, [[200, 51], [255]]),
        ({"train": [(4095,) * 3, 160], "test": [(160,) * 3]}, [[255, 10], [10]]),
        ({"train": [0.8, 0.2], "test": [300.0]}, [[204, 51], [255]]),
        ({"train": [1.25, 0.25], "test": [1.0]}, [[255, 51], [204]]),
        ({"train": [200.0, 1.0], "test": [1.0]}, [[200, 1], [1]]),
        ({"train": [1e6, 2e5], "test": [4e5]}, [[255, 51], [102]]),
        # Mixed: fractions keep their own level, and counts share one.
        ({"train": [819, 0.2, b"\x07"], "test": [160, 0.4]}, [[51, 51, 7], [10, 102]]),
        ({"train": [4095, 160.0], "test": [160, 0.4]}, [[255, 10], [10, 0]]),
        ({"train": [160, 4095.0], "test": [160]}, [[10, 255], [10]]),
        # Only held-out files are deep, or float.
        ({"train": [b"\x07", b"\x09"], "test": [4095, 160]}, [[7, 9], [255, 10]]),
        ({"train": [b"\x07", b"\x09"], "val": [819], "test": [65535, 160]}, [[7, 9], [51], [255, 10]]),
        ({"train": [819, 160], "test": [0.2]}, [[51, 10], [51]]),
        ({"train": [819, 160], "test": [60000.0, 160.0]}, [[51, 10], [255, 10]]),
    ],
)
def test_one_level_serves_the_dataset_and_later_splits_do_not_move_it(splits, expected, build, tmp_path):
    store = build(folder(tmp_path / "data", splits))
    assert [brightness(store, split) for split in splits] == expected


@pytest.mark.parametrize(
    ("train", "keys", "expected"),
    [([819, 4095], {"white_level": 65535}, [3, 16]), ([b"\x07", b"\x09"], {}, [7, 9])],
)
def test_an_override_and_8_bit_data_need_no_extra_pass(train, keys, expected, build, tmp_path, monkeypatch):
    monkeypatch.delattr(images, "read_high_depth")
    store = build(folder(tmp_path / "data", {"train": train, "test": train}) | keys)
    assert brightness(store, "train") == expected


def test_workers_and_parts_agree_and_measure_each_file_once(build, survey, tmp_path, monkeypatch):
    monkeypatch.setattr(white_level, "SHARE_SAMPLES", 3)
    keys = folder(tmp_path / "data", {"train": [160] * 19 + [4095], "test": [160] * 4}) | {"block_size": 4}
    alone = build(keys, workers=1)
    assert brightness(alone, "train") == [10] * 19 + [255]
    measured, read_deep = [], images.read_high_depth
    monkeypatch.setattr(images, "read_high_depth", lambda file: measured.append(file) or read_deep(file))
    for part in range(3):
        prepare_part(
            dataset(keys),
            survey(keys).spec,
            tmp_path / "parts",
            cache=tmp_path / "cache",
            workers=3,
            part=part,
            parts=3,
        )
    assert chunks(build(keys, tmp_path / "parts").path) == chunks(alone.path)
    assert len(measured) == len(set(measured)) == 20


def test_a_skipped_file_does_not_move_the_level(build, tmp_path):
    keys = folder(tmp_path / "data", {"train": [819, 160, float("inf")], "test": [160]})
    assert brightness(build(keys | {"skip_unreadable": True}), "train") == [51, 10]


@pytest.mark.parametrize("write", [png, tiff, ppm])
@pytest.mark.parametrize("white", [4095, 65535])
def test_16_bit_colour_keeps_all_its_levels(write, white, decode):
    ramp = np.arange(256)
    picture = np.stack([ramp, ramp[::-1], ramp // 2], -1)[None]
    np.testing.assert_array_equal(decode(write(np.rint(picture * white / 255)), (1, 256)), picture)


@pytest.mark.parametrize("write", [png, tiff])
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_files_are_turned_upright_once(write, mode, orientation, decode):
    image = Image.fromarray(trees.picture(0, 0, 4, 6)).convert(mode)
    content = write(twelve_bit(np.asarray(image)), orientation)
    image.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    np.testing.assert_array_equal(decode(content, expected.shape[:2]), expected)


RGBA = [[[65535, 65535, 65535, 0], [0, 0, 0, 52428], [4095, 819, 0, 65535]]]
FLATTENED = [[255] * 3, [51] * 3, [255, 51, 0]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (png(RGBA), FLATTENED),
        (tiff(RGBA, tags={338: 2}), FLATTENED),
        (tiff([[[819, 0, 0, 13107]]], tags={338: 1}), [[255, 204, 204]]),
        (tiff([[[4095, 819, 0, 0]]], tags={338: 0}), [[255, 51, 0]]),
        (png([[[65535, 0], [0, 52428], [1638, 65535]]]), [[255] * 3, [51] * 3, [102] * 3]),
        (png([[[9, 9, 65535], [4095, 819, 0]]], key=[9, 9, 65535]), [[255] * 3, [255, 51, 0]]),
        (png([[60000, 819]], key=[60000]), [[255] * 3, [51] * 3]),
        (tiff([[0, 819, 4095]], tags={262: 0}), [[255] * 3, [204] * 3, [0] * 3]),
    ],
    ids=["png", "tiff", "premultiplied", "padding", "grey", "colour key", "grey key", "zero is white"],
)
def test_transparency_and_polarity_of_deep_files(content, expected, decode):
    assert decode(content, (1, len(expected))).tolist() == [expected]


def test_deep_colour_that_would_come_out_wrong_is_refused(decode):
    pixels = twelve_bit(trees.picture(0, 0, 8, 8))
    with pytest.raises(UnreadableError, match="separate planes"):
        decode(tiff(pixels, tags={284: 2}), 8)
    with pytest.raises(UnreadableError, match="cannot read"):
        decode(png(pixels)[:-60], 8)
