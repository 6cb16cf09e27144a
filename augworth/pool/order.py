"""An epoch shuffles the blocks, then the samples within each window of blocks.

The window is a fixed number of blocks, so the order never depends on the machine's memory.
"""

import math

import numpy as np

from augworth.draw.uniforms import shuffled

WINDOW_BLOCKS = 8


def windows(seed: int, blocks: int, epoch: int) -> list[np.ndarray]:
    """The blocks of each of the epoch's windows."""
    order = shuffled((seed, "blocks"), blocks, epoch)
    return [np.sort(part) for part in np.array_split(order, math.ceil(blocks / WINDOW_BLOCKS))]


def window_rows(blocks: np.ndarray, block: int, samples: int) -> np.ndarray:
    """The rows of `blocks`, which have `block` rows each, but for the last of all `samples`."""
    rows = (blocks[:, None] * block + np.arange(block)).ravel()
    return np.asarray(rows[rows < samples])
