"""The answer of a study that chooses, and the report's part on its search."""

from collections.abc import Iterator
from typing import Any

from augworth.analyse.findings import Findings
from augworth.draw.ops import op_types, parse_op
from augworth.draw.ops.policies import TORCHVISION_EDITS, Policy
from augworth.report import wording as say
from augworth.report.answer import Answer, Label
from augworth.report.document import Part, Table
from augworth.report.sections.advice import NOTHING_HELPS, answer, effect, primary_outcomes
from augworth.report.sections.doubts import doubts
from augworth.report.sections.headlines import needs
from augworth.store.choice import SCRIPT_FILE, Choice, SearchResult
from augworth.text import counted, listed

PROPER_NAMES = {"trivial_augment": "TrivialAugment", "rand_augment": "RandAugment", "cutmix": "CutMix"}
MOST_OPS, MOST_EDITS = 6, 3


def op_name(name: str) -> str:
    return PROPER_NAMES.get(name, name.replace("_", " "))


def in_words(ops: list[dict[str, Any]]) -> str:
    """Ops as a config writes them, in a few words. `choice.py` has their parameters."""
    return " + ".join(_op_in_words(name, settings or {}) for op in ops for name, settings in op.items())


def _op_in_words(name: str, settings: dict[str, Any]) -> str:
    if name == "call":
        return say.brief(settings["path"])
    words = f"{settings['direction']} flip" if name == "flip" and "direction" in settings else op_name(name)
    # A bundle strips other ops of their folders, and they would no longer parse.
    if not issubclass(op_types()[name], Policy):
        return words
    op = parse_op({name: settings})
    assert isinstance(op, Policy)
    kept = [op_name(each) for each in op.ops if each != "identity"]
    dropped = [op_name(each) for each in TORCHVISION_EDITS if each != "identity" and each not in op.ops]
    if any(op.strength * each < 1 for each in op.ops.values()):
        words = f"a milder {words}"
    if len(kept) <= MOST_EDITS:
        return f"{words} of {listed(kept)}"
    if len(dropped) > MOST_EDITS:
        return f"{words} with {len(kept)} of its edits"
    return f"{words} without {listed(dropped)}" if dropped else words


def choice_answer(study: list[Findings], search: SearchResult, choice: Choice) -> Answer:
    findings = study[0]
    tested = next(each for each in primary_outcomes(findings) if each.arm.augmentation == search.confirmed)
    verdict = tested.row["verdict"]
    pick = in_words(choice.ops)
    points: dict[Label, str] = {}
    if choice.avoid:
        points["Avoid"] = (
            f"{listed(map(op_name, choice.avoid), MOST_OPS)}, which seemed to destroy the labels in the search."
        )
    if verdict is None:
        usual = answer(study)
        guess = f" The search picked {pick or 'no augmentation'}, which nothing confirms."
        return usual.model_copy(update={"reason": usual.reason + guess, "points": points})

    if not pick:
        headline = {
            "helps": "The search and its confirmation disagree.",
            "inconclusive": "Nothing is shown to beat no augmentation here.",
        }.get(verdict, NOTHING_HELPS)
        reason = f"The search picked no augmentation, and its runner-up was tested. {effect(tested)}"
    else:
        headline = {
            "helps": f"Use {pick}.",
            "inconclusive": f"Best guess, not confirmed: {pick}.",
            "negligible": NOTHING_HELPS,
            "harms": "Use no augmentation: the search's pick did harm.",
        }[verdict]
        reason = effect(tested) if pick in headline else f"The search picked {pick}. {effect(tested)}"
    if verdict == "inconclusive":
        points["Cannot tell yet"] = f"to settle its gain would take {needs(findings, tested.arm)}."
    points["How sure"] = (
        f"picked in {counted(search.runs, 'run')}, then tested with {counted(tested.row['n_paired'], 'new seed')} "
        f"on {say.units(findings, tested.row['n_units'])} that the search never saw."
    )
    return Answer(
        headline=headline,
        advises=bool(pick) and verdict == "helps",
        reason=reason,
        points=points,
        doubts=doubts(study, [tested] if pick and verdict != "harms" else []),
    )


def _finding_rows(search: SearchResult) -> Iterator[list[str]]:
    for each in sorted(search.findings, key=lambda each: -each.effect):
        note = "seems to destroy the labels" if each.destroys_label else ""
        yield [op_name(each.op), note, f"{say.signed(each.effect, 1)} ± {say.number(each.spread, 1)}"]


def search_part(search: SearchResult | None) -> Part:
    title = "What the search saw (unconfirmed)"
    if search is None or not search.findings:
        return Part(title=title)
    lead = (
        f"These estimates come from the {counted(search.runs, 'run')} that made the pick, so they are hints, "
        f"and no verdicts. Only the pick as a whole, which {SCRIPT_FILE} holds, was tested on fresh samples."
    )
    caption = "The effect of adding each op, in points, ± its standard error"
    table = Table(
        caption=caption, header=["op", "", "effect"], rows=list(_finding_rows(search)), text_columns=2
    )
    return Part(title=title, lead=[lead], blocks=[table])
