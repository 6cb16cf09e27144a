"""How much of the data each measurement takes. The planner forecasts time and disk from the same figures."""

from augworth.render.spec import AugmentationSpec
from augworth.store.base import SampleFormat

LINEARITY_PAIRS = 2048
EXAMPLE_VARIANTS = 4
DEAR_SAMPLES = 256
"""How many samples of a split are measured where each costs a user's slow transform or a frozen backbone's pass.

One seed's AIR then has a standard error of at most 0.03.
"""

PLANE_SIDE, SHEET_SIDE = 96, 128
"""In pixels: of a record's decision surface, and of its example images at most."""

_MOST_PLANE_CLASSES = 16
_EXAMPLE_POINTS, _EXAMPLE_PICTURES = 64, 8


def air_count(spec: AugmentationSpec, samples: int) -> int:
    """How many of a split's samples get a fresh variant, at most."""
    return min(spec.air_samples or samples, samples)


def linearity_pairs(*, frozen: bool) -> int:
    """The most pairs of test samples that the linearity gap is measured on."""
    return DEAR_SAMPLES if frozen else LINEARITY_PAIRS


def has_plane(form: SampleFormat, classes: int) -> bool:
    """Whether a run's record holds its decision surface."""
    return form.view == (2,) and classes <= _MOST_PLANE_CLASSES


def example_samples(form: SampleFormat) -> int:
    """How many training samples a probe record shows with their variants."""
    return _EXAMPLE_POINTS if form.kind == "points" else _EXAMPLE_PICTURES
