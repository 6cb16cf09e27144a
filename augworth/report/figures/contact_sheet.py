"""Contact sheets: originals beside their variants."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from augworth.report.figures.style import COLOURS, FAINT, INK, Key, class_look, panels, short, styled
from augworth.store.records import Kind

MOST_SAMPLES = {"image": 8, "spectrogram": 4, "series": 4, "points": 400}
NAME_LENGTHS = {"image": 13, "spectrogram": 26, "series": 26, "points": 13}
MOST_VARIANTS = 4
MOST_CLASSES = 8
MOST_NOTES = 8
MOST_CHANNELS = 3
SMOOTH_FROM_PIXELS = 100
BEHIND = "#C8C8C8"
# In inches.
TILE_GAP, NOTE_HEIGHT = 0.07, 0.3


def contact_sheet(
    kind: Kind,
    original: np.ndarray,
    variant: np.ndarray,
    label: np.ndarray,
    partner_label: np.ndarray,
    weight: np.ndarray,
    classes: Sequence[str],
    title: str = "",
) -> Figure:
    """The first few of `original` (sample, ...) and `variant` (variant, sample, ...).

    `partner_label` and `weight` are (variant, sample). For unmixed variants the weight is 1, and the
    partner's label is the sample's own or −1.
    """
    samples = MOST_SAMPLES[kind]
    original, label = original[:samples], label[:samples]
    variant, partner_label, weight = (
        each[:MOST_VARIANTS, :samples] for each in (variant, partner_label, weight)
    )
    paired = partner_label >= 0
    mixed = paired & np.any(paired & ((weight < 1) | (partner_label != label)))
    notes = {}
    for row, column in np.argwhere(mixed).tolist():
        partner = short(classes[partner_label[row, column]], NAME_LENGTHS[kind])
        notes[row, column] = f"+ {partner}\nweight {weight[row, column]:.2f}"
    with styled():
        if kind == "points":
            figure, (axes,) = panels(1, 1, (4.2, 3.6), class_key(label, classes) + POINT_KEY)
            draw_points(axes, original, variant, label)
            for (row, column), note in list(notes.items())[:MOST_NOTES]:
                x, y = _in_plane(variant[row], label)[column]
                axes.annotate(note, (x, y), (3, 3), textcoords="offset points", fontsize=5.5)
            axes.margins(0.15 if notes else 0.05)
            axes.set_title(short(title, 60))
            return figure
        names = [short(classes[each], NAME_LENGTHS[kind]) for each in label]
        if kind == "series":
            return _traces(np.array([original, *variant]), names, notes, title)
        return _mosaic(kind, [original, *variant], names, notes, title)


POINT_KEY: Key = [
    ("original", {"color": INK, "marker": "o", "linestyle": ""}),
    ("variant", {"color": FAINT, "marker": "o", "linestyle": "", "markerfacecolor": "none", "markersize": 3}),
]


def class_key(label: np.ndarray, classes: Sequence[str]) -> Key:
    shown = np.unique(label)[:MOST_CLASSES].tolist()
    return [(f"class {short(classes[each], 16)}", class_look(each) | {"linestyle": ""}) for each in shown]


def _in_plane(points: np.ndarray, label: np.ndarray) -> np.ndarray:
    points = points.reshape(len(points), -1)
    return points[:, :2] if points.shape[1] > 1 else np.column_stack([points, label])


def draw_samples(axes: Axes, points: np.ndarray, label: np.ndarray, hollow: bool = False) -> None:
    for each in np.unique(label).tolist():
        style = class_look(each)
        if hollow:
            style |= {"markerfacecolor": "none", "markersize": 3, "markeredgewidth": 0.6, "alpha": 0.75}
        else:
            style |= {"markeredgecolor": "white", "markersize": 3.8, "markeredgewidth": 0.4}
        axes.plot(*points[label == each].T, linestyle="", **style)


def draw_points(axes: Axes, original: np.ndarray, variant: np.ndarray, label: np.ndarray) -> None:
    """The first two features, with a line from each original to its first variant."""
    start = _in_plane(original, label)
    if len(variant):
        ends = [_in_plane(each, label) for each in variant]
        lines = list(np.stack([start, ends[0]], axis=1))
        axes.add_collection(LineCollection(lines, colors=BEHIND, linewidths=0.4, zorder=1))
        draw_samples(axes, np.concatenate(ends), np.tile(label, len(ends)), hollow=True)
    draw_samples(axes, start, label)
    features = original[0].size
    axes.set_xlabel("feature 1" if features <= 2 else f"feature 1 of {features}")
    axes.set_ylabel("feature 2" if features > 1 else "class")


def _traces(rows: np.ndarray, names: list[str], notes: dict[tuple[int, int], str], title: str) -> Figure:
    """Series (row, sample, step, channel) as lines, each variant over its original in grey."""
    channels = rows.shape[-1]
    rows = rows[..., :MOST_CHANNELS]
    # Channels differ in their units, so each is shown in the originals' standard deviations.
    mean, deviation = rows[0].mean(axis=(0, 1)), rows[0].std(axis=(0, 1))
    rows = (rows - mean) / np.where(deviation > 0, deviation, 1)
    key = [
        (f"channel {index + 1} of {channels}", {"color": COLOURS[index]}) for index in range(rows.shape[-1])
    ]
    margins = TILE_GAP, 0.0, 0.2 if notes else TILE_GAP
    figure, axes = panels(len(rows) * len(names), len(names), (1.5, 0.7), key, margins, (0.3, 0.05, 0.4))
    reach = 1.05 * max(np.abs(rows).max(), 1)
    for index, each in enumerate(axes):
        row, column = divmod(index, len(names))
        if row:
            each.plot(rows[0, column], color=BEHIND, linewidth=0.8)
        for channel, colour in zip(rows[row, column].T, COLOURS, strict=False):
            each.plot(channel, color=colour, linewidth=0.7)
        each.set(xticks=[], yticks=[], ylim=(-reach, reach), xmargin=0)
        heading = notes.get((row - 1, column), "").replace("\n", ", ") if row else names[column]
        each.set_title(heading, fontsize=5.8 if row else 7, pad=2)
        if not column:
            each.set_ylabel(f"variant {row - 1}" if row else "original", fontsize=7, color=FAINT)
    figure.suptitle(short(title, 80), fontsize=9)
    return figure


def _mosaic(
    kind: Kind, rows: list[np.ndarray], names: list[str], notes: dict[tuple[int, int], str], title: str
) -> Figure:
    """One axes holds every tile, which draws many times faster than an axes for each."""
    height, width = rows[0].shape[1:3]
    tile = (0.75, 0.75 * np.clip(height / width, 0.5, 2)) if kind == "image" else (1.5, 0.85)
    step = tile[0] + TILE_GAP, tile[1] + (NOTE_HEIGHT if notes else TILE_GAP)
    size = step[0] * max(len(names), 3), step[1] * len(rows)
    figure, (axes,) = panels(1, 1, size, margins=(0.65, 0.0, 0.5 if title else 0.25))
    low, high = (0, 255) if rows[0].dtype == np.uint8 else (rows[0].min(), rows[0].max())
    for row, images in enumerate(rows):
        # The originals have no notes under them.
        top = row * step[1] - (step[1] - tile[1] - TILE_GAP) if row else 0
        name = f"variant {row - 1}" if row else "original"
        axes.text(-TILE_GAP, top + tile[1] / 2, name, ha="right", va="center", fontsize=7, color=FAINT)
        for column, image in enumerate(images):
            left, middle = column * step[0], column * step[0] + tile[0] / 2
            image = image[..., 0] if image.ndim == 3 and image.shape[-1] != 3 else image
            axes.imshow(
                image,
                extent=(left, left + tile[0], top + tile[1], top),
                origin="upper" if kind == "image" else "lower",
                cmap="gray" if kind == "image" else "magma",
                vmin=low,
                vmax=high,
                aspect="auto",
                interpolation="none" if max(height, width) < SMOOTH_FROM_PIXELS else "antialiased",
            )
            if not row:
                axes.text(middle, -0.05, names[column], ha="center", fontsize=7)
            if note := notes.get((row - 1, column)):
                axes.text(middle, top + tile[1] + 0.03, note, ha="center", va="top", fontsize=5.8)
    axes.text(0, -0.28, short(title, 80), fontsize=9)
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0))
    axes.set_axis_off()
    return figure
