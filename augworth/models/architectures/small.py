"""Networks small enough for a CPU."""

import itertools
import math

from pydantic import Field, PositiveInt

from augworth.models.model import Body, Model, area, too_small
from augworth.store.base import SampleFormat


class Mlp(Model):
    """A stack of fully connected layers."""

    type: str = "mlp"
    width: PositiveInt = Field(32, description="Units in each hidden layer.")
    layers: PositiveInt = Field(3, description="Fully connected layers, with ReLU between them.")

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn

        sizes = [math.prod(form.view), *[self.width] * (self.layers - 1), classes]
        layers = [layer for pair in itertools.pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
        return Body(nn.Sequential(nn.Flatten(), *layers[:-1]))

    def multiply_adds(self, form: SampleFormat) -> float:
        return self.width * (math.prod(form.view) + max(self.layers - 2, 0) * self.width)

    def incompatibility(self, form: SampleFormat) -> str | None:
        return None


class SmallCnn(Model):
    """Three convolutions with pooling, and a linear head."""

    type: str = "small_cnn"
    width: PositiveInt = Field(
        32, description="Channels of the first of three convolutions; each doubles them."
    )
    batch_norm: bool = Field(True, description="Whether each convolution is followed by batch norm.")

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn

        layers: list[nn.Module] = []
        for before, after in itertools.pairwise([form.view[-1], self.width, 2 * self.width, 4 * self.width]):
            # Pooling first leaves batch norm and ReLU a quarter of the work.
            convolution = nn.Conv2d(before, after, 3, padding=1, bias=not self.batch_norm)
            norm = [nn.BatchNorm2d(after)] if self.batch_norm else []
            layers += [convolution, nn.MaxPool2d(2), *norm, nn.ReLU(inplace=True)]
        head = nn.Linear(4 * self.width, classes)
        return Body(nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head))

    def multiply_adds(self, form: SampleFormat) -> float:
        return 9 * area(form) * self.width * (form.view[-1] + self.width)

    def incompatibility(self, form: SampleFormat) -> str | None:
        return super().incompatibility(form) or too_small(form, 8)


MODELS = [Mlp, SmallCnn]
