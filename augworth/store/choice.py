"""What a search found, and the `choice.json` that adds the confirmed gain to it."""

from pathlib import Path
from typing import Any

from augworth.store.files import check_version
from augworth.store.records import Frozen

FORMAT_VERSION = 1
CHOICE_FILE, SCRIPT_FILE = "choice.json", "choice.py"


class OpFinding(Frozen):
    """What the search's runs say about one op. They guided the pick, so they vouch for nothing."""

    op: str
    effect: float
    """In points of the metric, of adding it at its usual strength."""
    spread: float
    """The standard deviation of that estimate."""
    destroys_label: bool


class SearchResult(Frozen):
    """The end of a search, before any confirmation run."""

    ops: list[dict[str, Any]]
    """The pick, as a config writes it. Empty if no augmentation won."""
    confirmed: str
    """The study's augmentation that the confirmation runs test: the pick, or else the best of those that lost."""
    runs: int
    findings: list[OpFinding]
    script: str
    """The text of `choice.py`."""


class Choice(Frozen):
    """The augmentation to use, and its gain over none on samples and seeds that the search never saw."""

    format_version: int = FORMAT_VERSION
    ops: list[dict[str, Any]]
    gain: float | None
    gain_low: float | None
    gain_high: float | None
    """In points of `metric`. All are 0 where `ops` is empty, and None where the runs give no figure."""
    verdict: str
    metric: str
    runs: int
    """Of the search and the confirmation together."""
    avoid: list[str]
    """The ops that destroy this data's labels."""


def read_choice(folder: Path) -> Choice | None:
    """The choice in a study's folder, if it has one."""
    path = folder / CHOICE_FILE
    if not path.exists():
        return None
    choice = Choice.model_validate_json(path.read_bytes())
    check_version(path, choice.format_version, FORMAT_VERSION)
    return choice
