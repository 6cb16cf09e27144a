"""scikit-learn's circles and moons: two classes of points in the plane."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from augworth.prepare.contents import Contents, DatasetSummary, rows
from augworth.prepare.dataset import Dataset
from augworth.store.base import SampleFormat

NOISE = "The standard deviation of the Gaussian noise on each point."


class Toy(Dataset):
    """Two classes of generated points in the plane."""

    samples: int = Field(10_000, ge=2, description="How many training points there are to draw from.")
    test_samples: int = Field(1500, ge=2, description="How many test points there are.")

    def generate(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def summary(self, notes: Path) -> DatasetSummary:
        form = SampleFormat(kind="points", shape=(2,), view=(2,))
        return DatasetSummary(form=form, sizes={"train": self.samples, "test": self.test_samples}, classes=2)

    def contents(self, notes: Path) -> Contents:
        train = rows("train", *self.generate(self.samples, seed=0))
        test = rows("test", *self.generate(self.test_samples, seed=1))
        return Contents(self.summary(notes).form, train + test)


class Circles(Toy):
    """Points on two concentric circles."""

    type: Literal["circles"] = Field("circles", description="A small circle inside a larger one.")
    noise: NonNegativeFloat = Field(0.15, description=NOISE)
    factor: float = Field(0.5, ge=0, lt=1, description="The inner circle's radius. The outer one's is 1.")

    def generate(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.datasets import make_circles

        return make_circles(count, noise=self.noise, factor=self.factor, random_state=seed)


class Moons(Toy):
    """Points on two interleaved half circles."""

    type: Literal["moons"] = Field("moons", description="Two interleaved half circles.")
    noise: NonNegativeFloat = Field(0.2, description=NOISE)

    def generate(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.datasets import make_moons

        return make_moons(count, noise=self.noise, random_state=seed)
