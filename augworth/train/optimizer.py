"""Torch's fused update functions with their state. Its optimiser classes import the compiler, at 2 s a job."""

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

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Applies the gradients, and clears them."""
        recipe = self._recipe
        used = [n for n, parameter in enumerate(self._parameters) if parameter.grad is not None]
        parameters: list[torch.Tensor] = [self._parameters[n] for n in used]
        gradients: list = [parameter.grad for parameter in parameters]
        state: dict[str, list] = {name: [tensors[n] for n in used] for name, tensors in self.state.items()}
        options: dict = {"lr": lr, "weight_decay": recipe.decay, "maximize": False, "fused": True}
        if recipe.optimizer == "sgd":
            options |= {"momentum": recipe.momentum, "dampening": 0, "nesterov": recipe.nesterov}
            sgd(
                parameters, gradients, state["momentum"] if recipe.momentum else [None] * len(used), **options
            )
        else:
            options |= {"beta1": recipe.momentum, "beta2": _ADAM_BETA2, "eps": _ADAM_EPS, "amsgrad": False}
            options["decoupled_weight_decay"] = recipe.optimizer == "adamw"
            adam(parameters, gradients, state["momentum"], state["squares"], [], state["steps"], **options)
        for parameter in parameters:
            parameter.grad = None

    def load(self, state: dict[str, list[torch.Tensor]]) -> None:
        for name, tensors in self.state.items():
            for own, saved in zip(tensors, state[name], strict=True):
                own.copy_(saved)
