"""Which samples are copies of one another, by their content and by their names."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import xxhash

from augworth.prepare.contents import Contents, Sample, UnreadableError
from augworth.prepare.splits.export_names import export_families
from augworth.prepare.splits.pictures import (
    ROUNDING_DISTANCE,
    SIDE,
    Pattern,
    near_copies,
    pattern_of,
    thumbnail_of,
)

# More samples than this that make up most of a class are what the class looks like, not copies.
SMALL_FAMILY = 4
# More files than this with one stem are named after their class or camera, not after one source.
MOST_EXPORTS = 100
SAMPLES_PER_TASK = 64

Families = dict[str, str]
"""For each sample that has copies, by source: the first source among them."""


class Signature(NamedTuple):
    """What is compared of one sample. A blank or unreadable sample has neither part."""

    checksum: int | None = None
    pattern: Pattern | None = None


def signature_of(values: np.ndarray, *, image: bool) -> Signature:
    """Of a decoded sample."""
    if values.min() == values.max():
        return Signature()
    checksum = xxhash.xxh3_128_intdigest(values.tobytes())
    return Signature(checksum, pattern_of(thumbnail_of(values)) if image else None)


def read_signatures(
    contents: Contents, workers: int, progress: Callable[[int, int], object] | None = None
) -> list[Signature]:
    """Of all samples, from the raw data."""

    def read(sample: Sample) -> Signature:
        try:
            if contents.thumbnail:
                thumbnail = contents.thumbnail(sample.location, SIDE)
                pattern = pattern_of(thumbnail)
                if pattern:
                    return Signature(xxhash.xxh3_128_intdigest(thumbnail.tobytes()), pattern)
            values = np.asarray(contents.decode(sample.location), contents.form.dtype)
        except UnreadableError:
            # Prepare names it later, together with all others.
            return Signature()
        return signature_of(values, image=contents.form.kind == "image" and not contents.thumbnail)

    def read_task(start: int) -> list[Signature]:
        return [read(sample) for sample in contents.samples[start : start + SAMPLES_PER_TASK]]

    signatures: list[Signature] = []
    with ThreadPoolExecutor(workers) as pool:
        for found in pool.map(read_task, range(0, len(contents.samples), SAMPLES_PER_TASK)):
            signatures += found
            if progress:
                progress(len(signatures), len(contents.samples))
    return signatures


def find_copies(sources: Sequence[str], labels: Sequence[str], signatures: Sequence[Signature]) -> Families:
    """The same whatever order the samples come in."""
    order = sorted(range(len(sources)), key=sources.__getitem__)
    sources, labels = [sources[row] for row in order], [labels[row] for row in order]
    signatures = [signatures[row] for row in order]
    class_sizes = Counter(labels)

    def is_most_of_a_class(family: list[int]) -> bool:
        counts = Counter(labels[row] for row in family)
        return any(count > max(class_sizes[label] / 2, SMALL_FAMILY) for label, count in counts.items())

    equal: dict[int, list[int]] = defaultdict(list)
    for row, signature in enumerate(signatures):
        if signature.checksum is not None:
            equal[signature.checksum].append(row)
    certain, likely = _similar_pictures([rows[0] for rows in equal.values()], labels, signatures)
    certain += equal.values()
    doubtful = _merged(certain + likely, len(sources))
    doubtful += [family for family in export_families(sources, labels) if len(family) <= MOST_EXPORTS]
    accepted = [family for family in doubtful if not is_most_of_a_class(family)]
    families = _merged(certain + accepted, len(sources))
    return {sources[row]: sources[family[0]] for family in families for row in family}


def join_units(groups: Mapping[str, str], copies: Families) -> dict[str, str]:
    """The unit of each sample that has a group or copies, by source. A copy joins its groups into one unit.

    A group that no copy joins to another keeps its name.
    """
    from scipy.cluster.hierarchy import DisjointSet

    own = {source: source for source in copies} | dict(groups)
    units = DisjointSet(own.values())
    for source, first in copies.items():
        units.merge(own[source], own[first])
    names = {units[min(members)]: min(members) for members in units.subsets()}
    return {source: names[units[unit]] for source, unit in own.items()}


def _similar_pictures(
    rows: list[int], labels: Sequence[str], signatures: Sequence[Signature]
) -> tuple[list[list[int]], list[list[int]]]:
    """Among `rows`: the pairs that are equal up to orientation and rounding, and the other pairs of copies."""
    patterns = {row: signatures[row].pattern for row in rows if signatures[row].pattern}
    if not patterns:
        return [], []
    greys, colours = map(np.stack, zip(*patterns.values(), strict=True))
    links = near_copies(greys, colours, np.array([labels[row] for row in patterns]))
    pairs = np.array(list(patterns))[np.stack([links.first, links.second], axis=1)]
    certain = links.distance <= ROUNDING_DISTANCE
    return pairs[certain].tolist(), pairs[~certain].tolist()


def _merged(families: Iterable[list[int]], count: int) -> list[list[int]]:
    """The families of two or more, each sorted, after joining those that share a member."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = [(family[0], row) for family in families for row in family[1:]]
    ends = np.array(pairs, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs), bool), tuple(ends)), shape=(count, count))
    _, numbers = connected_components(graph, directed=False)
    members = defaultdict(list)
    for row in np.flatnonzero(np.bincount(numbers)[numbers] > 1).tolist():
        members[numbers[row]].append(row)
    return list(members.values())
