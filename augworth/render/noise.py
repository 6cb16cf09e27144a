"""The noise that a `Noise` step adds, the same for both renderers."""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from augworth.draw.primitives import Distribution, Noise, noise_quantiles
from augworth.draw.uniforms import signed_words, word_steps, words
from augworth.store.block_cache import DeviceArray

if TYPE_CHECKING:
    import torch

_PICKS_PER_WORD = 4
"""An element picks its quantile with 16 bits of a 64-bit word."""


@functools.lru_cache(maxsize=16)
def grey_levels(distribution: Distribution, scale: tuple[float, ...]) -> np.ndarray:
    """The noise of each quantile in whole grey levels: (channel, quantile), or one row for all channels."""
    return np.rint(np.outer(scale, noise_quantiles(distribution))).astype(np.int16)


def noise_field(step: Noise, shape: tuple[int, ...], *, image: bool) -> np.ndarray:
    """The noise to add, as (sample, *shape): whole grey levels as int16 for images, else float32."""
    picks = words(step.key, _word_count(shape)).view(np.uint16)
    return np.asarray(_field(step, picks, shape, image, np.asarray))


def noise_tensor(step: Noise, shape: tuple[int, ...], device: "torch.device", *, image: bool) -> DeviceArray:
    """The same numbers, made on `device` from the keys alone."""
    import torch

    place = functools.partial(torch.as_tensor, device=device)
    keys = place(step.key.view(np.int64))
    steps = place(word_steps(_word_count(shape)).view(np.int64))
    picks = signed_words(keys, steps).view(torch.int16).long() & 0xFFFF
    return _field(step, picks, shape, image, place)


def _word_count(shape: tuple[int, ...]) -> int:
    return math.ceil(math.prod(shape) / _PICKS_PER_WORD)


def _field(
    step: Noise, picks: DeviceArray, shape: tuple[int, ...], image: bool, place: Callable[..., DeviceArray]
) -> DeviceArray:
    picks = picks[:, : math.prod(shape)].reshape(-1, *shape)
    if image:
        channels = place(np.arange(len(step.scale)))
        field = place(grey_levels(step.distribution, step.scale))[channels, picks]
    else:
        scale = place(np.array(step.scale, np.float32))
        field = place(noise_quantiles(step.distribution)).take(picks) * scale
    field[place(~step.applied)] = 0
    return field
