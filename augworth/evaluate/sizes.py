"""How much of the data each measurement takes. The planner forecasts time and disk from the same figures."""

from augworth.store.base import SampleFormat

LINEARITY_PAIRS = 2048
EXAMPLE_VARIANTS = 4

PLANE_SIDE, SHEET_SIDE = 96, 128
"""In pixels: of a record's decision surface, and of its example images at most."""


def has_plane(form: SampleFormat, classes: int) -> bool:
    return form.view == (2,) and classes <= 16


def example_samples(form: SampleFormat) -> int:
    return 64 if form.kind == "points" else 8
