"""Two residual networks that no library ships: Koutini's for audio, and a fast one for CIFAR."""

from pydantic import Field, PositiveInt

from augworth.models.model import Body, Model, area, too_small
from augworth.store.base import SampleFormat

_BLOCKS, _BLOCKS_PER_STAGE = 12, 4
_POOLED_BLOCKS = (0, 1, 3)
# All but the first block's two.
_LATER_CONVOLUTIONS = 2 * _BLOCKS - 2


class CpResNet(Model):
    """Koutini's ResNet for spectrograms, whose receptive field `rho` limits."""

    type: str = "cp_resnet"
    rho: int = Field(
        7, ge=0, le=_LATER_CONVOLUTIONS, description="How many of the 22 later convolutions are 3×3, not 1×1."
    )
    width: PositiveInt = Field(128, description="Channels of the first of three stages; each doubles them.")

    def _blocks(self) -> list[tuple[int, int, int, int, bool]]:
        """Per block: channels in and out, its two kernel sides, and whether a pool follows."""
        sides = [3, 1] + [3] * self.rho + [1] * (_LATER_CONVOLUTIONS - self.rho)
        widths = [self.width] + [self.width * 2 ** (n // _BLOCKS_PER_STAGE) for n in range(_BLOCKS)]
        return [
            (widths[n], widths[n + 1], sides[2 * n], sides[2 * n + 1], n in _POOLED_BLOCKS)
            for n in range(_BLOCKS)
        ]

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn

        from augworth.models.layers import Residual, conv_norm

        layers = [conv_norm(form.view[-1], self.width, 5, stride=2, padding=1), nn.ReLU(inplace=True)]
        for before, after, first, second, pooled in self._blocks():
            branch = nn.Sequential(
                conv_norm(before, after, first), nn.ReLU(inplace=True), conv_norm(after, after, second)
            )
            shortcut = nn.Identity() if before == after else conv_norm(before, after, 1)
            layers += [Residual(branch, shortcut), nn.ReLU(inplace=True)]
            if pooled:
                layers.append(nn.MaxPool2d(2))
        head = conv_norm(4 * self.width, classes, 1)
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
    """A nine-layer ResNet that trains quickly on CIFAR."""

    type: str = "resnet9"
    width: PositiveInt = Field(64, description="Channels of the stem; each of three stages doubles them.")

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn

        from augworth.models.layers import GlobalMaxPool, Multiply, Residual, conv_norm

        def unit(before: int, after: int, *, pool: bool = False) -> nn.Module:
            convolution, norm = conv_norm(before, after, 3)
            pooling = [nn.MaxPool2d(2)] if pool else []
            return nn.Sequential(convolution, *pooling, norm, nn.ReLU(inplace=True))

        layers = [unit(form.view[-1], self.width)]
        for stage in range(3):
            width = self.width * 2 ** (stage + 1)
            layers.append(unit(width // 2, width, pool=True))
            if stage != 1:
                layers.append(Residual(nn.Sequential(unit(width, width), unit(width, width)), nn.Identity()))
        # Small logits keep the first steps stable at the high rates that make this network fast.
        head = [nn.Linear(8 * self.width, classes, bias=False), Multiply(0.125)]
        return Body(nn.Sequential(*layers, GlobalMaxPool(), *head))

    def multiply_adds(self, form: SampleFormat) -> float:
        return 90 * area(form) * self.width**2

    def incompatibility(self, form: SampleFormat) -> str | None:
        return super().incompatibility(form) or too_small(form, 8)


MODELS = [CpResNet, ResNet9]
