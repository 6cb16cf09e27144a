"""The chart of gains by class."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from augworth.analyse.findings import Findings
from augworth.report.figures.style import CHARACTER_INCHES, INK, panels, short

MOST_CLASSES = 20


def class_gains(findings: Findings) -> Figure | None:
    """Each arm's gain in each class. With many classes, in those that lose most under some arm."""
    gains = findings.comparisons.class_gains
    labels = np.unique(np.concatenate([np.empty(0, int), *(each.labels for each in gains.values())]))
    if len(labels) <= 2:
        return None
    # An arm that lacks a fold may lack a class.
    values, has_verdict = (
        np.full((len(gains), len(labels)), np.nan),
        np.zeros((len(gains), len(labels)), bool),
    )
    for row, each in enumerate(gains.values()):
        columns = labels.searchsorted(each.labels)
        values[row, columns] = each.estimate.value
        has_verdict[row, columns] = each.estimate.sign(findings.levels.classes) != 0
    shown = np.sort(np.argsort(np.nanmin(values, axis=0), kind="stable")[:MOST_CLASSES])
    names = [short(findings.experiment.facts[0].classes[labels[column]], 16) for column in shown]
    arms = [f"{short(arm.augmentation)}, {arm.randomness}" for arm in gains]
    upright = max(map(len, names)) > 4
    names_height = CHARACTER_INCHES * max(map(len, names)) if upright else 0
    margins = 0.2 + CHARACTER_INCHES * max(map(len, arms)), 0.45 + names_height, 0.15
    size = max(0.3 * len(shown), 3), max(0.17 * len(arms), 1.3)
    figure, (axes,) = panels(1, 1, (size[0] + 0.8, size[1]), margins=margins)
    left, bottom, width, height = axes.get_position().bounds
    inch = width / (size[0] + 0.8)
    axes.set_position((left, bottom, size[0] * inch, height))
    reach = max(np.nanmax(np.abs(values[:, shown])), 1)
    mesh = axes.pcolormesh(
        values[:, shown], cmap="RdBu", vmin=-reach, vmax=reach, edgecolors="white", linewidth=0.5
    )
    y, x = np.argwhere(has_verdict[:, shown]).T + 0.5
    axes.plot(x, y, "o", color=INK, markeredgecolor="white", markeredgewidth=0.5)
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=90 if upright else 0)
    axes.set_yticks(np.arange(len(arms)) + 0.5, arms)
    axes.set(xlabel="class", ylim=(len(arms), 0), frame_on=False)
    axes.tick_params(length=0)
    bar = figure.add_axes((left + (size[0] + 0.12) * inch, bottom, 0.1 * inch, height))
    figure.colorbar(mesh, bar, label="gain in recall (points)", ticks=MaxNLocator(5, symmetric=True))
    return figure
