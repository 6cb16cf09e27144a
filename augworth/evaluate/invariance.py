"""AIR, the approximate invariance error."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from augworth.errors import AugworthError


def air(
    original: Any, augmented: Any, model: Callable[[Any], Any] | None = None, batch_size: int = 256
) -> float:
    """The share of samples whose predicted class changes under augmentation. Labels play no part.

    `original` and `augmented` are predictions: class numbers, or (sample, class) scores. With `model`,
    a function from a batch of samples to either, they are the samples themselves.
    """
    if len(original) != len(augmented) or not len(original):
        raise AugworthError(f"AIR needs one variant per original, not {len(augmented)} for {len(original)}.")
    if model is None:
        return float(np.mean(_classes(original) != _classes(augmented)))
    if getattr(model, "training", False):
        raise AugworthError(
            "The model is in training mode, where dropout would count as AIR. Call model.eval()."
        )
    before, after = (
        np.concatenate(
            [_classes(model(x[start : start + batch_size])) for start in range(0, len(x), batch_size)]
        )
        for x in (original, augmented)
    )
    return air(before, after)


def _classes(predictions: Any) -> np.ndarray:
    if "torch" in sys.modules and isinstance(predictions, sys.modules["torch"].Tensor):
        predictions = predictions.detach().cpu().double()
    predictions = np.asarray(predictions)
    if predictions.ndim == 2 and predictions.shape[1] > 1:
        return np.asarray(predictions.argmax(axis=1))
    if predictions.ndim > 2 or (predictions.dtype.kind == "f" and (predictions % 1 != 0).any()):
        raise AugworthError(
            "Predictions must be class numbers, or a score for each class. For samples, pass `model`."
        )
    return predictions.ravel()
