"""What a study hands to the report: finished text and numbers, with no markup in them."""

from collections.abc import Sequence
from typing import Literal

from augworth.store.records import Frozen

SECTION_FILE = "section.json"


class Table(Frozen):
    """A table whose cells are finished text."""

    kind: Literal["table"] = "table"
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """So many columns from the left are aligned as text, and the rest as numbers."""
    notes: Sequence[str] = ()
    folded: bool = False


class Picture(Frozen):
    """A figure that lies in the study's folder, with its caption."""

    kind: Literal["picture"] = "picture"
    name: str
    """The stem of its files in `figures/`."""
    caption: str
    inches: tuple[float, float]


class ArmGain(Frozen):
    """One arm's line in a ranking."""

    randomness: str
    text: str
    interval: str
    verdict: str | None
    remarks: list[str]
    bar: tuple[float, float, float] | None
    """The low end, the gain and the high end, in percent of the width of the ranking's axis."""


class Ranked(Frozen):
    """One augmentation in a ranking, with a line for each arm shown."""

    augmentation: str
    colour: str
    gains: list[ArmGain]


class Ranking(Frozen):
    """An experiment's augmentations, in order of their gain."""

    kind: Literal["ranking"] = "ranking"
    caption: str
    zero: float
    entries: list[Ranked]


class Names(Frozen):
    """A list of names, however long."""

    kind: Literal["names"] = "names"
    caption: str
    names: list[str]


class Portrait(Frozen):
    """One sample in a gallery."""

    title: str
    detail: str
    source: str
    images: list[str]
    """Data URLs of the sample and then of its variants, as far as there are any."""


class Gallery(Frozen):
    """A few samples, each beside its variants."""

    kind: Literal["gallery"] = "gallery"
    caption: str
    portraits: list[Portrait]


class Part(Frozen):
    """One fold of a study's section: paragraphs, a list of points, then tables and figures."""

    title: str
    lead: Sequence[str] = ()
    points: Sequence[str] = ()
    blocks: Sequence[Ranking | Table | Picture | Names | Gallery] = ()


class Section(Frozen):
    """All that the report shows of one study."""

    name: str
    description: str
    progress: str
    complete: bool
    headlines: list[str]
    design: str
    warnings: list[str]
    classes: list[str]
    """A sentence for each dataset."""
    script: str | None
    """The text of `choice.py`."""
    forest: Picture | None = None
    parts: Sequence[Part] = ()
    provenance: list[tuple[str, str]]
    config: str
