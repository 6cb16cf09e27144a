"""Figures of points in the plane: decision boundaries, and variants around their originals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from augworth.analyse.findings import Findings
from augworth.analyse.load import BASELINE, ArmKey, Experiment
from augworth.report.figures.contact_sheet import (
    MOST_VARIANTS,
    POINT_KEY,
    class_key,
    draw_points,
    draw_samples,
)
from augworth.report.figures.style import FAINT, INK, class_look, panels, short
from augworth.store.records import read_arrays

NamedArrays = dict[str, np.ndarray]
TINT = 0.42


def _planes(experiment: Experiment) -> dict[ArmKey, NamedArrays]:
    arms = [BASELINE, *(arm for name in experiment.augmentations for arm in experiment.ends_of(name))]
    names = "plane", "plane_extent", "train_x", "train_label"
    first = {arm: experiment.runs[arm].get(0) for arm in arms}
    return {
        arm: read_arrays(run.path, *names) if run and not run.diverged else {} for arm, run in first.items()
    }


def decision_boundaries(study: list[Findings]) -> Figure | None:
    """Each arm's predictions over the plane. They are always seed 0's, so that nobody picks a flattering one."""
    rows = [(each, _planes(each.experiment)) for each in study]
    rows = [(each, planes) for each, planes in rows if any(planes.values())]
    if not rows:
        return None
    columns = max(len(planes) for _, planes in rows)
    figure, axes = panels(len(rows) * columns, columns, (1.25, 1.25), (), (0.07, 0.0, 0.07), (0.2, 0.0, 0.33))
    for row, (findings, planes) in enumerate(rows):
        axes[row * columns].set_ylabel(short(findings.label or findings.experiment.dataset, 20))
        for each, (arm, arrays) in zip(axes[row * columns :], planes.items(), strict=False):
            if not row:
                regime = f"LRR, {arm.randomness}" if arm.regime == "lrr" else arm.randomness
                each.set_title(
                    regime if arm == BASELINE else f"{short(arm.augmentation, 19)}\n{regime}", size=8
                )
            _draw_plane(each, arrays)
    return figure


def _draw_plane(axes: Axes, arrays: NamedArrays) -> None:
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=FAINT)
    if not arrays:
        axes.text(0.5, 0.5, "missing or\ndiverged", ha="center", va="center", color=FAINT)
        return
    plane, (left, right, bottom, top) = arrays["plane"].astype(float), arrays["plane_extent"].tolist()
    colours = np.array([to_rgb(class_look(label)["color"]) for label in range(plane.shape[-1])])
    ranked = np.sort(plane, axis=-1)
    # White where the two likeliest classes tie, and fuller as the first pulls ahead.
    lead = (ranked[..., -1] - ranked[..., -2])[..., None]
    picture = 1 - TINT * lead * (1 - colours[plane.argmax(axis=-1)])
    # The grid's outermost points lie on the edges, and a pixel is centred on its point.
    x_pad, y_pad = (right - left) / (2 * plane.shape[1] - 2), (top - bottom) / (2 * plane.shape[0] - 2)
    extent = left - x_pad, right + x_pad, bottom - y_pad, top + y_pad
    axes.imshow(picture.clip(0, 1), extent=extent, origin="lower", aspect="auto", interpolation="bilinear")
    for label in np.unique(plane.argmax(axis=-1))[1:]:
        ahead = plane[..., label] - np.delete(plane, label, axis=-1).max(axis=-1)
        axes.contour(ahead, [0], extent=extent, origin="lower", colors=INK, linewidths=0.6)
    if "train_x" in arrays:
        draw_samples(axes, arrays["train_x"], arrays["train_label"])
    axes.set(xlim=(left, right), ylim=(bottom, top))


def variants_in_plane(datasets: dict[str, dict[str, NamedArrays]], classes: list[str]) -> Figure:
    """A row per dataset and a column per augmentation, on one scale within a row."""
    columns = max(map(len, datasets.values()))
    labels = np.concatenate([arrays["label"] for each in datasets.values() for arrays in each.values()])
    key = class_key(labels, classes) + POINT_KEY
    figure, axes = panels(len(datasets) * columns, columns, (2.4, 2.0), key, (0.6, 0.42, 0.26))
    for row, (dataset, sheets) in enumerate(datasets.items()):
        mine = axes[row * columns : (row + 1) * columns]
        for each, (augmentation, arrays) in zip(mine, sheets.items(), strict=False):
            each.sharex(mine[0])
            each.sharey(mine[0])
            draw_points(each, arrays["original"], arrays["variant"][:MOST_VARIANTS], arrays["label"])
            each.set_title(f"{short(dataset, 16)}, {short(augmentation, 20)}")
            each.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            each.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        for each in mine[len(sheets) :]:
            each.set_axis_off()
    return figure
