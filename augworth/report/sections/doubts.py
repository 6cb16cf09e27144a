"""What casts doubt on a study's answer, each in a clause. The study's section has them at length."""

from collections import Counter
from collections.abc import Iterator, Sequence

from augworth.analyse.findings import Findings
from augworth.analyse.intervals import LEVEL
from augworth.analyse.load import BASELINE, ArmKey
from augworth.report import wording as say
from augworth.report.sections.classes import changed_classes
from augworth.report.sections.headlines import FEW_UNITS
from augworth.text import counted, listed

# In percent: a baseline above the first has little left to gain, and one that fits less of its training data
# than the second is not yet held back by overfitting, which is what augmentation mends.
CEILING, UNDERFIT = 98, 75


def run_states(study: list[Findings]) -> Counter[str]:
    return Counter(
        row["status"] for each in study for row in each.experiment.rows + each.experiment.curve_rows
    )


def doubts(study: list[Findings], advised: Sequence[tuple[Findings, ArmKey]]) -> list[str]:
    """The gravest first. `advised` holds the arms that the answer says to use."""
    found = [*_about_runs(study)]
    found += [clause for findings, arm in advised for clause in _about_advice(findings, arm)]
    for about in (_about_baseline, _about_data):
        found += _merged(study, [list(about(each)) for each in study])
    return list(dict.fromkeys([*found, *_about_design(study)]))


def _merged(study: list[Findings], clauses: list[list[str]]) -> Iterator[str]:
    """Each clause once, with the settings that it holds for unless that is all of them."""
    for clause in dict.fromkeys(clause for each in clauses for clause in each):
        labels = [say.brief(each.label) for each, own in zip(study, clauses, strict=True) if clause in own]
        yield clause if len(labels) == len(study) else f"on {listed(labels, 3)}, {clause}"


def _about_runs(study: list[Findings]) -> Iterator[str]:
    states = run_states(study)
    if states["missing"]:
        yield f"the study lacks {states['missing']:,} of its {counted(states.total(), 'run')}, so this may change"
    if states["diverged"]:
        yield f"{counted(states['diverged'], 'run')} diverged and scored as guessing"
    if any(len({run.device for run in each.experiment.provenance}) > 1 for each in study):
        yield "the runs did not all use one device"


def _about_advice(findings: Findings, arm: ArmKey) -> Iterator[str]:
    name = f"{say.brief(arm.augmentation)}{say.brief(say.where(findings))}"
    if harmed := changed_classes(findings, arm, -1):
        yield f"{name} harms {listed(harmed, 3)}"
    on_test = findings.comparisons.test_gains[arm]
    if findings.experiment.split == "val" and on_test.sign(LEVEL) <= 0:
        yield f"the test split does not confirm the gain of {name}"
    if arm.regime == "lrr" and findings.outline.lrr_originals == "append":
        yield "the stored variants also lengthened training, which may explain the gain"


def _about_baseline(findings: Findings) -> Iterator[str]:
    if findings.comparisons.at_chance:
        if findings.label:
            yield "the model is at chance without augmentation"
    elif say.baseline_score(findings) >= CEILING:
        yield f"the model scores over {CEILING}% without augmentation, which leaves little to gain"
    elif findings.summary[BASELINE]["train_acc"] < UNDERFIT:
        yield f"the model fits under {UNDERFIT}% of its training data, so longer training may change this"


def _about_data(findings: Findings) -> Iterator[str]:
    experiment, held_out = findings.experiment, findings.experiment.held_out
    if not experiment.facts:
        return
    if 1 < (units := findings.summary[BASELINE]["n_units"]) < FEW_UNITS:
        yield f"only {say.units(findings, units)} were scored"
    if copies := held_out.copies(experiment.split)[0]:
        fate = "scored all the same" if held_out.official else "not scored"
        yield f"training holds copies of {counted(copies, 'held-out sample')} ({fate})"
    for files in findings.outline.variant_files:
        if files.dataset == experiment.dataset:
            yield from (f"for {say.brief(files.augmentation)}, {doubt}" for doubt in files.doubts)
    if skipped := experiment.facts[0].skipped:
        yield f"{counted(len(skipped), 'unreadable file')} had to be left out"


def _about_design(study: list[Findings]) -> Iterator[str]:
    outline = study[0].outline
    # Appended variants are all shown, whatever the probability.
    by_coin = (arm.regime == "mrr" or outline.lrr_originals == "mix" for arm in study[0].experiment.arms)
    if outline.augment_prob < 1 and any(by_coin):
        yield f"this was measured with each sample augmented {100 * outline.augment_prob:g}% of the time, not always"
    if outline.base_augmentation:
        yield f"every run, “no augmentation” too, also used {say.brief(outline.base_augmentation)}"
