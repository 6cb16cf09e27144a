"""Sentences on how strong an augmentation should be, and on how many variants it needs."""

from augworth.analyse.answers.how_many import HowMany, KStep
from augworth.analyse.answers.sweeps import SweepFinding
from augworth.analyse.findings import Findings
from augworth.analyse.load import ArmKey
from augworth.report import wording as say
from augworth.text import counted, listed


def sweep_sentence(findings: Findings, found: SweepFinding) -> str:
    sweep, margin = found.sweep, say.points(findings.outline.margin)
    name = f"{sweep.name}{say.where(findings)}"
    if found.verdict is None or found.leader is None:
        return f"There is no verdict on the sweep {name}."
    tried = f"{len(found.arms)} values tried"
    helping = sum(findings.summary[arm]["verdict"] == "helps" for arm in found.arms)
    opening = {
        "helps": f"{name} helps at {helping} of the {tried}.",
        "harms": f"{name} harms at each of the {tried}.",
        "negligible": f"{name} gains less than {margin} at each of the {tried}.",
        "inconclusive": f"{name} is not shown to help at any of the {tried}.",
    }[found.verdict]
    row = findings.summary[found.leader]
    if found.verdict in ("harms", "negligible") or row["verdict"] is None:
        return opening
    sentences = [
        opening,
        f"{sweep.setting(found.leader.augmentation)} did best: allowing for that pick, it gains "
        f"{say.plain_span(row['corrected_low'], row['corrected_high'])} points.",
    ]
    form = "{}" if len(sweep.parameters) == 1 else "({})"
    others = [form.format(sweep.setting(arm.augmentation)) for arm in found.contenders if arm != found.leader]
    if len(others) == len(found.behind):
        sentences.append("No other value is shown to be worse.")
    else:
        sentences.append(f"{listed(others)} could be as good." if others else "Every other value is worse.")
        if found.at_edge:
            sentences.append(
                f"The best value may lie beyond the range of {listed(found.at_edge)} that was tried."
            )
    return " ".join(sentences)


def how_many_sentence(findings: Findings, found: HowMany, *, brief: bool = False) -> str:
    """What is shown comes first, and alone if `brief`. A guess is called one."""
    name, step, reference = f"{found.augmentation}{say.where(findings)}", found.telling_step, found.reference
    verdict, last = findings.summary[reference]["verdict"], found.steps[-1].start.k
    if verdict is None or not step.per_variant.testable():
        return f"For {name} there is no verdict on how many variants are enough."
    most = (
        "fresh variants in every epoch"
        if reference.regime == "mrr"
        else f"the most variants tried ({reference.k:,})"
    )
    if verdict == "harms" and not any(
        findings.summary[each.end]["verdict"] == "helps" for each in found.steps
    ):
        return f"For {name}, make no variants: it harms with {most}, and no smaller number is shown to help."
    within = f"within {say.points(findings.outline.margin)} of {most}"
    if found.enough:
        sentences = [f"For {name}, {_variants(found.enough)} enough to come {within}."]
    elif found.too_few == last:
        sentences = [f"For {name}, {_variants(last)} too few to match {most}."]
    else:
        sentences = [f"For {name}, these runs cannot say how few variants come {within}."]
    if found.too_few and found.too_few != last:
        sentences.append(f"{_variants(found.too_few)} too few.")
    if brief:
        return " ".join(sentences)
    if found.best_guess and found.best_guess != found.enough:
        shortfall = findings.comparisons.shortfalls[ArmKey(found.augmentation, "lrr", found.best_guess)]
        worst = say.number(shortfall.interval(2 * findings.levels.contrasts)[1], 1)
        sentences.append(f"{found.best_guess:,} may do, but that is not shown: it could cost {worst} points.")
    if verdict != "helps":
        sentences.append(f"The augmentation is not shown to help with {most}.")
    return " ".join([*sentences, _step_sentence(step)])


def _variants(count: int) -> str:
    return f"{counted(count, 'variant')} a sample {'is' if count == 1 else 'are'}"


def _step_sentence(step: KStep) -> str:
    digits = 2 if step.per_variant.half_width() >= 0.05 else 3
    each = "the next variant" if step.end.k == step.start.k + 1 else "the average further variant"
    return (
        f"From {step.start.k:,} to {step.end.k:,}, {each} adds {say.stated(step.per_variant, digits=digits)}."
    )
