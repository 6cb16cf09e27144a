"""From a study's corrected verdicts to its answer. Nothing is advised that a verdict does not bear."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from augworth.analyse.answers.how_many import how_many
from augworth.analyse.answers.sweeps import sweeps_of
from augworth.analyse.findings import Findings
from augworth.analyse.load import BASELINE, ArmKey, Row
from augworth.report import wording as say
from augworth.report.amounts import how_many_sentence, sweep_sentence
from augworth.report.answer import Answer, Label
from augworth.report.sections.doubts import doubts
from augworth.report.sections.headlines import needs, ranked, why_no_verdicts
from augworth.text import counted, listed

# So many augmentations or settings are named in a sentence, and the rest are counted.
MOST_NAMES = 3
NOTHING_HELPS = "Nothing beats no augmentation here."


class Outcome(NamedTuple):
    """How one arm did in one experiment."""

    findings: Findings
    arm: ArmKey

    @property
    def row(self) -> Row:
        return self.findings.summary[self.arm]

    @property
    def name(self) -> str:
        return say.brief(self.arm.augmentation)

    @property
    def gain(self) -> float:
        return self.findings.comparisons.gains[self.arm].value

    @property
    def with_gain(self) -> str:
        return f"{self.name} ({say.signed(self.gain, 1)})" if not math.isnan(self.gain) else self.name

    @property
    def is_swept(self) -> bool:
        return any(self.arm.augmentation in sweep.values for sweep in self.findings.outline.sweeps)


def primary_outcomes(findings: Findings) -> list[Outcome]:
    """Each augmentation's primary test, from the largest gain down."""
    arms = {arm.augmentation: arm for arm in findings.experiment.primary_arms}
    return [Outcome(findings, arms[name]) for name in ranked(findings)]


def answer(study: list[Findings]) -> Answer:
    judged = [each for each in study if any(row["verdict"] for row in _primary_rows(each))]
    if not judged:
        return Answer(headline="No answer yet.", reason=_why_none(study[0]), doubts=doubts(study, []))
    by_verdict: dict[str | None, list[Outcome]] = defaultdict(list)
    for outcome in (outcome for each in judged for outcome in primary_outcomes(each)):
        by_verdict[outcome.row["verdict"]].append(outcome)
    leaders: dict[str, Outcome] = {}
    for outcome in by_verdict["helps"]:
        leaders.setdefault(outcome.findings.label, outcome)
    best = list(leaders.values())
    others = [each for each in by_verdict["helps"] if each is not leaders[each.findings.label]]
    unsettled = by_verdict["inconclusive"] + by_verdict[None]

    headline, reason = _use(study, best) if best else _nothing_to_use(study, judged, unsettled)
    points: dict[Label, str] = {
        "Also helps": _named(study, _unswept(others), ". Which is best was not tested."),
        "How strong": _how_strong(judged, best),
        "Avoid": _named(study, sorted(by_verdict["harms"], key=lambda each: each.gain)),
        "No real effect": _named(study, _unswept(by_verdict["negligible"])),
        "Cannot tell yet": _cannot_tell(study, _unswept(unsettled) if best else unsettled),
        "How many": _how_many(best[0]) if best else "",
        "Stored variants": _stored_variants(judged),
        "How sure": _how_sure(judged),
    }
    unjudged = [say.brief(each.label) for each in study if not any(each is other for other in judged)]
    gaps = [f"there is no verdict on {listed(unjudged, MOST_NAMES)}"] if unjudged else []
    return Answer(
        headline=headline,
        advises=bool(best),
        reason=reason,
        points={label: text for label, text in points.items() if text},
        doubts=gaps + doubts(study, best),
    )


def _primary_rows(findings: Findings) -> list[Row]:
    return [findings.summary[arm] for arm in findings.experiment.primary_arms]


def _why_none(findings: Findings) -> str:
    if not findings.experiment.arms:
        return "The study tries no augmentation."
    if not any(findings.experiment.runs.values()):
        return "No run has finished."
    reason = why_no_verdicts(findings) or "a verdict takes at least two seeds, with and without augmentation."
    return say.opening(findings, reason)


def _use(study: list[Findings], best: list[Outcome]) -> tuple[str, str]:
    if len(study) == 1:
        # Leading a sweep flatters a gain, so the sweep's sentence gives only its corrected interval.
        leads = any(found.leader == best[0].arm for found in sweeps_of(study[0]))
        return f"Use {best[0].name}.", _without(study) if leads else effect(best[0])
    differ = len({each.arm.augmentation for each in best}) > 1
    figures = [
        f"{_with_range(each)} on {say.brief(each.findings.label)}" + (f" with {each.name}" if differ else "")
        for each in best
    ]
    reason = f"The gain in points is {listed(figures, MOST_NAMES)}."
    helped = {each.findings.label for each in best}
    if rest := [say.brief(each.label) for each in study if each.label not in helped]:
        reason += f" Nothing is shown to help on {listed(rest, MOST_NAMES)}."
    if differ:
        return "What to use depends on the setting.", reason
    return f"Use {best[0].name}{_settings(study, best)}.", reason


def effect(outcome: Outcome) -> str:
    """The score without and with the augmentation, and the gain with its corrected interval."""
    findings = outcome.findings
    before = say.baseline_score(findings)
    # The gain is over shared seeds, and the baseline may have more.
    after = min(max(before + outcome.gain, 0), 100)
    sentence = (
        f"It takes {say.metric_name(findings)} from {say.number(before, 1)}% to "
        f"{say.number(after, 1)}%: {_with_range(outcome, ' points')}"
    )
    if outcome.arm.regime == "lrr":
        sentence += f", with {say.stored(outcome.arm.k)}"
    if findings.experiment.split == "val":
        on_test = say.signed(findings.comparisons.test_gains[outcome.arm].value, 1)
        sentence += f". That is on the validation split; on the test split it gains {on_test}"
    return f"{sentence}."


def _with_range(outcome: Outcome, unit: str = "") -> str:
    ends = say.plain_span(outcome.row["corrected_low"], outcome.row["corrected_high"])
    return f"{say.signed(outcome.gain, 1)}{unit} (likely {ends})"


def _without(judged: list[Findings]) -> str:
    scores = [
        f"{say.number(say.baseline_score(each), 1)}% {say.metric_name(each)}{say.brief(say.where(each))}"
        for each in judged
    ]
    return f"Without augmentation the model reaches {listed(scores, MOST_NAMES)}."


def _nothing_to_use(
    study: list[Findings], judged: list[Findings], unsettled: list[Outcome]
) -> tuple[str, str]:
    reason = _without(judged)
    # An inconclusive gain whose whole interval lies below the margin is not worth waiting for.
    hopeful = any(not each.row["corrected_high"] < each.findings.outline.margin for each in unsettled)
    if hopeful or len(judged) < len(study):
        return "Cannot tell yet whether anything helps.", reason
    if _stored_variants(judged):
        return "Ordinary augmentation does not help here.", reason
    return NOTHING_HELPS, reason


def _settings(study: list[Findings], outcomes: list[Outcome]) -> str:
    if len(outcomes) == len(study):
        return ""
    return f" on {listed((say.brief(each.findings.label) for each in outcomes), MOST_NAMES)}"


def _named(study: list[Findings], outcomes: Iterable[Outcome], ending: str = ".") -> str:
    """The augmentations, each with its gain, or with its settings where the study has several."""
    by_name: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_name[outcome.arm.augmentation].append(outcome)
    # Or one augmentation's settings would seem to limit the one before it too.
    everywhere = " everywhere" if any(_settings(study, each) for each in by_name.values()) else ""
    names = [
        f"{each[0].with_gain if len(each) == 1 else each[0].name}{_settings(study, each) or everywhere}"
        for each in by_name.values()
    ]
    return f"{listed(names, MOST_NAMES + 1)}{ending}" if names else ""


def _unswept(outcomes: list[Outcome]) -> list[Outcome]:
    """A sweep's values are summed up in a sentence of its own."""
    return [each for each in outcomes if not each.is_swept]


def _cannot_tell(study: list[Findings], unsettled: list[Outcome]) -> str:
    """With what would settle the most promising one."""
    named, tested = _named(study, unsettled), [each for each in unsettled if each.row["verdict"]]
    if not tested:
        return named
    first = max(tested, key=lambda each: each.gain)
    subject = "it" if len(unsettled) == 1 else f"{first.name}{say.brief(say.where(first.findings))}"
    return f"{named} To settle {subject} would take {needs(first.findings, first.arm)}."


def _how_strong(judged: list[Findings], best: list[Outcome]) -> str:
    """One sweep: that of the advised value, or else one that helps."""
    sweeps = [(each, found) for each in judged for found in sweeps_of(each)]
    if not sweeps:
        return ""
    advised = [each.arm for each in best]
    first = max(sweeps, key=lambda pair: (pair[1].leader in advised, pair[1].verdict == "helps"))
    rest = " The report has the other sweeps and settings." if len(sweeps) > 1 else ""
    return sweep_sentence(*first) + rest


def _how_many(outcome: Outcome) -> str:
    """Where several k were tried, and either something is shown or there is no ordinary training to go by."""
    findings, arm = outcome
    if len(findings.experiment.arms_of(arm.augmentation, "lrr")) < 2:
        return ""
    sentences = (
        how_many_sentence(findings, found, brief=True)
        for found in how_many(findings)
        if found.reference == arm and (found.enough or found.too_few or arm.regime == "lrr")
    )
    return next(sentences, "")


def _stored_variants(judged: list[Findings]) -> str:
    """Where a few stored variants help although the primary test does not show a gain."""
    clauses = []
    for findings in judged:
        for primary in primary_outcomes(findings):
            arms = findings.experiment.arms_of(primary.arm.augmentation)
            helpful = [Outcome(findings, arm) for arm in arms if findings.summary[arm]["verdict"] == "helps"]
            if helpful and primary.row["verdict"] != "helps":
                longer = " and longer training" if findings.outline.lrr_originals == "append" else ""
                clauses.append(
                    f"{helpful[0].with_gain} helps{say.brief(say.where(findings))} with "
                    f"{say.stored(helpful[0].arm.k)}{longer}"
                )
    return f"{listed(clauses, MOST_NAMES)}." if clauses else ""


def _how_sure(judged: list[Findings]) -> str:
    seeds = [row["n_paired"] for each in judged for row in _primary_rows(each) if row["verdict"]]
    runs = counted(max(seeds), "run")
    if min(seeds) < max(seeds):
        runs = f"{min(seeds):,} to {runs}"
    units = {each.summary[BASELINE]["n_units"]: each for each in judged}
    least = say.units(units[min(units)], min(units))
    return (
        f"{runs} each, scored on {'at least ' if len(units) > 1 else ''}{least}. "
        "The risk of a false verdict is 5% at most."
    )
