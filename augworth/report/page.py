"""One page, with nothing outside it, from the sections that aggregation left in each study's folder."""

import base64
from importlib.resources import files
from pathlib import Path

import jinja2

from augworth.errors import DamagedError
from augworth.report.document import SECTION_FILE, Picture, Section
from augworth.store.files import write_text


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
    studies = [_read_study(folder) for folder in folders]
    template = environment.from_string(page)
    write_text(
        path, template.render(studies=studies, skipped=skipped, unfinished=unfinished or {}, style=style)
    )


def _read_study(folder: Path) -> tuple[Section, dict[str, str]]:
    try:
        section = Section.model_validate_json((folder / SECTION_FILE).read_bytes())
        names = [block.name for part in section.parts for block in part.blocks if isinstance(block, Picture)]
        images = {name: (folder / "figures" / f"{name}.png").read_bytes() for name in names}
    except (FileNotFoundError, ValueError):
        raise DamagedError(
            f"{folder} lacks some of its tables or figures. Delete that folder, and they are made again from "
            "the run records."
        ) from None
    return section, {name: base64.b64encode(image).decode() for name, image in images.items()}
