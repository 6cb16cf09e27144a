"""Keeping a results folder's tables and report in step with its descriptions. It needs no config and no data."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from augworth.errors import AugworthError, DamagedError
from augworth.plan.description import (
    CONTENTS_FILE,
    DESCRIPTION_FILE,
    ReportContents,
    StudyDescription,
    TablesStamp,
    read_contents,
    read_description,
    read_stamp,
    study_folder,
    write_stamp,
)
from augworth.report.answer import ANSWER_FILE
from augworth.report.document import SECTION_FILE
from augworth.store.choice import CHOICE_FILE, SCRIPT_FILE
from augworth.store.files import atomic_write, write_text

_MAIN_FILES = ("runs.csv", "summary.csv", "summary.md", "summary.tex", SECTION_FILE, ANSWER_FILE)
_FAILURE_FILE, _SPARE_FOLDER = "failure.txt", ".spare"
_OUTDATED = "Its config or data has changed since it ran. Name it as a target to bring it up to date."


def study_lock(results: Path, name: str) -> FileLock:
    """Held by the call that works on a study. The system frees it however that call ends."""
    return FileLock(results / "jobs" / f"{name}.lock", thread_local=False)


def describe(results: Path, descriptions: Mapping[str, StudyDescription], contents: ReportContents) -> None:
    """Say what these studies now are. Their earlier tables go first, so that nothing stale looks current."""
    for name, description in descriptions.items():
        folder = study_folder(results, name)
        _remove_tables(folder)
        write_text(folder / DESCRIPTION_FILE, description.model_dump_json(), durable=True)
    for name in contents.outdated:
        # Another call may be at work on it, with a config of its own.
        with suppress(Timeout), study_lock(results, name).acquire(blocking=False):
            if (study_folder(results, name) / DESCRIPTION_FILE).exists():
                _remove_tables(study_folder(results, name))
    write_text(results / CONTENTS_FILE, contents.model_dump_json(), durable=True)
    _refresh_report(results)


def make_tables(results: Path, name: str) -> None:
    """A study's tables and figures, from the records that there are now, and the report with them."""
    _aggregate(results, name, from_stores=True)
    _refresh_report(results)


def make_table(results: Path, name: str, table: str) -> None:
    """Put back one of the tables that only some studies have. Snakemake deletes it before a rule can depend on it."""
    folder = study_folder(results, name)
    spare = folder / _SPARE_FOLDER / f"{table}.csv"
    if not spare.exists():
        names = ["runs", "summary", *sorted(path.stem for path in spare.parent.glob("*.csv"))]
        raise AugworthError(f"The study {name} has no {table}.csv. Its tables are {', '.join(names)}.")
    with atomic_write(folder / spare.name) as file:
        file.write(spare.read_bytes())


def make_report(results: Path) -> None:
    from augworth.report.page import write_report

    # Jobs that end together must not each write what they saw before the other ended.
    with FileLock(results / "jobs" / "report.html.lock"):
        contents = read_contents(results) or ReportContents()
        ready = [name for name in contents.studies if _has_tables(study_folder(results, name))]
        unfinished = {name: _why_unfinished(results, name) for name in contents.studies if name not in ready}
        unfinished |= dict.fromkeys(contents.outdated, _OUTDATED)
        folders = [study_folder(results, name) for name in ready]
        write_report(results / "report.html", folders, contents.skipped, unfinished)


def rebuild(results: Path, names: list[str]) -> None:
    """The tables and the report of the named studies, or else of those that the report has."""
    contents = described_contents(results, names)
    write_text(results / CONTENTS_FILE, contents.model_dump_json())
    for name in contents.studies:
        # The folder may be a stranger's, so the code that its records name is never run.
        _aggregate(results, name, from_stores=False)
    make_report(results)


def note_failure(results: Path, name: str, cause: str) -> None:
    """The report then gives the cause at the top of the study, until it has tables again."""
    write_text(study_folder(results, name) / _FAILURE_FILE, cause)
    _refresh_report(results)


def described(results: Path, name: str) -> StudyDescription:
    description = read_description(study_folder(results, name))
    if description is None:
        raise AugworthError(
            f"{results} does not describe a study {name}. Where the data is, call the workflow for it once: "
            "that adds the description, and trains nothing again."
        )
    return description


def described_contents(results: Path, names: Iterable[str]) -> ReportContents:
    """The named studies, or else those of the folder's report."""
    if names := list(names):
        for name in names:
            described(results, name)
        return ReportContents(studies=names)
    contents = read_contents(results)
    if contents is None:
        raise AugworthError(
            f"{results} has no {CONTENTS_FILE}. If it is a results folder, call the workflow once where the data "
            "is: that adds the descriptions, and trains nothing again."
        )
    return contents


def _aggregate(results: Path, name: str, *, from_stores: bool) -> None:
    """Without `from_stores`, the report shows only the samples whose pictures the study's folder keeps."""
    from augworth.jobs.tables.pictures import StorePhotographer
    from augworth.report.build import aggregate_study

    description = described(results, name)
    outline = description.located(results, name)
    folder = outline.folder
    write_stamp(folder, None)
    finished = all(record.path.exists() for record in (*outline.runs, *outline.probes))
    stores = [results / store for store in description.stores]
    ties = {
        (each.dataset, each.augmentation): results / "cache" / each.ties for each in outline.variant_files
    }
    aggregate_study(outline, StorePhotographer(stores, ties) if from_stores else None)
    files = [path for path in (*_table_files(folder), *folder.glob("figures/[!.]*")) if path.exists()]
    files += _keep_spares(
        [path for path in files if path.suffix == ".csv" and path.name not in _MAIN_FILES], folder
    )
    names = sorted(path.relative_to(folder).as_posix() for path in files)
    write_stamp(folder, TablesStamp(stamp=description.stamp, finished=finished, files=names))
    (folder / _FAILURE_FILE).unlink(missing_ok=True)


def _keep_spares(tables: list[Path], folder: Path) -> list[Path]:
    shutil.rmtree(spares := folder / _SPARE_FOLDER, ignore_errors=True)
    spares.mkdir()
    return [shutil.copyfile(table, spares / table.name) for table in tables]


def _refresh_report(results: Path) -> None:
    # A study's figures can vanish while they are read. The job that removed them writes the report after.
    with suppress(DamagedError):
        make_report(results)


def _has_tables(folder: Path) -> bool:
    stamp = read_stamp(folder)
    return stamp is not None and set(_MAIN_FILES) <= set(stamp.files)


def _why_unfinished(results: Path, name: str) -> str:
    folder = study_folder(results, name)
    failure = folder / _FAILURE_FILE
    state = "It is still running, or was interrupted."
    if failure.exists():
        state = f"It has failed: {failure.read_text('utf-8')}"
    description = read_description(folder)
    if description is None:
        return state
    outline = description.located(results, name)
    done = sum(run.path.exists() for run in outline.runs)
    return (
        f"{state}\nWhen this was written, {done:,} of {len(outline.runs):,} runs were done. The same command "
        "goes on from there, and `augworth report` makes tables of the runs so far."
    )


def _table_files(folder: Path) -> list[Path]:
    """Only augworth's own: users' rules may write into the same folder."""
    from augworth.report.tables import OPTIONAL_TABLES

    names = (*_MAIN_FILES, CHOICE_FILE, SCRIPT_FILE, *(f"{table}.csv" for table in OPTIONAL_TABLES))
    return [folder / name for name in names]


def _remove_tables(folder: Path) -> None:
    write_stamp(folder, None)
    (folder / _FAILURE_FILE).unlink(missing_ok=True)
    # A new study has no tables, and so is spared the import of pandas.
    if any(path.name != DESCRIPTION_FILE for path in folder.glob("*")):
        for path in _table_files(folder):
            path.unlink(missing_ok=True)
        for name in ("figures", _SPARE_FOLDER):
            shutil.rmtree(folder / name, ignore_errors=True)
