"""The handwritten digits that ship with scikit-learn (Alpaydin and Kaynak, UCI)."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from augworth.prepare.contents import Contents, DatasetSummary, rows
from augworth.prepare.dataset import Dataset
from augworth.prepare.decode.images import SIZE, ImageKeys, Size
from augworth.prepare.splits.assign import hold_out

FULL_INK = 16
TEST_FRACTION = 0.5
SIZES = {"train": 901, "test": 896}
CLASSES = 10


class Digits(Dataset):
    """scikit-learn's digits, with a fixed half held out."""

    type: Literal["digits"] = Field("digits", description="1,797 grey digits of 8×8, half held out.")
    size: Size = Field(16, description=SIZE)

    def summary(self, notes: Path) -> DatasetSummary:
        return DatasetSummary(form=self._keys().form(), sizes=SIZES, classes=CLASSES)

    def contents(self, notes: Path) -> Contents:
        from sklearn.datasets import load_digits

        digits, keys = load_digits(), self._keys()
        pixels = np.rint(digits.images * 255 / FULL_INK).astype(np.uint8)
        samples = hold_out(rows("digits", pixels, digits.target), TEST_FRACTION, seed=0, groups={})
        return Contents(keys.form(), samples, keys.decode_array)

    def _keys(self) -> ImageKeys:
        return ImageKeys(size=self.size, fit="squash", grey=True)
