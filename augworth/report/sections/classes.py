"""The classes by name, and which of them an augmentation helps or harms."""

from collections.abc import Iterator

import numpy as np

from augworth.analyse.correction import verdict
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import Estimate
from augworth.analyse.load import ArmKey
from augworth.report import wording as say
from augworth.report.document import Names, Part, Table
from augworth.report.sections.headlines import most_telling
from augworth.report.sections.questions import Pictures
from augworth.text import listed

OVERALL = {
    "helps": "helps",
    "negligible": "is negligible",
    "inconclusive": "is inconclusive",
    None: "has no verdict",
}
# Of the table on the page; classes.csv has every class under every arm.
MOST_ROWS, MOST_COLUMNS = 100, 4
MOST_IN_A_SENTENCE = 12


def class_names(study: list[Findings]) -> dict[str, list[str]]:
    """By dataset, once a run on it has finished."""
    return {each.experiment.dataset: facts.classes for each in study for facts in each.experiment.facts}


def class_sentences(study: list[Findings], most: int | None = MOST_IN_A_SENTENCE) -> list[str]:
    return [
        f"{_how_many(dataset, names)}: {listed(names, most or len(names))}."
        for dataset, names in class_names(study).items()
    ]


def _how_many(dataset: str, names: list[str]) -> str:
    return f"The {len(names):,} classes of {dataset}" if len(names) > 1 else f"The one class of {dataset}"


def changed_classes(findings: Findings, arm: ArmKey, sign: int) -> list[str]:
    """Those that the arm is shown to help (1) or harm (−1), each with its gain, the largest change first."""
    labels, _, gains = findings.comparisons.class_gains[arm]
    changed = np.flatnonzero(gains.sign(findings.levels.classes) == sign)
    return [
        f"class {say.brief(findings.experiment.facts[0].classes[labels[at]])} ({say.signed(gains.value[at], 1)})"
        for at in sorted(changed, key=lambda at: -abs(gains.value[at]))
    ]


def _arm_sentences(findings: Findings, arm: ArmKey) -> Iterator[str]:
    helped, harmed = (changed_classes(findings, arm, sign) for sign in (1, -1))
    name, overall = f"{arm.augmentation}{say.where(findings)}", findings.summary[arm]["verdict"]
    is_primary = arm in findings.experiment.primary_arms
    if not is_primary:
        name += f", with {say.stored(arm.k)},"
    if harmed and overall != "harms":
        yield f"{name} {OVERALL[overall]} overall, yet harms {listed(harmed)}."
    elif harmed and is_primary:
        yield f"{name} harms {listed(harmed)}."
    if helped and is_primary:
        yield f"{name} helps {listed(helped)}."


def _points(findings: Findings) -> Iterator[str]:
    by_arm, level = findings.comparisons.class_gains, findings.levels.classes
    tested = [arm for arm in by_arm if by_arm[arm].estimate.testable(level).any()]
    sentences = [sentence for arm in tested for sentence in _arm_sentences(findings, arm)]
    yield from sentences
    primary = [arm for arm in tested if arm in findings.experiment.primary_arms]
    if primary and not sentences:
        (low_arm, low_name, low), (high_arm, high_name, high) = (
            _extreme(findings, primary, s) for s in (-1, 1)
        )
        yield say.opening(
            findings,
            "no single class is shown to gain or lose. Luck may explain both the lowest gain, of class "
            f"{low_name} with {low_arm.augmentation}, {say.stated(low, digits=1)}, and the highest, of class "
            f"{high_name} with {high_arm.augmentation}, {say.stated(high, digits=1)}.",
        )


def _extreme(findings: Findings, arms: list[ArmKey], sign: int) -> tuple[ArmKey, str, Estimate]:
    by_arm = findings.comparisons.class_gains
    arm = max(arms, key=lambda arm: (sign * by_arm[arm].estimate.value).max())
    labels, _, gains = by_arm[arm]
    at = int((sign * gains.value).argmax())
    return arm, findings.experiment.facts[0].classes[labels[at]], gains.at(at)


def _cells(findings: Findings, arm: ArmKey, shown: list[int]) -> Iterator[str]:
    labels, _, gains = findings.comparisons.class_gains[arm]
    places = {label: at for at, label in enumerate(labels.tolist())}
    for label in shown:
        gain = gains.at(places[label]) if label in places else Estimate()
        found = verdict(gain, findings.levels.classes)
        yield say.cell(gain, 1) + (f" {found}" if found in ("helps", "harms") else "")


def _table(findings: Findings) -> list[Table]:
    experiment, by_arm = findings.experiment, findings.comparisons.class_gains
    arms = [arm for arm in most_telling(findings) if arm in by_arm][:MOST_COLUMNS]
    if not arms:
        return []
    classes, folds = experiment.facts[0].classes, experiment.held_out.splits[experiment.split].values()
    samples = np.bincount(np.concatenate([fold.label for fold in folds]), minlength=len(classes))
    largest = np.full(len(classes), -1.0)
    for labels, _, gains in map(by_arm.__getitem__, arms):
        largest[labels] = np.maximum(largest[labels], np.abs(gains.value))
    shown = np.sort(np.argsort(-largest, kind="stable")[:MOST_ROWS]).tolist()
    columns = [
        [classes[label] for label in shown],
        [f"{samples[label]:,}" for label in shown],
        *(_cells(findings, arm, shown) for arm in arms),
    ]
    note = (
        "Among many intervals some leave out zero by luck. A word marks the gains that hold after allowing for "
        "that. classes.csv has every class under every arm."
    )
    if len(shown) < len(classes):
        note = f"These are the {len(shown)} classes with the largest changes. {note}"
    where = say.where(findings) + say.on_split([findings])
    caption = f"Gain in each class's recall{where}, in points, with 95% intervals"
    header = ["class", "held out", *(arm.augmentation for arm in arms)]
    return [
        Table(caption=caption, header=header, rows=list(map(list, zip(*columns, strict=True))), notes=[note])
    ]


def classes_part(study: list[Findings], pictures: Pictures) -> Part:
    names = [Names(caption=_how_many(*each), names=each[1]) for each in class_names(study).items()]
    return Part(
        title="Which classes gain or lose?",
        points=[point for each in study for point in _points(each)],
        blocks=[*(table for each in study for table in _table(each)), *pictures["classes"], *names],
    )
