"""Figures of a study's numbers. Each function gives None where the study has nothing to draw."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from augworth.analyse.answers.how_many import how_many
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import Estimate, over_seeds
from augworth.analyse.load import BASELINE, ArmKey
from augworth.report.figures.style import (
    BASELINE_LINE,
    CHARACTER_INCHES,
    FAINT,
    INK,
    Key,
    look,
    panels,
    short,
)
from augworth.report.wording import gain_label, lacking, metric_name, minus

Point = tuple[float, float, float]
"""A value, then the two ends of its interval."""

RING: dict[str, Any] = {"color": INK, "linestyle": "", "marker": "o", "markersize": 10, "fillstyle": "none"}
AW_LINEAR_BELOW = 0.01
MOST_CLASSES = 20
SCORE_LABEL = "test {metric} (%)"


def _look(findings: Findings, augmentation: str) -> dict[str, Any]:
    return look(findings.outline.colours[augmentation])


def _key(study: list[Findings], mark_mixing: bool = False) -> Key:
    marked = {name for each in study for name in each.mixing if mark_mixing}
    names = study[0].outline.augmentations
    return [(f"{short(name)} †" if name in marked else short(name), _look(study[0], name)) for name in names]


def _experiment_panels(study: list[Findings], key: Key, y_label: str) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(len(study), 2, (2.6, 2.1) if len(study) > 1 else (4.3, 2.5), key, (0.8, 0.45, 0.28))
    for findings, each in zip(study, axes, strict=True):
        each.set_title(f"{short(findings.experiment.dataset, 22)}, {short(findings.experiment.model, 18)}")
        each.set_ylabel(y_label.format(metric=metric_name(findings)))
        each.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        each.grid(axis="y")
    return figure, axes


def _point(estimate: Estimate) -> Point:
    return estimate.value, *estimate.interval()


def _plain(value: float, _: int | None = None) -> str:
    return minus(f"{value:,.10g}")


def _log_axis(axes: Axes, low: float, high: float) -> None:
    """Plain numbers as ticks: the default ones need the mathematics parser, which the style turns off."""
    # The limits come first, as a panel may hold only zeros, from which a log scale can take none.
    axes.set_ylim(low / 1.15, high * 1.15)
    axes.set_yscale("log")
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 4, 5, 7)
    ticks = [step * 10.0**decade for decade in decades[:: 1 + len(decades) // 8] for step in steps]
    axes.yaxis.set_major_locator(FixedLocator(ticks))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(_plain))


def _against_k(
    axes: Axes,
    findings: Findings,
    point: Callable[[ArmKey], Point],
    untrained: Callable[[str], Point] | None = None,
    ringed: Collection[ArmKey] = (),
) -> None:
    """LRR on a logarithmic axis of k, with MRR set apart to the right and, if given, k=0 to the left."""
    experiment = findings.experiment
    ks = sorted({arm.k for arm in experiment.arms if arm.regime == "lrr"})
    places = {f"k={k}": math.log2(k) for k in ks}
    first, last = min(places.values(), default=0), max(places.values(), default=0)
    step = max((last - first) / max(len(ks) - 1, 1), 1)
    if untrained:
        places = {"baseline": first - step} | places
    if any(arm.regime == "mrr" for arm in experiment.arms):
        places["MRR"] = last + step
        axes.axvspan(last + step / 2, last + 1.5 * step, color="#F3F3F3", linewidth=0, zorder=0)

    names = experiment.augmentations
    for position, name in enumerate(names):
        arms, style = experiment.arms_of(name), _look(findings, name)
        points = {"baseline": untrained(name)} if untrained else {}
        points |= {arm.randomness: point(arm) for arm in arms}
        dodge = (position - (len(names) - 1) / 2) * step * min(0.1, 0.55 / len(names))
        x = np.array([places[each] for each in points]) + dodge
        y, low, high = np.array(list(points.values())).T
        limited = np.array([each.startswith("k=") for each in points])
        axes.vlines(x, low, high, color=style["color"], linewidth=0.9, alpha=0.7)
        axes.plot(x, y, linestyle=":", linewidth=0.9, **style)
        axes.plot(x[limited], y[limited], color=style["color"])
        if partial := [arm.randomness for arm in arms if lacking(findings.summary[arm])]:
            hollow = [each in partial for each in points]
            axes.plot(x[hollow], y[hollow], linestyle="", markerfacecolor="white", **style)
        if rings := [arm.randomness for arm in arms if arm in ringed]:
            enough = [each in rings for each in points]
            axes.plot(x[enough], y[enough], **RING | {"color": style["color"]})
    axes.set_xticks(list(places.values()), [each.removeprefix("k=") for each in places])
    axes.set_xlim(min(places.values()) - step / 2, max(places.values()) + step / 2)
    label = "variants per sample, k"
    axes.set_xlabel(f"{label} (MRR: {experiment.epochs})" if "MRR" in places else label)


def score_against_k(study: list[Findings]) -> Figure:
    figure, axes = _experiment_panels(study, [*_key(study), ("baseline", BASELINE_LINE)], SCORE_LABEL)
    for findings, each in zip(study, axes, strict=True):

        def point(arm: ArmKey, findings: Findings = findings) -> Point:
            # Arms may have different seeds, so each stands at its paired gain from the baseline's line.
            baseline = findings.summary[BASELINE][findings.score_column]
            gain, low, high = _point(findings.comparisons.test_gains[arm])
            return baseline + gain, baseline + low, baseline + high

        each.axhline(findings.summary[BASELINE][findings.score_column], **BASELINE_LINE)
        _against_k(each, findings, point)
    return figure


def gain_against_k(study: list[Findings]) -> Figure | None:
    """From no variants to the most, with the k that is enough. With one k, `score_against_k` says as much."""
    if len({arm.k for each in study for arm in each.experiment.arms if arm.regime == "lrr"}) < 2:
        return None
    figure, axes = _experiment_panels(study, [*_key(study), ("enough", RING)], "")
    for findings, each in zip(study, axes, strict=True):
        points = {arm: _point(gain) for arm, gain in findings.comparisons.gains.items()}
        enough = [
            ArmKey(found.augmentation, "lrr", found.enough) for found in how_many(findings) if found.enough
        ]
        each.axhline(0, **BASELINE_LINE)
        each.set_ylabel(gain_label(findings))
        _against_k(each, findings, points.__getitem__, lambda _: (0, 0, 0), enough)
    return figure


def _columns(findings: Findings, name: str) -> Callable[[ArmKey], Point]:
    rows = findings.summary
    return lambda arm: (rows[arm][name], rows[arm][f"{name}_low"], rows[arm][f"{name}_high"])


def worth_against_k(study: list[Findings]) -> Figure:
    figure, axes = _experiment_panels(
        study, [*_key(study), ("baseline", BASELINE_LINE)], "AW (symmetric log)"
    )
    for findings, each in zip(study, axes, strict=True):
        point = _columns(findings, "aw")
        values = np.nan_to_num([point(arm) for arm in findings.experiment.arms])
        below, above = (
            math.ceil(math.log10(max(end / AW_LINEAR_BELOW, 1)) + 0.05)
            for end in (-values.min(), values.max())
        )
        each.set_yscale("symlog", linthresh=AW_LINEAR_BELOW, linscale=0.9)
        each.axhline(0, **BASELINE_LINE)
        _against_k(each, findings, point)
        ticks = [-AW_LINEAR_BELOW * 10**power for power in range(below, -1, -1)]
        ticks += [0, *(AW_LINEAR_BELOW * 10**power for power in range(above + 1))]
        each.set_yticks(ticks, list(map(_plain, ticks)))
        each.yaxis.set_minor_locator(NullLocator())
        each.set_ylim(ticks[0], ticks[-1])
    return figure


def air_against_k(study: list[Findings]) -> Figure | None:
    airs = [
        row[name]
        for each in study
        for row in each.summary.values()
        for name in ("air_test", "baseline_air_test")
    ]
    if np.isnan(airs).all():
        return None
    figure, axes = _experiment_panels(study, _key(study, mark_mixing=True), "AIR on test samples")
    for findings, each in zip(study, axes, strict=True):
        experiment = findings.experiment

        def trained(arm: ArmKey, findings: Findings = findings) -> Point:
            return _point(over_seeds(findings.experiment.column(arm, "air_test")))

        def untrained(name: str, rows: list[dict[str, Any]] = experiment.probe_rows) -> Point:
            airs = [row.get("baseline_air_test") for row in rows if row["augmentation"] == name]
            return _point(over_seeds(np.array(airs, dtype=float)))

        _against_k(each, findings, trained, untrained)
        each.set_ylim(0, min(each.get_ylim()[1], 1))
    return figure


def linearity_against_k(study: list[Findings]) -> Figure | None:
    if not any(change.seeds for each in study for change in each.comparisons.linearity.values()):
        return None
    figure, axes = _experiment_panels(
        study, [*_key(study), ("baseline", BASELINE_LINE)], "change in linearity gap"
    )
    for findings, each in zip(study, axes, strict=True):
        each.axhline(0, **BASELINE_LINE)
        _against_k(each, findings, _columns(findings, "matched_gap_change"))
    return figure


def learning_curves(study: list[Findings]) -> Figure | None:
    fitted = [(each, each.curve) for each in study if each.curve]
    if not fitted:
        return None
    measured: dict[str, Any] = {"color": INK, "marker": "o", "linestyle": "", "markersize": 3}
    key = [(label, style | {"linestyle": ""}) for label, style in _key(study)]
    key += [("baseline", measured), ("fitted curve", {"color": FAINT, "linewidth": 1})]
    figure, axes = _experiment_panels([each for each, _ in fitted], key, SCORE_LABEL)
    for (findings, curve), each in zip(fitted, axes, strict=True):
        y, low, high = np.array([_point(over_seeds(scores)) for scores in curve.scores.T]).T
        each.vlines(curve.sizes, low, high, color=INK, linewidth=0.8)
        each.plot(curve.sizes, y, **measured)
        sizes = np.geomspace(curve.sizes[0], curve.sizes[-1])
        each.plot(sizes, curve.law.score(sizes / curve.samples), color=FAINT, linewidth=1, zorder=1)
        for augmentation in findings.experiment.augmentations:
            row = findings.real_samples.get(findings.experiment.arms_of(augmentation)[-1])
            if row and not row["extrapolated"]:
                size, style = row["equivalent_samples"], _look(findings, augmentation)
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
    key = [(label, {"color": style["color"]}) for label, style in _key([findings])]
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
                BASELINE_LINE if arm == BASELINE else {"color": _look(findings, arm.augmentation)["color"]}
            )
            each.plot(np.arange(1, len(curve) + 1), curve, marker="." if len(curve) == 1 else "", **style)
        _log_axis(each, values.min(), values.max())
        each.set_xlim(0, experiment.epochs * 1.03)
        each.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
        each.tick_params(labelleft=not column, labelbottom=bool(row))
        each.grid(axis="y")
        title = ", ".join(filter(None, [short(findings.label, int(size[0] * 11)), columns[column]]))
        each.set(title="" if row else title, xlabel="epoch" if row else "")
        each.set_ylabel("" if column else f"loss on {name} data")
    return figure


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
