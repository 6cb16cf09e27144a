"""The noise that a `Noise` step adds, the same for both renderers."""

import functools
import math

import cv2
import numpy as np

from augworth.draw.primitives import Distribution, Noise, noise_quantiles
from augworth.draw.uniforms import words


@functools.lru_cache(maxsize=16)
def _grey_levels(distribution: Distribution, scale: tuple[float, ...]) -> np.ndarray:
    return np.rint(noise_quantiles(distribution)[:, None, None] * scale).astype(np.int16)


def noise_field(step: Noise, shape: tuple[int, ...], *, image: bool) -> np.ndarray:
    """(sample, *shape): whole grey levels as int16 for images, else float32."""
    size = math.prod(shape)
    picks = words(step.key, math.ceil(size / 4)).view("<u2")[:, :size]
    if image:
        picks = picks.reshape(len(picks), -1, len(step.scale))
        field = cv2.LUT(picks, _grey_levels(step.distribution, step.scale)).reshape(-1, *shape)
    else:
        field = noise_quantiles(step.distribution).take(picks).reshape(-1, *shape)
        field *= np.array(step.scale, np.float32)
    field[~step.applied] = 0
    return field
