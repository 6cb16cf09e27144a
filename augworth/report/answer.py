"""A study's answer in plain words. It is stored with the tables, so reading it needs no analysis."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from augworth.store.choice import SCRIPT_FILE
from augworth.store.records import Frozen

ANSWER_FILE = "answer.json"

Label = Literal[
    "Also helps", "Avoid", "No real effect", "Cannot tell yet", "How strong", "Stored variants", "How sure"
]


class Answer(Frozen):
    """What to use, what to avoid, how sure that is, and what casts doubt on it."""

    headline: str
    reason: str = ""
    """The figures behind the headline."""
    points: dict[Label, str] = {}
    doubts: Sequence[str] = ()
    """Each is a clause, the gravest first."""

    def lines(self) -> list[str]:
        found = [
            f"{self.headline} {self.reason}",
            *(f"{label}: {text}" for label, text in self.points.items()),
        ]
        if self.doubts:
            found.append(f"Take care: {'; '.join(self.doubts)}.")
        # A name may hold a line break, or a terminal's control codes.
        return ["".join(filter(str.isprintable, " ".join(line.split()))) for line in found]


def lines(study_folder: Path) -> list[str]:
    """The lines of the report's first screen. There are none while the study has no tables."""
    try:
        found = Answer.model_validate_json((study_folder / ANSWER_FILE).read_bytes()).lines()
    except FileNotFoundError:
        return []
    script = study_folder / SCRIPT_FILE
    return [*found, f"Code: {script}"] if script.exists() else found
