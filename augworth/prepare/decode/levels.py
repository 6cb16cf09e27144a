"""Which values are black and white, and the check that pictures fill the range between them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from augworth.errors import AugworthError
from augworth.prepare.contents import SPLITS, Sample, UnreadableError
from augworth.prepare.decode.spot_checks import some_samples
from augworth.settings import Settings

# The training pictures must span this many of the 255 stored levels. 10-bit data read as 12-bit has 64.
LEAST_SPAN = 32
# Held-out pictures may be darker, but 12-bit ones beside 16-bit ones span just under this.
LEAST_HELD_OUT_SPAN = 16
# The check reads a few pictures of each split, and more only if one of those is in doubt.
FEW_PICTURES, MANY_PICTURES = 8, 64
# At each end of the range, this share of the pictures is taken for exceptions.
STRAY_PICTURES = 1 / 16
# Likewise within a picture: a few stuck pixels, and more on a large sensor.
STRAY_PIXELS, STRAY_PIXEL_SHARE = 4, 1e-4


class PixelLevels(NamedTuple):
    """The values that are stored as 0 and as 255."""

    black: float
    white: float

    @property
    def step(self) -> float:
        """The difference in value that one stored level stands for."""
        return (self.white - self.black) / 255

    def eight_bit(self, values: np.ndarray) -> np.ndarray:
        """The values as stored. Those beyond black or white are clipped."""
        if self.black:
            values = values - np.float64(self.black)
        scaled = values * np.float32(255 / (self.white - self.black))
        return np.rint(np.clip(scaled, 0, 255)).astype(np.uint8)


BYTE_LEVELS = PixelLevels(0, 255)
UNIT_LEVELS = PixelLevels(0, 1)


class LevelKeys(Settings):
    """The config keys that say which values are black and white."""

    white_level: float | None = Field(
        None, description="The value of white, where it is not 255. By default the training data decides."
    )
    black_level: float | None = Field(
        None, description="The value of black, where it is not 0. It needs `white_level`."
    )

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if self.black_level is not None and self.white_level is None:
            raise ValueError("`black_level` needs a `white_level`. Add one")
        if (levels := self.levels()) and levels.white <= levels.black:
            raise ValueError(f"`white_level` must be above black, which is {levels.black:g}")
        return self

    def levels(self) -> PixelLevels | None:
        """The levels that the user has set."""
        return None if self.white_level is None else PixelLevels(self.black_level or 0, self.white_level)


class PixelRange(NamedTuple):
    """The values that one picture uses, and the levels that it is stored with."""

    low: float
    high: float
    levels: PixelLevels
    vanishes: bool = False
    """Whether the picture is lost when it is laid on white, because of its transparency."""

    @property
    def stored_low(self) -> float:
        # A faint picture on the ordinary scale is as its maker meant it. Only a dark one is in doubt.
        return 0 if self.levels == BYTE_LEVELS else (self.low - self.levels.black) / self.levels.step

    @property
    def stored_high(self) -> float:
        return (self.high - self.levels.black) / self.levels.step

    @property
    def is_clipped(self) -> bool:
        """Whether the upper half of its range is lost."""
        return self.stored_high > 2 * 255

    @property
    def is_sound(self) -> bool:
        return self.stored_high - self.stored_low >= LEAST_SPAN and not (self.is_clipped or self.vanishes)


def usual_range(pixels: np.ndarray) -> tuple[float, float]:
    """The least and greatest value of a (height, width, channel) picture, less a few stray pixels."""
    count = pixels.shape[0] * pixels.shape[1]
    stray = max(STRAY_PIXELS, int(count * STRAY_PIXEL_SHARE)) * pixels.shape[2]
    if pixels.size > 4 * stray:
        ranks = [stray, pixels.size - 1 - stray]
        low, high = np.partition(pixels, ranks, axis=None)[ranks]
        # Where all else is blank, those few pixels are the picture.
        if low < high:
            return float(low), float(high)
    return float(pixels.min()), float(pixels.max())


def check_ranges(name: str, samples: list[Sample], measure: Callable[[Any], PixelRange]) -> None:
    """Stop if the levels leave a split's pictures few shades. `measure` is given a sample's location."""
    for split in SPLITS:
        ranges = _some_ranges([sample for sample in samples if sample.split == split], measure)
        first = list(islice(ranges, FEW_PICTURES))
        if all(one.is_sound for one in first):
            continue
        measured = [*first, *ranges]
        if sum(one.vanishes for one in measured) > len(measured) / 2:
            raise AugworthError(
                f"{name}: transparent images are laid on white, and that leaves most of the {split} images "
                "blank. Save them on a dark background, or without their alpha channel."
            )
        if split == "train":
            _check_training(name, measured)
        else:
            _check_held_out(name, split, measured)


def _some_ranges(samples: list[Sample], measure: Callable[[Any], PixelRange]) -> Iterator[PixelRange]:
    """The ranges of some of the samples. Blank pictures have nothing to lose."""
    for sample in some_samples(samples, MANY_PICTURES):
        # Decoding reports it.
        with suppress(UnreadableError):
            found = measure(sample.location)
            if found.low < found.high or found.vanishes:
                yield found


def _ends(ranges: list[PixelRange]) -> tuple[PixelRange, PixelRange]:
    """The darkest picture and the brightest, exceptions aside."""
    stray = int(len(ranges) * STRAY_PICTURES + 0.5)
    darkest = sorted(ranges, key=lambda one: (one.stored_low, one.low))[stray]
    brightest = sorted(ranges, key=lambda one: one.stored_high, reverse=True)[stray]
    return darkest, brightest


def _check_training(name: str, ranges: list[PixelRange]) -> None:
    darkest, brightest = _ends(ranges)
    span = brightest.stored_high - darkest.stored_low
    if span < LEAST_SPAN:
        keys = f"`white_level: {brightest.high:g}`"
        if darkest.low > brightest.high / 2:
            keys = f"`black_level: {darkest.low:g}` and {keys}"
        white = brightest.levels.white
        raise AugworthError(
            f"{name}: the training images run from {darkest.low:g} to {brightest.high:g}, stray pixels "
            f"aside, but white is taken to be {white:g}. They would keep {round(span) + 1} of 256 levels, "
            f"and any noise would drown them. Give the dataset its true range, such as {keys}. "
            f"If the images are meant to be this faint, set `white_level: {white:g}`."
        )
    unit_scale = [one for one in ranges if one.high <= 1 and one.stored_high <= 1]
    if len(unit_scale) > 2 * STRAY_PICTURES * len(ranges):
        raise AugworthError(
            f"{name}: some training images run from 0 to 1 and others to {brightest.high:g}, so the first "
            "would be black. Save all on one scale or, for masks, set `white_level: 1`. "
            f"If they are meant to be black, set `white_level: {brightest.levels.white:g}`."
        )


def _check_held_out(name: str, split: str, ranges: list[PixelRange]) -> None:
    darkest, brightest = _ends(ranges)
    squeezed = brightest.stored_high - darkest.stored_low < LEAST_HELD_OUT_SPAN
    clipped = sum(one.is_clipped for one in ranges) > len(ranges) / 2
    if squeezed or clipped:
        white = brightest.levels.white
        raise AugworthError(
            f"{name}: the {split} images run from {darkest.low:g} to {brightest.high:g}, but white is "
            f"{white:g} in training. Save all splits on one scale or, if they are meant to differ so, "
            f"set `white_level: {white:g}`."
        )
