"""Torch's fused update functions with their state. Its optimiser classes import the compiler, at 2 s a job."""

from typing import Any

import torch
from torch import nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from augworth.train.recipe import Recipe

_ADAM_BETA2, _ADAM_EPS = 0.999, 1e-8


class Optimizer:
    """SGD, Adam or AdamW on a network's parameters, as the recipe says."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self._recipe = recipe
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.state = {"momentum": [torch.zeros_like(each) for each in self._parameters]}
        if recipe.optimizer != "sgd":
            self.state["squares"] = [torch.zeros_like(each) for each in self._parameters]
            self.state["steps"] = [torch.zeros((), device=each.device) for each in self._parameters]
        # On a CPU the fused functions copy each tensor whose axes are not in the order of its memory, and back.
        self._orders = [_memory_order(each) for each in self._parameters]
        self._views = {name: list(map(_permuted, each, self._orders)) for name, each in self.state.items()}

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Applies the gradients, and clears them."""
        recipe, state = self._recipe, self._views
        used = [n for n, parameter in enumerate(self._parameters) if parameter.grad is not None]
        # Viewed anew at each step, as a model may replace a parameter's `data` to constrain it.
        parameters = [_permuted(self._parameters[n], self._orders[n]) for n in used]
        gradients = [_permuted(self._parameters[n].grad, self._orders[n]) for n in used]
        if len(used) < len(self._parameters):
            state = {name: [tensors[n] for n in used] for name, tensors in state.items()}
        options: dict = {"lr": lr, "weight_decay": recipe.decay, "maximize": False, "fused": True}
        if recipe.optimizer == "sgd":
            options |= {"momentum": recipe.momentum, "dampening": 0, "nesterov": recipe.nesterov}
            momentum: list = state["momentum"] if recipe.momentum else [None] * len(used)
            sgd(parameters, gradients, momentum, **options)
        else:
            options |= {"beta1": recipe.momentum, "beta2": _ADAM_BETA2, "eps": _ADAM_EPS, "amsgrad": False}
            options["decoupled_weight_decay"] = recipe.optimizer == "adamw"
            adam(parameters, gradients, state["momentum"], state["squares"], [], state["steps"], **options)
        for parameter in self._parameters:
            parameter.grad = None

    def load(self, state: dict[str, list[torch.Tensor]]) -> None:
        for name, tensors in self.state.items():
            for own, saved in zip(tensors, state[name], strict=True):
                own.copy_(saved)


def _memory_order(tensor: torch.Tensor) -> list[int] | None:
    """Its axes from the outermost in memory to the innermost; None if they are in that order."""
    return None if tensor.is_contiguous() else sorted(range(tensor.ndim), key=tensor.stride, reverse=True)


def _permuted(tensor: Any, order: list[int] | None) -> Any:
    return tensor.permute(order) if order and tensor.ndim else tensor
