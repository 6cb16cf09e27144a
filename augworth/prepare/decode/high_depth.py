"""Pixels of more than 8 bits: getting them whole, and scaling them to 8."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.levels import PixelLevels

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

PixelType = Literal["integer", "float"]

# TIFF tags, and the values of them that need care.
BITS = 258
PHOTOMETRIC, ZERO_IS_WHITE = 262, 0
PLANES, SEPARATE = 284, 2
EXTRA_SAMPLES, PREMULTIPLIED = 338, (1,)
# What Pillow tells its PNG and PPM decoders when it is about to drop the lower 8 bits.
NARROWED = ("RGB;16B", "RGBA;16B", "LA;16B", ("RGB", 65535))


@dataclass(frozen=True)
class HighDepthImage:
    """The pixels of a 16-bit, float or DICOM file, as the file holds them."""

    values: np.ndarray
    """(height, width, 1 or 3)"""
    alpha: np.ndarray | None = None
    """uint8, (height, width)"""
    premultiplied: bool = False
    inverted: bool = False
    window: PixelLevels | None = None
    """The levels that the file itself names."""

    def __post_init__(self) -> None:
        if self.pixel_type == "float" and not np.isfinite(self.values).all():
            raise UnreadableError("it has pixels that are not finite; replace them with numbers")

    @property
    def pixel_type(self) -> PixelType:
        return "float" if self.values.dtype.kind == "f" else "integer"

    @property
    def visible(self) -> np.ndarray:
        """The values, with 0 for transparent pixels, which often hold the largest value there is."""
        return self.values if self.alpha is None else self.values * (self.alpha[..., None] > 0)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height, as Pillow gives them."""
        return self.values.shape[1], self.values.shape[0]

    def measured_values(self) -> np.ndarray:
        """The visible values, less the largest that the type holds: it marks stuck and missing pixels."""
        values = self.visible
        if self.pixel_type == "float":
            return values
        others = values[values < np.iinfo(values.dtype).max]
        # A mask has nothing else to show.
        if not others.size or others.min() == others.max():
            return values
        return others.reshape(-1, 1, 1)

    def require_no_negatives(self) -> None:
        """Refuse an image that needs a black level, for which there is none."""
        low, high = self.values.min(), self.values.max()
        if low < 0:
            raise UnreadableError(
                f"it has negative pixels (from {low:g} to {high:g}); set `black_level` and `white_level`"
            )

    def eight_bit(self, levels: PixelLevels) -> "Image":
        """The picture, scaled to the levels. Pillow's own conversion would clip at 255 instead."""
        import PIL.Image

        scaled = levels.eight_bit(self.values)
        if self.inverted:
            scaled = 255 - scaled
        mode = "L" if scaled.shape[2] == 1 else "RGB"
        if self.alpha is not None:
            scaled = np.dstack([scaled, self.alpha])
            mode += "a" if self.premultiplied else "A"
        image = PIL.Image.frombytes(mode, (scaled.shape[1], scaled.shape[0]), scaled.tobytes())
        return image.convert("RGBA") if mode == "RGBa" else image


def high_depth_pixels(image: "ImageFile") -> HighDepthImage | None:
    """The full values of an image that is not loaded yet; None, from the header alone, if it has 8 bits."""
    tags: Mapping[int, Any] = getattr(image, "tag_v2", {})
    sixteen_bits = 16 in tags.get(BITS, ()) or any(tile.args in NARROWED for tile in image.tile)
    if image.mode.startswith(("I", "F")):
        values, alpha = _grey(image)
    elif image.mode in ("RGB", "RGBA") and sixteen_bits:
        if tags.get(PLANES) == SEPARATE:
            # OpenCV scrambles these without an error, and so does Pillow unless they are compressed.
            raise UnreadableError("its 16-bit colours are in separate planes; save it interleaved, or as PNG")
        values, alpha = _colour(image)
    else:
        return None
    return HighDepthImage(
        values,
        alpha,
        premultiplied=tags.get(EXTRA_SAMPLES) == PREMULTIPLIED,
        inverted=tags.get(PHOTOMETRIC) == ZERO_IS_WHITE,
    )


def _grey(image: "Image") -> tuple[np.ndarray, np.ndarray | None]:
    values = np.asarray(image)
    transparent = image.info.get("transparency")
    alpha = None if transparent is None else np.where(values == transparent, 0, 255).astype(np.uint8)
    return values[..., None], alpha


def _colour(image: "ImageFile") -> tuple[np.ndarray, np.ndarray | None]:
    import cv2

    assert image.fp
    image.fp.seek(0)
    bgra = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if bgra is None or bgra.dtype != np.uint16:
        raise UnreadableError("OpenCV cannot read its 16-bit colours")
    # Opacity spans the file's 16 bits, however few of them the colours use.
    alpha = np.rint(bgra[..., 3] / (65535 / 255)).astype(np.uint8) if image.has_transparency_data else None
    return bgra[..., 2::-1], alpha
