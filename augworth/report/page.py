"""One page, with nothing outside it, from the sections that aggregation left in each study's folder."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jinja2

from augworth.errors import DamagedError
from augworth.report.answer import ANSWER_FILE, Answer
from augworth.report.document import SECTION_FILE, Picture, Section
from augworth.store.files import write_text


class _Study(NamedTuple):
    section: Section
    answer: Answer
    images: dict[str, str]
    """Its figures by name, in base 64."""


def write_report(
    path: Path, folders: list[Path], skipped: dict[str, str], unfinished: dict[str, str] | None = None
) -> None:
    """Write the page of the studies in `folders`.

    By a study's name, `skipped` says why it was not run, and `unfinished` why it has no tables.
    """
    page, style = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html.j2", "page.css")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # The first study fills the first screen, so one that has something to advise goes there.
    studies = sorted(map(_read_study, folders), key=lambda study: not study.answer.advises)
    template = environment.from_string(page)
    write_text(
        path, template.render(studies=studies, skipped=skipped, unfinished=unfinished or {}, style=style)
    )


def _read_study(folder: Path) -> _Study:
    try:
        section = Section.model_validate_json((folder / SECTION_FILE).read_bytes())
        answer = Answer.model_validate_json((folder / ANSWER_FILE).read_bytes())
        blocks = [section.forest, *(block for part in section.parts for block in part.blocks)]
        names = [block.name for block in blocks if isinstance(block, Picture)]
        images = {name: (folder / "figures" / f"{name}.png").read_bytes() for name in names}
    except (FileNotFoundError, ValueError):
        raise DamagedError(
            f"{folder} lacks some of its tables or figures. Delete that folder, and they are made again from "
            "the run records."
        ) from None
    return _Study(section, answer, {name: base64.b64encode(image).decode() for name, image in images.items()})
