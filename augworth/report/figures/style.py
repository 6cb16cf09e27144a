"""What all figures share: the style, the colours, and a grid of panels."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from augworth.report.figures.font import font_families
from augworth.store.files import atomic_write

Key = list[tuple[str, dict[str, Any]]]
"""A legend: each label with the style of its line."""

# Okabe and Ito's colours, then some of Paul Tol's muted ones. The two lengths share no factor, so
# augmentations whose colours repeat still differ in their marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#999933", "#882255")
MARKERS = ("o", "s", "D", "^", "v", "P", "X")
CLASS_COLOURS = ("#5E3C99", "#E08214", "#117733", "#88CCEE", "#882255", "#999933", "#44AA99", "#CC6677")
INK, FAINT = "#222222", "#777777"
VERDICT_COLOURS = {"helps": "#00795A", "harms": "#C24A00", "negligible": "#0072B2", "inconclusive": "#666666"}
BASELINE_LINE: dict[str, Any] = {"color": INK, "linestyle": (0, (4, 2)), "linewidth": 0.8}
DPI = 200
LONGEST_NAME = 28
CHARACTER_INCHES = 0.065

STYLE: dict[Any, Any] = {
    # A name with dollar signs stays text.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.5,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "savefig.bbox": "standard",
    # Many journals refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # A PDF then holds small tiles as they are, which takes less than half the time of one enlarged picture.
    "image.composite_image": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE | {"font.family": font_families()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def look(number: int) -> dict[str, Any]:
    """The colour and marker of the augmentation with this number."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def class_look(label: int) -> dict[str, Any]:
    return {"color": CLASS_COLOURS[label % len(CLASS_COLOURS)], "marker": MARKERS[label % len(MARKERS)]}


def short(name: str, length: int = LONGEST_NAME) -> str:
    """The name within `length`. It is cut in the middle, because long names tend to differ at their ends."""
    name = " ".join(name.split())
    return name if len(name) <= length else f"{name[: length // 2]}…{name[length // 2 + 1 - length :]}"


def panels(
    count: int,
    columns: int,
    size: tuple[float, float],
    key: Sequence[tuple[str, dict[str, Any]]] = (),
    margins: tuple[float, float, float] = (0.7, 0.45, 0.28),
    border: tuple[float, float, float] = (0, 0, 0),
) -> tuple[Figure, list[Axes]]:
    """Panels of `size` inches, each with `margins` left, below and above, over a legend of lines.

    `border` is the same around the whole grid. Fixed margins spare a layout engine's extra pass
    over every label.
    """
    columns = min(columns, count)
    left, below, above = margins
    cell = size[0] + left, size[1] + below + above
    width = columns * cell[0] + border[0] + 0.15
    entry = 0.55 + CHARACTER_INCHES * max((len(label) for label, _ in key), default=0)
    key_rows = math.ceil(len(key) / max(int(width / entry), 1))
    height = math.ceil(count / columns) * cell[1] + border[1] + border[2] + 0.19 * key_rows + 0.08
    figure = Figure(figsize=(width, height))
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        x, y = border[0] + column * cell[0] + left, height - border[2] - row * cell[1] - above - size[1]
        axes.append(figure.add_axes((x / width, y / height, size[0] / width, size[1] / height)))
    if key:
        handles = [Line2D([], [], **style) for _, style in key]
        ncols = math.ceil(len(key) / key_rows)
        legend = figure.legend(handles, ["-"] * len(key), loc="lower center", ncols=ncols, borderaxespad=0.1)
        # Set afterwards, since some versions drop a label that starts with an underscore.
        for text, (label, _) in zip(legend.get_texts(), key, strict=True):
            text.set_text(label)
    return figure, axes


def save(figure: Figure, stem: Path) -> None:
    with atomic_write(stem.with_suffix(".png")) as file:
        figure.savefig(file, format="png", dpi=DPI)
    with atomic_write(stem.with_suffix(".pdf")) as file:
        figure.savefig(file, format="pdf", dpi=DPI, metadata={"CreationDate": None})
