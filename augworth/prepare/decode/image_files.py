"""Reading an image file's pixels, whatever its format."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.dicom import is_dicom, read_dicom
from augworth.prepare.decode.high_depth import HighDepthImage, high_depth_pixels

if TYPE_CHECKING:
    from PIL.Image import Image, Transpose
    from PIL.ImageFile import ImageFile

MAX_PIXELS = 80_000_000
ORIENTATION_TAG = 0x0112
# For each EXIF orientation, the `PIL.Image.Transpose` that undoes it.
UPRIGHT = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
SIDEWAYS = ("TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")


class ImageFileContent(NamedTuple):
    """A file's pixels, and the turn that makes them upright."""

    pixels: "Image | HighDepthImage"
    turn: "Transpose | None"

    @property
    def upright_size(self) -> tuple[int, int]:
        """The width and height after the turn."""
        width, height = self.pixels.size
        sideways = self.turn is not None and self.turn.name in SIDEWAYS
        return (height, width) if sideways else (width, height)


def read_image(file: str | BinaryIO, least_side: int) -> ImageFileContent:
    """The file's first frame. A JPEG shrinks while it decodes, but not below `least_side`."""
    with _opened(file) as (stream, image):
        if image is None:
            return ImageFileContent(read_dicom(stream), None)
        image.draft(None, (least_side, least_side))
        high_depth = high_depth_pixels(image)
        # Both libraries turn a TIFF themselves, and loading it drops its tag.
        image.load()
        return ImageFileContent(high_depth or image, _upright_turn(image))


def read_high_depth(file: str | BinaryIO) -> HighDepthImage | None:
    """The pixels of a 16-bit, float or DICOM file. Of any other, only the header is read."""
    with _opened(file) as (stream, image):
        return read_dicom(stream) if image is None else high_depth_pixels(image)


def is_high_depth(file: str) -> bool:
    """Whether the file is a readable 16-bit, float or DICOM file."""
    with suppress(UnreadableError):
        return read_high_depth(file) is not None
    return False


def image_format(file: str) -> str | None:
    """Pillow's name for the file's format, or DICOM; None if the header is unreadable."""
    with suppress(UnreadableError), _opened(file) as (_, image):
        return "DICOM" if image is None else image.format
    return None


@functools.cache
def _load_plugins() -> None:
    import PIL.Image
    import pillow_heif

    # Left to `open`, plugins load on demand, and a second thread can miss the one it needs.
    PIL.Image.init()
    # With thumbnails on, `draft` would decode the camera's coarse preview in place of the picture.
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False, decode_threads=1)


@contextmanager
def _opened(file: str | BinaryIO) -> Iterator[tuple[BinaryIO, "ImageFile | None"]]:
    """The file's bytes, and Pillow's image of them; None for DICOM. Any failure means an unreadable file."""
    _load_plugins()
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles one that lies sideways.
        stream = Path(file).open("rb") if isinstance(file, str) else file  # noqa: SIM115
        with stream:
            yield stream, _identify(stream)
    except MemoryError:
        raise
    except Exception as error:  # The decoders raise nearly every kind on a damaged file.
        raise UnreadableError(str(error).strip()) from None


def _identify(stream: BinaryIO) -> "ImageFile | None":
    import PIL.Image

    too_large = UnreadableError(
        f"it is over the limit of {MAX_PIXELS // 10**6} megapixels; export it smaller"
    )
    try:
        image = PIL.Image.open(stream)
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except PIL.UnidentifiedImageError:
        if is_dicom(stream):
            return None
        if not stream.seek(0, 2):
            raise UnreadableError("it is empty") from None
        raise UnreadableError(
            "it is not in an image format that augworth reads; if it is an image, export it as PNG"
        ) from None
    if image.width * image.height > MAX_PIXELS:
        raise too_large
    return image


def _upright_turn(image: "Image") -> "Transpose | None":
    from PIL.Image import Transpose

    # Viewers show a file with broken EXIF as it is stored. `exif_transpose` would fail on some.
    method = None
    with suppress(Exception):
        method = UPRIGHT.get(image.getexif().get(ORIENTATION_TAG, 1))
    return Transpose[method] if method else None
