"""The report's parts on the measures beyond the paper."""

import math
from collections.abc import Iterator

import numpy as np

from augworth.analyse.compare import LINEARITY
from augworth.analyse.correction import verdict
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import LEVEL, Estimate
from augworth.analyse.load import BASELINE, ArmKey, Row
from augworth.report import wording as say
from augworth.report.document import Part
from augworth.report.sections.headlines import ranked
from augworth.report.sections.questions import Pictures
from augworth.text import counted, listed

ON_THE_CLAIM = {
    "more linear": "makes the model more linear, as claimed",
    "less linear": "makes the model less linear, against the claim",
    "inconclusive": "is not shown to make the model more linear, or less",
    None: "has no verdict on linearity",
}
OVERALL = {
    "helps": "helps",
    "negligible": "is negligible",
    "inconclusive": "is inconclusive",
    None: "has no verdict",
}


def _lowest_class(findings: Findings, arm: ArmKey) -> tuple[str, Estimate]:
    labels, _, gains = findings.comparisons.class_gains[arm]
    position = int(gains.value.argmin())
    return findings.experiment.facts[0].classes[labels[position]], gains.at(position)


def harmed_classes(findings: Findings, arm: ArmKey) -> list[str]:
    """Each with its gain, the most harmed first."""
    labels, _, gains = findings.comparisons.class_gains[arm]
    harmed = np.flatnonzero(gains.sign(findings.levels.classes) < 0)
    return [
        f"class {findings.experiment.facts[0].classes[labels[position]]} ({say.signed(gains.value[position])})"
        for position in sorted(harmed, key=lambda position: gains.value[position])
    ]


def _class_sentences(findings: Findings) -> Iterator[str]:
    by_arm, level = findings.comparisons.class_gains, findings.levels.classes
    harmed = {
        arm: harmed_classes(findings, arm) for arm in by_arm if by_arm[arm].estimate.testable(level).any()
    }
    hidden = [arm for arm, names in harmed.items() if names and findings.summary[arm]["verdict"] != "harms"]
    for arm in hidden:
        overall = OVERALL[findings.summary[arm]["verdict"]]
        name = f"{arm.augmentation} {say.under(arm)}{say.where(findings)}"
        yield f"{name} {overall} overall, yet harms {listed(harmed[arm])}."
    if harmed and not hidden:
        apart = ", apart from arms that harm overall" if any(harmed.values()) else ""
        sentence = say.opening(findings, f"no arm is shown to harm any one class{apart}.")
        arm = min(harmed, key=lambda arm: by_arm[arm].estimate.value.min())
        name, gain = _lowest_class(findings, arm)
        yield (
            f"{sentence} The lowest gain is that of class {name} with {arm.augmentation} "
            f"{say.under(arm)}: {say.stated(gain)}."
        )


def _worst_class_rows(findings: Findings) -> Iterator[list[str]]:
    for arm in findings.comparisons.class_gains:
        name, gain = _lowest_class(findings, arm)
        found = verdict(gain, findings.levels.classes) or say.ABSENT
        yield [*say.arm_cells(arm), name, str(gain.seeds), say.cell(gain), found]


def classes_part(study: list[Findings], pictures: Pictures) -> Part:
    header = ["augmentation", "arm", "class", "n", "gain in recall", "verdict"]
    caption = f"The class that gains least under each arm{say.on_split(study)}, in points, with 95% intervals"
    note = "The lowest of many gains tends to look worse than it is. The verdict allows for that."
    table = say.study_table(study, caption, header, _worst_class_rows, 3, notes=[note], folded=True)
    points = [sentence for each in study for sentence in _class_sentences(each)]
    return Part(title="Does any class lose?", points=points, blocks=[*pictures["classes"], *table])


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
