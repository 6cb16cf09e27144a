"""`augworth choose`: from data alone to an augmentation."""

import re
from typing import Any

import yaml

from augworth.api.calls import run_choice
from augworth.errors import AugworthError
from augworth.report import answer


def run_choose(
    data: str,
    test: str | None,
    model: str | None,
    options: dict[str, Any],
    assignments: list[str],
    **how: Any,
) -> None:
    """`options` and `assignments` are keys of the config, and `how` further arguments of `run_choice`."""
    settings = parse_settings(assignments) | {
        key: value for key, value in options.items() if value is not None
    }
    candidates = settings.pop("augmentations", None)
    folder = run_choice(data, test, None, model, candidates, settings, progress=True, **how)
    print(*answer.lines(folder), f"Report: {folder.parents[1] / 'report.html'}", sep="\n")


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    """From `key=value` or `key: value`, with the value in YAML. `train.lr=0.01` sets a key within another."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        found = re.fullmatch(r"\s*([\w.]+)\s*[=:](.*)", assignment, re.DOTALL)
        try:
            value = yaml.safe_load(found[2]) if found else None
        except yaml.YAMLError:
            value = None
        if not found or value is None:
            raise AugworthError(
                f"--set {assignment}: write it as KEY=VALUE, such as fit=pad or train.lr=0.01."
            )
        *sections, key = found[1].split(".")
        place = settings
        for section in sections:
            place = place.setdefault(section, {})
            if not isinstance(place, dict):
                raise AugworthError(
                    f"--set {assignment}: `{section}` is already set to {place}. Give one of the two."
                )
        place[key] = value
    return settings
