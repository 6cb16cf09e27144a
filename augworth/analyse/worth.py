"""Augmentation worth (AW)."""

import numpy as np
from numpy.typing import ArrayLike


def worth(acc: ArrayLike, baseline: ArrayLike, k: ArrayLike) -> float | np.ndarray:
    """A gain over the baseline divided by k, or a loss multiplied by k.

    Accuracies are in percent, k is the number of variants of a sample (the number of epochs under MRR),
    and arrays broadcast.
    """
    gain = np.asarray(acc, dtype=float) - np.asarray(baseline, dtype=float)
    variants = np.asarray(k, dtype=float)
    # The baseline's own row, with k=0 and no gain, may stay in a column of arms.
    if np.any((variants < 1) & (np.abs(gain) > 0)):
        raise ValueError("k must be at least 1: the variants of each sample, or the epochs under MRR.")
    result = gain / variants ** np.sign(gain)
    return result if result.ndim else float(result)
