"""Timing contenders in turns, and printing the ratios."""

import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

OURS = "augworth"


@dataclass(frozen=True)
class Row:
    """One line of a table: augworth's rate against its best peer's."""

    what: str
    target: float | None
    rates: dict[str, list[float]]
    """Per contender and round; more is better."""
    aside: dict[str, list[float]] = field(default_factory=dict)
    """Shown, but no peer: it does other work."""
    note: str = ""

    def show(self) -> None:
        typical = {name: statistics.median(rates) for name, rates in self.rates.items()}
        best = max((name for name in typical if name != OURS), key=typical.__getitem__)
        ratios = [ours / theirs for ours, theirs in zip(self.rates[OURS], self.rates[best], strict=True)]
        ratio = statistics.median(ratios)
        figures = [f"{name} {_figure(rate)}" for name, rate in typical.items()]
        figures += [f"({name} {_figure(statistics.median(rates))})" for name, rates in self.aside.items()]
        target = f"{self.target:g}× {verdict(ratio >= self.target)}" if self.target else "–"
        spread = f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
        line(self.what, spread, target, ", ".join(figures) + self.note)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def _figure(rate: float) -> str:
    return f"{float(f'{rate:.3g}'):,.10g}"


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    line(*columns)
    line(*["---"] * len(columns))


def in_scratch(scratch: Path, work: Callable[[Path], float]) -> Callable[[], float]:
    """Each call of `work` gets a new place for a store, which is then removed."""

    def fresh() -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            return work(Path(folder, "store.zarr"))

    return fresh


def rate(work: Callable[[], float], seconds: float) -> float:
    """`work` returns how many items it did. It is repeated for at least `seconds`."""
    start, done = time.perf_counter(), 0.0
    while not done or time.perf_counter() - start < seconds:
        done += work()
    return done / (time.perf_counter() - start)


def race(
    contenders: Mapping[str, Callable[[], float]], rounds: int, seconds: float = 0, *, warm_up: bool = True
) -> dict[str, list[float]]:
    """In turns, so that a busy spell of the machine falls on all of them."""
    for work in contenders.values() if warm_up else ():
        work()
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            rates[name].append(rate(work, seconds))
    return rates
