"""`compare` and `choose`: one study from a Python call, on the pipeline's engine and cache."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from augworth.api import defaults
from augworth.api.request import request
from augworth.api.running import run
from augworth.errors import AugworthError

if TYPE_CHECKING:
    from augworth.api.result import Result


def compare(
    data: Any,
    test: Any = None,
    *,
    augmentations: Any,
    model: Any = None,
    groups: Any = None,
    name: str | None = None,
    cores: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> "Result":
    """Train with each augmentation and with none, and say what each is worth.

    `data` and `test` are each a folder, a torch `Dataset` or an `(x, y)` pair; without `test`, folds are used.
    `augmentations` is a list, or a dict by name, of names, lists of ops, functions and transforms.
    `model` is a name, or a class or function that builds one. Samples with the same value in `groups` stay on
    one side of every split. `settings` are keys of the config, such as `seeds`, `train`, `size` and `results`.
    """
    if not augmentations:
        raise AugworthError("`augmentations` is empty. Name some, or let `augworth.choose` find one.")
    asked = request(data, test, groups, model, augmentations, settings)
    return _result(run(asked, name, cores=cores, progress=progress))


def choose(
    data: Any,
    test: Any = None,
    *,
    model: Any = None,
    runs: int | None = None,
    minutes: float | None = None,
    augmentations: Any = None,
    groups: Any = None,
    name: str | None = None,
    cores: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> "Result":
    """Search for the best augmentation, and measure its gain on samples that the search never saw.

    The budget is `runs` or `minutes`, by default ten minutes. `augmentations` are further candidates.
    The other arguments are those of `compare`.
    """
    arguments = data, test, groups, model, augmentations, settings
    return _result(
        run_choice(*arguments, name=name, cores=cores, progress=progress, runs=runs, minutes=minutes)
    )


def run_choice(
    *arguments: Any,
    name: str | None,
    cores: int | None,
    progress: bool,
    runs: int | None,
    minutes: float | None,
    started: float | None = None,
) -> Path:
    """Gives the study's folder. `arguments` are those of `request`."""
    started = started or time.monotonic()
    if minutes is not None and not minutes > 0:
        raise AugworthError(f"`minutes` should be above 0, not {minutes}.")
    if runs is None and minutes is None:
        minutes = defaults.MINUTES
    asked = request(*arguments)
    budget = " or ".join(
        [*([f"{runs} runs"] if runs else []), *([f"{minutes:g} minutes"] if minutes else [])]
    )
    asked = replace(
        asked,
        study=asked.study | {"choose": {} if runs is None else {"runs": int(runs)}},
        opening=f"{asked.opening}\nBudget: {budget}.",
    )
    return run(asked, name, cores=cores, progress=progress, minutes=minutes, started=started)


def _result(folder: Path) -> "Result":
    # The command line is spared the import of pandas.
    from augworth.api.result import Result

    result = Result(folder)
    # Now, while the study's folder is sure to hold these tables.
    result.write_report()
    return result
