"""A finished study, as Python sees it."""

import base64
import html
import io
import os
import sys
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd

from augworth.errors import AugworthError
from augworth.plan.description import read_stamp
from augworth.report import answer
from augworth.report.formats import FORMULA_START
from augworth.report.page import write_report
from augworth.settings import unknown
from augworth.store.choice import SCRIPT_FILE, Choice, read_choice
from augworth.store.identity import digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAME_COLUMNS = ("study", "dataset", "model", "augmentation")
_SHOWN_ROWS, _DOTS_PER_INCH = 20, 200
_PIXELS_PER_INCH = 120


class Result:
    """A study's tables, its answer and, if it chose, its choice. It shows itself in a notebook."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.summary = _read_table(folder / "summary.csv")
        """A row for each arm, with its gain, interval and verdict."""
        self.runs = _read_table(folder / "runs.csv")
        """A row for each run."""
        self.lines = answer.lines(folder)
        """The answer in plain words."""
        self._choice = read_choice(folder)
        self._script = (folder / SCRIPT_FILE).read_text("utf-8") if self._choice else ""
        self._report = folder.parents[1] / "reports" / f"{self.name}.html"
        self._has_report = False

    @property
    def report(self) -> Path:
        """The report on this study alone."""
        if not self._has_report:
            self.write_report()
        return self._report

    def write_report(self) -> None:
        write_report(self._report, [self.folder], {})
        self._has_report = True

    def plot(self) -> "Figure":
        """The forest plot: each augmentation's gain, with its interval."""
        return self._figure(None)

    @property
    def choice(self) -> Choice:
        """What `choice.json` holds."""
        if self._choice is None:
            raise _NoChoiceError(f"The study {self.name} chose nothing. See its `summary`, or call `choose`.")
        return self._choice

    @property
    def ops(self) -> list[dict[str, Any]]:
        """The chosen ops, as a config or `compare` takes them. Empty if no augmentation won."""
        return self.choice.ops

    @property
    def gain(self) -> float | None:
        """The choice's gain over no augmentation, in points."""
        return self.choice.gain

    @property
    def gain_low(self) -> float | None:
        return self.choice.gain_low

    @property
    def gain_high(self) -> float | None:
        return self.choice.gain_high

    @property
    def verdict(self) -> str:
        return self.choice.verdict

    @property
    def transform(self) -> Any:
        """The `transform` of `choice.py`."""
        return self.script.transform

    @cached_property
    def script(self) -> ModuleType:
        """`choice.py` as a module. Asking for it runs that file."""
        # Under a name of its own, so that what it defines can be pickled.
        module = ModuleType(f"augworth_choice_{digest([self.ops, self._script])}")
        if module.__name__ not in sys.modules:
            sys.modules[module.__name__] = module
            exec(compile(self._script, self.folder / SCRIPT_FILE, "exec"), vars(module))
        return sys.modules[module.__name__]

    def __repr__(self) -> str:
        return "\n".join([*self.lines, *([f"Report: {self._report}"] if self._has_report else [])])

    def _repr_html_(self) -> str:
        figure = self._figure(_SHOWN_ROWS)
        picture = base64.b64encode(_png(figure)).decode()
        width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
        first, *rest = (html.escape(line) for line in repr(self).splitlines() or [self.name])
        return (
            f"<p><strong>{first}</strong></p>{''.join(f'<p>{line}</p>' for line in rest)}"
            f'<img src="data:image/png;base64,{picture}" width="{width}" alt="Each gain, with its interval">'
        )

    def _figure(self, most_rows: int | None) -> "Figure":
        from augworth.report.figures.forest import forest_plot

        figure = forest_plot(self.summary, most_rows)
        # A notebook shows a figure by itself only once pyplot has drawn one.
        vars(figure)["_repr_png_"] = lambda: _png(figure)
        return figure


class _NoChoiceError(AugworthError, AttributeError):
    """Also an AttributeError, for `hasattr` and for the editors that list an object's attributes."""


class Studies(dict[str, Result]):
    """The results of a folder, by study."""

    def __missing__(self, name: str) -> Result:
        raise KeyError(unknown("study", name, self))


def load(results: str | os.PathLike[str] = "results") -> Studies:
    """Each study of a results folder that has its tables, by name. It needs no data and no config."""
    folders = sorted(Path(results).expanduser().absolute().glob("studies/*/"))
    found = Studies({folder.name: Result(folder) for folder in folders if read_stamp(folder)})
    if not found:
        raise AugworthError(
            f"{results} has no study with tables. Give a results folder; `augworth report --results {results}` "
            "makes tables of an unfinished study or an unpacked bundle."
        )
    return found


def _read_table(path: Path) -> pd.DataFrame:
    """With names as they were given, even `None`, `1` or one that a spreadsheet would run."""
    table = pd.read_csv(path, dtype=dict.fromkeys(_NAME_COLUMNS, str), keep_default_na=False, na_values=[""])
    for column in table.columns.intersection(list(_NAME_COLUMNS)):
        guarded = (
            name for name in table[column].dropna() if name[0] == "'" and FORMULA_START.match(name[1:])
        )
        table[column] = table[column].replace({name: name[1:] for name in guarded})
    return table


def _png(figure: "Figure") -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH)
    return file.getvalue()
