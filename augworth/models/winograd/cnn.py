"""The small CNN on Winograd convolutions."""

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
        self._layers = [ConvolutionLayer(layer, self[at + 2]) for at, layer in convolutions]
        self._trained = list(self.parameters())
        self._idle: dict[tuple[tuple[int, ...], bool], FeaturePass] = {}
        """The passes that hold no batch at present."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        kind = tuple(x.shape), self.training
        taken = self._idle.pop(kind, None) or FeaturePass(self._layers, *kind)
        features = torch.from_numpy(taken.forward(x.numpy()))
        if torch.is_grad_enabled():
            logits: torch.Tensor = _Logits.apply(features, taken, self._keep, *self._trained)
            return logits
        self._keep(taken)
        return nn.functional.linear(features, *self._trained[-2:])

    def train(self, mode: bool = True) -> Self:
        """No layer reads its own flag here, and setting them all twice an epoch shows in a small run."""
        self.training = mode
        return self

    def _keep(self, idle: FeaturePass) -> None:
        samples, _, height, width = idle.shape
        if samples * height * width <= _MOST_KEPT_PIXELS:
            self._idle[idle.shape, idle.training] = idle


class _Logits(torch.autograd.Function):
    """The head, and all the way back as one step of autograd. The last two parameters are the head's."""

    @staticmethod
    def forward(
        ctx: Any, features: torch.Tensor, taken: FeaturePass, keep: Any, *parameters: Any
    ) -> torch.Tensor:
        weight, bias = parameters[-2:]
        ctx.held = features, taken, keep, weight
        return nn.functional.linear(features, weight, bias)

    @staticmethod
    def backward(ctx: Any, of_logits: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        features, taken, keep, weight = ctx.held
        del ctx.held
        of_layers = taken.backward((of_logits @ weight).numpy())
        keep(taken)
        return None, None, None, *map(torch.from_numpy, of_layers), of_logits.T @ features, of_logits.sum(0)
