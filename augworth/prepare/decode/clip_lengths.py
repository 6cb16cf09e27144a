"""The length that a dataset's clips are cut or padded to, where the user sets none."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample
from augworth.text import listed

# The length holds this share of the clips whole.
WHOLE_SHARE = 0.95
# Clips this many times as long as the upper quartile are outliers, and must not pad all the others.
OUTLIER_FACTOR = 3
# A length this many times the median would store most clips as little but silence.
MOST_PADDING_FACTOR = 8


def length_holding(share: float, lengths: Iterable[float]) -> float:
    """The least length that this share of the clips fits in; 0 if there are none."""
    ordered = sorted(lengths)
    return ordered[math.ceil(share * len(ordered)) - 1] if ordered else 0


def usual_length(name: str, lengths: Mapping[Sample, float]) -> float:
    """The length that nearly all the clips fit in, outliers aside. Stops where no one length suits them."""
    seconds = length_holding(WHOLE_SHARE, lengths.values())
    limit = OUTLIER_FACTOR * length_holding(0.75, lengths.values())
    if seconds > limit:
        outliers = [sample for sample, length in lengths.items() if length > limit]
        seconds = length_holding(WHOLE_SHARE, (length for length in lengths.values() if length <= limit))
        totals = Counter(sample.label for sample in lengths)
        long = Counter(sample.label for sample in outliers)
        if long_classes := sorted(label for label in long if long[label] > totals[label] / 2):
            raise AugworthError(
                f"{name}: most clips of {listed(long_classes)} are longer than {limit:.3g} s, while the others "
                f"fit in {seconds:.3g} s. If that is no class, list the true ones under `classes`. "
                "Otherwise cut its files into clips, or set `seconds` to the length to keep."
            )
    median = length_holding(0.5, lengths.values())
    if seconds > MOST_PADDING_FACTOR * median:
        longest = max(lengths, key=lengths.__getitem__)
        raise AugworthError(
            f"{name}: half of the clips fit in {median:.3g} s, but many are far longer, up to the "
            f"{lengths[longest]:.3g} s of {longest.source}. Padding to that would store little but silence. "
            "Cut the long files into clips, or set `seconds` to the length to keep."
        )
    return seconds
