"""Learning curves and loss curves. Each function gives None where the study has nothing to draw."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from augworth.analyse.findings import Findings
from augworth.analyse.intervals import over_seeds
from augworth.analyse.load import BASELINE
from augworth.report.figures.axes import (
    SCORE_LABEL,
    experiment_panels,
    log_axis,
    look_of,
    point_of,
    study_key,
)
from augworth.report.figures.style import BASELINE_LINE, FAINT, INK, panels, short


def learning_curves(study: list[Findings]) -> Figure | None:
    fitted = [(each, each.curve) for each in study if each.curve]
    if not fitted:
        return None
    measured: dict[str, Any] = {"color": INK, "marker": "o", "linestyle": "", "markersize": 3}
    key = [(label, style | {"linestyle": ""}) for label, style in study_key(study)]
    key += [("baseline", measured), ("fitted curve", {"color": FAINT, "linewidth": 1})]
    figure, axes = experiment_panels([each for each, _ in fitted], key, SCORE_LABEL)
    for (findings, curve), each in zip(fitted, axes, strict=True):
        y, low, high = np.array([point_of(over_seeds(scores)) for scores in curve.scores.T]).T
        each.vlines(curve.sizes, low, high, color=INK, linewidth=0.8)
        each.plot(curve.sizes, y, **measured)
        sizes = np.geomspace(curve.sizes[0], curve.sizes[-1])
        each.plot(sizes, curve.law.score(sizes / curve.samples), color=FAINT, linewidth=1, zorder=1)
        for augmentation in findings.experiment.augmentations:
            row = findings.real_samples.get(findings.experiment.arms_of(augmentation)[-1])
            if row and not row["extrapolated"]:
                size, style = row["equivalent_samples"], look_of(findings, augmentation)
                each.plot(size, curve.law.score(size / curve.samples), markersize=5, **style)
        each.set_xscale("log")
        each.set_xticks(curve.sizes, [f"{size:,}" for size in curve.sizes])
        each.xaxis.set_minor_locator(NullLocator())
        each.set_xlabel("real training samples")
    return figure


def loss_curves(findings: Findings) -> Figure | None:
    """A column per amount of randomness; above on original samples, below on augmented ones."""
    experiment = findings.experiment
    finished = {
        arm: [run for run in runs.values() if not run.diverged] for arm, runs in experiment.runs.items()
    }
    curves = {
        (arm, name): np.mean([run.losses[name] for run in runs], axis=0)
        for arm, runs in finished.items()
        for name in ("original", "augmented")
        if runs
    }
    values = np.concatenate([np.empty(0), *curves.values()])
    values = values[np.isfinite(values) & (values > 0)]
    if not len(values):
        return None
    columns = list(dict.fromkeys(arm.randomness for arm in experiment.arms))
    key = [(label, {"color": style["color"]}) for label, style in study_key([findings])]
    size = min(2.7, max(6.2 / len(columns) - 0.16, 1.1)), 1.45
    figure, axes = panels(
        2 * len(columns),
        len(columns),
        size,
        [*key, ("baseline", BASELINE_LINE)],
        (0.16, 0.0, 0.24),
        (0.62, 0.42, 0),
    )
    for index, each in enumerate(axes):
        row, column = divmod(index, len(columns))
        name = ("original", "augmented")[row]
        for arm in (BASELINE, *(arm for arm in experiment.arms if arm.randomness == columns[column])):
            curve = curves.get((arm, name), [])
            style = (
                BASELINE_LINE if arm == BASELINE else {"color": look_of(findings, arm.augmentation)["color"]}
            )
            each.plot(np.arange(1, len(curve) + 1), curve, marker="." if len(curve) == 1 else "", **style)
        log_axis(each, values.min(), values.max())
        each.set_xlim(0, experiment.epochs * 1.03)
        each.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
        each.tick_params(labelleft=not column, labelbottom=bool(row))
        each.grid(axis="y")
        title = ", ".join(filter(None, [short(findings.label, int(size[0] * 11)), columns[column]]))
        each.set(title="" if row else title, xlabel="epoch" if row else "")
        each.set_ylabel("" if column else f"loss on {name} data")
    return figure
