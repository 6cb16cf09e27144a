"""An epoch shuffles the blocks, then the samples within each window of blocks.

The window is a fixed number of blocks, so the order never depends on the machine's memory.
"""

import numpy as np

from augworth.draw.uniforms import shuffled

WINDOW_BLOCKS = 8


def windows(seed: int, blocks: int, epoch: int) -> list[np.ndarray]:
    order = shuffled((seed, "blocks"), blocks, epoch)
    return [np.sort(part) for part in np.array_split(order, -(-blocks // WINDOW_BLOCKS))]


def window_rows(blocks: np.ndarray, block: int, samples: int) -> np.ndarray:
    rows = (blocks[:, None] * block + np.arange(block)).ravel()
    return np.asarray(rows[rows < samples])
