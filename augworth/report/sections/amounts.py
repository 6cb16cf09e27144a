"""The report's parts on how strong an augmentation should be, and on how many variants it needs."""

from collections.abc import Iterator

from augworth.analyse.answers.how_many import how_many
from augworth.analyse.answers.sweeps import sweeps_of
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import Estimate
from augworth.report import wording as say
from augworth.report.amounts import how_many_sentence, sweep_sentence
from augworth.report.document import Part
from augworth.report.sections.questions import Pictures


def _sweep_rows(findings: Findings) -> Iterator[list[str]]:
    for found in sweeps_of(findings):
        for arm in found.arms:
            row, gain = findings.summary[arm], findings.comparisons.gains[arm]
            yield [
                found.sweep.name,
                found.sweep.setting(arm.augmentation),
                say.with_span(gain.value, row["corrected_low"], row["corrected_high"]),
                str(gain.seeds),
                row["verdict"] or say.ABSENT,
                "yes" if arm in found.contenders else "no",
            ]


def sweeps_part(study: list[Findings], pictures: Pictures) -> Part:
    header = ["augmentation", "value", "gain", "n", "verdict", "could be best"]
    caption = f"Gain at each value{say.on_split(study)}, in points, with its likely range"
    return Part(
        title="How strong?",
        points=[sweep_sentence(each, found) for each in study for found in sweeps_of(each)],
        blocks=[*pictures["sweep"], *say.study_table(study, caption, header, _sweep_rows)],
    )


def _step_rows(findings: Findings) -> Iterator[list[str]]:
    comparisons = findings.comparisons
    for found in how_many(findings):
        for _, arm, per_variant in found.steps:
            yield [
                arm.augmentation,
                "fresh" if arm.regime == "mrr" else f"{arm.k:,}",
                say.cell(comparisons.gains[arm]),
                say.cell(comparisons.shortfalls.get(arm, Estimate())),
                say.cell(per_variant, 3),
                found.verdict(arm),
            ]


def how_many_part(study: list[Findings], pictures: Pictures) -> Part:
    header = ["augmentation", "variants", "gain", "short of the most", "each added variant", "verdict"]
    caption = f"Gain by variants per sample{say.on_split(study)}, in points, with 95% intervals"
    note = "The added variants are those beyond the row above, or beyond none."
    return Part(
        title="How many variants are enough?",
        lead=say.append_note(study),
        points=[how_many_sentence(each, found) for each in study for found in how_many(each)],
        blocks=[*pictures["how_many"], *say.study_table(study, caption, header, _step_rows, notes=[note])],
    )
