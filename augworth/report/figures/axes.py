"""The panels, keys and scales that the charts share."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from augworth.analyse.findings import Findings
from augworth.analyse.intervals import Estimate
from augworth.report.figures.style import Key, look, panels, short
from augworth.report.wording import metric_name, minus

Point = tuple[float, float, float]
"""A value, then the two ends of its interval."""

SCORE_LABEL = "test {metric} (%)"


def look_of(findings: Findings, augmentation: str) -> dict[str, Any]:
    return look(findings.outline.colours[augmentation])


def study_key(study: list[Findings], mark_mixing: bool = False) -> Key:
    marked = {name for each in study for name in each.mixing if mark_mixing}
    names = study[0].outline.augmentations
    return [
        (f"{short(name)} †" if name in marked else short(name), look_of(study[0], name)) for name in names
    ]


def experiment_panels(study: list[Findings], key: Key, y_label: str) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(len(study), 2, (2.6, 2.1) if len(study) > 1 else (4.3, 2.5), key, (0.8, 0.45, 0.28))
    for findings, each in zip(study, axes, strict=True):
        each.set_title(f"{short(findings.experiment.dataset, 22)}, {short(findings.experiment.model, 18)}")
        each.set_ylabel(y_label.format(metric=metric_name(findings)))
        each.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        each.grid(axis="y")
    return figure, axes


def point_of(estimate: Estimate) -> Point:
    return estimate.value, *estimate.interval()


def plain(value: float, _: int | None = None) -> str:
    return minus(f"{value:,.10g}")


def log_axis(axes: Axes, low: float, high: float) -> None:
    """Plain numbers as ticks: the default ones need the mathematics parser, which the style turns off."""
    # The limits come first, as a panel may hold only zeros, from which a log scale can take none.
    axes.set_ylim(low / 1.15, high * 1.15)
    axes.set_yscale("log")
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 4, 5, 7)
    ticks = [step * 10.0**decade for decade in decades[:: 1 + len(decades) // 8] for step in steps]
    axes.yaxis.set_major_locator(FixedLocator(ticks))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(plain))
