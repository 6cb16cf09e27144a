"""torchvision's ResNet and VGG, adapted to small images where the input is one."""

from typing import Literal

from pydantic import Field

from augworth.models.model import Body, Model, area, too_small
from augworth.store.base import SampleFormat

_SMALL_SIDE = 64
_VGG_STRIDE = 32


def _is_small(form: SampleFormat) -> bool:
    return max(form.view[:2]) <= _SMALL_SIDE


class ResNet(Model):
    """torchvision's ResNet, with a CIFAR stem for small images."""

    type: str = "resnet"
    depth: Literal[18, 34, 50] = Field(
        18, description="Up to 64 px, the stem is a 3×3 convolution and no pool."
    )

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn
        from torchvision import models

        network = models.get_model(f"resnet{self.depth}", num_classes=classes)
        side, stride = (3, 1) if _is_small(form) else (7, 2)
        network.conv1 = nn.Conv2d(form.view[-1], 64, side, stride, side // 2, bias=False)
        nn.init.kaiming_normal_(network.conv1.weight, mode="fan_out", nonlinearity="relu")
        if _is_small(form):
            network.maxpool = nn.Identity()
        return Body(network)

    def multiply_adds(self, form: SampleFormat) -> float:
        per_pixel = {18: 36e3, 34: 73e3, 50: 82e3}[self.depth]
        # The small stem does not shrink its input fourfold each way.
        stem_factor = 15 if _is_small(form) else 1
        return per_pixel * stem_factor * area(form)


class Vgg(Model):
    """torchvision's VGG with batch norm, and a small head for small images."""

    type: str = "vgg"
    depth: Literal[11, 16] = Field(
        16, description="With batch norm. Up to 64 px, the head is one linear layer."
    )

    def build(self, form: SampleFormat, classes: int) -> Body:
        from torch import nn
        from torchvision.models import vgg

        features = vgg.make_layers(vgg.cfgs["A" if self.depth == 11 else "D"], batch_norm=True)
        features[0] = nn.Conv2d(form.view[-1], 64, 3, padding=1)
        if not _is_small(form):
            network = vgg.VGG(features, classes)
            if (form.view[0] // _VGG_STRIDE, form.view[1] // _VGG_STRIDE) == (7, 7):
                # It would change nothing, and has no deterministic gradient on a GPU.
                network.avgpool = nn.Identity()
            return Body(network)
        for layer in features:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        return Body(nn.Sequential(features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes)))

    def multiply_adds(self, form: SampleFormat) -> float:
        per_pixel = {11: 150e3, 16: 306e3}[self.depth]
        return per_pixel * area(form)

    def incompatibility(self, form: SampleFormat) -> str | None:
        return super().incompatibility(form) or too_small(form, _VGG_STRIDE)


MODELS = [ResNet, Vgg]
