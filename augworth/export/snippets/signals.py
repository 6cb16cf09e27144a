"""What scripts for spectrograms and series may need. Time is the last axis."""

import numpy as np
import torch
from torch import Tensor

from augworth.export.snippets.common import integer, per_channel


def time_warp(x: Tensor, frames: int) -> Tensor:
    """Moves one frame by up to `frames`. The first and the last stay, and the rest follow."""
    last = x.shape[-1] - 1
    anchor = integer(frames + 1, last - frames - 1)
    moved = anchor + integer(-frames, frames)
    position = torch.from_numpy(np.interp(range(last + 1), [0, moved, last], [0, anchor, last])).float()
    return torch.lerp(x[..., position.floor().long()], x[..., position.ceil().long()], position.frac())


def mask(x: Tensor, axis: int, longest: int, count: int, fill: float) -> Tensor:
    """Unlike torchaudio's masks, these can be `longest` long, and can reach the end."""
    x = x.clone()
    for _ in range(count):
        length = integer(0, longest)
        x.narrow(axis, integer(0, x.shape[axis] - length), length).fill_(fill)
    return x


def time_roll(x: Tensor, frames: int) -> Tensor:
    return x.roll(integer(-frames, frames), -1)


def time_shift(x: Tensor, steps: int, fill: list[float]) -> Tensor:
    later = integer(-steps, steps)
    x = x.roll(later, -1)
    x[..., slice(later, None) if later < 0 else slice(later)] = per_channel(fill, x)
    return x


def amplitude_scale(x: Tensor, amount: float, draws: int, mean: list[float]) -> Tensor:
    factor = 1 + amount * (2 * torch.rand(draws, 1) - 1)
    return factor * x + (1 - factor) * per_channel(mean, x)


def level_shift(x: Tensor, amount: float, draws: int, std: list[float]) -> Tensor:
    return x + amount * (2 * torch.rand(draws, 1) - 1) * per_channel(std, x)
