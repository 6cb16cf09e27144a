"""An image file becomes the picture that a person would see, at a fixed size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from augworth.prepare.contents import Contents, Sample, UnreadableError
from augworth.prepare.decode.high_depth import HighDepthImage, PixelType, high_depth_pixels
from augworth.prepare.decode.white_level import WhiteLevels
from augworth.settings import Settings
from augworth.store.base import SampleFormat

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

Side = Annotated[int, Field(ge=1, le=4096)]
Size = Side | tuple[Side, Side]
SIZE = "What the model sees, in pixels: one number, or [height, width]."


def height_width(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


class ImageKeys(Settings):
    """The config keys of datasets of images, and the decoding that they describe."""

    size: Size = Field(description=SIZE)
    store_size: Size | None = Field(
        None, description="Store larger images, to leave room for crops. The clean view is the centre."
    )
    fit: Literal["crop", "pad", "squash"] = Field(
        "crop", description="How another aspect ratio fits: crop the centre, pad with black, or squash."
    )
    grey: bool = Field(False, description="Store one channel instead of three.")
    white_level: PositiveFloat | None = Field(
        None,
        description="The value of white in 16-bit and float files. By default the training split decides.",
    )

    @model_validator(mode="after")
    def _check_margin(self) -> Self:
        form = self.form()
        if any(full < seen or (full - seen) % 2 for full, seen in zip(form.shape, form.view, strict=True)):
            raise ValueError("`store_size` must equal `size`, or exceed it by an even number")
        return self

    def form(self) -> SampleFormat:
        """The format of a stored image."""
        channels = 1 if self.grey else 3
        shape, view = height_width(self.store_size or self.size), height_width(self.size)
        return SampleFormat(kind="image", shape=(*shape, channels), view=(*view, channels))

    def file_contents(
        self, samples: list[Sample], notes: Path, to_file: Callable[[Any], str | BinaryIO] = str
    ) -> Contents:
        """The contents of a dataset of image files. `to_file` turns a sample's location into its file."""
        levels = WhiteLevels(samples, lambda location: _read_high_depth(to_file(location)), notes)
        return Contents(self.form(), samples, lambda location: self.decode(to_file(location), levels.level))

    def decode(self, file: str | BinaryIO, white: Callable[[PixelType], float]) -> np.ndarray:
        """The file as stored. `white` is asked only for more than 8 bits, if `white_level` is not set."""
        with _opened(file) as image:
            # JPEG can shrink while it decodes. Twice the target leaves the resize enough to filter.
            least = 2 * max(height_width(self.store_size or self.size))
            image.draft(None, (least, least))
            high_depth = high_depth_pixels(image)
            # Both libraries turn a TIFF themselves, and loading it drops its tag.
            image.load()
            turn = _upright_turn(image)
            if not high_depth:
                return self._fitted(image, turn)
        # Out here, so that a failure to keep a note is not blamed on this file.
        return self._fitted(high_depth.eight_bit(self.white_level or white(high_depth.pixel_type)), turn)

    def decode_array(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels that are already uint8, as stored."""
        if pixels.shape == (*height_width(self.store_size or self.size), 1 if self.grey else 3):
            return pixels
        import PIL.Image

        return self._fitted(PIL.Image.fromarray(pixels))

    def _fitted(self, image: "Image", turn: "Transpose | None" = None) -> np.ndarray:
        """The image upright, opaque, and of the stored shape."""
        import PIL.Image

        height, width = height_width(self.store_size or self.size)
        if turn is not None:
            image = image.transpose(turn)
        image = _opaque(image, "L" if self.grey else "RGB")
        bilinear = PIL.Image.Resampling.BILINEAR
        if self.fit == "squash":
            image = image.resize((width, height), bilinear)
        elif self.fit == "crop":
            image = image.resize((width, height), bilinear, _centre_box(*image.size, width, height))
        else:
            zoom = min(width / image.width, height / image.height)
            inner = image.resize(
                (max(round(image.width * zoom), 1), max(round(image.height * zoom), 1)), bilinear
            )
            image = PIL.Image.new(image.mode, (width, height))
            image.paste(inner, ((width - inner.width) // 2, (height - inner.height) // 2))
        return np.asarray(image).reshape(height, width, -1)


@contextmanager
def _opened(file: str | BinaryIO) -> Iterator["ImageFile"]:
    import PIL.Image

    # Left to `open`, plugins load on demand, and a second thread can miss the one it needs.
    PIL.Image.init()
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles one that lies sideways.
        stream = Path(file).open("rb") if isinstance(file, str) else file  # noqa: SIM115
        with stream, PIL.Image.open(stream) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels")
            yield image
    except PIL.UnidentifiedImageError:
        raise UnreadableError("it is not an image in a format that Pillow reads") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's plugins raise nearly every kind on a damaged file.
        raise UnreadableError(str(error)) from None


def _read_high_depth(file: str | BinaryIO) -> HighDepthImage | None:
    with _opened(file) as image:
        return high_depth_pixels(image)


def _centre_box(
    full_width: int, full_height: int, width: int, height: int
) -> tuple[float, float, float, float]:
    """What torchvision's `Resize` and `CenterCrop` would keep, so that only that part is resized."""
    wide = max(full_width * height // full_height, width)
    high = max(full_height * width // full_width, height)
    left, top = round((wide - width) / 2), round((high - height) / 2)
    return (
        left * full_width / wide,
        top * full_height / high,
        (left + width) * full_width / wide,
        (top + height) * full_height / high,
    )


def _upright_turn(image: "Image") -> "Transpose | None":
    from PIL.Image import Transpose

    # Viewers show a file with broken EXIF as it is stored. `exif_transpose` would fail on some.
    method = None
    with suppress(Exception):
        method = UPRIGHT.get(image.getexif().get(ORIENTATION_TAG, 1))
    return Transpose[method] if method else None


def _opaque(image: "Image", mode: str) -> "Image":
    import PIL.Image

    if image.has_transparency_data:
        white = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
