"""How long a study's tables and figures take, from made-up records."""

import time
from statistics import median

from augworth.report.build import aggregate_study
from benchmarks.bench import Bench
from benchmarks.timing import line, table
from tests.analyse.synthetic import World, write_study

TARGET_SECONDS = 20
ROUNDS = 3


def _world(augmentations: int, ks: tuple[int, ...], classes: int, samples: int) -> World:
    gains = {f"augmentation {number}": (number % 5, number % 7) for number in range(augmentations)}
    names = tuple(f"class {number}" for number in range(classes))
    return World(gains=gains, ks=ks, classes=names, samples=samples, seeds=5, epochs=16)


def show(bench: Bench) -> None:
    worlds = {
        "5 augmentations × 2 k": _world(5, (1, 4), 10, 600),
        "60 augmentations × 4 k": _world(60, (1, 2, 4, 8), 10, 600),
        "20,000 classes": _world(2, (1,), 20_000, 40_000),
    }
    table("Tables and figures", "study", "seconds", "target")
    for number, (title, world) in enumerate(worlds.items()):
        outline, seconds = write_study(bench.scratch / str(number), world), []
        for _ in range(min(bench.rounds, ROUNDS)):
            started = time.perf_counter()
            aggregate_study(outline)
            seconds.append(time.perf_counter() - started)
        line(title, f"{median(seconds):.1f}", str(TARGET_SECONDS))
