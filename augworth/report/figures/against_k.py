"""Charts of a measure against k. Each function gives None where the study has nothing to draw."""

import math
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from augworth.analyse.answers.how_many import how_many
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import over_seeds
from augworth.analyse.load import BASELINE, ArmKey
from augworth.report.figures.axes import (
    SCORE_LABEL,
    Point,
    experiment_panels,
    look_of,
    plain,
    point_of,
    study_key,
)
from augworth.report.figures.style import BASELINE_LINE, INK
from augworth.report.wording import gain_label, lacking

RING: dict[str, Any] = {"color": INK, "linestyle": "", "marker": "o", "markersize": 10, "fillstyle": "none"}
AW_LINEAR_BELOW = 0.01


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
        arms, style = experiment.arms_of(name), look_of(findings, name)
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
    figure, axes = experiment_panels(study, [*study_key(study), ("baseline", BASELINE_LINE)], SCORE_LABEL)
    for findings, each in zip(study, axes, strict=True):

        def point(arm: ArmKey, findings: Findings = findings) -> Point:
            # Arms may have different seeds, so each stands at its paired gain from the baseline's line.
            baseline = findings.summary[BASELINE][findings.score_column]
            gain, low, high = point_of(findings.comparisons.test_gains[arm])
            return baseline + gain, baseline + low, baseline + high

        each.axhline(findings.summary[BASELINE][findings.score_column], **BASELINE_LINE)
        _against_k(each, findings, point)
    return figure


def gain_against_k(study: list[Findings]) -> Figure | None:
    """From no variants to the most, with the k that is enough. With one k, `score_against_k` says as much."""
    if len({arm.k for each in study for arm in each.experiment.arms if arm.regime == "lrr"}) < 2:
        return None
    figure, axes = experiment_panels(study, [*study_key(study), ("enough", RING)], "")
    for findings, each in zip(study, axes, strict=True):
        points = {arm: point_of(gain) for arm, gain in findings.comparisons.gains.items()}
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
    figure, axes = experiment_panels(
        study, [*study_key(study), ("baseline", BASELINE_LINE)], "AW (symmetric log)"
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
        each.set_yticks(ticks, list(map(plain, ticks)))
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
    figure, axes = experiment_panels(study, study_key(study, mark_mixing=True), "AIR on test samples")
    for findings, each in zip(study, axes, strict=True):
        experiment = findings.experiment

        def trained(arm: ArmKey, findings: Findings = findings) -> Point:
            return point_of(over_seeds(findings.experiment.column(arm, "air_test")))

        def untrained(name: str, rows: list[dict[str, Any]] = experiment.probe_rows) -> Point:
            airs = [row.get("baseline_air_test") for row in rows if row["augmentation"] == name]
            return point_of(over_seeds(np.array(airs, dtype=float)))

        _against_k(each, findings, trained, untrained)
        each.set_ylim(0, min(each.get_ylim()[1], 1))
    return figure


def linearity_against_k(study: list[Findings]) -> Figure | None:
    if not any(change.seeds for each in study for change in each.comparisons.linearity.values()):
        return None
    figure, axes = experiment_panels(
        study, [*study_key(study), ("baseline", BASELINE_LINE)], "change in linearity gap"
    )
    for findings, each in zip(study, axes, strict=True):
        each.axhline(0, **BASELINE_LINE)
        _against_k(each, findings, _columns(findings, "matched_gap_change"))
    return figure
