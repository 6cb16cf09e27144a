"""Choosing the held-out samples: one test split, or folds. Both are stratified, and part no group.

`groups` maps sources to groups. A sample that it does not name is a group of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample, shuffle_key

ROUNDING = 1e-15


def hold_out(samples: list[Sample], fraction: float, seed: int, groups: Mapping[str, str]) -> list[Sample]:
    """Move about `fraction` of each class to `test`, but never the last of it."""
    members = _class_counts(samples, groups)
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
        raise _nothing_to_hold_out(groups)
    return with_test(samples, {sample.source for sample in samples if _group(sample, groups) in held_out})


def deal_folds(samples: list[Sample], folds: int, seed: int, groups: Mapping[str, str]) -> dict[str, int]:
    """Each source's fold, from 0. With fewer groups than `folds`, the last folds stay empty.

    No fold holds all of a class. A group without which a class could not be trained is in no fold.
    """
    members = _class_counts(samples, groups)
    totals = Counter(sample.label for sample in samples)
    taken: list[Counter[str]] = [Counter() for _ in range(folds)]
    sizes = [0] * folds
    fold_of: dict[str, int] = {}

    def leaves_enough(group: str, fold: int) -> bool:
        return all(taken[fold][label] + count < totals[label] for label, count in members[group].items())

    def crowding(group: str, fold: int) -> float:
        """How much of the group's classes the fold has already. The least evens the classes' shares most."""
        return sum(count * taken[fold][label] / totals[label] ** 2 for label, count in members[group].items())

    # Large groups go first, so that the small ones can even the folds out.
    for group in sorted(
        members, key=lambda group: (-members[group].total(), shuffle_key(group, f"fold {seed}"))
    ):
        choices = [
            (crowding(group, fold), sizes[fold], fold) for fold in range(folds) if leaves_enough(group, fold)
        ]
        if choices:
            _, _, fold = min(choices)
            fold_of[group] = fold
            taken[fold].update(members[group])
            sizes[fold] += members[group].total()
    if len(set(fold_of.values())) < 2:
        raise _nothing_to_hold_out(groups)
    return {
        sample.source: fold_of[_group(sample, groups)]
        for sample in samples
        if _group(sample, groups) in fold_of
    }


def with_test(samples: list[Sample], held_out: Container[str]) -> list[Sample]:
    """The samples, with those whose sources are `held_out` in `test` and all others in `train`."""
    return [
        Sample("test" if source in held_out else "train", label, source, location)
        for _, label, source, location in samples
    ]


def _group(sample: Sample, groups: Mapping[str, str]) -> str:
    return groups.get(sample.source, sample.source)


def _class_counts(samples: list[Sample], groups: Mapping[str, str]) -> dict[str, Counter[str]]:
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        members[_group(sample, groups)][sample.label] += 1
    return members


def _nothing_to_hold_out(groups: Mapping[str, str]) -> AugworthError:
    needed = "groups, or two samples that are not copies of each other" if groups else "samples"
    return AugworthError(f"Nothing can be held out for testing: a class needs at least two {needed}.")
