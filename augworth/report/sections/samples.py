"""The report's part on the held-out samples that augmentations fix or break."""

from collections.abc import Iterator

from augworth.analyse.findings import Findings
from augworth.analyse.load import ArmKey
from augworth.report import wording as say
from augworth.report.document import Gallery, Part, Portrait
from augworth.report.examples import Changes, Example, Photographer, SamplePictures, changes, pictures_of
from augworth.report.sections.headlines import most_telling
from augworth.text import counted

# So many augmentations of a study have their samples shown, shared among its settings.
MOST_SHOWN = 6


def samples_part(study: list[Findings], photographer: Photographer | None) -> Part:
    drawable = [each for each in study if each.experiment.facts and each.experiment.facts[0].kind != "points"]
    found = [
        (each, arm, verb, changes(each.experiment, arm, fixed=verb == "fixes"))
        for each in drawable[:MOST_SHOWN]
        for arm in most_telling(each)[: max(MOST_SHOWN // len(drawable), 1)]
        for verb in ("fixes", "breaks")
    ]
    examples = [example for *_, changed in found for example in changed.examples]
    pictures = pictures_of(examples, study[0].outline.folder, photographer)
    return Part(
        title="Which samples are fixed or broken?",
        lead=list(_lead(examples, pictures)),
        blocks=[_gallery(*each, pictures) for each in found] if examples else [],
    )


def _lead(examples: list[Example], pictures: dict[str, SamplePictures]) -> Iterator[str]:
    yield (
        "A held-out sample counts as fixed if more runs get it right with the augmentation than without, and "
        "as broken if fewer do. Many change by luck alone, so these illustrate a verdict and prove none. "
        "Shown are those that changed most, each to the left of a few of its variants."
    )
    if len(pictures) < len(examples):
        yield "Pictures are missing where the tables were made without the prepared data, as from a bundle."
    if any(each.is_alone for each in pictures.values()):
        yield "A sample stands alone where it has no variant of its own, or making one may be costly."


def _gallery(
    findings: Findings, arm: ArmKey, verb: str, changed: Changes, pictures: dict[str, SamplePictures]
) -> Gallery:
    classes, portraits = findings.experiment.facts[0].classes, []
    for each in changed.examples:
        shown = pictures.get(each.key) or SamplePictures(
            source=f"{each.split} sample {each.row:,}", images=[]
        )
        mistake = f"{'was' if verb == 'fixes' else 'now'} taken for {classes[each.mistaken_for]}"
        portraits.append(
            Portrait(
                title=f"{classes[each.label]}, {mistake}",
                detail=f"Right in {each.right_without} → {each.right_with} of {counted(each.runs, 'run')}.",
                source=shown.source,
                images=shown.images,
            )
        )
    scored = counted(findings.experiment.held_out.samples(findings.experiment.split), "sample")
    caption = f"{arm.augmentation}{say.where(findings)} {verb} {changed.total:,} of {scored}"
    return Gallery(caption=caption, portraits=portraits)
