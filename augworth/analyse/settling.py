"""What it would take to settle an inconclusive gain, if its size and its noise stayed as they are."""

import itertools
import math
from typing import Literal, NamedTuple

from augworth.analyse.intervals import Estimate
from augworth.analyse.looks import look_seeds, look_share

# Beyond this many seeds, more data is the better advice.
MOST_SEEDS = 200
UNIT_FACTORS = (1.5, 2, 3, 5, 10, 20, 30, 50, 100, 200, 500, 1000)
# The seeds that more data may go with.
SEED_COUNTS = (20, 40, 100, MOST_SEEDS)


class Settling(NamedTuple):
    """The seeds that would settle a gain under `seeds: auto`, or else the held-out units that would."""

    limited_by: Literal["seeds", "samples"]
    seeds_needed: int | None = None
    units_needed: int | None = None
    seeds_with_units: int | None = None
    """All three are None where it would take more than `MOST_SEEDS`, however much data there were."""


def what_would_settle(gain: Estimate, level: float, margin: float, folds: int) -> Settling:
    def settled(estimate: Estimate, seeds: int) -> bool:
        then = estimate.with_seeds(seeds, look_share(seeds, folds))
        return bool(then.sign(level)) or then.within(margin, level)

    for seeds in look_seeds(MOST_SEEDS, folds):
        if seeds > gain.seeds and settled(gain, seeds):
            return Settling("seeds", seeds_needed=seeds)
    # From the least training to the most.
    for seeds, factor in sorted(itertools.product(SEED_COUNTS, UNIT_FACTORS), key=math.prod):
        seeds = max(gain.seeds, seeds)
        if settled(gain.with_more_units(factor), seeds):
            return Settling("samples", units_needed=round(gain.units * factor), seeds_with_units=seeds)
    return Settling("seeds")
