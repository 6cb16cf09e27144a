"""Building blocks that torch.nn lacks."""

import torch
from torch import nn


def conv_norm(
    before: int, after: int, side: int, stride: int = 1, padding: int | None = None
) -> nn.Sequential:
    """A convolution without bias, then batch norm."""
    padding = side // 2 if padding is None else padding
    return nn.Sequential(nn.Conv2d(before, after, side, stride, padding, bias=False), nn.BatchNorm2d(after))


class Residual(nn.Module):
    """The sum of a branch and a shortcut."""

    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.branch(x) + self.shortcut(x)


class Multiply(nn.Module):
    """Multiplies by a constant."""

    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.factor


class GlobalMaxPool(nn.Module):
    """Global max pooling. Torch's adaptive pool has no deterministic gradient on a GPU."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.amax((2, 3))
