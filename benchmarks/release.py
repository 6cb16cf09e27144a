"""The embedded studies through `snakemake`, in turns with an earlier release."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median
from unittest.mock import patch

import pandas as pd

from benchmarks.bench import Bench
from benchmarks.studies import MOST_ROUNDS, timed
from benchmarks.timing import line, table, verdict

RELEASE, TARGET = "51ef358", 0.6
ROOT = Path(__file__).parents[1]


def _seconds(source: Path, folder: Path) -> dict[str, float]:
    """Of a whole call by the augworth in `source`, and of the training of a `digits` run in it."""
    with patch.dict(os.environ, PYTHONPATH=str(source), NUMBA_CACHE_DIR=str(folder.parent / "compiled")):
        timed(folder.parent, "augworth", "init", folder)
        whole = timed(folder, "snakemake", "--cores", "all", "--config", "device=cpu")
    runs = pd.read_csv(folder / "results" / "studies" / "digits" / "runs.csv")
    return {"the embedded studies": whole, "the training of a `digits` run": runs.seconds.mean()}


def show(bench: Bench) -> None:
    """Both run on the same libraries. In the first round both compile their loops, as on a new machine."""
    (earlier := bench.scratch / RELEASE).mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], cwd=earlier, input=archive, check=True)
    ours, theirs = defaultdict(list), defaultdict(list)
    for turn in range(min(bench.rounds, MOST_ROUNDS)):
        for source, found in ((ROOT, ours), (earlier, theirs)):
            for what, seconds in _seconds(source, bench.scratch / f"{source.name}-{turn}").items():
                found[what].append(seconds)
    table(f"Against release {RELEASE}", "case", "share of its time", "target", "seconds now", "seconds then")
    for what in ours:
        shares = [now / then for now, then in zip(ours[what], theirs[what], strict=True)]
        line(
            what,
            f"{median(shares):.2f} ({min(shares):.2f} to {max(shares):.2f})",
            f"{TARGET} {verdict(median(shares) <= TARGET)}",
            *(", ".join(f"{each:.3g}" for each in side[what]) for side in (ours, theirs)),
        )
