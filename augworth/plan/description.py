"""What a results folder says about itself, so that tables and the report need nothing outside it."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import StringConstraints

from augworth.analyse.study import StudyOutline
from augworth.config.schema import STUDY_NAME
from augworth.errors import DamagedError
from augworth.store.files import check_version, write_text
from augworth.store.identity import digest
from augworth.store.records import Frozen

FORMAT_VERSION = 1
DESCRIPTION_FILE, CONTENTS_FILE, _STAMP_FILE = "study.json", "report.json", ".tables.json"

StudyName = Annotated[str, StringConstraints(pattern=f"^{STUDY_NAME}$")]


class StudyDescription(Frozen):
    """A study's `study.json`. Its paths are relative to the results folder, so that the folder can move."""

    format_version: int = FORMAT_VERSION
    outline: dict[str, Any]
    stores: list[str]
    """The base stores and pools that its runs train from."""

    @classmethod
    def of(cls, outline: StudyOutline, stores: Iterable[Path], results: Path) -> "StudyDescription":
        prefix = str(results / "_").removesuffix("_")

        def relative(path: str | Path) -> str:
            return str(path).removeprefix(prefix).replace("\\", "/")

        moved = _with_paths(outline.model_dump(mode="json"), relative)
        return cls(outline=moved, stores=sorted(set(map(relative, stores))))

    def located(self, results: Path, name: str) -> StudyOutline:
        """The outline, for the study's folder in `results`."""
        moved = _with_paths(self.outline, lambda path: str(results / path))
        return StudyOutline.model_validate(moved | {"folder": study_folder(results, name)})

    @functools.cached_property
    def stamp(self) -> str:
        """Changes with the study, and with the code that makes tables of it."""
        return digest([self.outline, analysis_code()])


class ReportContents(Frozen):
    """The results folder's `report.json`: which studies the report is about."""

    format_version: int = FORMAT_VERSION
    run: list[str] = []
    """The config's `run`. While that stays, studies that a call named beside it stay in the report."""
    studies: list[StudyName] = []
    outdated: list[StudyName] = []
    """Studies that no call has asked for since their config or data changed."""
    skipped: dict[str, str] = {}


class TablesStamp(Frozen):
    """Written last in a study's folder: what its tables were made from, and which files they are."""

    stamp: str
    finished: bool
    """Whether every run had its record."""
    files: list[str]


def study_folder(results: Path, name: str) -> Path:
    return results / "studies" / name


def read_description(folder: Path) -> StudyDescription | None:
    return _read(folder / DESCRIPTION_FILE, StudyDescription)


def read_contents(results: Path) -> ReportContents | None:
    return _read(results / CONTENTS_FILE, ReportContents)


def read_stamp(folder: Path) -> TablesStamp | None:
    """None unless all the files that it covers are there."""
    try:
        stamp = TablesStamp.model_validate_json((folder / _STAMP_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return stamp if all((folder / name).exists() for name in stamp.files) else None


def write_stamp(folder: Path, stamp: TablesStamp | None) -> None:
    if stamp is None:
        (folder / _STAMP_FILE).unlink(missing_ok=True)
    else:
        write_text(folder / _STAMP_FILE, stamp.model_dump_json())


@functools.cache
def analysis_code() -> str:
    """A hash of the code that turns records into tables."""
    package = Path(__file__).parents[1]
    found = [package / "text.py", *package.glob("analyse/**/*.*"), *package.glob("report/**/*.*")]
    files = sorted(path for path in found if "__pycache__" not in path.parts)
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


Stored = TypeVar("Stored", bound=Frozen)


def _read(path: Path, kind: type[Stored]) -> Stored | None:
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format_version"], FORMAT_VERSION)
        return kind.model_validate(content)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise DamagedError(f"{path} is damaged. Delete it, and the next call writes it again.") from None


def _with_paths(outline: dict[str, Any], move: Callable[[str], str]) -> dict[str, Any]:
    runs = [run | {key: move(run[key]) for key in ("path", "held_out")} for run in outline["runs"]]
    probes = [probe | {"path": move(probe["path"])} for probe in outline["probes"]]
    return outline | {"runs": runs, "probes": probes, "folder": move(outline["folder"])}
