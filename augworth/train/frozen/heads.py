"""Training linear heads on embeddings, and measuring them on samples."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from augworth.render.renderer import Renderer
from augworth.store.base import BLOCK_BYTES, BaseStore
from augworth.store.block_cache import DeviceArray
from augworth.train.data import RunData, SampleSchedule
from augworth.train.frozen.backbone import Embedder
from augworth.train.spec import ArmSpec, RunTask


class EmbeddedRunData(RunData):
    """A run's training set, with each sample loaded as its embedding."""

    def __init__(
        self, spec: ArmSpec, run: RunTask, base: BaseStore, renderer: Renderer, embedder: Embedder
    ) -> None:
        super().__init__(spec, run, base, renderer)
        self._embedder, self._keep = embedder, spec.keeps_embeddings(len(self.samples))

    def load(self, schedule: SampleSchedule, *, training: bool) -> tuple[DeviceArray, np.ndarray, np.ndarray]:
        count = len(schedule)
        x = np.empty((count, self._embedder.backbone.width), np.float32)
        labels, weights = np.empty((count, 2), np.int64), np.empty((count, 2), np.float32)
        # A few neighbouring rows at a time, so that their pixels take little memory and few blocks.
        parts = min(math.ceil(count * self.samples.form.nbytes / BLOCK_BYTES), count)
        for part in np.array_split(np.argsort(schedule.row), parts):
            pixels, labels[part], weights[part] = super().load(schedule[part], training=training)
            x[part] = self._embedder.embeddings(pixels, keep=self._keep)
        return x, labels, weights


class FrozenNetwork(nn.Module):
    """One run's frozen model, which takes samples as a `Network` does. Its state is its head alone."""

    scale: torch.Tensor
    """Of nothing: the evaluator finds the device by it."""

    def __init__(self, embedder: Embedder, seed: int) -> None:
        super().__init__()
        self._embedder, self.classes = embedder, embedder.backbone.classes
        torch.default_generator.manual_seed(seed)
        self.head = nn.Linear(embedder.backbone.width, self.classes)
        self.register_buffer("scale", torch.ones(1), persistent=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        embeddings = torch.from_numpy(self._embedder.embeddings(x[0])).to(x.device)
        return torch.as_tensor(self.head(embeddings))[None]


class Heads(nn.Module):
    """Many runs' heads as one batched matrix product, from embeddings (run, batch, feature) to logits."""

    def __init__(self, networks: Sequence[FrozenNetwork]) -> None:
        super().__init__()
        self._heads = [network.head for network in networks]
        self.weight = nn.Parameter(torch.stack([head.weight for head in self._heads]))
        self.bias = nn.Parameter(torch.stack([head.bias for head in self._heads]))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(self.bias[:, None], x, self.weight.mT)

    @torch.no_grad()
    def copy_to_networks(self) -> None:
        """Copy each run's weights into the network that it came from."""
        for head, weight, bias in zip(self._heads, self.weight, self.bias, strict=True):
            head.weight.copy_(weight)
            head.bias.copy_(bias)
