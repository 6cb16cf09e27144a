"""A study's section of the report: what was run, what is amiss, and its parts in order."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import yaml

from augworth.analyse.findings import Findings
from augworth.analyse.load import BASELINE, ArmKey, Row
from augworth.analyse.study import StudyOutline
from augworth.report import wording as say
from augworth.report.document import Part, Section, Table
from augworth.report.examples import Photographer
from augworth.report.sections import measures, questions
from augworth.report.sections.amounts import how_many_part, sweeps_part
from augworth.report.sections.choosing import search_part
from augworth.report.sections.classes import class_sentences, classes_part
from augworth.report.sections.doubts import run_states
from augworth.report.sections.headlines import headlines
from augworth.report.sections.ranking import ranking_part
from augworth.report.sections.samples import samples_part
from augworth.text import counted, duration, listed

TERMS = [
    "A variant is one augmented copy of a sample. An augmentation brings a bias, which is how variants differ "
    "from the data, and randomness. A study can pull the two apart.",
    "MRR, maximal randomness, is ordinary augmentation: a fresh variant every time.",
    "LRR, limited randomness, keeps each sample to k stored variants.",
    "An arm is one augmentation under MRR or at one k. The baseline has no augmentation.",
    "A gain is an arm's score less that of the baseline with the same seed, in percentage points. n counts seeds.",
    "AW, augmentation worth, is a gain divided by k, or a loss multiplied by k.",
    "AIR is the share of samples whose prediction changes under a fresh variant.",
    "A “likely” range is an interval that allows for how many augmentations were tried. It gives the verdict, "
    "and is wider than the 95% interval of the tables.",
]


def build_parts(
    study: list[Findings],
    pictures: questions.Pictures,
    arms: list[Table],
    published: list[Table],
    photographer: Photographer | None,
) -> list[Part]:
    """What a practitioner asks next comes first, and then the paper's measures."""
    parts = [
        search_part(study[0].outline.search),
        sweeps_part(study, pictures),
        how_many_part(study, pictures),
        classes_part(study, pictures),
        samples_part(study, photographer),
        Part(title="What do the variants look like?", blocks=[*pictures["variants"]]),
        Part(title="Terms: k, LRR, MRR, AW, AIR", points=TERMS),
        ranking_part(study),
        Part(title="The published experiment", blocks=[*published]),
    ]
    if run_states(study)["finished"]:
        parts += [
            questions.randomness_part(study, pictures),
            questions.separation_part(study),
            questions.alignment_part(study, pictures),
            measures.linearity_part(study, pictures),
            measures.real_samples_part(study, pictures),
            measures.affinity_part(study, pictures),
        ]
    parts.append(Part(title="Every arm", blocks=[*arms]))
    return [part for part in parts if part.blocks or part.points]


def build_overview(study: list[Findings]) -> Section:
    """The study's section without its parts, which wait for the figures."""
    outline, states = study[0].outline, run_states(study)
    probes = Counter(row["status"] for each in study for row in each.experiment.probe_rows)
    progress = [f"{states['finished']:,} of {counted(states.total(), 'run')} finished"]
    progress += [f"{states[state]:,} {state}" for state in ("diverged", "missing") if states[state]]

    return Section(
        name=outline.name,
        description=outline.description,
        progress=", ".join(progress),
        complete=not (states["missing"] or probes["missing"]),
        headlines=[line for each in study for line in headlines(each)],
        design=_design(study),
        warnings=[*_run_warnings(study, states, probes), *_data_warnings(study), *_file_warnings(outline)],
        classes=class_sentences(study),
        script=outline.search.script if outline.search else None,
        provenance=_provenance(study),
        config=yaml.safe_dump(
            outline.model_dump(mode="json", include={"config"})["config"],
            allow_unicode=True,
            sort_keys=False,
            default_flow_style=None,
        ),
    )


def _terms(findings: Findings) -> str:
    """For how long, how often and on how much an experiment trains."""
    experiment = findings.experiment
    seeds = counted(len(experiment.held_out.fold_of), "seed")
    if findings.outline.max_seeds:
        seeds = f"up to {seeds}"
    terms = f"for {counted(experiment.epochs, 'epoch')} and {seeds}"
    used = next((row["train_samples"] for row in experiment.rows if "train_samples" in row), None)
    if not used:
        return terms
    if any(row["fold"] is not None for row in experiment.rows):
        total, held_out = sum(experiment.facts[0].sizes.values()), experiment.held_out.samples("test")
        folds = counted(experiment.held_out.folds, "fold")
        return f"{terms}, with about {used:,} samples a run, and {held_out:,} of all {total:,} held out in {folds}"
    sizes = experiment.facts[0].sizes | {"train": used}
    return f"{terms}, with {listed(f'{size:,} {split}' for split, size in sizes.items())} samples"


def _design(study: list[Findings]) -> str:
    outline = study[0].outline
    datasets: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in study:
        datasets[each.experiment.model, _terms(each)].append(each.experiment.dataset)
    sentences = [
        f"The model {model} trains on {listed(names)} {terms}." for (model, terms), names in datasets.items()
    ]
    shown = f"an epoch shows a sample as its variant with probability {outline.augment_prob:g}."
    if outline.lrr_originals == "append":
        sentences.append(f"Under LRR an epoch shows every original and its variant; under MRR {shown}")
    else:
        sentences.append(f"In every augmented arm, {shown}")
    if outline.base_augmentation:
        sentences.append(f"Every arm, the baseline too, also gets {outline.base_augmentation}, drawn afresh.")
    uneven = {each.experiment.dataset for each in study if each.experiment.metric == "balanced_accuracy"}
    if uneven and outline.metric == "auto":
        sentences.append(
            f"The classes of {listed(sorted(uneven))} are far from balanced, so gains there are in balanced accuracy."
        )
    if outline.max_seeds:
        sentences.append(
            "Each augmentation got seeds until it was settled or could not be. The intervals allow for that."
        )
    return " ".join(sentences)


def _run_name(findings: Findings, row: Row) -> str:
    arm = ArmKey.of(row)
    if arm != BASELINE:
        return f"{arm.augmentation} {say.under(arm)}{say.where(findings)}"
    name = f"the baseline{say.where(findings)}"
    return name if row["fraction"] == 1 else f"{name} with {row['fraction']:g} of the data"


def _run_warnings(study: list[Findings], states: Counter[str], probes: Counter[str]) -> Iterator[str]:
    lacking = [
        f"{counts['missing']:,} of {counted(counts.total(), noun)}"
        for counts, noun in ((states, "run"), (probes, "baseline probe"))
        if counts["missing"]
    ]
    if lacking:
        yield (
            f"This study is unfinished: it lacks {listed(lacking)}. "
            "Its figures and verdicts rest on the finished ones, and may change."
        )
    if states["diverged"]:
        arms = Counter(
            _run_name(each, row)
            for each in study
            for row in each.experiment.rows + each.experiment.curve_rows
            if row["status"] == "diverged"
        )
        yield (
            f"{counted(states['diverged'], 'run')} diverged: "
            f"{listed(f'{count} of {name}' for name, count in arms.items())}. "
            "Such a run is scored as always saying the commonest training class."
        )
    for each in study:
        for fact in ("device", "renderer"):
            found = {row[fact] for row in each.experiment.rows if row.get(fact)}
            if len(found) > 1:
                yield say.opening(each, f"the runs did not all use one {fact}: {listed(sorted(found))}.")


def _data_warnings(study: list[Findings]) -> Iterator[str]:
    by_dataset = {each.experiment.dataset: each.experiment for each in study if each.experiment.facts}
    for dataset, experiment in by_dataset.items():
        for split in ("val", "test"):
            copies, total = experiment.held_out.copies(split)
            if not copies:
                continue
            found = (
                f"In {dataset}, an earlier split holds a copy of {copies:,} of the {total:,} {split} samples."
            )
            if experiment.held_out.official:
                yield f"{found} A published benchmark keeps its official split, so they are scored."
            else:
                yield f"{found} Scores, gains and verdicts are taken without them."
        skipped = experiment.facts[0].skipped
        if skipped:
            # A bundle keeps the count, and blanks the names.
            names = f": {listed(skipped, 4)}" if all(skipped) else ""
            yield f"In {dataset}, {counted(len(skipped), 'unreadable file')} had to be left out{names}."


def _file_warnings(outline: StudyOutline) -> Iterator[str]:
    for files in outline.variant_files:
        # A bundle keeps the doubts, and drops the remarks, which name files.
        for remark in files.remarks or (f"{doubt}." for doubt in files.doubts):
            yield f"{files.augmentation} on {files.dataset}: {remark}"


def _provenance(study: list[Findings]) -> list[tuple[str, str]]:
    runs = [provenance for each in study for provenance in each.experiment.provenance]
    if not runs:
        return []
    facts = {"device": "Device", "renderer": "Renderer", "precision": "Precision", "threads": "Threads"}
    facts["side_by_side"] = "Runs side by side"
    lines = [
        (title, ", ".join(map(str, sorted({getattr(run, name) for run in runs} - {None}))) or say.ABSENT)
        for name, title in facts.items()
    ]
    versions = sorted({pair for run in runs for pair in run.versions.items()})
    return [
        *lines,
        ("Training time", duration(sum(run.seconds for run in runs))),
        ("Last run finished", max(run.finished for run in runs)),
        ("Versions", ", ".join(f"{name} {version}" for name, version in versions)),
    ]
