"""Numbers from logits and labels."""

import bisect

import numpy as np

from augworth.store.records import Linearity, Scores

MATCHED_CONFIDENCE = 0.9

# The temperature is sought within ± this natural logarithm, in so many notches to a unit.
_LOG_SHARPNESS_LIMIT, _NOTCHES = 12, 2**16


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """(sample, class) to (class, sample), along which NumPy reduces quickly however few the classes."""
    shifted = np.array(logits.T, np.float64, order="C")
    shifted -= shifted.max(axis=0)
    shifted -= np.log(np.exp(shifted).sum(axis=0))
    return shifted


def score(logits: np.ndarray, labels: np.ndarray) -> tuple[Scores, np.ndarray, np.ndarray | None]:
    """The scores, the predictions, and each sample's contribution to the AUROC."""
    predictions = logits.argmax(axis=1)
    counts, hits = np.bincount(labels), np.bincount(labels, predictions == labels)
    present = np.flatnonzero(counts)
    auroc = _auroc_contributions(log_softmax(logits), labels, present) if len(present) > 1 else None
    scores = Scores(
        accuracy=100 * hits.sum() / len(labels),
        balanced_accuracy=100 * np.mean(hits[present] / counts[present]),
        auroc=None if auroc is None else 100 * auroc.mean(),
    )
    return scores, predictions, auroc


def _auroc_contributions(scores: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The AUROC plus each sample's influence on it (DeLong), so that their variance is the AUROC's."""
    total = np.zeros(len(labels))
    for label in classes:
        order = np.argsort(scores[label])
        values, positive = scores[label, order], labels[order] == label
        wins = _share_below(values[~positive], values[positive])
        losses = _share_below(values[positive], values[~positive])
        area, prevalence = wins.mean(), positive.mean()
        total[order[positive]] += area + (wins - area) / prevalence
        total[order[~positive]] += area + (1 - losses - area) / (1 - prevalence)
    return total / len(classes)


def _share_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each of `values`, the share of `ordered` that is below it. Ties count half."""
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))


def linearity(logits: np.ndarray, other: np.ndarray, share: np.ndarray, mixed: np.ndarray) -> Linearity:
    """The linearity gap of a model with these `logits`.

    `mixed[i]` is its output for `share[i]` of sample i and the rest of sample `other[i]`.
    The distance is total variation: half the summed differences of class probabilities.
    """
    clean, blended = log_softmax(logits), log_softmax(mixed)
    clean, blended = clean - clean.max(axis=0), blended - blended.max(axis=0)

    def confidence(log_sharpness: float) -> float:
        return float(np.mean(1 / np.exp(clean * np.exp(log_sharpness)).sum(axis=0)))

    def gap(log_sharpness: float) -> float:
        own, both = (np.exp(each * np.exp(log_sharpness)) for each in (clean, blended))
        own, both = own / own.sum(axis=0), both / both.sum(axis=0)
        return float(np.abs(both - share * own - (1 - share) * own[:, other]).sum(axis=0).mean() / 2)

    # Confidence rises with sharpness, so a search of a fine scale finds the temperature.
    scale = range(-_LOG_SHARPNESS_LIMIT * _NOTCHES, _LOG_SHARPNESS_LIMIT * _NOTCHES)
    found = bisect.bisect(scale, MATCHED_CONFIDENCE, key=lambda notch: confidence(notch / _NOTCHES))
    matched = gap(scale[found] / _NOTCHES) if 0 < found < len(scale) else None
    return Linearity(
        gap=gap(0), confidence=confidence(0), matched_gap=matched, matched_confidence=MATCHED_CONFIDENCE
    )
