"""Networks as the loop sees them: stored samples (run, batch, ...) in, logits (run, batch, class) out."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from augworth.errors import AugworthError
from augworth.store.base import BaseAttributes
from augworth.train.convolutions import uses_winograd
from augworth.train.device import precision_of
from augworth.train.spec import ArmSpec


class Network(nn.Module):
    """One run's model, behind the normalisation of its inputs.

    A seed gives every arm the same initial weights, on any device.
    """

    scale: torch.Tensor
    shift: torch.Tensor

    def __init__(self, spec: ArmSpec, data: BaseAttributes, seed: int) -> None:
        super().__init__()
        spec.model.import_code()
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        self.classes = len(data.facts.classes)
        body = spec.model.build(data.form, self.classes)
        self.body, self.channels = body.module, body.channels
        self.mixed_precision = precision_of(spec) == "bfloat16"
        mean, std = torch.tensor(data.mean), torch.tensor(data.std)
        if body.normalisation and data.form.kind == "image":
            mean, std = torch.tensor(body.normalisation) * 255
        self.register_buffer("scale", 1 / std, persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)
        self._channels_last = body.channels_last and data.form.kind in ("image", "spectrogram")
        if self._channels_last:
            self.to(memory_format=torch.channels_last)
        if uses_winograd(spec, data.form):
            from augworth.models.winograd.cnn import WinogradCnn

            self.body = WinogradCnn(self.body)

    def normalise(self, x: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(self.shift, x, self.scale)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.normalise(x[0])
        if x.ndim == 4:
            if self.channels:
                x = x.expand(-1, -1, -1, self.channels)
            x = x.permute(0, 3, 1, 2)
            x = x if self._channels_last else x.contiguous()
        elif x.ndim == 3:
            x = x.mT.contiguous()
        with torch.autocast(x.device.type, torch.bfloat16, self.mixed_precision):
            logits = self.body(x)
        if not isinstance(logits, torch.Tensor) or logits.shape != (len(x), self.classes):
            got = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
            raise AugworthError(f"The model must return logits of shape (batch, {self.classes}), not {got}.")
        return logits.float()[None]


class SideBySide(nn.Module):
    """Many MLPs as one batched matrix product per layer. No run sees another's numbers."""

    def __init__(self, networks: Sequence[Network]) -> None:
        super().__init__()
        self._networks = list(networks)
        layers = list(zip(*map(_linears, networks), strict=True))
        self.weights = nn.ParameterList(torch.stack([one.weight.T for one in layer]) for layer in layers)
        self.biases = nn.ParameterList(torch.stack([one.bias[None] for one in layer]) for layer in layers)
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        first = self._networks[0]
        x = first.normalise(x)
        with torch.autocast(x.device.type, torch.bfloat16, first.mixed_precision):
            for number, (weight, bias) in enumerate(self._layers):
                x = torch.baddbmm(bias, x.relu_() if number else x, weight)
        return x.float()

    @torch.no_grad()
    def copy_to_networks(self) -> None:
        """Copy each run's weights into the network that it came from."""
        for number, network in enumerate(self._networks):
            for linear, (weight, bias) in zip(_linears(network), self._layers, strict=True):
                linear.weight.copy_(weight[number].T)
                linear.bias.copy_(bias[number, 0])


def _linears(network: Network) -> list[nn.Linear]:
    return [layer for layer in network.body.modules() if isinstance(layer, nn.Linear)]
