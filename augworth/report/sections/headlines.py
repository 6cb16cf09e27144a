"""A study's verdicts in a few sentences: what was found, why nothing was, and what would settle the rest."""

import math

import numpy as np

from augworth.analyse.contrasts import Contrasts
from augworth.analyse.findings import Findings
from augworth.analyse.load import BASELINE, ArmKey
from augworth.analyse.settling import MOST_SEEDS
from augworth.analyse.variance import POINTS
from augworth.report import wording as say
from augworth.text import counted, listed

VERBS = {
    "helps": ("helps", "help"),
    "harms": ("harms", "harm"),
    "negligible": ("is negligible", "are negligible"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
}
# With fewer held-out units than this, the headline blames them for what is inconclusive.
FEW_UNITS = 50
MOST_NEEDS = 5
# A baseline that gives one class this share of its predictions always says it.
NEARLY_ALWAYS = 0.99


def ranked(findings: Findings) -> list[str]:
    """The augmentations by the gain of their primary test. Those that have no runs yet come last."""

    def loss(arm: ArmKey) -> float:
        gain = findings.comparisons.gains[arm]
        return -gain.value if gain.seeds else math.inf

    return [arm.augmentation for arm in sorted(findings.experiment.primary_arms, key=loss)]


def most_telling(findings: Findings) -> list[ArmKey]:
    """The primary arms that have a gain: those that help, then those that harm, each by the size of it."""

    def order(arm: ArmKey) -> tuple[bool, bool, float]:
        verdict = findings.summary[arm]["verdict"]
        return verdict != "helps", verdict != "harms", -abs(findings.comparisons.gains[arm].value)

    return sorted(
        (arm for arm in findings.experiment.primary_arms if findings.comparisons.gains[arm].seeds), key=order
    )


def headlines(findings: Findings) -> list[str]:
    """The verdicts of the primary tests, then those at the smallest k."""
    experiment = findings.experiment
    if not any(experiment.runs.values()):
        return []
    if reasons := without_verdicts(findings):
        return reasons
    ends = [experiment.ends_of(name) for name in ranked(findings)]
    primary, smallest = [arms[-1] for arms in ends], [arms[0] for arms in ends if len(arms) > 1]
    # Ready-made variants have no MRR, so the primary arms need not be alike.
    alike = [
        [arm for arm in arms if arm.randomness == randomness]
        for arms in (primary, smallest)
        for randomness in dict.fromkeys(arm.randomness for arm in arms)
    ]
    sentences = [_verdict_sentence(findings, arms) for arms in alike]
    open_arms = [arm for arm in primary if findings.summary[arm]["verdict"] == "inconclusive"]
    if open_arms:
        wants = listed((f"{arm.augmentation} needs {needs(findings, arm)}" for arm in open_arms), MOST_NEEDS)
        sentences += too_few(findings)
        under = " or ".join(dict.fromkeys(map(say.under, open_arms)))
        sentences.append(say.opening(findings, f"to settle a gain of its size {under}, {wants}."))
    return sentences


def _verdict_sentence(findings: Findings, arms: list[ArmKey]) -> str:
    experiment = findings.experiment
    when = [say.under(arms[0])]
    if arms[0].regime == "lrr" and findings.outline.lrr_originals == "append":
        when.append("with more steps")
    if experiment.metric != "accuracy":
        when.append(f"in {say.metric_name(findings)}")
    if experiment.split == "val":
        when.append("on val")
    clauses = []
    for verdict, (singular, plural) in VERBS.items():
        names = [_with_gain(findings, arm) for arm in arms if findings.summary[arm]["verdict"] == verdict]
        if names:
            clauses.append(f"{listed(names)} {plural if len(names) > 1 else singular}")
    if names := [arm.augmentation for arm in arms if findings.summary[arm]["verdict"] is None]:
        clauses.append(f"there is no verdict on {listed(names)}, with fewer than two paired seeds")
    return say.opening(findings, f"{', '.join(when)}: {'; '.join(clauses)}.")


def _with_gain(findings: Findings, arm: ArmKey) -> str:
    gain, diverged = say.signed(findings.comparisons.gains[arm].value), findings.summary[arm]["n_diverged"]
    caveat = f", with {counted(diverged, 'diverged run')}" if diverged else ""
    return f"{arm.augmentation} ({gain}{caveat})"


def without_verdicts(findings: Findings) -> list[str]:
    reason = why_no_verdicts(findings)
    return [say.opening(findings, f"there are no verdicts: {reason}")] if reason else []


def why_no_verdicts(findings: Findings) -> str | None:
    """Why the experiment can have no verdict at all, if so."""
    held_out = findings.experiment.held_out
    if not findings.experiment.arms:
        return None
    if held_out.files and not held_out.splits:
        return (
            "every held-out sample is a copy of a training sample, so none is left to score. "
            "Hold out samples that training does not see."
        )
    if findings.comparisons.at_chance:
        return _at_chance(findings)
    if findings.summary[BASELINE]["n_units"] == 1:
        return f"{say.units(findings, 1)} cannot show how a gain varies. Hold out more."
    return None


def _at_chance(findings: Findings) -> str:
    experiment, baseline = findings.experiment, findings.summary[BASELINE]
    split = max(experiment.held_out.splits, key=experiment.held_out.samples)
    metric, column = (
        ("AUROC", "auroc") if experiment.metric == "auroc" else ("balanced accuracy", "balanced_acc")
    )
    ours, chance = baseline[f"{split}_{column}"], Contrasts(experiment, sequential=False).chance(split)
    reason = (
        f"the baseline is at chance. Its {metric} of {say.number(ours, 1)}% is not shown to be clearly above "
        f"the {say.number(chance, 1)}% of guessing"
    )
    predicted = [run.predicted[split] for run in experiment.runs[BASELINE].values() if split in run.predicted]
    counts = np.bincount(np.concatenate(predicted))
    if not baseline["n"]:
        reason += ", as all its runs diverged"
    elif counts.max() >= NEARLY_ALWAYS * counts.sum():
        reason += f", and it nearly always says class {experiment.facts[0].classes[counts.argmax()]}"
    return f"{reason}. Mend the recipe or the data first."


def too_few(findings: Findings) -> list[str]:
    """That the held-out units are too few, where they are and a primary test is inconclusive."""
    gains = {
        arm: gain
        for arm in findings.experiment.primary_arms
        if findings.summary[arm]["verdict"] == "inconclusive"
        and (gain := findings.comparisons.gains[arm]).units < FEW_UNITS
    }
    if not gains:
        return []
    units = say.units(findings, max(gain.units for gain in gains.values()))
    least = min(gain.half_width(findings.level(arm)) for arm, gain in gains.items())
    hidden = f"a gain under {say.number(least, 1)} points would not" if least < POINTS else "no gain would"
    return [say.opening(findings, f"the {units} are too few: {hidden} show.")]


def needs(findings: Findings, arm: ArmKey) -> str:
    """What would settle an inconclusive arm."""
    row = findings.summary[arm]
    if row["seeds_needed"]:
        # One pass over folds cannot tell the samples' noise from the seeds', and puts it all down to the seeds.
        one_pass = row["n_paired"] <= findings.experiment.held_out.folds
        return f"{'at least' if one_pass else 'about'} {row['seeds_needed']} seeds"
    if row["units_needed"]:
        # It is a rough guide, so it gets two digits.
        units = say.units(findings, int(float(f"{row['units_needed']:.2g}")))
        return f"about {units} with {row['seeds_with_units']} seeds"
    return f"over {MOST_SEEDS} seeds"


def how_to_settle(study: list[Findings]) -> list[str]:
    """How to add seeds without peeking, where seeds could settle an arm."""
    wanting = [row for each in study for row in each.summary.values() if row["limited_by"] == "seeds"]
    sentences = []
    if any(row["primary"] for row in wanting):
        sentences.append(
            "To add seeds, raise “max_seeds”: the intervals already allow for that."
            if study[0].outline.max_seeds
            else "To add seeds, set “seeds: auto”, with “max_seeds” as its limit. Raising the number by hand "
            "until a verdict appears gives false ones."
        )
    if not all(row["primary"] for row in wanting):
        sentences.append(
            "“seeds: auto” follows only the most random arm. To settle a smaller k, give it a study of its own, "
            "with “mrr: false”."
        )
    return [" ".join(sentences)] if sentences else []
