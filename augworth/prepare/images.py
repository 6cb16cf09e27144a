"""An image file becomes the picture that a person would see, at a fixed size."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from augworth.prepare.base import Form
from augworth.prepare.contents import UnreadableError
from augworth.settings import Settings

if TYPE_CHECKING:
    from PIL.Image import Image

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
WHITE_LEVELS = (255, 4095, 65535)

Side = Annotated[int, Field(ge=1, le=4096)]
Size = Side | tuple[Side, Side]
SIZE = "What the model sees, in pixels: one number, or [height, width]."


def height_width(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


class ImageKeys(Settings):
    size: Size = Field(description=SIZE)
    store_size: Size | None = Field(
        None, description="Store larger images, to leave room for crops. The clean view is the centre."
    )
    fit: Literal["crop", "pad", "squash"] = Field(
        "crop", description="How another aspect ratio fits: crop the centre, pad with black, or squash."
    )
    grey: bool = Field(False, description="Store one channel instead of three.")
    white_level: PositiveFloat | None = Field(
        None, description="The value of white in 16-bit and float files. By default each file's peak decides."
    )

    @model_validator(mode="after")
    def _check_margin(self) -> Self:
        form = self.form()
        if any(full < seen or (full - seen) % 2 for full, seen in zip(form.shape, form.view, strict=True)):
            raise ValueError("`store_size` must equal `size`, or exceed it by an even number")
        return self

    def form(self) -> Form:
        channels = 1 if self.grey else 3
        shape, view = height_width(self.store_size or self.size), height_width(self.size)
        return Form(kind="image", shape=(*shape, channels), view=(*view, channels))

    def decode(self, file: str | BinaryIO) -> np.ndarray:
        import PIL.Image

        # Left to `open`, plugins load on demand, and a second thread can miss the one it needs.
        PIL.Image.init()
        try:
            with PIL.Image.open(file) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise UnreadableError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels")
                # JPEG can shrink while it decodes. Twice the target leaves the resize enough to filter.
                least = 2 * max(height_width(self.store_size or self.size))
                image.draft(None, (least, least))
                image.load()
                return self._fitted(_upright(image))
        except PIL.UnidentifiedImageError:
            raise UnreadableError("it is not an image in a format that Pillow reads") from None
        except MemoryError:
            raise
        except Exception as error:  # Pillow's plugins raise nearly every kind on a damaged file.
            raise UnreadableError(str(error)) from None

    def decode_array(self, pixels: np.ndarray) -> np.ndarray:
        """For uint8 pixels that need no file format."""
        if pixels.shape == (*height_width(self.store_size or self.size), 1 if self.grey else 3):
            return pixels
        import PIL.Image

        return self._fitted(PIL.Image.fromarray(pixels))

    def _fitted(self, image: "Image") -> np.ndarray:
        """Opaque, 8 bits deep, and of the stored shape."""
        import PIL.Image

        height, width = height_width(self.store_size or self.size)
        image = _opaque(_eight_bit(image, self.white_level), "L" if self.grey else "RGB")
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


def _upright(image: "Image") -> "Image":
    from PIL.Image import Transpose

    # Viewers show a file with broken EXIF as it is stored. `exif_transpose` would fail on some.
    method = None
    with suppress(Exception):
        method = UPRIGHT.get(image.getexif().get(ORIENTATION_TAG, 1))
    return image.transpose(Transpose[method]) if method else image


def _eight_bit(image: "Image", white_level: float | None) -> "Image":
    """Pillow's own conversion of deeper pixels clips them at 255."""
    import PIL.Image

    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    if not np.isfinite(values).all():
        raise UnreadableError("it has pixels that are not finite")
    if values.min() < 0:
        raise UnreadableError("it has negative pixels, so black is not defined")
    peak = float(values.max())
    levels = (1, *WHITE_LEVELS) if image.mode == "F" else WHITE_LEVELS
    white = white_level or next((level for level in levels if peak <= level), peak)
    scaled = np.rint(np.minimum(values * np.float32(255 / white), 255)).astype(np.uint8)
    if "transparency" in image.info:
        scaled[values == image.info["transparency"]] = 255
    return PIL.Image.fromarray(scaled)


def _opaque(image: "Image", mode: str) -> "Image":
    import PIL.Image

    if image.has_transparency_data:
        white = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
