"""The small CNN on Winograd convolutions."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import nn

from augworth.models.winograd.activation import activate, activate_backward, moments, normalisation
from augworth.models.winograd.convolution import PooledConvolution
from augworth.models.winograd.first import FirstConvolution

_AS_READ, _AS_TORCH = (2, 3, 1, 0), (3, 2, 0, 1)
"""From torch's order of a convolution's weights to (row, column, before, after), and back."""


class WinogradCnn(nn.Sequential):
    """A built small CNN for images, computed faster. Its layers and their names stay, so weights load either way.

    It holds views of its parameters, so it cannot be copied, or moved to another device or type.
    """

    def __init__(self, plain: nn.Module) -> None:
        super().__init__(*plain.children())
        convolutions = [(at, layer) for at, layer in enumerate(self) if isinstance(layer, nn.Conv2d)]
        self._stages = [_Stage(layer, self[at + 2]) for at, layer in convolutions]
        self._trained = list(self.parameters())[: -len(list(self[-1].parameters()))]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self[-1](_Features.apply(x, self._stages, self.training, *self._trained))
        return logits

    def train(self, mode: bool = True) -> Self:
        """No layer reads its own flag here, and setting them all twice an epoch shows in a small run."""
        self.training = mode
        return self


class _Stage:
    """A convolution with its pool, its batch norm or bias, and its ReLU. The arrays share the parameters' memory."""

    def __init__(self, convolution: nn.Conv2d, after_pool: nn.Module) -> None:
        weight = convolution.weight
        weight.data = weight.data.permute(_AS_READ).contiguous().permute(_AS_TORCH)
        self.weights = weight.data.numpy().transpose(_AS_READ)
        self.norm: Any = after_pool if isinstance(after_pool, nn.BatchNorm2d) else None
        self._arrays = {name: each.numpy() for name, each in (self.norm or convolution).state_dict().items()}

    def normalisation(self, pooled: "_Pooled", training: bool) -> Any:
        arrays = self._arrays
        if self.norm is None:
            ones = np.ones_like(arrays["bias"])
            return normalisation(0 * ones, ones, ones, arrays["bias"], 0.0)
        mean, variance = arrays["running_mean"], arrays["running_var"]
        if training:
            mean, variance = moments(*pooled, mean, variance, self.norm.momentum)
            arrays["num_batches_tracked"] += 1
        return normalisation(mean, variance, arrays["weight"], arrays["bias"], self.norm.eps)


class _Pooled(NamedTuple):
    """A stage's images after the pool, as `activation` takes them."""

    x: np.ndarray
    height: int
    entries: int


def _rows(images: np.ndarray) -> np.ndarray:
    height, width, samples, channels = images.shape
    return images.reshape(height, width * samples, channels)


class _Features(torch.autograd.Function):
    """From images to the input of the head. The parameters are passed only so that they get their gradients."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, stages: list[_Stage], training: bool, *parameters: Any
    ) -> torch.Tensor:
        samples, _, height, width = x.shape
        convolutions: list[Any] = [FirstConvolution(x.numpy().transpose(0, 2, 3, 1), stages[0].weights)]
        for depth, stage in enumerate(stages[1:], 1):
            convolutions.append(
                PooledConvolution(height // 2**depth, width // 2**depth, samples, stage.weights)
            )
        shrink = 2 ** len(stages)
        last = np.empty(
            (height // shrink, width // shrink, samples, stages[-1].weights.shape[-1]), np.float32
        )
        targets = [*((later.padded, (1, samples)) for later in convolutions[1:]), (last, (0, 0))]
        ctx.steps, ctx.training, ctx.last = [], training, last.shape
        for stage, convolution, (target, corner) in zip(stages, convolutions, targets, strict=True):
            convolution.forward()
            height, width = height // 2, width // 2
            pooled = _Pooled(_rows(convolution.pooled), height, width * samples)
            norm = stage.normalisation(pooled, training)
            activate(*pooled, norm, _rows(target), corner)
            ctx.steps.append((convolution, pooled, norm, corner, stage.norm is not None))
        return torch.from_numpy(last).mean((0, 1))

    @staticmethod
    def backward(ctx: Any, of_features: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        found: list[np.ndarray] = []
        gradient = np.empty(ctx.last, np.float32)
        gradient[:] = of_features.numpy() / (ctx.last[0] * ctx.last[1])
        # Popped, as each is overwritten by its gradient.
        while ctx.steps:
            convolution, pooled, norm, corner, has_norm = ctx.steps.pop()
            of_norm = activate_backward(*pooled, norm, _rows(gradient), corner, has_norm and ctx.training)
            pooled.x[pooled.height :] = pooled.x[:, pooled.entries :] = 0
            of_weights, gradient = convolution.backward()
            found[:0] = [of_weights.transpose(_AS_TORCH), *(of_norm if has_norm else of_norm[1:])]
        return None, None, None, *map(torch.from_numpy, found)
