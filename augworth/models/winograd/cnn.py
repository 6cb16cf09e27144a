"""The small CNN on Winograd convolutions."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import nn

from augworth.models.winograd.features import ConvolutionLayer, FeaturePass

_MOST_KEPT_PIXELS = 2**17
"""Of a batch. A larger one's pass takes much memory, and setting it up again is nothing beside running it."""


class WinogradCnn(nn.Sequential):
    """A built small CNN for images, computed faster. Its layers and their names stay, so weights load either way.

    It holds views of its parameters, so it cannot be copied, or moved to another device or type.
    """

    def __init__(self, plain: nn.Module) -> None:
        super().__init__(*plain.children())
        convolutions = [(at, layer) for at, layer in enumerate(self) if isinstance(layer, nn.Conv2d)]
        self._passes = _Passes([ConvolutionLayer(layer, self[at + 2]) for at, layer in convolutions])
        self._trained = list(self.parameters())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        goes_back = torch.is_grad_enabled()
        logits: torch.Tensor = _Logits.apply(x, self._passes, self.training, goes_back, *self._trained)
        return logits

    def train(self, mode: bool = True) -> Self:
        """No layer reads its own flag here, and setting them all twice an epoch shows in a small run."""
        self.training = mode
        return self


class _Passes:
    """The passes that hold no batch at present, by the shape of batch that they take."""

    def __init__(self, layers: Sequence[ConvolutionLayer]) -> None:
        self._layers = layers
        self._idle: dict[tuple[torch.Size, bool], FeaturePass] = {}

    def take(self, shape: torch.Size, training: bool) -> FeaturePass:
        return self._idle.pop((shape, training), None) or FeaturePass(self._layers, shape, training)

    def give_back(self, idle: FeaturePass, shape: torch.Size, training: bool) -> None:
        samples, _, height, width = shape
        if samples * height * width <= _MOST_KEPT_PIXELS:
            self._idle[shape, training] = idle


class _Logits(torch.autograd.Function):
    """The whole network as one step of autograd. The last two parameters are the head's weight and bias."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, passes: _Passes, training: bool, goes_back: bool, *parameters: Any
    ) -> torch.Tensor:
        taken = passes.take(x.shape, training)
        features = torch.from_numpy(taken.forward(x.numpy()))
        if goes_back:
            ctx.held = [passes, taken, (x.shape, training), features, parameters[-2]]
        else:
            passes.give_back(taken, x.shape, training)
        return nn.functional.linear(features, *parameters[-2:])

    @staticmethod
    def backward(ctx: Any, of_logits: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        passes, taken, key, features, head = ctx.held
        del ctx.held
        of_layers = taken.backward((of_logits @ head).numpy())
        passes.give_back(taken, *key)
        of_head = of_logits.T @ features, of_logits.sum(0)
        return None, None, None, None, *map(torch.from_numpy, of_layers), *of_head
