"""A frozen model: all but its head as a fixed function, made fast, under a new linear head."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple, Self

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from augworth.errors import AugworthError
from augworth.models.model import Body
from augworth.store.base import SampleFormat

_FOLDING_TOLERANCE = 1e-4
"""Relative. Rounding alone gives about a hundredth of it."""


class LinearProbe(nn.Module):
    """A linear head on a backbone that never learns and stays in eval mode."""

    def __init__(self, backbone: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        self.backbone, self.head = backbone.eval().requires_grad_(False), nn.Linear(width, classes)

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, x: torch.Tensor) -> Any:
        return self.head(self.backbone(x))


class _TimmFeatures(nn.Module):
    """What a timm model hands to its classifier."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> Any:
        return self.model.forward_head(self.model.forward_features(x), pre_logits=True).flatten(1)


class _HeadInput(nn.Module):
    """What a model hands to one of its layers."""

    def __init__(self, model: nn.Module, head: str) -> None:
        super().__init__()
        self.model, self._head = model, head

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        seen: list[torch.Tensor] = []
        head = self.model.get_submodule(self._head)
        with head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            self.model(x)
        return seen[-1]


class _LayerCall(NamedTuple):
    name: str
    layer: Any
    input: Any
    output: Any


@torch.no_grad()
def freeze(body: Body, form: SampleFormat, classes: int, *, from_timm: bool) -> Body:
    """The body as a `LinearProbe`."""
    channels = body.channels if body.channels and len(form.view) == 3 else form.view[-1]
    x = torch.randn(2, channels, *form.view[:-1], generator=torch.Generator().manual_seed(0))
    model = body.module.eval()
    backbone = _TimmFeatures(model) if from_timm else _HeadInput(model, _head_name(model, x, classes))
    width = _fold_batch_norms(backbone, x).shape[1]
    return replace(body, module=LinearProbe(backbone, width, classes))


def _head_name(model: nn.Module, x: torch.Tensor, classes: int) -> str:
    """Of the linear layer that gives the logits."""
    logits, calls = _traced(model, x, (nn.Linear,))
    heads = [call for call in calls if call.output.shape == (len(x), classes)]
    if not heads:
        raise AugworthError(
            f"A frozen model must end in a linear layer with an output for each of the {classes} classes, which is "
            "the one that is trained. Add one, or pick another model."
        )
    return next((call for call in heads if call.output is logits), heads[-1]).name


def _fold_batch_norms(model: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """Merge each batch norm into the convolution that feeds it, and give the model's output for `x`.

    A model may use a convolution's output elsewhere too. Its output then changes, and the merging is undone.
    """
    expected, calls = _traced(model, x, (nn.Conv2d, nn.BatchNorm2d))
    convolutions = {id(call.output): call for call in calls if isinstance(call.layer, nn.Conv2d)}
    folded: dict[str, nn.Module] = {}
    for name, norm, fed, _ in calls:
        if getattr(norm, "running_var", None) is not None and (convolution := convolutions.get(id(fed))):
            folded[convolution.name] = fuse_conv_bn_eval(convolution.layer, norm)
            # timm's batch norms hold their activation.
            folded[name] = getattr(norm, "act", nn.Identity())
    for name, layer in folded.items():
        model.set_submodule(name, layer)
    if folded and not (model(x) - expected).norm() <= _FOLDING_TOLERANCE * expected.norm():
        for call in calls:
            model.set_submodule(call.name, call.layer)
    return torch.as_tensor(expected)


def _traced(
    model: nn.Module, x: torch.Tensor, kinds: tuple[type[nn.Module], ...]
) -> tuple[Any, list[_LayerCall]]:
    """The model's output, and its calls to layers of these kinds, in order."""
    calls: list[_LayerCall] = []

    def noting(name: str) -> Callable[..., None]:
        return lambda layer, inputs, output: calls.append(_LayerCall(name, layer, inputs[0], output))

    with ExitStack() as hooks:
        for name, layer in model.named_modules():
            if isinstance(layer, kinds):
                hooks.enter_context(layer.register_forward_hook(noting(name)))
        return model(x), calls
