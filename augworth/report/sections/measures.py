"""The report's parts on the measures beyond the paper."""

import math
from collections.abc import Iterator

from augworth.analyse.compare import LINEARITY
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import LEVEL, Estimate
from augworth.analyse.load import BASELINE, Row
from augworth.report import wording as say
from augworth.report.document import Part
from augworth.report.sections.headlines import ranked
from augworth.report.sections.questions import Pictures
from augworth.text import counted

ON_THE_CLAIM = {
    "more linear": "makes the model more linear, as claimed",
    "less linear": "makes the model less linear, against the claim",
    "inconclusive": "is not shown to make the model more linear, or less",
    None: "has no verdict on linearity",
}


def _linearity_points(findings: Findings) -> Iterator[str]:
    for arm in findings.comparisons.mixing_arms:
        change = findings.comparisons.linearity[arm]
        found = findings.summary[arm]["linearity_verdict"]
        reading = ON_THE_CLAIM[found]
        if found == "inconclusive" and (side := change.sign(LEVEL)):
            reading = f"points to a {LINEARITY[side]} model, short of a corrected verdict"
        sentence = f"{arm.augmentation} {say.under(arm)}{say.where(findings)} {reading}"
        if change.seeds:
            baseline = say.number(findings.summary[BASELINE]["matched_gap"], 3)
            sentence += f": from the baseline's {baseline}, the gap changes by {say.stated(change, '', 3)}"
        yield f"{sentence}."


def _linearity_rows(findings: Findings) -> Iterator[list[str]]:
    for arm, row in findings.summary.items():
        if not math.isnan(row["linearity_gap"]):
            cells = [say.number(row[name], 3) for name in ("linearity_gap", "confidence", "matched_gap")]
            change = findings.comparisons.linearity.get(arm, Estimate())
            text = say.cell(change, 3)
            if 0 < change.seeds < row["n"]:
                text += f", n={change.seeds}"
            yield [*say.arm_cells(arm), say.runs_cell(row), *cells, text]


def linearity_part(study: list[Findings], pictures: Pictures) -> Part:
    header = ["augmentation", "arm", "n", "raw gap", "confidence", "gap at equal confidence", "change"]
    table = say.study_table(study, "The linearity gap of each arm", header, _linearity_rows, folded=True)
    points = [point for each in study for point in _linearity_points(each)]
    lead = (
        "The linearity gap is the distance between a model's prediction on a blend of two test samples and "
        "the same blend of its two predictions. Low confidence alone shrinks it, so models are compared at "
        "equal mean confidence. "
    )
    lead += "The claim to test is that mixing ops shrink it." if points else "This study has no mixing op."
    return Part(
        title="Does mixing make the model more linear?" if points else "Linearity",
        lead=[lead],
        points=points,
        blocks=[*pictures["linearity"], *table],
    )


def _affinity_rows(findings: Findings) -> Iterator[list[str]]:
    for name in ranked(findings):
        arm = findings.experiment.arms_of(name)[-1]
        row, baseline = findings.summary[arm], findings.summary[BASELINE]
        if row["n"] or row["n_probes"]:
            losses = [say.number(each["final_loss"], 4) for each in (row, baseline)]
            yield [
                *(
                    f"{name} †" if name in findings.mixing else name,
                    arm.randomness,
                    say.number(row["affinity"], 3),
                ),
                *(str(row["n_probes"]), say.number(row["diversity"]), *losses, say.runs_cell(row)),
            ]


def affinity_part(study: list[Findings], pictures: Pictures) -> Part:
    header = ["augmentation", "arm", "Affinity", "n", "Diversity", "final loss", "baseline's", "n"]
    note = "† Mixes two samples, which lowers Affinity; soft labels also put a floor under the loss."
    notes = [note] if any(each.mixing for each in study) else []
    table = say.study_table(study, "Affinity and Diversity", header, _affinity_rows, notes=notes)
    lead = (
        "Affinity is the baseline model's accuracy on augmented test samples over its accuracy on clean "
        "ones: near 1, variants look like the data. Diversity is the final training loss over the "
        "baseline's: the higher, the harder variants are to fit. That divisor can be near zero, so both "
        "losses are shown."
    )
    return Part(title="Affinity, Diversity and the loss", lead=[lead], blocks=[*table, *pictures["loss"]])


def _sized(row: Row, name: str, digits: int) -> str:
    ends = row[name], row[f"{name}_low"], row[f"{name}_high"]
    return say.with_span(*ends, lambda value: say.number(value, digits))


def _real_sample_points(findings: Findings) -> Iterator[str]:
    if findings.experiment.curve_rows and not findings.curve:
        yield say.opening(
            findings,
            "no curve can be fitted: that takes a seed with three finished sizes, and a score that rises.",
        )
    for name in ranked(findings):
        clauses = []
        for arm in findings.experiment.ends_of(name):
            row = findings.real_samples.get(arm)
            if not row:
                continue
            if math.isinf(row["equivalent_samples"]):
                clause = "it gains more than the fitted curve ever does"
            elif arm.regime == "lrr":
                clause = f"one variant is worth {_sized(row, 'per_variant', 2)} real samples"
            else:
                clause = (
                    f"{row['train_samples']:,} samples do the work of {_sized(row, 'equivalent_samples', 0)}"
                )
            caveat = ", extrapolated" if row["extrapolated"] else ""
            clauses.append(f"{say.under(arm)}, {clause}, n={row['n']}{caveat}")
        if clauses:
            yield f"{name}{say.where(findings)}: {'; '.join(clauses)}."


def _real_sample_rows(findings: Findings) -> Iterator[list[str]]:
    for arm, row in findings.real_samples.items():
        cells = _sized(row, "equivalent_samples", 0), _sized(row, "per_variant", 2)
        yield [
            *say.arm_cells(arm),
            str(row["n"]),
            *cells,
            "extrapolated" if row["extrapolated"] else "measured",
        ]


def real_samples_part(study: list[Findings], pictures: Pictures) -> Part:
    header = ["augmentation", "arm", "n", "equivalent training set", "real samples per variant", "range"]
    notes = [
        f"The curve{say.where(each)} rests on {counted(len(each.curve.scores), 'seed')} and on "
        f"{each.curve.sizes[0]:,} to {each.curve.sizes[-1]:,} samples; "
        f"the arms train on {each.curve.samples:,}."
        for each in study
        if each.curve
    ]
    caption = "Every arm in real samples, with 95% intervals"
    table = say.study_table(study, caption, header, _real_sample_rows, notes=notes, folded=True)
    lead = (
        "The baseline was also trained on more and on fewer real samples. That curve says how many it would "
        "take to match an arm's gain on the test split. Below zero, a variant costs real samples. "
        "Brackets hold 95% intervals."
    )
    return Part(
        title="What is a variant worth in real samples?",
        lead=[lead],
        points=[point for each in study for point in _real_sample_points(each)],
        blocks=[*pictures["learning_curve"], *table],
    )
