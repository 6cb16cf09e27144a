"""Networks small enough for a CPU."""

import itertools
import math

from pydantic import Field, PositiveInt

from augworth.models.model import Body, Model, area, too_small
from augworth.store.base import SampleFormat

# Of the small CNN: 3×3 pixels, or as many steps of a series; and what its three pools shrink a side by.
_KERNEL_TAPS = 9
_STRIDE = 8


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
    """Three convolutions with pooling, and a linear head. For a series they run along time."""

    type: str = "small_cnn"
    width: PositiveInt = Field(
        32, description="Channels of the first of three convolutions; each doubles them."
    )
    batch_norm: bool = Field(True, description="Whether each convolution is followed by batch norm.")

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn

        series = form.kind == "series"
        convolution, norm = (nn.Conv1d, nn.BatchNorm1d) if series else (nn.Conv2d, nn.BatchNorm2d)
        pool, average = (
            (nn.MaxPool1d, nn.AdaptiveAvgPool1d) if series else (nn.MaxPool2d, nn.AdaptiveAvgPool2d)
        )
        side = _KERNEL_TAPS if series else 3
        layers: list[nn.Module] = []
        for before, after in itertools.pairwise([form.view[-1], self.width, 2 * self.width, 4 * self.width]):
            # Pooling first leaves batch norm and ReLU a fraction of the work.
            layers += [convolution(before, after, side, padding=side // 2, bias=not self.batch_norm), pool(2)]
            if self.batch_norm:
                layers.append(norm(after))
            layers.append(nn.ReLU(inplace=True))
        head = nn.Linear(4 * self.width, classes)
        return Body(nn.Sequential(*layers, average(1), nn.Flatten(), head), channels_last=not series)

    def multiply_adds(self, form: SampleFormat) -> float:
        if form.kind == "series":
            # The later convolutions have 2 and 8 times width² weights a tap, on a half and a quarter of the steps.
            return _KERNEL_TAPS * form.view[0] * self.width * (form.view[-1] + 3 * self.width)
        return _KERNEL_TAPS * area(form) * self.width * (form.view[-1] + self.width)

    def incompatibility(self, form: SampleFormat) -> str | None:
        if form.kind == "series":
            return f"it needs at least {_STRIDE} steps. Use `mlp`" if form.view[0] < _STRIDE else None
        return super().incompatibility(form) or too_small(form, _STRIDE)


MODELS = [Mlp, SmallCnn]
