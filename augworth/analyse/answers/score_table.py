"""A user's table of scores per run and sample, checked and turned into arrays."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from augworth.errors import AugworthError
from augworth.text import listed

REQUIRED = ["augmentation", "seed", "sample", "score"]


@dataclass(frozen=True)
class ScoreTable:
    """Scores from any trainer, with runs and samples numbered. A run is a seed, or a seed's fold."""

    scores: dict[Hashable, dict[int, np.ndarray]]
    """By augmentation and run, in the order of `samples`."""
    samples: dict[int, np.ndarray]
    """By run, the samples that it scored."""
    unit: np.ndarray
    label: np.ndarray
    """These two are by sample."""


def read_scores(frame: pd.DataFrame, baseline: Hashable, balanced: bool) -> ScoreTable:
    frame = _checked(frame, [*REQUIRED, "label"] if balanced else REQUIRED)
    names = frame["augmentation"].unique().tolist()
    if baseline not in names:
        choices = listed(map(repr, names))
        raise AugworthError(f"The scores have no baseline {baseline!r}. Set `baseline=` to one of {choices}.")
    if len(names) == 1:
        raise AugworthError(f"The scores hold only the baseline `{baseline}`. Add an augmentation's rows.")

    run_keys = [name for name in ("seed", "fold") if name in frame]
    frame["run"] = frame.groupby(run_keys, observed=True).ngroup()
    frame["number"] = pd.factorize(frame["sample"])[0]
    scores: dict[Hashable, dict[int, np.ndarray]] = {name: {} for name in [baseline, *names]}
    first: dict[int, pd.DataFrame] = {}
    for _, rows in frame.sort_values("number").groupby(["augmentation", "run"], observed=True):
        name, run = rows["augmentation"].iloc[0], int(rows["run"].iloc[0])
        _check_paired(rows, first.setdefault(run, rows), run_keys)
        scores[name][run] = rows["score"].to_numpy()
    if not any(scores[name].keys() & scores[baseline].keys() for name in names if name != baseline):
        raise AugworthError(
            "No augmentation shares a seed with the baseline. Gains are paired, so train all with the same seeds."
        )
    unit = _by_sample(frame, "group" if "group" in frame else "number")
    label = _by_sample(frame, "label") if balanced else np.zeros_like(unit)
    return ScoreTable(scores, {run: first[run]["number"].to_numpy() for run in sorted(first)}, unit, label)


def _checked(frame: pd.DataFrame, required: list[str]) -> pd.DataFrame:
    """A copy with just the columns that count, and with scores that are finite floats."""
    if not isinstance(frame, pd.DataFrame):
        raise AugworthError(f"The scores must be a pandas DataFrame with the columns {listed(required)}.")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame] or None)
    if lacking := [name for name in required if name not in frame]:
        raise AugworthError(
            f"The scores have no column {listed(lacking)}. "
            f"They need {listed(required)}, with a row for each run and held-out sample."
        )
    if frame.empty:
        raise AugworthError("The scores have no rows. Give one for each run and held-out sample.")
    frame = frame[required + [name for name in ("group", "fold") if name in frame]].reset_index(drop=True)
    if frame.columns.has_duplicates:
        raise AugworthError(
            f"The scores have the column {frame.columns[frame.columns.duplicated()][0]} twice. Drop one."
        )
    for name in frame.columns.drop("score"):
        if (empty := frame[name].isna()).any():
            hint = " pandas reads the text `None` as empty." if name == "augmentation" else ""
            raise AugworthError(f"The scores have no {name} in row {empty.idxmax()}. Fill it in.{hint}")
    numbers = pd.to_numeric(frame["score"], errors="coerce").astype(float)
    if (bad := ~np.isfinite(numbers)).any():
        raise AugworthError(
            f"The score of {_described(frame[bad], ['augmentation', 'seed', 'sample'])} is "
            f"`{frame['score'][bad].iloc[0]}`. Give a finite number, or leave out all rows of that run."
        )
    keys = [name for name in ("augmentation", "seed", "fold", "sample") if name in frame]
    if (twice := frame.duplicated(keys)).any():
        raise AugworthError(
            f"There are several scores for {_described(frame[twice], keys)}. Keep one: give each run its own "
            "seed, and pass one dataset and one model at a time."
        )
    return frame.assign(score=numbers)


def _check_paired(rows: pd.DataFrame, other: pd.DataFrame, run_keys: list[str]) -> None:
    if np.array_equal(rows["number"], other["number"]):
        return
    lone = pd.concat([rows, other]).drop_duplicates("number", keep=False)
    names = listed(f"`{each['augmentation'].iloc[0]}`" for each in (other, rows))
    raise AugworthError(
        f"Only one of {names} has a score for {_described(lone, [*run_keys, 'sample'])}. "
        "Gains are paired, so a seed must score the same samples under every augmentation."
    )


def _by_sample(frame: pd.DataFrame, column: str) -> np.ndarray:
    """The column's values as numbers, one for each sample."""
    codes, samples = pd.factorize(frame[column])[0], frame["number"].to_numpy()
    by_sample = np.empty(samples.max() + 1, int)
    by_sample[samples] = codes
    if (differs := by_sample[samples] != codes).any():
        raise AugworthError(
            f"The scores give {_described(frame[differs], ['sample'])} more than one {column}. "
            "Give each sample a name of its own, the same in every run."
        )
    return by_sample


def _described(rows: pd.DataFrame, keys: list[str]) -> str:
    return ", ".join(f"{key} `{rows[key].iloc[0]}`" for key in keys)
