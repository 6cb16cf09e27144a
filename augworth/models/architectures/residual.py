"""Two residual networks that no library ships: Koutini's for audio, and a fast one for CIFAR."""

from pydantic import Field, PositiveInt

from augworth.models.model import Body, Model, area, too_small
from augworth.store.base import SampleFormat


class CpResNet(Model):
    type: str = "cp_resnet"
    rho: int = Field(7, ge=0, le=22, description="How many of the 22 later convolutions are 3×3, not 1×1.")
    width: PositiveInt = Field(128, description="Channels of the first of three stages; each doubles them.")

    def _blocks(self) -> list[tuple[int, int, int, int, bool]]:
        """Per block: channels in and out, its two kernel sides, and whether a pool follows."""
        sides = [3, 1, *[3] * self.rho, *[1] * (22 - self.rho)]
        widths = [self.width, *(self.width << (block // 4) for block in range(12))]
        return [(widths[n], widths[n + 1], sides[2 * n], sides[2 * n + 1], n in (0, 1, 3)) for n in range(12)]

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn

        from augworth.models.layers import Residual, convolve

        layers = [convolve(form.view[-1], self.width, 5, stride=2, padding=1), nn.ReLU(inplace=True)]
        for before, after, first, second, pooled in self._blocks():
            branch = nn.Sequential(
                convolve(before, after, first), nn.ReLU(inplace=True), convolve(after, after, second)
            )
            shortcut = nn.Identity() if before == after else convolve(before, after, 1)
            layers += [
                Residual(branch, shortcut),
                nn.ReLU(inplace=True),
                *([nn.MaxPool2d(2)] if pooled else []),
            ]
        head = convolve(4 * self.width, classes, 1)
        return Body(nn.Sequential(*layers, head, nn.AdaptiveAvgPool2d(1), nn.Flatten()))

    def multiply_adds(self, form: SampleFormat) -> float:
        total, positions = 0.0, area(form) / 4
        for before, after, first, second, pooled in self._blocks():
            total += positions * after * (before * first**2 + after * second**2)
            positions /= 4 if pooled else 1
        return total

    def incompatibility(self, form: SampleFormat) -> str | None:
        return super().incompatibility(form) or too_small(form, 17)


class ResNet9(Model):
    type: str = "resnet9"
    width: PositiveInt = Field(64, description="Channels of the stem; each of three stages doubles them.")

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn

        from augworth.models.layers import Peak, Residual, Scale, convolve

        def unit(before: int, after: int, *, pool: bool = False) -> nn.Module:
            convolution, norm = convolve(before, after, 3)
            return nn.Sequential(
                convolution, *([nn.MaxPool2d(2)] if pool else []), norm, nn.ReLU(inplace=True)
            )

        layers = [unit(form.view[-1], self.width)]
        for stage in range(3):
            width = self.width << (stage + 1)
            layers.append(unit(width // 2, width, pool=True))
            if stage != 1:
                layers.append(Residual(nn.Sequential(unit(width, width), unit(width, width)), nn.Identity()))
        # Small logits keep the first steps stable at the high rates that make this network fast.
        head = [nn.Linear(8 * self.width, classes, bias=False), Scale(0.125)]
        return Body(nn.Sequential(*layers, Peak(), *head))

    def multiply_adds(self, form: SampleFormat) -> float:
        return 90 * area(form) * self.width**2

    def incompatibility(self, form: SampleFormat) -> str | None:
        return super().incompatibility(form) or too_small(form, 8)


MODELS = [CpResNet, ResNet9]
