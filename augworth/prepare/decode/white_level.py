"""Which value is white in a dataset's 16-bit and float files, so that their brightness stays comparable."""

import math
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from augworth.prepare.contents import SPLITS, Sample, UnreadableError, notify
from augworth.prepare.decode.high_depth import HighDepthImage, PixelType
from augworth.prepare.memo import memo

COUNT_LEVELS = (255, 4095, 65535)
# Floats below this are fractions of white that may overshoot 1; read as counts, they would be black.
FRACTIONS_BELOW = 16
# Files are measured in shares of at least this many, each with a memo of its own.
SHARE_SAMPLES = 100
MAX_SHARES = 64

Peaks = dict[PixelType, float]


class WhiteLevels:
    """A dataset's white level for each pixel type. Files are read on demand, so 8-bit data pays nothing."""

    def __init__(
        self, samples: list[Sample], read: Callable[[Any], HighDepthImage | None], notes: Path
    ) -> None:
        self._samples = samples
        self._read = read
        self._notes = notes
        self._known: dict[PixelType, float] = {}
        self._lock = threading.Lock()

    def is_used(self) -> bool:
        """Whether any file has needed a level so far."""
        return bool(self._known)

    def level(self, pixel_type: PixelType) -> float:
        if pixel_type not in self._known:
            level, split = self._decide(pixel_type)
            with self._lock:
                if pixel_type not in self._known:
                    self._known[pixel_type] = level
                    notify(
                        f"White is {level:g} in {pixel_type} images of more than 8 bits, going by the "
                        f"{split} split. Set `white_level` to choose."
                    )
        return self._known[pixel_type]

    def _decide(self, pixel_type: PixelType) -> tuple[float, str]:
        """The level, and the split that sets it: the first with such files, so none depends on a later one."""
        levels: dict[PixelType, tuple[float, str]] = {}
        counts = None
        for split in SPLITS:
            peaks = {found: peak for found, peak in self._peaks(split).items() if found not in levels}
            if peaks.get("float", math.inf) < FRACTIONS_BELOW:
                levels["float"] = max(peaks.pop("float"), 1), split
            # Integers and larger floats are taken for counts of one sensor, and share a level.
            for found in peaks:
                counts = counts or (_count_level(max(peaks.values())), split)
                levels[found] = counts
            if pixel_type in levels:
                return levels[pixel_type]
        raise UnreadableError("it changed while the dataset was being read")

    def _peaks(self, split: str) -> Peaks:
        """The brightest value of each pixel type in a split."""
        samples = sorted((s for s in self._samples if s.split == split), key=lambda sample: sample.source)
        shares = min(math.ceil(len(samples) / SHARE_SAMPLES), MAX_SHARES)
        peaks: Peaks = {}
        # Every thread and part that asks goes in an order of its own, so they divide the reading.
        for share in random.Random().sample(range(shares), shares):
            file = self._notes / f"peaks-{split}-{share}.memo"
            for pixel_type, peak in memo(file, partial(self._measure, samples[share::shares])).items():
                peaks[pixel_type] = max(peak, peaks.get(pixel_type, 0))
        return peaks

    def _measure(self, samples: list[Sample]) -> Peaks:
        peaks: Peaks = {}
        for sample in samples:
            # Decoding reports it.
            with suppress(UnreadableError):
                image = self._read(sample.location)
                if image and not image.window:
                    image.require_no_negatives()
                    peak = float(image.visible.max())
                    peaks[image.pixel_type] = max(peak, peaks.get(image.pixel_type, 0))
        return peaks


def _count_level(peak: float) -> float:
    return next((level for level in COUNT_LEVELS if peak <= level), peak)
