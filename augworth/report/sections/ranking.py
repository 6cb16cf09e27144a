"""The augmentations by gain, with the verdicts of their first and last arm."""

import math

from augworth.analyse.findings import Findings
from augworth.analyse.load import BASELINE, ArmKey
from augworth.report import wording as say
from augworth.report.document import ArmGain, Part, Ranked, Ranking
from augworth.report.figures.style import look
from augworth.report.sections.headlines import how_to_settle, needs, ranked, too_few, without_verdicts

# In percent of the width of the ranking's axis, on each side.
AXIS_PADDING = 3


def _remarks(findings: Findings, arm: ArmKey) -> list[str]:
    row = findings.summary[arm]
    remarks = say.lacking(row) + [f"baseline: {each}" for each in say.lacking(findings.summary[BASELINE])]
    if findings.experiment.split == "val":
        remarks.append(f"on test: {say.cell(findings.comparisons.test_gains[arm])}")
    if row["verdict"] == "inconclusive":
        remarks.append(f"settling a gain this size would take {needs(findings, arm)}")
    return remarks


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

    def gain_of(arm: ArmKey) -> ArmGain:
        gain = gains[arm]
        low, high = gain.interval() if gain.testable() else (gain.value, gain.value)
        return ArmGain(
            randomness=arm.randomness,
            text=say.signed(gain.value),
            interval=f"{say.span(low, high)}, n={gain.seeds}" if gain.testable() else f"n={gain.seeds}",
            verdict=findings.summary[arm]["verdict"],
            remarks=_remarks(findings, arm),
            bar=(place(low), place(gain.value), place(high)) if gain.seeds else None,
        )

    baseline, column = findings.summary[BASELINE], findings.score_column.replace("test", experiment.split)
    caption = (
        f"{experiment.dataset}, {experiment.model}: gain in {experiment.split} {say.metric_name(findings)}"
    )
    if not math.isnan(baseline[column]):
        runs, units = say.scored_runs(baseline), say.units(findings, baseline["n_units"])
        caption += f" over a baseline of {say.number(baseline[column])}% (n={runs}; {units})"
    entries = [
        Ranked(
            augmentation=name,
            colour=look(findings.outline.colours[name])["color"],
            gains=[gain_of(arm) for arm in reversed(experiment.ends_of(name))],
        )
        for name in ranked(findings)
    ]
    return Ranking(caption=f"{caption}, in points, with 95% intervals", zero=place(0), entries=entries)


def ranking_part(study: list[Findings]) -> Part:
    lead = ["Does an augmentation help? Its most random arm answers that, and gives its rank."]
    if any(len(each.experiment.arms) > len(each.experiment.augmentations) for each in study):
        lead.append("The smallest k comes second, and tests whether its bias suits the task.")
    lead += say.correction_note(
        (each.comparisons.gains[arm], each.level(arm)) for each in study for arm in each.experiment.arms
    )
    rankings = [_ranking(each) for each in study if each.experiment.arms]
    headlines = [line for each in study for line in without_verdicts(each) + too_few(each)]
    return Part(
        title="Ranking",
        lead=[*headlines, " ".join(lead), *how_to_settle(study), *say.append_note(study)],
        blocks=list(rankings),
    )
