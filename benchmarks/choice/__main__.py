"""`choose` beside its peers, and how often its interval holds. See docs/performance.md."""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from benchmarks.choice.contest import claim, contest
from benchmarks.choice.tasks import TASKS, Sources

FIRST_DRAW = {"peers": 0, "coverage": 1000}


def _show_peers(rows: pd.DataFrame) -> None:
    rows["fresh"] = rows["fresh"].map(lambda seeds: sum(seeds) / len(seeds))
    fresh = rows.pivot_table("fresh", ["task", "draw"], "contender", sort=False)
    print("Accuracy on fresh samples", fresh.groupby("task", sort=False).mean().round(1), sep="\n")
    ours = max(name for name in fresh if name.startswith("choose"))
    leads = fresh.rsub(fresh[ours], axis=0).drop(columns=ours)
    print(f"The lead of {ours}", leads.groupby("task", sort=False).agg(["mean", "sem"]).round(1), sep="\n")
    print("Over all tasks", leads.agg(["mean", "sem"]).round(2), sep="\n")
    for column in ("seconds", "claimed"):
        print(column, rows.pivot_table(column, "task", "contender", sort=False).round(1), sep="\n")


def _show_coverage(rows: pd.DataFrame) -> None:
    picks = rows[rows["ops"].map(bool)].copy()
    picks["held"] = 100.0 * picks["fresh_gain"].between(picks["gain_low"], picks["gain_high"])
    picks["half_width"] = (picks["gain_high"] - picks["gain_low"]) / 2
    columns = ["held", "gain", "fresh_gain", "half_width"]
    print(f"{len(picks)} of {len(rows)} draws picked an augmentation. Of those:")
    print(
        picks.pivot_table(columns, "task", margins=True).round(1), picks["verdict"].value_counts(), sep="\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.choice", description=__doc__)
    parser.add_argument("part", choices=FIRST_DRAW)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--draws", type=int, default=3, help="of each task")
    parser.add_argument("--cifar", type=Path, default=Path("data/cifar100"), help="in train/<class>/")
    parser.add_argument("--imagenette", type=Path, default=Path("data/imagenette"), help="in train/<class>/")
    parser.add_argument("--clips", type=Path, default=Path("data/fsdd/recordings"))
    parser.add_argument(
        "--out", type=Path, default=Path("results/benchmarks/choice"), help="a file for each draw"
    )
    options = parser.parse_intermixed_args()
    sources, rows = Sources(options.cifar, options.imagenette, options.clips), []
    work, show = (contest, _show_peers) if options.part == "peers" else (claim, _show_coverage)
    options.out.mkdir(parents=True, exist_ok=True)
    for draw in range(FIRST_DRAW[options.part], FIRST_DRAW[options.part] + options.draws):
        for name in options.tasks:
            file = options.out / f"{options.part}-{name}-{draw}.json"
            # One process keeps to one core. Start one a core, and they share the draws.
            try:
                with (
                    FileLock(file.with_suffix(".lock"), blocking=False),
                    tempfile.TemporaryDirectory() as scratch,
                ):
                    if not file.exists():
                        file.write_text(json.dumps(work(TASKS[name], sources, draw, Path(scratch))))
            except Timeout:
                continue
            rows += [row | {"task": name, "draw": draw} for row in json.loads(file.read_text())]
    with pd.option_context("display.width", 200, "display.max_columns", None):
        show(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
