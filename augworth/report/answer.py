"""A study's answer in plain words. It is stored with the tables, so reading it needs no analysis."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from augworth.store.choice import SCRIPT_FILE
from augworth.store.records import Frozen

ANSWER_FILE = "answer.json"
MOST_DOUBTS = 5

Label = Literal[
    "Also helps",
    "Avoid",
    "No real effect",
    "Cannot tell yet",
    "How strong",
    "How many",
    "Stored variants",
    "How sure",
]


class Answer(Frozen):
    """What to use, what to avoid, how sure that is, and what casts doubt on it."""

    headline: str
    advises: bool = False
    """Whether the headline names something to use."""
    reason: str = ""
    """The figures behind the headline."""
    points: dict[Label, str] = {}
    doubts: Sequence[str] = ()
    """Each is a clause, the gravest first."""

    @property
    def further_doubts(self) -> Sequence[str]:
        """Those for which the first screen has no room."""
        return self.doubts[MOST_DOUBTS:]

    @property
    def caution(self) -> str:
        rest = [f"and {len(self.further_doubts)} more, which the report lists"] if self.further_doubts else []
        return f"{'; '.join([*self.doubts[:MOST_DOUBTS], *rest])}."

    def lines(self) -> list[str]:
        found = [
            f"{self.headline} {self.reason}",
            *(f"{label}: {text}" for label, text in self.points.items()),
        ]
        if self.doubts:
            found.append(f"Take care: {self.caution}")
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
