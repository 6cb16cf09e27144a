"""From a study's records to the files in its folder."""

from augworth.aggregate import formats
from augworth.aggregate.study import StudyOutline
from augworth.aggregate.tables import analyse, tables
from augworth.store.files import write_text


def aggregate_study(outline: StudyOutline) -> None:
    for name, frame in tables(analyse(outline)).items():
        write_text(outline.folder / f"{name}.csv", formats.csv_text(frame))
