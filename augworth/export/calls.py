"""A user's own transform in a script: imported by its path, and handed what it was handed when measured."""

from augworth.draw.op import OpContext
from augworth.draw.ops.custom import Call
from augworth.errors import AugworthError
from augworth.export.source import Script, Step, function
from augworth.store import code

_NUMPY = "{}.movedim(0, -1).numpy().copy()"
_HANDED = {
    "numpy": _NUMPY,
    "float_numpy": _NUMPY,
    "tensor": "{}.clone()",
    "float_tensor": "{}.clone()",
    "float_batch": "{}[None].clone()",
    "pil": "F.to_pil_image({})",
}


def imported(op: Call, script: Script, sample_rate: int | None = None) -> Step:
    """The user's callable, built or bound with its `args` and any `sample_rate`. These stay quoted values."""
    from augworth.render.user.build import build

    if op.path.replace(":", ".").partition(".")[0] in ("augworth", "__main__"):
        raise AugworthError(
            f"{op.path} cannot be exported. Move it into a module of your own, and name that."
        )
    if op.batch or op.gpu:
        raise AugworthError(
            f"{op.path} cannot be exported with `batch` or `gpu`, as a script's `transform` takes one sample on "
            "the CPU. Call it on the batches of your training loop."
        )
    pipeline, each_call = build(op, sample_rate)
    found = f"resolve_name({op.path!r})"
    if pipeline.target != code.load(op.path):
        found += f"(**{op.args!r})" if op.args else "()"
    if each_call:
        found = f"partial({found}, **{each_call!r})"
    name = script.new_name("imported")
    script.add(f"{name} = {found}")
    return Step(name)


def call_step(op: Call, context: OpContext, script: Script) -> Step:
    from augworth.render.user.build import build

    target, is_image = imported(op, script), context.kind == "image"
    pipeline, _ = build(op)
    form: str = pipeline.input_form(is_image) if op.input == "auto" else op.input
    if pipeline.takes_keywords and form != "float_numpy":
        form = "numpy"
    if pipeline.normalisations():
        raise AugworthError(
            f"{op.path} cannot be exported, as it normalises. Drop its Normalize: the script has one of its own."
        )
    is_scaled = is_image and form.startswith("float")
    handed = _HANDED[form].format("(x / 255)" if is_scaled else "x")
    result = (
        f'{target.applied_to(f"image={handed}")}["image"]'
        if pipeline.takes_keywords
        else target.applied_to(handed)
    )
    white = 1 if is_scaled else pipeline.white()
    back = Step("taken_back", {"unit": 255 / white} if is_image and white else {})
    name = script.new_name("own_transform")
    about = "Hands the sample over as it was when it was measured."
    script.add(function(name, "x", about, [f"return {back.applied_to(f'{result}, x')}"]))
    return Step(name)
