"""A user's own images."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from augworth.prepare.contents import Contents, Sample
from augworth.prepare.decode.image_files import image_format, is_high_depth
from augworth.prepare.decode.images import ImageKeys
from augworth.prepare.decode.levels import BYTE_LEVELS, MANY_PICTURES, PixelLevels
from augworth.prepare.decode.spot_checks import some_samples
from augworth.prepare.files import FolderDataset
from augworth.prepare.memo import memo

# Version 0.1 did not read these, so a store that it made with `skip_unreadable` lacks them.
LATER_FORMATS = ("DICOM", "HEIF")


class ImageFolder(ImageKeys, FolderDataset):
    """A dataset of image files, in class folders or in a label list."""

    type: Literal["image_folder"] = Field("image_folder", description="Images in folders or a label list.")

    def contents_of(self, samples: list[Sample], notes: Path) -> Contents:
        return self.file_contents(
            samples, notes, byte_levels=self._byte_levels(samples), check_as=str(self.path)
        )

    def amendments(self, samples: list[Sample], notes: Path) -> dict[str, Any]:
        def has_later_formats() -> bool:
            return any(image_format(sample.location) in LATER_FORMATS for sample in samples)

        amendments: dict[str, Any] = {}
        if self._byte_levels(samples) != BYTE_LEVELS:
            amendments["rescales_8_bits"] = True
        if self.skip_unreadable and memo(notes / "later-formats.memo", has_later_formats):
            amendments["formats"] = list(LATER_FORMATS)
        return amendments

    def _byte_levels(self, samples: list[Sample]) -> PixelLevels:
        """The levels of 8-bit files: the user's, unless those are meant for files of more bits."""
        levels = self.levels()
        if not levels or levels.black < 0 or levels.white > BYTE_LEVELS.white:
            return BYTE_LEVELS
        mixed = any(is_high_depth(sample.location) for sample in some_samples(samples, MANY_PICTURES))
        return BYTE_LEVELS if mixed else levels
