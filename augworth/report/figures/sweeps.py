"""The figure of a sweep: gain against the parameter."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from augworth.analyse.answers.sweeps import SweepFinding
from augworth.analyse.findings import Findings
from augworth.analyse.load import ArmKey
from augworth.analyse.study import Sweep
from augworth.report.figures.style import BASELINE_LINE, CHARACTER_INCHES, look, panels, short
from augworth.report.wording import gain_label, minus

SIZE = 3.5, 2.2
# Values stand at their true distances only if no two are closer than this share of their range.
LEAST_DISTANCE = 0.08


def gain_against_value(findings: Findings, found: SweepFinding) -> Figure:
    """The parameter with the most values lies along the axis, with a line for each setting of the others."""
    sweep = found.sweep
    columns = list(zip(*sweep.values.values(), strict=True))
    along = max(range(len(columns)), key=lambda position: len(set(columns[position])))
    places = _places(sweep, along)
    lines: dict[str, list[ArmKey]] = defaultdict(list)
    for arm in found.arms:
        settings = [
            f"{name}={value}"
            for name, value in zip(sweep.parameters, sweep.values[arm.augmentation], strict=True)
        ]
        lines[", ".join(settings[:along] + settings[along + 1 :])].append(arm)

    ticks = [short(minus(text) if sweep.numbers(along) else text, 20) for text in places]
    nearest = min(np.diff(list(places.values())))
    room = SIZE[0] * nearest / (np.ptp(list(places.values())) + nearest)
    longest = CHARACTER_INCHES * max(map(len, ticks))
    key = [(short(label), look(number)) for number, label in enumerate(lines) if label]
    figure, (axes,) = panels(1, 1, SIZE, key, (0.65, 0.45 + (longest if longest > room else 0), 0.28))
    axes.axhline(0, **BASELINE_LINE)
    for number, arms in enumerate(lines.values()):
        dodge = (number - (len(lines) - 1) / 2) * nearest * min(0.12, 0.6 / len(lines))
        x = {arm: places[sweep.values[arm.augmentation][along]] + dodge for arm in arms}
        _draw_line(
            axes, findings, found, x, look(number) | {"linestyle": "-" if sweep.numbers(along) else ""}
        )
    axes.set_xticks(list(places.values()), ticks, rotation=90 if longest > room else 0)
    axes.set_xlim(min(places.values()) - nearest / 2, max(places.values()) + nearest / 2)
    title = ", ".join(filter(None, [sweep.name, findings.label]))
    axes.set(title=short(title, 48), xlabel=short(sweep.parameters[along]), ylabel=gain_label(findings))
    axes.grid(axis="y")
    return figure


def _places(sweep: Sweep, position: int) -> dict[str, float]:
    """Where each value lies on the axis, in order."""
    texts = {name: values[position] for name, values in sweep.values.items()}
    numbers = sweep.numbers(position)
    if not numbers:
        return {text: place for place, text in enumerate(dict.fromkeys(texts.values()))}
    places = {texts[name]: numbers[name] for name in sorted(numbers, key=numbers.__getitem__)}
    distances = np.diff(list(places.values()))
    if distances.min() > LEAST_DISTANCE * distances.sum():
        return places
    return {text: place for place, text in enumerate(places)}


def _draw_line(
    axes: Axes, findings: Findings, found: SweepFinding, places: dict[ArmKey, float], style: dict[str, Any]
) -> None:
    arms = sorted(places, key=places.__getitem__)
    x = np.array([places[arm] for arm in arms])
    y = np.array([findings.comparisons.gains[arm].value for arm in arms])
    low, high = ([findings.summary[arm][f"corrected_{end}"] for arm in arms] for end in ("low", "high"))
    axes.vlines(x, low, high, color=style["color"], linewidth=0.9)
    axes.plot(x, y, markersize=5, **style)
    beaten = [arm not in found.contenders for arm in arms]
    hollow: dict[str, Any] = style | {"linestyle": "", "markerfacecolor": "white"}
    axes.plot(x[beaten], y[beaten], markersize=5, **hollow)
