"""Telling from a file's name, or from a list's cell, which sample it is a variant of."""

import functools
import glob
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from augworth.prepare.contents import Sample
from augworth.prepare.listing.columns import canonical_name
from augworth.prepare.listing.folders import SPLIT_NAMES

FIELDS = ("stem", "name", "index", "class")
"""What a pattern may hold in braces. The first of these that it has is what ties a file."""
FIELD = re.compile(r"\{([^{}]*)\}")

_ARRAY_ROW = re.compile(r".*\[(\d+)\]")
_ROBOFLOW = ".rf."
_NOT_MID_WORD = re.compile(r"(?!(?<=\d)\d|(?<=[^\W\d_])[^\W\d_])")
"""Beside a wildcard a value may not end within a number or a word: `img1` is not in `img12_aug`."""

Span = tuple[int, int]


class NamePattern:
    """A pattern such as `{stem}_aug*`, which is matched against the end of a file's path."""

    def __init__(self, text: str, samples: list[Sample]) -> None:
        self.field = next(field for field in FIELDS if f"{{{field}}}" in text)
        self.folders = text.count("/")
        """How many of a file's folders it covers."""
        self._before, _, self._after = text.partition(f"{{{self.field}}}")
        self._needs_class = "{class}" in self._before + self._after
        self._samples: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
        for value, sample in _values(self.field, samples):
            # Roboflow turns dots, spaces and brackets into hyphens.
            for spelling in {value, re.sub(r"[^\w-]+", "-", value)} if _ROBOFLOW in text else [value]:
                self._samples[spelling][sample.label].append(sample)
        self._starts, self._stops = _edge(self._before, before=True), _edge(self._after, before=False)

    def candidates(self, name: str, classes: Iterable[str] = ()) -> list[Sample]:
        """The samples that `name` could mean, among these classes if any are given.

        In `img_1_2_aug`, the sample `img_1_2` goes before `img_1`. Under `{class}` alone, one stands for its class.
        """
        tail = "/".join(name.split("/")[-1 - self.folders :])
        found: dict[Span, list[Sample]] = {}
        for span in self._spans(tail):
            by_class = self._samples[tail[slice(*span)]]
            labels = [label for label in classes or by_class if label in by_class]
            if fitting := [s for label in labels if self._fits(tail, span, label) for s in by_class[label]]:
                found[span] = fitting
        # `a_1.png` may be the first variant of `a` as well as a copy of `a_1`.
        decisive = [span for span in found if span != (0, len(posixpath.splitext(tail)[0]))]
        longest = (span for span in found if not any(_is_within(span, other) for other in decisive))
        return list({sample.source: sample for span in longest for sample in found[span]}.values())

    def _spans(self, tail: str) -> Iterator[Span]:
        """Where a known value stands in `tail`, with the right text on either side."""
        starts, stops = (
            [edge.start() for edge in each.finditer(tail)] for each in (self._starts, self._stops)
        )
        return (span for span in itertools.product(starts, stops) if tail[slice(*span)] in self._samples)

    def _fits(self, tail: str, span: Span, label: str) -> bool:
        if self._needs_class and label.lower() not in tail.lower():
            return False
        values = {self.field: tail[slice(*span)], "class": label}
        before, after = (_filled(part, values) for part in (self._before, self._after))
        head, rest = tail[: span[0]].lower(), tail[span[1] :].lower()
        extension = glob.escape(posixpath.splitext(tail)[1].lower())
        return fnmatchcase(head, before) and (
            fnmatchcase(rest, after) or fnmatchcase(rest, after + extension)
        )


class SourceNames:
    """Finds the samples that a list's cell may mean: by any part of their path, with or without the extension."""

    def __init__(self, samples: list[Sample]) -> None:
        self._by_source = {sample.source: sample for sample in samples}
        self._by_name: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            for name in {posixpath.basename(sample.source), stem_of(sample.source)}:
                self._by_name[canonical_name(name)].append(sample)

    def candidates(self, cell: str) -> list[Sample]:
        path = posixpath.normpath(cell.replace("\\", "/"))
        if path in self._by_source:
            return [self._by_source[path]]
        *folders, name = path.split("/")

        def has_these_folders(sample: Sample) -> bool:
            own = sample.source.split("/")[:-1]
            return all(a == b for a, b in zip(reversed(own), reversed(folders), strict=False))

        # A spreadsheet saves the id 0017 as 17.
        alike = list(filter(has_these_folders, self._by_name.get(canonical_name(name), [])))
        exact = [s for s in alike if name in (posixpath.basename(s.source), stem_of(s.source))]
        return exact or alike


def stem_of(source: str) -> str:
    """A file's name without its extension, or a row's number."""
    row = _ARRAY_ROW.fullmatch(source)
    return row[1] if row else posixpath.splitext(posixpath.basename(source))[0]


def nearest(candidates: list[Sample], folders: Iterable[str]) -> list[Sample]:
    """Those whose class, split and folders have most in common with a variant's folders."""
    if len(candidates) < 2:
        return candidates
    names = set(map(folder_key, folders))
    places = [(sample.label, sample.split, *sample.source.split("/")[:-1]) for sample in candidates]
    shared = [len(names.intersection(map(folder_key, each))) for each in places]
    most = max(shared)
    return [sample for sample, count in zip(candidates, shared, strict=True) if count == most]


@functools.cache
def folder_key(name: str) -> str:
    """The same for two spellings of one class, or of one split."""
    return SPLIT_NAMES.get(name.lower()) or canonical_name(name)


def counting_order(name: str) -> list[str | int]:
    """A sort key that puts `a`, `a2` and `a10` in that order, whatever their extensions."""
    parts = re.split(r"([0-9]+)", posixpath.splitext(name)[0])
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _values(field: str, samples: list[Sample]) -> Iterable[tuple[str, Sample]]:
    if field == "index":
        return ((str(n), sample) for n, sample in enumerate(s for s in samples if s.split == "train"))
    if field == "class":
        return {sample.label: sample for sample in samples}.items()
    value_of = stem_of if field == "stem" else posixpath.basename
    return ((value_of(sample.source), sample) for sample in samples)


def _filled(pattern: str, values: Mapping[str, str]) -> str:
    """For `fnmatch`, in lower case. Only `*` and `?` stay special."""
    return FIELD.sub(lambda field: glob.escape(values[field[1]]), pattern.replace("[", "[[]")).lower()


def _edge(part: str, *, before: bool) -> re.Pattern[str]:
    """Finds the places that may lie between a value and the part of the pattern before or after it."""
    if not part:
        return re.compile("^" if before else r"(?=(\.[^.]*)?$)")
    side = -1 if before else 0
    if part[side] in "*?":
        return _NOT_MID_WORD
    literal = re.escape(re.split(r"[*?]|\{\w+\}", part)[side])
    return re.compile(f"(?<={literal})" if before else f"(?={literal})", re.IGNORECASE)


def _is_within(span: Span, other: Span) -> bool:
    return span != other and other[0] <= span[0] and span[1] <= other[1]
