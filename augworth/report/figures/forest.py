"""The forest plot: each augmentation's gain, with the corrected interval that gives its verdict."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from augworth.report.figures.style import FAINT, INK, VERDICT_COLOURS, short, styled
from augworth.report.wording import number, signed

# In inches. It is narrow, with the words above the bars, so that a phone shows it at nearly full size.
WIDTH, SIDE, ROW, TITLE, AXIS = 4.2, 0.14, 0.36, 0.3, 0.5
LINE_CHARACTERS = 50
# A taller panel repeats its ticks at the top.
MOST_ROWS_ON_A_SCREEN = 12
# An interval is cut off where it reaches this many times as far as the usual one.
FURTHEST_REACH = 8


def forest_plot(summary: pd.DataFrame, most_rows: int | None = None) -> Figure:
    """From a study's summary, or from what `verdicts` returns.

    Each dataset and model gets a panel. One with more than `most_rows` keeps the best and the worst.
    """
    rows = summary[summary["n_paired"].notna()]
    if "primary" in rows:
        rows = rows[rows["primary"].eq(True)]
    if "verdict_split" in rows:
        rows = rows.assign(gain=rows["gain"].where(rows["verdict_split"] != "val", rows["val_gain"]))
    keys = [key for key in ("dataset", "model") if key in rows and rows[key].nunique() > 1]
    settings = list(rows.groupby(keys, sort=False)) if keys else [((), rows)] if len(rows) else []
    lines = [min(len(setting), most_rows or len(setting)) for _, setting in settings]
    above = TITLE * bool(keys) + (TITLE if max(lines, default=0) > MOST_ROWS_ON_A_SCREEN else 0.05)
    height = sum(lines) * ROW + max(len(settings), 1) * (above + AXIS)
    with styled():
        figure, top = Figure(figsize=(WIDTH, height)), height
        for (names, setting), count in zip(settings, lines, strict=True):
            if names:
                title = short(", ".join(map(str, names)), LINE_CHARACTERS)
                figure.text(SIDE / WIDTH, (top - 0.2) / height, title, size=9.5, weight="bold", color=INK)
            tall = count * ROW
            top -= above + tall
            axes = figure.add_axes((SIDE / WIDTH, top / height, 1 - 2 * SIDE / WIDTH, tall / height))
            _draw(axes, setting.sort_values("gain", ascending=False, kind="stable"), count)
            top -= AXIS
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, lines: int) -> None:
    places = np.arange(lines)
    if len(rows) > lines:
        worst = lines // 3
        gap = lines - worst - 1
        left_out = f"{len(rows) - lines + 1} more"
        axes.text(0.5, 1 - (gap + 0.5) / lines, left_out, color=FAINT, ha="center", transform=axes.transAxes)
        rows, places = rows.iloc[np.r_[:gap, -worst:0]], np.delete(places, gap)
    gain, low, high = rows[["gain", "corrected_low", "corrected_high"]].to_numpy(float).T
    verdicts = [each if isinstance(each, str) else "no verdict" for each in rows["verdict"]]
    colours = [VERDICT_COLOURS.get(each, FAINT) for each in verdicts]
    metric = rows["metric"].iloc[0].replace("_", " ")
    in_points = not metric.endswith("score")
    left, right = _limits(gain, low, high)
    digits = max(1, 2 - math.ceil(math.log10(right - left)))

    y = places + 0.7
    axes.vlines(np.zeros(len(y)), y - 0.2, y + 0.2, color=INK, linewidth=0.8)
    axes.hlines(y, left, right, color="#E8E8E8", linewidth=0.6, zorder=0)
    axes.hlines(y, low, high, colors=colours, linewidth=2.2)
    axes.scatter(gain, y, s=34, c=colours, edgecolors="white", linewidths=0.6, zorder=3)
    for cut, end, marker in ((low < left, left, "<"), (high > right, right, ">")):
        if cut.any():
            axes.scatter([end] * cut.sum(), y[cut], 24, np.array(colours)[cut], marker=marker, clip_on=False)
    for place, name, value, verdict, colour in zip(
        y, rows["augmentation"], gain, verdicts, colours, strict=True
    ):
        finding = "no runs yet" if math.isnan(value) else f"{signed(value, digits)}  {verdict}"
        name = short(str(name), LINE_CHARACTERS - len(finding))
        axes.text(left, place - 0.29, name, size=9, color=INK)
        axes.text(right, place - 0.29, finding, size=9, color=colour, ha="right")

    ticks = [
        tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(left, right) if left <= tick <= right
    ]
    decimals = max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 0.01))
    axes.set_xticks(ticks, [signed(tick, decimals) if tick else number(0, 0) for tick in ticks])
    axes.set(xlim=(left, right), ylim=(lines, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.tick_params(labelsize=8.5, labeltop=lines > MOST_ROWS_ON_A_SCREEN)
    split = "val " if "verdict_split" in rows and rows["verdict_split"].iloc[0] == "val" else ""
    metric = metric.replace("auroc", "AUROC")
    axes.set_xlabel(f"gain in {split}{metric} over the baseline{' (points)' if in_points else ''}", size=8.5)


def _limits(gain: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """Around zero, every gain, and every interval but those so wide that the others would vanish."""
    reach = (high - low)[np.isfinite(high - low)] / 2
    furthest = FURTHEST_REACH * np.median(reach) if len(reach) else 0
    ends = np.r_[0, gain, np.maximum(low, gain - furthest), np.minimum(high, gain + furthest)]
    left, right = np.nanmin(ends), np.nanmax(ends)
    padding = 0.05 * (right - left) or 1
    return left - padding, right + padding
