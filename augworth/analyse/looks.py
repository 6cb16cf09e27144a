"""When `seeds: auto` looks at a study, and what share of the error each look may spend.

Neither depends on `max_seeds`, so raising that continues the same sequence of tests.
"""

import math

LEAST_ROUND = 5
# A round adds at least this share of the seeds so far, so that many seeds take few looks.
LEAST_GROWTH = 1 / 3
# The first looks share alike, and leave as much as one of them takes for all later ones.
EQUAL_LOOKS = 4


def look_seeds(max_seeds: int, folds: int) -> list[int]:
    """The seeds at each look. A round is whole passes over the folds, but for one that `max_seeds` cuts short."""
    looks, seeds = [], 0
    while seeds < max_seeds:
        seeds += folds * math.ceil(max(LEAST_ROUND, seeds * LEAST_GROWTH) / folds)
        looks.append(min(seeds, max_seeds))
    return looks


def look_share(seeds: int, folds: int) -> float:
    """The share of a level that the look with so many seeds spends. All looks' shares sum to 1."""
    later = len(look_seeds(seeds, folds)) - EQUAL_LOOKS
    share = 1 / (EQUAL_LOOKS + 1)
    return share if later < 1 else share / (later * (later + 1))
