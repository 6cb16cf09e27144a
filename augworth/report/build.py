"""From a study's records to the files in its folder."""

from augworth.analyse.answers.choice import choice_of
from augworth.analyse.findings import Findings, analyse
from augworth.analyse.study import StudyOutline
from augworth.report import formats
from augworth.report.answer import ANSWER_FILE, Answer
from augworth.report.document import SECTION_FILE
from augworth.report.examples import Photographer
from augworth.report.figures.catalogue import write_figures
from augworth.report.sections.advice import answer
from augworth.report.sections.choosing import choice_answer
from augworth.report.sections.classes import class_sentences
from augworth.report.sections.headlines import how_to_settle
from augworth.report.sections.section import build_overview, build_parts
from augworth.report.summary import arms_tables, published_tables
from augworth.report.tables import OPTIONAL_TABLES, tables
from augworth.store.choice import CHOICE_FILE, SCRIPT_FILE
from augworth.store.files import write_text


def aggregate_study(outline: StudyOutline, photographer: Photographer | None = None) -> None:
    """Write the study's tables, and last its figures and its section of the report."""
    study, folder = analyse(outline), outline.folder
    frames = tables(study)
    for name, frame in frames.items():
        write_text(folder / f"{name}.csv", formats.csv_text(frame))
    for name in OPTIONAL_TABLES.keys() - frames.keys():
        (folder / f"{name}.csv").unlink(missing_ok=True)

    answered = _write_answer(study)
    arms, published = arms_tables(study), published_tables(study)
    overview = build_overview(study)
    paragraphs = [
        *answered.lines(),
        overview.description,
        *overview.warnings,
        *overview.headlines,
        *how_to_settle(study),
        overview.design,
        *class_sentences(study, most=None),
    ]
    write_text(
        folder / "summary.md",
        formats.markdown(outline.name, list(filter(None, paragraphs)), published + arms),
    )
    write_text(folder / "summary.tex", formats.latex(overview.warnings, published + arms))
    pictures = write_figures(study)
    parts = build_parts(study, pictures, arms, published, photographer)
    section = overview.model_copy(update={"parts": parts, "forest": next(iter(pictures["forest"]), None)})
    write_text(folder / SECTION_FILE, section.model_dump_json())


def _write_answer(study: list[Findings]) -> Answer:
    folder, search = study[0].outline.folder, study[0].outline.search
    if search is None:
        answered = answer(study)
    else:
        choice = choice_of(study[0])
        answered = choice_answer(study, search, choice)
        write_text(folder / SCRIPT_FILE, search.script)
        write_text(folder / CHOICE_FILE, choice.model_dump_json(indent=2))
    write_text(folder / ANSWER_FILE, answered.model_dump_json())
    return answered
