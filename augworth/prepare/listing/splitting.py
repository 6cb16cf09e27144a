"""Holding out test samples where the data names none."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample, shuffle_key

ROUNDING = 1e-15


def hold_out(samples: list[Sample], fraction: float, seed: int, groups: Mapping[str, str]) -> list[Sample]:
    """Move about `fraction` of each class to `test`, never the last of it and never part of a group.

    `groups` maps sources to groups. A sample that it does not name is a group of its own.
    """

    def group_of(sample: Sample) -> str:
        return groups.get(sample.source, sample.source)

    members: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        members[group_of(sample)][sample.label] += 1
    totals = Counter(sample.label for sample in samples)
    taken: Counter[str] = Counter()
    held_out: set[str] = set()

    def take(group: str) -> None:
        if all(taken[label] + count < totals[label] for label, count in members[group].items()):
            held_out.add(group)
            taken.update(members[group])

    def brings_closer(group: str) -> bool:
        """Whether the group lowers the squared distance of the classes' shares from `fraction`."""
        shares = [(n / totals[label], taken[label] / totals[label]) for label, n in members[group].items()]
        return sum(step * (2 * (share - fraction) + step) for step, share in shares) < -ROUNDING

    order = sorted(members, key=lambda group: shuffle_key(group, f"split {seed}"))
    for group in order:
        if brings_closer(group):
            take(group)
    # A class too small or too lumpy for its share still gets tested, on its smallest group.
    for group in sorted(order, key=lambda group: members[group].total()):
        if group not in held_out and not all(taken[label] for label in members[group]):
            take(group)
    if not held_out:
        unit = "groups" if groups else "samples"
        raise AugworthError(f"Nothing can be held out for testing: a class needs at least two {unit}.")
    return [sample._replace(split="test" if group_of(sample) in held_out else "train") for sample in samples]
