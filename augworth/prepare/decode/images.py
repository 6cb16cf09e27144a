"""An image file becomes the picture that a person would see, at a fixed size."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from augworth.prepare.contents import Contents, Sample
from augworth.prepare.decode.high_depth import HighDepthImage, PixelType
from augworth.prepare.decode.image_files import read_high_depth, read_image
from augworth.prepare.decode.levels import (
    BYTE_LEVELS,
    LEAST_SPAN,
    LevelKeys,
    PixelLevels,
    PixelRange,
    check_ranges,
    usual_range,
)
from augworth.prepare.decode.spot_checks import stop_if_usual
from augworth.prepare.decode.white_level import WhiteLevels
from augworth.store.base import SampleFormat

if TYPE_CHECKING:
    from PIL.Image import Image, Transpose

# A JPEG may shrink to this while its range is measured.
RANGE_SIDE = 64
# Unless the user chooses a `fit`, the crop must keep this share of most pictures.
LEAST_CROP = 1 / 3

WhiteLevel = Callable[[PixelType], float]
Side = Annotated[int, Field(ge=1, le=4096)]
Size = Side | tuple[Side, Side]
SIZE = "What the model sees, in pixels: one number, or [height, width]."


def height_width(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


class ImageKeys(LevelKeys):
    """The config keys of datasets of images, and the decoding that they describe."""

    size: Size = Field(description=SIZE)
    store_size: Size | None = Field(
        None, description="Store larger images, to leave room for crops. The clean view is the centre."
    )
    fit: Literal["crop", "pad", "squash"] | None = Field(
        None, description="How another aspect ratio fits: crop the centre (the default), pad, or squash."
    )
    grey: bool = Field(False, description="Store one channel instead of three.")

    @model_validator(mode="after")
    def _check_margin(self) -> Self:
        form = self.form()
        if any(full < seen or (full - seen) % 2 for full, seen in zip(form.shape, form.view, strict=True)):
            raise ValueError("`store_size` must equal `size`, or exceed it by an even number")
        return self

    def spec(self, *without: str) -> dict[str, Any]:
        # Asking for the default only lifts a check, so it renames no result.
        return super().spec(*without) | {"fit": self.fit or "crop"}

    def form(self) -> SampleFormat:
        """The format of a stored image."""
        channels = 1 if self.grey else 3
        shape, view = height_width(self.store_size or self.size), height_width(self.size)
        return SampleFormat(kind="image", shape=(*shape, channels), view=(*view, channels))

    def file_contents(
        self,
        samples: list[Sample],
        notes: Path,
        to_file: Callable[[Any], str | BinaryIO] = str,
        *,
        byte_levels: PixelLevels = BYTE_LEVELS,
        check_as: str | None = None,
    ) -> Contents:
        """The contents of a dataset of image files.

        `to_file` turns a sample's location into its file. `byte_levels` are those of 8-bit files.
        `check_as` is the name, for messages, of a dataset whose range and shapes are not known to be sound.
        """
        white = WhiteLevels(samples, lambda location: read_high_depth(to_file(location)), notes)

        def check() -> None:
            if check_as and not self.fit:
                stop_if_usual(check_as, samples, lambda location: self._lost_by_crop(to_file(location)))
            if check_as and not self.levels():
                check_ranges(check_as, samples, lambda location: self._range(to_file(location), white.level))

        return Contents(
            self.form(),
            samples,
            decode=lambda location: self.decode(to_file(location), white.level, byte_levels),
            check=check,
            thumbnail=lambda location, side: _thumbnail(to_file(location), side, byte_levels),
            follows_split=white.is_used,
        )

    def decode(
        self, file: str | BinaryIO, white: WhiteLevel, byte_levels: PixelLevels = BYTE_LEVELS
    ) -> np.ndarray:
        """The file as stored. `white` is asked only where neither the keys nor the file give the levels."""
        # Twice the target leaves the resize enough to filter.
        pixels, turn = read_image(file, 2 * max(height_width(self.store_size or self.size)))
        if isinstance(pixels, HighDepthImage):
            return self._fitted(pixels.eight_bit(self._levels_of(pixels, white)), turn)
        return self._fitted(_rescaled(pixels, byte_levels), turn)

    def decode_array(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels that are already uint8, as stored."""
        if pixels.shape == (*height_width(self.store_size or self.size), 1 if self.grey else 3):
            return pixels
        import PIL.Image

        return self._fitted(PIL.Image.fromarray(pixels))

    def _levels_of(self, image: HighDepthImage, white: WhiteLevel) -> PixelLevels:
        if self.black_level is None and not image.window:
            image.require_no_negatives()
        return self.levels() or image.window or PixelLevels(0, white(image.pixel_type))

    def _range(self, file: str | BinaryIO, white: WhiteLevel) -> PixelRange:
        pixels, _ = read_image(file, RANGE_SIDE)
        if isinstance(pixels, HighDepthImage):
            levels = self._levels_of(pixels, white)
            # What a file's own window leaves out is meant to be left out.
            values = np.clip(pixels.visible, *levels) if pixels.window else pixels.measured_values()
            return PixelRange(*usual_range(values), levels)
        values = np.asarray(_opaque(pixels, "L" if pixels.mode == "L" else "RGB"))
        low, high = usual_range(np.atleast_3d(values))
        vanishes = False
        if pixels.has_transparency_data and low > 255 - LEAST_SPAN:
            channel_spans = np.ptp(np.asarray(pixels.convert("RGBA")), axis=(0, 1))
            vanishes = bool(channel_spans.max() >= LEAST_SPAN)
        return PixelRange(low, high, BYTE_LEVELS, vanishes)

    def _lost_by_crop(self, file: str | BinaryIO) -> str | None:
        """Why cropping would leave only a sliver of the picture, with the fix."""
        height, width = height_width(self.store_size or self.size)
        full_width, full_height = read_image(file, RANGE_SIDE).upright_size
        stretch = (full_width / full_height) / (width / height)
        kept = min(stretch, 1 / stretch)
        if kept >= LEAST_CROP:
            return None
        return (
            f"most images are strips, of which a crop to {height}×{width} would keep about {kept:.0%}. "
            "Set `size: [height, width]` to their shape, or `fit: squash` or `fit: pad`. "
            "If the centre is all that counts, set `fit: crop`."
        )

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
        elif self.fit in ("crop", None):
            image = image.resize((width, height), bilinear, _centre_box(*image.size, width, height))
        else:
            zoom = min(width / image.width, height / image.height)
            inner = image.resize(
                (max(round(image.width * zoom), 1), max(round(image.height * zoom), 1)), bilinear
            )
            image = PIL.Image.new(image.mode, (width, height))
            image.paste(inner, ((width - inner.width) // 2, (height - inner.height) // 2))
        return np.asarray(image).reshape(height, width, -1)


def _rescaled(image: "Image", levels: PixelLevels) -> "Image":
    """An 8-bit image with other levels than 0 and 255. This goes before resizing, which rounds."""
    if levels == BYTE_LEVELS:
        return image
    table = levels.eight_bit(np.arange(256)).tolist()
    return _opaque(image, "RGB").point(table * 3)


def _thumbnail(file: str | BinaryIO, side: int, byte_levels: PixelLevels) -> np.ndarray:
    """The whole picture as an RGB square. It owes nothing to any other file, so needs no split."""
    import PIL.Image

    pixels, turn = read_image(file, 4 * side)
    if isinstance(pixels, HighDepthImage):
        low, high = usual_range(pixels.visible)
        image = pixels.eight_bit(pixels.window or PixelLevels(low, high if high > low else low + 1))
    else:
        image = _rescaled(pixels, byte_levels)
    if turn is not None:
        image = image.transpose(turn)
    return np.asarray(_opaque(image, "RGB").resize((side, side), PIL.Image.Resampling.BILINEAR))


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


def _opaque(image: "Image", mode: str) -> "Image":
    import PIL.Image

    if image.has_transparency_data:
        white = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
