"""How numbers, names and lists are written in sentences and in the cells of a table."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from augworth.analyse.findings import Findings
from augworth.analyse.intervals import LEVEL, Estimate
from augworth.analyse.load import BASELINE, ArmKey, Row
from augworth.analyse.study import Metric
from augworth.report.document import Table
from augworth.text import counted

METRIC_NAMES: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auroc": "AUROC",
}
ABSENT = "–"
LONGEST_NAME = 40


def minus(text: str) -> str:
    return text.replace("-", "−")


def number(value: float, digits: int = 2, sign: str = "") -> str:
    if math.isnan(value):
        return ABSENT
    return minus(f"{value:{sign}z,.{digits}f}").replace("inf", "∞")


def signed(value: float, digits: int = 2) -> str:
    return number(value, digits, "+")


def points(count: float) -> str:
    return "1 point" if count == 1 else f"{count:g} points"


def worth_number(value: float) -> str:
    """An AW, with digits enough to be read from +0.0004 to −1,238."""
    if not value:
        return signed(value)
    digits_from = {100: 0, 0.1: 2, 0.01: 3}
    return signed(value, next((digits for size, digits in digits_from.items() if abs(value) >= size), 4))


def span(low: float, high: float, form: Callable[[float], str] = signed) -> str:
    return ABSENT if math.isnan(low) else f"{form(low)} to {form(high)}"


def plain_span(low: float, high: float) -> str:
    """With one decimal, or with two where one would round an end to zero."""
    digits = 1 if round(low, 1) and round(high, 1) else 2
    return span(low, high, lambda end: signed(end, digits))


def with_span(value: float, low: float, high: float, form: Callable[[float], str] = signed) -> str:
    return form(value) if math.isnan(low) else f"{form(value)} ({span(low, high, form)})"


def cell(estimate: Estimate, digits: int = 2) -> str:
    return with_span(estimate.value, *estimate.interval(), lambda value: signed(value, digits))


def stated(estimate: Estimate, unit: str = " points", digits: int = 2) -> str:
    """An estimate within a sentence, always with its n."""
    ends = span(*estimate.interval(), lambda end: signed(end, digits))
    interval = f"95% interval {ends}" if estimate.testable() else "no interval"
    return f"{signed(estimate.value, digits)}{unit} ({interval}, n={estimate.seeds})"


def plus_minus(mean: float, deviation: float, digits: int = 2) -> str:
    return number(mean, digits) + ("" if math.isnan(deviation) else f" ± {number(deviation, digits)}")


def under(arm: ArmKey) -> str:
    return "under MRR" if arm.regime == "mrr" else f"at {arm.randomness}"


def stored(k: int) -> str:
    return f"{counted(k, 'stored variant')} of each sample"


def brief(name: str) -> str:
    """A name that leaves room on the first screen. Long names tend to differ at their ends."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def baseline_score(findings: Findings) -> float:
    """On the split, and in the metric, on which the verdicts rest."""
    return findings.summary[BASELINE][findings.score_column.replace("test", findings.experiment.split)]


def where(findings: Findings) -> str:
    return f" on {findings.label}" if findings.label else ""


def opening(findings: Findings, sentence: str) -> str:
    """The sentence, led by its experiment's name if needed. It starts in lower case, never with a name."""
    return f"On {findings.label}, {sentence}" if findings.label else sentence[0].upper() + sentence[1:]


def lacking(row: Row) -> list[str]:
    """An arm's diverged and missing runs, counted."""
    return [f"{row[f'n_{state}']} {state}" for state in ("diverged", "missing") if row[f"n_{state}"]]


def scored_runs(row: Row) -> int:
    """The runs behind an arm's scores, which include those that diverged."""
    return row["n"] + row["n_diverged"]


def runs_cell(row: Row) -> str:
    return f"{scored_runs(row)} ({', '.join(lacking(row))})" if lacking(row) else str(row["n"])


def metric_name(findings: Findings) -> str:
    return METRIC_NAMES[findings.experiment.metric]


def on_split(study: Sequence[Findings]) -> str:
    """Where verdicts rest on `val`, the words that say so."""
    on_val = [each.experiment.split == "val" for each in study]
    if not any(on_val):
        return ""
    return " on val" if all(on_val) else " on val where there is one"


def units(findings: Findings, count: int) -> str:
    """So many independent held-out units, called samples where each is one."""
    experiment = findings.experiment
    split = "held-out" if experiment.held_out.folds > 1 else experiment.split
    return counted(
        count, f"{split} group" if experiment.split in experiment.held_out.grouped else f"{split} sample"
    )


def arm_cells(arm: ArmKey) -> list[str]:
    return [arm.augmentation, arm.randomness]


def study_table(
    study: Sequence[Findings],
    caption: str,
    header: list[str],
    rows_of: Callable[[Findings], Iterable[list[str]]],
    text_columns: int = 2,
    **options: Any,
) -> list[Table]:
    """One table over all experiments, which it names if there are several; none if it would be empty."""
    several = len(study) > 1
    rows = []
    for each in study:
        for index, row in enumerate(rows_of(each)):
            label = "" if index else each.label
            rows.append([label, *row] if several else row)
    if not rows:
        return []
    if several:
        header, text_columns = ["setting", *header], text_columns + 1
    return [Table(caption=caption, header=header, rows=rows, text_columns=text_columns, **options)]


def correction_note(tests: Iterable[tuple[Estimate, float]]) -> list[str]:
    """A note on the correction, where a reader would otherwise see a contradiction. Each test has its level."""
    note = (
        "Verdicts are corrected for how many the study gives, so one can be inconclusive although the 95% "
        "interval leaves out zero."
    )
    puzzling = any(
        each.testable(level) and each.sign(LEVEL) and not each.sign(level) for each, level in tests
    )
    return [note] if puzzling else []


def append_note(study: list[Findings]) -> list[str]:
    """Under `lrr_originals: append`, a note that LRR also trains for longer."""
    if study[0].outline.lrr_originals != "append":
        return []
    ratios = {
        round(each.summary[arm]["steps"] / each.summary[BASELINE]["steps"], 1)
        for each in study
        for arm in each.experiment.arms
        if arm.regime == "lrr" and each.summary[arm]["n"] and each.summary[BASELINE]["n"]
    }
    times = (
        "twice"
        if ratios <= {2}
        else " to ".join(f"{r:g}" for r in sorted({min(ratios), max(ratios)})) + " times"
    )
    return [
        f"LRR appends its variants to the originals here, and takes {times} the steps of MRR and of the "
        "baseline. Its differences from them come from the longer training as well as from k."
    ]


def gain_label(findings: Findings) -> str:
    split = "val " if findings.experiment.split == "val" else ""
    return f"gain in {split}{metric_name(findings)} (points)"
