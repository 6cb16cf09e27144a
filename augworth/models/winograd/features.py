"""The small CNN's layers up to its head, as a list of calls to the compiled loops.

In a small batch, allocating arrays and finding the arguments costs as much as the arithmetic. So that is done
once for each shape of batch.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from augworth.models.winograd.activation import NORM_ROWS, activate, activate_backward, moments, normalisation
from augworth.models.winograd.convolution import PooledConvolution
from augworth.models.winograd.first import FirstConvolution
from augworth.models.winograd.memory import KernelCall, empty

_AS_READ, _AS_TORCH = (2, 3, 1, 0), (3, 2, 0, 1)
"""From torch's order of a convolution's weights to (row, column, before, after), and back."""


class _Pooled(NamedTuple):
    """A layer's images after the pool, as `activation` takes them."""

    x: np.ndarray
    height: int
    entries: int


class ConvolutionLayer:
    """A convolution with its pool, its batch norm or bias, and its ReLU. The arrays share the parameters' memory."""

    def __init__(self, convolution: nn.Conv2d, after_pool: nn.Module) -> None:
        weight = convolution.weight
        weight.data = weight.data.permute(_AS_READ).contiguous().permute(_AS_TORCH)
        self.weights, self.channels = weight.data.numpy().transpose(_AS_READ), convolution.out_channels
        self.norm: Any = after_pool if isinstance(after_pool, nn.BatchNorm2d) else None
        self._arrays = {name: each.numpy() for name, each in (self.norm or convolution).state_dict().items()}

    def normalisation(self, pooled: _Pooled, training: bool, out: np.ndarray) -> Iterator[KernelCall]:
        arrays = self._arrays
        if self.norm is None:
            ones = np.ones_like(arrays["bias"])
            yield normalisation, (0 * ones, ones, ones, arrays["bias"], 0.0, out)
            return
        statistics: Any = arrays["running_mean"], arrays["running_var"]
        if training:
            running = (*statistics, arrays["num_batches_tracked"].reshape(1))
            statistics = empty((2, self.channels))
            yield moments, (*pooled, running, self.norm.momentum, statistics)
        yield normalisation, (*statistics, arrays["weight"], arrays["bias"], self.norm.eps, out)


class _Step(NamedTuple):
    """A layer's arrays for one shape of batch. Its activations go to `target`, from `corner` on."""

    layer: ConvolutionLayer
    convolution: FirstConvolution | PooledConvolution
    pooled: _Pooled
    norm: np.ndarray
    target: np.ndarray
    corner: tuple[int, int]


class FeaturePass:
    """The way from images of one shape to the head's input, and back. It holds one batch at a time."""

    def __init__(self, layers: Sequence[ConvolutionLayer], shape: tuple[int, ...], training: bool) -> None:
        self.shape, self.training = shape, training
        samples, _, height, width = shape
        first = FirstConvolution(height, width, samples, layers[0].weights)
        later = [
            PooledConvolution(height // 2**depth, width // 2**depth, samples, layer.weights)
            for depth, layer in enumerate(layers[1:], 1)
        ]
        shrink = 2 ** len(layers)
        self._last = empty((height // shrink, width // shrink, samples, layers[-1].channels))
        self._area = np.float32((height // shrink) * (width // shrink))
        # The convolutions share it, so that each finds it in the cache.
        self._room = empty(max(each.room for each in later))
        self._images = first.images.transpose(0, 3, 1, 2)

        convolutions: list[Any] = [first, *later]
        targets = [*((each.padded, (1, samples)) for each in later), (self._last, (0, 0))]
        self._steps = []
        for layer, convolution, target in zip(layers, convolutions, targets, strict=True):
            height, width = height // 2, width // 2
            pooled = _Pooled(_rows(convolution.pooled), height, width * samples)
            self._steps.append(_Step(layer, convolution, pooled, empty((NORM_ROWS, layer.channels)), *target))
        self._forward = list(self._forward_calls())
        self._backward: list[KernelCall] = []
        self._gradients: list[np.ndarray] = []

    def forward(self, images: np.ndarray) -> np.ndarray:
        self._images[...] = images
        for function, arguments in self._forward:
            function(*arguments)
        features: np.ndarray = self._last.sum((0, 1)) / self._area
        return features

    def backward(self, of_features: np.ndarray) -> list[np.ndarray]:
        """The gradients of the layers' parameters, in torch's order. It uses up what `forward` left."""
        self._backward = self._backward or list(self._backward_calls())
        self._last[...] = of_features / self._area
        for function, arguments in self._backward:
            function(*arguments)
        return [gradient.copy("K") for gradient in self._gradients]

    def _forward_calls(self) -> Iterator[KernelCall]:
        for layer, convolution, pooled, norm, target, corner in self._steps:
            if isinstance(convolution, FirstConvolution):
                yield from convolution.forward()
            else:
                yield from convolution.forward(self._room)
            yield from layer.normalisation(pooled, self.training, norm)
            yield activate, (*pooled, norm, _rows(target), corner)

    def _backward_calls(self) -> Iterator[KernelCall]:
        of_target = self._last
        for layer, convolution, pooled, norm, _, corner in reversed(self._steps):
            of_weights, of_norm = empty(layer.weights.shape), empty((2, layer.channels))
            self._gradients[:0] = [of_weights.transpose(_AS_TORCH), *(of_norm if layer.norm else of_norm[1:])]
            from_batch = self.training and layer.norm is not None
            yield activate_backward, (*pooled, norm, _rows(of_target), corner, from_batch, of_norm)
            # What only fills up the tiles has no gradient.
            fillers = pooled.x[pooled.height :], pooled.x[:, pooled.entries :]
            yield from ((filler.fill, (0,)) for filler in fillers if filler.size)
            if isinstance(convolution, FirstConvolution):
                yield from convolution.backward(of_weights)
            else:
                of_target = empty(convolution.padded.shape)
                yield from convolution.backward(self._room, of_weights, of_target)


def _rows(images: np.ndarray) -> np.ndarray:
    height, width, samples, channels = images.shape
    return images.reshape(height, width * samples, channels)
