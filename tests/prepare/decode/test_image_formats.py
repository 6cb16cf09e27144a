"""Phone photographs and DICOM files give the picture that a viewer shows."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps
from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pydicom.encaps import encapsulate

from augworth.errors import AugworthError
from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.images import ImageKeys
from tests.prepare import trees
from tests.prepare.stores import read

Y, X = np.mgrid[:48, :64]
PHOTO = np.stack([4 * X, 5 * Y, 250 - 2 * X - 2 * Y], -1).astype(np.uint8)
RAMP = np.arange(256).reshape(16, 16)


def photo(kind, orientation=1, **options):
    pillow_heif.register_heif_opener()
    image, file = Image.fromarray(PHOTO), io.BytesIO()
    image.getexif()[0x0112] = orientation
    image.save(file, kind, exif=image.getexif().tobytes(), quality=95, **options)
    return file.getvalue(), np.asarray(ImageOps.exif_transpose(image))


def dicom(pixels, colours="MONOCHROME2", bits=None, **elements):
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    file.SOPClassUID = uid.SecondaryCaptureImageStorage
    file.SOPInstanceUID = "1.2.3"
    if pixels is not None:
        file.set_pixel_data(pixels, colours, bits or 8 * pixels.itemsize, generate_instance_uid=False)
    file.update(elements)
    return saved(file)


def saved(file):
    content = io.BytesIO()
    file.save_as(content, enforce_file_format=True)
    return content.getvalue()


def decode(content, size=16, **keys):
    return ImageKeys(size=size, **keys).decode(io.BytesIO(content), lambda pixel_type: 4095)


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 8])
def test_phone_photographs_are_upright_and_keep_their_colours(kind, orientation):
    content, upright = photo(kind, orientation)
    assert np.abs(decode(content, upright.shape[:2]).astype(int) - upright).mean() < 2


def test_a_10_bit_heic_spans_the_whole_range():
    file = io.BytesIO()
    pillow_heif.from_bytes("RGB;16", (64, 48), (PHOTO * np.uint16(257)).tobytes()).save(file, quality=95)
    assert np.abs(decode(file.getvalue(), (48, 64)).astype(int) - PHOTO).mean() < 2


def test_a_heic_is_not_read_from_its_preview():
    np.testing.assert_array_equal(decode(photo("HEIF", thumbnails=[32])[0], 4), decode(photo("HEIF")[0], 4))


TWELVE_BIT = np.rint(RAMP * 4095 / 255).astype(np.uint16)
# Stored values from 864 to 1374 are -160 to 350 Hounsfield units.
CT = {"pixels": (864 + 2 * RAMP).astype(np.int16), "RescaleSlope": 1, "RescaleIntercept": -1024}


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        (dicom(TWELVE_BIT, bits=12), {}, RAMP),
        (dicom(TWELVE_BIT, "MONOCHROME1", 12), {}, 255 - RAMP),
        (dicom(RAMP.astype(np.uint8)), {}, RAMP),
        (dicom(**CT, WindowCenter=[95.5, -600], WindowWidth=[511, 1500]), {}, RAMP),
        (dicom(**CT, WindowCenter=-600, WindowWidth=1500), {"black_level": -160, "white_level": 350}, RAMP),
        (dicom(**CT), {"black_level": 0, "white_level": 255}, np.clip(2 * RAMP - 160, 0, 255)),
    ],
    ids=["12 bits", "zero is white", "8 bits", "the file's window", "the user's window", "clipped"],
)
def test_grey_dicom_is_scaled_by_its_levels(content, keys, expected):
    np.testing.assert_array_equal(decode(content, grey=True, **keys)[..., 0], expected)


def test_colour_and_compressed_dicom_keep_their_pixels():
    file = dcmread(io.BytesIO(dicom(PHOTO, "RGB")))
    np.testing.assert_array_equal(decode(saved(file), (48, 64)), PHOTO)
    file.compress(uid.RLELossless)
    np.testing.assert_array_equal(decode(saved(file), (48, 64)), PHOTO)


def test_dicom_with_a_palette_shows_its_colours():
    tables = {"Red": np.arange(256), "Green": np.arange(256)[::-1], "Blue": np.zeros(256)}
    elements = {}
    for colour, table in tables.items():
        elements[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        elements[f"{colour}PaletteColorLookupTableData"] = (257 * table).astype("<u2").tobytes()
    decoded = decode(dicom(RAMP.astype(np.uint8), "PALETTE COLOR", **elements))
    np.testing.assert_array_equal(decoded, np.dstack([RAMP, 255 - RAMP, 0 * RAMP]))


def jpeg_lossless():
    file = dcmread(io.BytesIO(dicom(TWELVE_BIT)))
    file.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    file.PixelData = encapsulate([b"\xff\xd8\xff\xd9"])
    return saved(file)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (dicom(**CT), r"negative pixels \(from -160 to 350\); set `black_level` and `white_level`"),
        (dicom(np.stack([TWELVE_BIT] * 3)), "DICOM file of 3 frames; export"),
        (dicom(None), "DICOM file without a picture"),
        (jpeg_lossless(), "DICOM compressed as JPEG Lossless.*export it as a 16-bit PNG"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "if it is an image, export it as PNG"),
        (b"P5 20000 20000 255 ", "80 megapixels; export it smaller"),
        (b"", "it is empty"),
    ],
    ids=["no window", "frames", "report", "no decoder", "other format", "huge", "empty"],
)
def test_a_healthy_file_that_is_not_read_is_told_what_to_do(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        decode(content)


@pytest.fixture
def folder(tmp_path):
    def write(content, **keys):
        names = [f"{split}/{label}/0.png" for split in ("train", "test") for label in "ab"]
        dataset = trees.image_folder(tmp_path / "data", names, 16)
        trees.write_files(tmp_path / "data", {"train/a/other": content})
        return dataset | keys

    return write


@pytest.mark.parametrize(
    ("content", "expected"),
    [(photo("HEIF")[0], PHOTO.mean((0, 1))), (dicom(TWELVE_BIT), [127.5] * 3)],
    ids=["heic", "dicom"],
)
def test_they_are_stored_beside_other_files_and_never_skipped(content, expected, folder, build, survey):
    x, _, sources = read(build(folder(content, fit="squash")), "train")
    assert x[sources.index("train/a/other")].mean((0, 1)) == pytest.approx(expected, abs=1.5)
    assert "formats" in survey(folder(content, skip_unreadable=True)).spec


def test_a_store_that_skips_a_damaged_file_keeps_its_name(folder, build, survey):
    assert "formats" not in survey(folder(b"damaged", skip_unreadable=True)).spec
    with pytest.raises(AugworthError, match=r"(?s)train/a/other: .*`skip_unreadable: true`") as caught:
        build(folder(b"damaged"))
    assert "repair" not in str(caught.value).lower()
