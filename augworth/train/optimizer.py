"""Torch's fused update functions with their state. Its optimiser classes import the compiler, at 2 s a job."""

import torch
from torch import nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from augworth.train.recipe import Recipe


class Optimizer:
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
        gradients = {n: each.grad for n, each in enumerate(self._parameters) if each.grad is not None}
        lists: list[list] = [self._parameters, *self.state.values()]
        parameters, momentum, *adams = ([tensors[n] for n in gradients] for tensors in lists)
        shared: dict = {"lr": lr, "weight_decay": recipe.decay, "maximize": False, "fused": True}
        if recipe.optimizer == "sgd":
            shared |= {"momentum": recipe.momentum, "dampening": 0, "nesterov": recipe.nesterov}
            sgd(
                parameters,
                [*gradients.values()],
                [*momentum] if recipe.momentum else [None] * len(momentum),
                **shared,
            )
        else:
            shared |= {"beta1": recipe.momentum, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
            decoupled = recipe.optimizer == "adamw"
            adam(
                parameters,
                [*gradients.values()],
                momentum,
                adams[0],
                [],
                adams[1],
                decoupled_weight_decay=decoupled,
                **shared,
            )
        for parameter in parameters:
            parameter.grad = None

    def load(self, state: dict[str, list[torch.Tensor]]) -> None:
        for name, tensors in self.state.items():
            for own, saved in zip(tensors, state[name], strict=True):
                own.copy_(saved)
