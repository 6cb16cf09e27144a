"""Which runs use the compiled convolutions of `models/winograd`. The planner asks too, so this imports no torch."""

from augworth.models.architectures.small import SmallCnn
from augworth.store.base import SampleFormat
from augworth.train.spec import ArmSpec

_VECTOR_FLOATS = 16


def uses_winograd(spec: ArmSpec, form: SampleFormat) -> bool:
    """They run in float32 on one core, and pay where the channels fill whole vectors."""
    model, recipe = spec.model, spec.recipe
    fits = isinstance(model, SmallCnn) and model.width % _VECTOR_FLOATS == 0 and form.kind != "series"
    one_core = spec.device == "cpu" and recipe.threads == recipe.gpus == 1
    return fits and one_core and recipe.precision != "bfloat16" and not recipe.compile
