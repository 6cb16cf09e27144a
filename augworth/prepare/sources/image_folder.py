"""A user's own images."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from augworth.prepare.contents import Contents
from augworth.prepare.decode.images import ImageKeys
from augworth.prepare.files import FolderDataset


class ImageFolder(ImageKeys, FolderDataset):
    """A dataset of image files, in class folders or in a label list."""

    type: Literal["image_folder"] = Field("image_folder", description="Images in folders or a label list.")

    def contents(self, notes: Path) -> Contents:
        return self.file_contents(self.samples(), notes)
