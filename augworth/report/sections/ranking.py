"""What a study's report leads with: the augmentations by gain, and two verdicts for each."""

import math

from augworth.analyse.findings import Findings
from augworth.analyse.intervals import MOST_SEEDS
from augworth.analyse.load import BASELINE, ArmKey
from augworth.report import wording as say
from augworth.report.document import Gain, Part, Ranked, Ranking
from augworth.report.figures.style import look
from augworth.text import counted, listed

# In percent of the width of the ranking's axis, on each side.
AXIS_PADDING = 3
VERBS = {
    "helps": ("helps", "help"),
    "harms": ("harms", "harm"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
}


def ranked(findings: Findings) -> list[str]:
    """By the gain with the least randomness; augmentations that have no runs yet come last."""

    def loss(name: str) -> float:
        gain = findings.comparisons.gains[findings.experiment.arms_of(name)[0]]
        return -gain.value if gain.seeds else math.inf

    return sorted(findings.experiment.augmentations, key=loss)


def _with_gain(findings: Findings, arm: ArmKey) -> str:
    gain, diverged = say.signed(findings.comparisons.gains[arm].value), findings.summary[arm]["n_diverged"]
    caveat = f", without {counted(diverged, 'diverged run')}" if diverged else ""
    return f"{arm.augmentation} ({gain}{caveat})"


def headlines(findings: Findings) -> list[str]:
    by_randomness: dict[str, list[ArmKey]] = {}
    for name in ranked(findings):
        for arm in findings.experiment.ends_of(name):
            longer = arm.regime == "lrr" and findings.outline.lrr_originals == "append"
            when = f"{say.under(arm)}, with more steps" if longer else say.under(arm)
            by_randomness.setdefault(when, []).append(arm)
    sentences = []
    for when, arms in by_randomness.items():
        clauses = []
        for verdict, verbs in VERBS.items():
            if names := [
                _with_gain(findings, arm) for arm in arms if findings.summary[arm]["verdict"] == verdict
            ]:
                clauses.append(f"{listed(names)} {verbs[len(names) > 1]}")
        if names := [arm.augmentation for arm in arms if findings.summary[arm]["verdict"] is None]:
            clauses.append(f"there is no verdict on {listed(names)}, with fewer than two paired seeds")
        sentences.append(say.opening(findings, f"{when}: {'; '.join(clauses)}."))
    return sentences


def _remarks(findings: Findings, arm: ArmKey) -> list[str]:
    row = findings.summary[arm]
    remarks = say.lacking(row) + [f"baseline: {each}" for each in say.lacking(findings.summary[BASELINE])]
    if findings.experiment.split == "val":
        remarks.append(f"on test: {say.cell(findings.comparisons.test_gains[arm])}")
    if row["verdict"] != "inconclusive":
        return remarks
    if row["seeds_needed"]:
        return [*remarks, f"about {row['seeds_needed']} seeds in all could settle a gain this size"]
    if row["limited_by"] == "samples":
        return [*remarks, f"a gain this small needs more {findings.experiment.split} samples, not seeds"]
    return [*remarks, f"a gain this small needs over {MOST_SEEDS:,} seeds"]


def _ranking(findings: Findings) -> Ranking:
    experiment, gains = findings.experiment, findings.comparisons.gains
    arms = [arm for name in experiment.augmentations for arm in experiment.ends_of(name)]
    ends = [
        0.0,
        *(end for arm in arms for end in (gains[arm].value, *gains[arm].interval()) if not math.isnan(end)),
    ]
    left, width = min(ends), max(ends) - min(ends) or 1

    def place(value: float) -> float:
        return round(AXIS_PADDING + (100 - 2 * AXIS_PADDING) * (value - left) / width, 2)

    def gain_of(arm: ArmKey) -> Gain:
        gain = gains[arm]
        low, high = gain.interval() if gain.seeds > 1 else (gain.value, gain.value)
        return Gain(
            randomness=arm.randomness,
            text=say.signed(gain.value),
            interval=f"{say.span(low, high)}, n={gain.seeds}" if gain.seeds > 1 else f"n={gain.seeds}",
            verdict=findings.summary[arm]["verdict"],
            remarks=_remarks(findings, arm),
            bar=(place(low), place(gain.value), place(high)) if gain.seeds else None,
        )

    baseline, column = findings.summary[BASELINE], findings.score_column.replace("test", experiment.split)
    metric = say.METRIC_NAMES[findings.outline.metric]
    caption = f"{experiment.dataset}, {experiment.model}: gain in {experiment.split} {metric}"
    if baseline["n"]:
        caption += f" over a baseline of {say.number(baseline[column])}% (n={baseline['n']})"
    entries = [
        Ranked(
            augmentation=name,
            colour=look(findings.outline.colours[name])["color"],
            gains=[gain_of(arm) for arm in experiment.ends_of(name)],
        )
        for name in ranked(findings)
    ]
    return Ranking(caption=f"{caption}, in points, with 95% intervals", zero=place(0), entries=entries)


def ranking_part(study: list[Findings]) -> Part:
    limited = any(arm.regime == "lrr" for each in study for arm in each.experiment.arms)
    lead = [
        "The smallest k tests whether an augmentation's bias suits the task, and MRR is ordinary training.",
        f"Augmentations are ranked by their gain {'at the smallest k' if limited else 'under MRR'}.",
    ]
    gains = [
        (each.comparisons.gains[arm], each.levels.gains) for each in study for arm in each.experiment.arms
    ]
    lead += say.correction_note(gains)
    rankings = [_ranking(each) for each in study if each.experiment.arms]
    return Part(title="Ranking", lead=[" ".join(lead), *say.append_note(study)], blocks=list(rankings))
