"""The paper's three questions, answered from a study's records."""

from collections.abc import Iterator

from augworth.analyse.compare import WIDTH
from augworth.analyse.correction import verdict
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import Estimate
from augworth.analyse.load import ArmKey
from augworth.analyse.worth import worth
from augworth.report import wording as say
from augworth.report.document import Part, Picture
from augworth.report.sections.headlines import ranked, without_verdicts
from augworth.text import listed

Pictures = dict[str, list[Picture]]
MOST_UNFOLDED_PAIRS = 6


def _sufficient_k(findings: Findings, arm: ArmKey) -> int | None:
    return findings.comparisons.sufficient_k(
        arm.augmentation, findings.outline.margin, findings.levels.contrasts
    )


def _randomness_sentences(findings: Findings) -> Iterator[str]:
    comparisons = findings.comparisons
    if without_verdicts(findings):
        yield say.opening(findings, "there is no verdict on this.")
        return
    arms = [arm for arm in comparisons.limited_arms if comparisons.randomness[arm].testable()]
    if not arms:
        yield say.opening(findings, "this needs LRR and MRR, with two finished seeds or more.")
        return
    by_sign = {
        sign: listed(
            a.augmentation for a in arms if comparisons.randomness[a].sign(findings.levels.contrasts) == sign
        )
        for sign in (1, -1, 0)
    }
    limited = arms[0].randomness
    phrases = {
        1: f"MRR beats {limited} for",
        -1: f"MRR falls behind {limited} for",
        0: f"no difference between MRR and {limited} is shown for",
    }
    answer = "; ".join(f"{phrases[sign]} {names}" for sign, names in by_sign.items() if names)
    margin = f"within {say.points(findings.outline.margin)} of MRR"
    enough = [f"k={k} for {arm.augmentation}" for arm in arms if (k := _sufficient_k(findings, arm))]
    closing = (
        f"The smallest k shown to be {margin} is {listed(enough)}."
        if enough
        else f"No k is shown to be {margin}."
    )
    yield f"{say.opening(findings, answer)}. {closing}"


def _randomness_rows(findings: Findings) -> Iterator[list[str]]:
    comparisons = findings.comparisons
    for arm in comparisons.limited_arms:
        gain, k = comparisons.randomness[arm], _sufficient_k(findings, arm)
        yield [
            *(
                arm.augmentation,
                str(arm.k),
                say.cell(comparisons.gains[arm]),
                say.cell(gain),
                str(gain.seeds),
            ),
            verdict(gain, findings.levels.contrasts) or say.ABSENT,
            str(k) if k else "not shown",
        ]


def randomness_part(study: list[Findings], pictures: Pictures) -> Part:
    header = [
        "augmentation",
        "k",
        "gain at that k",
        "gain from randomness",
        "n",
        "randomness",
        "sufficient k",
    ]
    note = (
        "The gain from randomness is MRR less the smallest k. A k is sufficient if it, and every larger k, is "
        f"shown to fall short of MRR by less than {say.points(study[0].outline.margin)}."
    )
    notes = [
        note,
        *say.correction_note(
            (each.comparisons.randomness[arm], each.levels.contrasts)
            for each in study
            for arm in each.comparisons.limited_arms
        ),
    ]
    caption = f"Gains{say.on_split(study)}, in points, with 95% intervals"
    table = say.study_table(study, caption, header, _randomness_rows, 1, notes=notes)
    return Part(
        title="Does randomness cause part of the gain?",
        lead=[sentence for each in study for sentence in _randomness_sentences(each)]
        + say.append_note(study),
        blocks=[*pictures["accuracy"], *table],
    )


def _distance(gap: Estimate) -> str:
    low, high = gap.interval()
    interval = f"95% interval {say.span(max(low, 0), high, say.number)}, " if gap.testable() else ""
    return f"{say.number(gap.value)} points ({interval}n={gap.seeds})"


def _separation_sentence(findings: Findings) -> str:
    comparisons = findings.comparisons
    if not comparisons.mean_gaps:
        return say.opening(findings, "this needs two augmentations or more, with runs under LRR and MRR.")
    limited = comparisons.limited_arms[0].randomness
    at_k, free = map(_distance, comparisons.mean_gaps)
    lie = "two augmentations lie on average" if len(comparisons.separations) > 1 else "the augmentations lie"
    sentence = say.opening(findings, f"{lie} {at_k} apart at {limited}, and {free} under MRR.")
    level = findings.levels.pairs
    signs = [each.sign(level) for each in comparisons.separations.values() if each.testable(level)]
    if not signs:
        return sentence
    if not any(signs):
        whom = "any pair" if len(signs) > 1 else "them"
        return f"{sentence} Neither is shown to separate {whom} more clearly."
    if len(signs) == 1:
        return (
            f"{sentence} They are told apart more clearly {'at ' + limited if signs[0] > 0 else 'under MRR'}."
        )
    return (
        f"{sentence} Of {len(signs)} pairs, limiting randomness is shown to widen the gap in "
        f"{signs.count(1)} and to narrow it in {signs.count(-1)}."
    )


def _separation_rows(findings: Findings) -> Iterator[list[str]]:
    for (first, second), each in findings.comparisons.separations.items():
        yield [
            *(first.augmentation, second.augmentation, *map(say.signed, each.gaps), say.cell(each.widening)),
            *(str(each.seeds), verdict(each, findings.levels.pairs, WIDTH) or say.ABSENT),
        ]


def separation_part(study: list[Findings]) -> Part:
    header = ["first", "second", "gap, smallest k", "gap, MRR", "widening", "n", "verdict"]
    note = (
        "A gap is the first less the second. The widening is how much larger its size is at the smallest k. "
        "Noise alone adds to a mean distance, so verdicts rest on the pairs."
    )
    folded = sum(len(each.comparisons.separations) for each in study) > MOST_UNFOLDED_PAIRS
    caption = f"Each pair of augmentations{say.on_split(study)}, in points, with 95% intervals"
    return Part(
        title="Does limiting it separate augmentations more clearly?",
        lead=[_separation_sentence(each) for each in study],
        blocks=[*say.study_table(study, caption, header, _separation_rows, notes=[note], folded=folded)],
    )


def _alignment_points(findings: Findings) -> Iterator[str]:
    readings = {
        "helps": "suits the task",
        "harms": "works against the task",
        "negligible": "makes a negligible difference",
        "inconclusive": "is inconclusive",
        None: "has no verdict",
    }
    for name in ranked(findings):
        arm = findings.experiment.ends_of(name)[0]
        row, gain = findings.summary[arm], findings.comparisons.gains[arm]
        if arm.regime != "lrr" or not gain.seeds:
            continue
        value, low, high = (float(worth(end, 0, arm.k)) for end in (gain.value, *gain.interval()))
        size = f"AW {say.with_span(value, low, high, say.worth_number)}{say.on_split([findings])}"
        sentence = f"{name}{say.where(findings)} {readings[row['verdict']]}: {size} {say.under(arm)}, n={gain.seeds}."
        if (
            arm in findings.comparisons.randomness
            and row["verdict"] == "harms"
            and findings.comparisons.randomness[arm].sign(findings.levels.contrasts) > 0
        ):
            sentence += " Ordinary training hides some or all of that harm."
        yield sentence


def alignment_part(study: list[Findings], pictures: Pictures) -> Part:
    lead = (
        "Augmentation worth (AW) divides a gain by k and multiplies a loss by k. Its sign at the smallest k "
        "is the test of alignment; its size does not compare across k. "
        "Brackets hold 95% intervals."
    )
    return Part(
        title="How well is each augmentation aligned with the task?",
        lead=[lead, *say.append_note(study)],
        points=[point for each in study for point in _alignment_points(each)],
        blocks=[*pictures["worth"], *pictures["air"], *pictures["decision_boundaries"]],
    )
