"""Which value is white in a dataset's deep files, so that their brightness stays comparable."""

import math
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from augworth.prepare.contents import SPLITS, Sample, UnreadableError, notify
from augworth.prepare.decode.high_depth import HighDepthImage, Number
from augworth.prepare.memo import memo

COUNT_LEVELS = (255, 4095, 65535)
# Floats below this are fractions of white that may overshoot 1; read as counts, they would be black.
FRACTIONS_BELOW = 16
SHARE_SAMPLES = 100
MAX_SHARES = 64

Peaks = dict[Number, float]


class WhiteLevels:
    """Reads nothing until it is first asked, so 8-bit datasets pay nothing."""

    def __init__(
        self, samples: list[Sample], read: Callable[[Any], HighDepthImage | None], notes: Path
    ) -> None:
        self._samples = samples
        self._read = read
        self._notes = notes
        self._known: dict[Number, float] = {}
        self._lock = threading.Lock()

    def level(self, number: Number) -> float:
        if number not in self._known:
            level, split = self._decide(number)
            with self._lock:
                if number not in self._known:
                    self._known[number] = level
                    notify(
                        f"White is {level:g} in {number} images of more than 8 bits, going by the "
                        f"{split} split. Set `white_level` to choose."
                    )
        return self._known[number]

    def _decide(self, number: Number) -> tuple[float, str]:
        """By the first split that has such files, so that no split depends on a later one."""
        levels: dict[Number, tuple[float, str]] = {}
        counts = None
        for split in SPLITS:
            peaks = {found: peak for found, peak in self._peaks(split).items() if found not in levels}
            if peaks.get("float", math.inf) < FRACTIONS_BELOW:
                levels["float"] = max(peaks.pop("float"), 1), split
            if peaks:
                # Integers and larger floats are taken for counts of one sensor, and share a level.
                peak = max(peaks.values())
                counts = counts or (next((level for level in COUNT_LEVELS if peak <= level), peak), split)
                levels |= dict.fromkeys(peaks, counts)
            if number in levels:
                return levels[number]
        raise UnreadableError("it changed while the dataset was being read")

    def _peaks(self, split: str) -> Peaks:
        samples = sorted((s for s in self._samples if s.split == split), key=lambda sample: sample.source)
        shares = min(math.ceil(len(samples) / SHARE_SAMPLES), MAX_SHARES)
        peaks: Peaks = {}
        # Every thread and part that asks goes in an order of its own, so they divide the reading.
        for share in random.Random().sample(range(shares), shares):
            file = self._notes / f"peaks-{split}-{share}.memo"
            for number, peak in memo(file, partial(self._measure, samples[share::shares])).items():
                peaks[number] = max(peak, peaks.get(number, 0))
        return peaks

    def _measure(self, samples: list[Sample]) -> Peaks:
        peaks: Peaks = {}
        for sample in samples:
            # Decoding reports it.
            with suppress(UnreadableError):
                if deep := self._read(sample.location):
                    peaks[deep.number] = max(deep.peak, peaks.get(deep.number, 0))
        return peaks
