"""The noise that a `Noise` step adds, the same for both renderers."""

import functools
import math

import numpy as np

from augworth.draw.primitives import Distribution, Noise, noise_quantiles
from augworth.draw.uniforms import words


@functools.lru_cache(maxsize=16)
def grey_levels(distribution: Distribution, scale: tuple[float, ...]) -> np.ndarray:
    """(channel, quantile), or one row for all channels."""
    return np.rint(np.outer(scale, noise_quantiles(distribution))).astype(np.int16)


def noise_field(step: Noise, shape: tuple[int, ...], *, image: bool) -> np.ndarray:
    """(sample, *shape): whole grey levels as int16 for images, else float32."""
    size = math.prod(shape)
    picks = words(step.key, math.ceil(size / 4)).view(np.uint16)[:, :size].reshape(-1, *shape)
    if image:
        field = grey_levels(step.distribution, step.scale)[np.arange(len(step.scale)), picks]
    else:
        field = noise_quantiles(step.distribution).take(picks) * np.array(step.scale, np.float32)
    field[~step.applied] = 0
    return np.asarray(field)
