"""A user's own transform in a script: imported by its path, and handed what it was handed when measured."""

import os
from typing import TYPE_CHECKING

import numpy as np

from augworth.draw.op import OpContext
from augworth.draw.ops.custom import Call
from augworth.export.source import Script, Step, function
from augworth.store import saved

if TYPE_CHECKING:
    from augworth.render.user.pipelines import Pipeline

_NUMPY = "{}.movedim(0, -1).numpy().copy()"
_HANDED = {
    "numpy": _NUMPY,
    "float_numpy": _NUMPY,
    "tensor": "{}.clone()",
    "float_tensor": "{}.clone()",
    "float_batch": "{}[None].clone()",
    "pil": "F.to_pil_image({})",
}


def imported(op: Call, script: Script, sample_rate: int | None = None) -> tuple[Step, "Pipeline"]:
    """The user's callable, built or bound with its `args` and any `sample_rate`. These stay quoted values."""
    from augworth.render.user.build import build

    # Importing it would otherwise ask the network for a newer version.
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
    pipeline, each_call, was_made = build(op, sample_rate, seed=False)
    found = f"resolve_name({op.path!r})"
    if was_made:
        found += f"(**{op.args!r})" if op.args else "()"
    if each_call:
        found = f"partial({found}, **{each_call!r})"
    name = script.new_name("imported")
    advice = (
        "# What you handed to augworth.choose, which saved it in the working folder. Put it here instead.\n"
    )
    script.add(f"{advice if op.path.startswith(f'{saved.PACKAGE}.') else ''}{name} = {found}")
    return Step(name), pipeline


def call_step(op: Call, context: OpContext, script: Script) -> Step:
    (target, pipeline), is_image = imported(op, script), context.kind == "image"
    form = pipeline.handed(op.input, is_image)
    sample = "x.expand(3, -1, -1)" if is_image and context.shape[-1] == 1 and pipeline.needs_rgb() else "x"
    is_scaled = is_image and form.startswith("float")
    handed = _HANDED[form].format(f"({sample} / 255)" if is_scaled else sample)
    result = (
        f'{target.applied_to(f"image={handed}")}["image"]'
        if pipeline.takes_keywords
        else target.applied_to(handed)
    )
    white = 1 if is_scaled else pipeline.white()
    back = _taking_back(pipeline, 255 / white if is_image and white else 1)
    name = script.new_name("own_transform")
    about = "Hands the sample over as it was when it was measured."
    script.add(function(name, "x", about, [f"return {back.applied_to(f'{result}, x')}"]))
    return Step(name)


def _taking_back(pipeline: "Pipeline", unit: float) -> Step:
    """Undoes the pipeline's scaling and its Normalize, as later ops and `normalise` expect the stored units."""
    if not pipeline.normalisations():
        return Step("taken_back", {"unit": unit} if unit != 1 else {})
    units, offsets = np.array([unit], float), np.zeros(1)
    for mean, std in pipeline.normalisations():
        units, offsets = units * std, offsets + units * mean
    return Step("taken_back", {"unit": units.tolist(), "offset": offsets.tolist()})
