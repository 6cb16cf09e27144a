"""What it would take to settle an inconclusive gain, if its size and its noise stayed as they are."""

from typing import Literal, NamedTuple

from augworth.analyse.intervals import Estimate
from augworth.analyse.looks import look_seeds, look_share

# Beyond this many seeds, more data is the better advice.
MOST_SEEDS = 200
UNIT_FACTORS = (1.5, 2, 3, 5, 10, 20, 30, 50, 100, 200, 500, 1000)
# The seeds that go with more data: what `seeds: auto` uses at most, by default.
USUAL_SEEDS = 20


class Settling(NamedTuple):
    """The seeds that would settle a gain under `seeds: auto`, or else the held-out units that would."""

    limited_by: Literal["seeds", "samples"]
    seeds_needed: int | None = None
    units_needed: int | None = None
    """Both are None where it would take more than `MOST_SEEDS`, however much data there were."""


def what_would_settle(gain: Estimate, level: float, margin: float, folds: int) -> Settling:
    def settled(estimate: Estimate, seeds: int) -> bool:
        then = estimate.with_seeds(seeds, look_share(seeds, folds))
        return bool(then.sign(level)) or then.within(margin, level)

    for seeds in look_seeds(MOST_SEEDS, folds):
        if seeds > gain.seeds and settled(gain, seeds):
            return Settling("seeds", seeds_needed=seeds)
    for factor in UNIT_FACTORS:
        if settled(gain.with_more_units(factor), max(gain.seeds, USUAL_SEEDS)):
            return Settling("samples", units_needed=round(gain.units * factor))
    return Settling("seeds")
