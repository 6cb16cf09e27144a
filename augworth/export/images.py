"""Scripts for images: the resizing, and the ops as a list of torchvision's transforms."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, takewhile

from augworth.draw.op import Op, OpContext
from augworth.draw.ops.custom import takes_margin
from augworth.draw.ops.geometry import Flip, RandomResizedCrop, Rotate, Translate
from augworth.export.flow import assignments, composed, container, sometimes, statements
from augworth.export.source import Script, Step, function, literal
from augworth.export.steps import no_code_for, steps_of
from augworth.store.base import BaseAttributes

_FITS = {
    "crop": "resized until it covers {size}, and cropped to the centre",
    "pad": "resized until it fits into {size}, and padded with black",
    "squash": "resized to {size}, whatever its shape",
}


def about(stored: BaseAttributes) -> str:
    """What `transform` takes and gives, for the docstring."""
    (height, width, channels), view = stored.form.shape, stored.form.view
    text = "`transform` takes a uint8 tensor of (channel, height, width)"
    if fit := _FITS.get(stored.spec.get("fit", "")):
        resized = fit.format(size=f"{height} x {width}")
        text += f", grey or RGB and of any size. Like the measured images, it is {resized}"
        text += " (bilinear, with antialiasing)."
    else:
        text += f" = {(channels, height, width)}, as the measured images were."
    text += f" It gives uint8 of {(channels, *view[:2])}."
    if view != stored.form.shape:
        text += " Shifts, turns and crops draw on the margin, and evaluation sees the centre."
    if white := stored.spec.get("white_level"):
        text += (
            f" Scale your values first: {stored.spec.get('black_level', 0):g} was 0, and {white:g} was 255."
        )
    return text


def define_transforms(ops: Sequence[Op], stored: BaseAttributes, context: OpContext, script: Script) -> None:
    resize = _resize(stored)
    training, evaluation = (composed(resize + transforms(each, context, script)) for each in (ops, []))
    script.add(f"transform = {training}\n\neval_transform = {evaluation}")


def _resize(stored: BaseAttributes) -> list[str]:
    *size, channels = stored.form.shape
    fit = stored.spec.get("fit")
    if fit not in _FITS:
        return []
    colour = "v2.RGB()" if channels == 3 else "v2.Grayscale()"
    if fit == "squash":
        return [colour, f"v2.Resize({size})"]
    if fit == "crop" and size[0] == size[1]:
        return [colour, f"v2.Resize({size[0]})", f"v2.CenterCrop({size[0]})"]
    return [colour, Step(f"resize_and_{fit}", {"size": size}).as_callable()]


def transforms(ops: Sequence[Op], context: OpContext, script: Script) -> list[str]:
    """The ops, from an image of `context.source` to one of `context.shape`."""
    inner = replace(context, source=context.shape)
    with_margin = [number for number, op in enumerate(ops) if any(map(takes_margin, op.choices()))]
    if with_margin and context != inner:
        return _around_margin(ops, with_margin[-1] + 1, context, script)
    warps = list(takewhile(lambda op: all(choice.warps for choice in op.choices()), ops))
    if len(warps) == len(ops):
        return _warps(warps, context, script)
    op, *rest = ops[len(warps) :]
    if any(choice.warps for choice in op.choices()) and (context != inner or _resampling(warps)):
        # Its warps join those before it, so each of its branches starts from the image before them.
        branches = [[*warps, choice] for choice in op.choices()] + [warps] * (op.p < 1)
        weights = [op.p / len(op.choices())] * len(op.choices()) + [1 - op.p] * (op.p < 1)
        members = [composed(transforms(branch, context, script)) for branch in branches]
        first = [container("RandomChoice", members, f", p={literal(weights)}")]
    else:
        first = _warps(warps, context, script) + _one_op(op, inner, script)
    return first + transforms(rest, inner, script)


def _around_margin(ops: Sequence[Op], count: int, context: OpContext, script: Script) -> list[str]:
    """The first `count` ops, which end in a user's transform, work on the stored image."""
    whole = transforms(ops[:count], replace(context, shape=context.source), script)
    rest = transforms(ops[count:], replace(context, source=context.shape), script)
    return [*whole, *_warps([], context, script), *rest]


def _resampling(warps: Sequence[Op]) -> list[Op]:
    """Those that lose or blur pixels."""
    return [op for op in warps if not all(isinstance(choice, Flip) for choice in op.choices())]


def _warps(warps: Sequence[Op], context: OpContext, script: Script) -> list[str]:
    """Neighbouring warps, which resample once, and so differ from torchvision's in turn if two lose pixels."""
    size = list(context.plane)
    match _resampling(warps):
        case [Translate() as shift, RandomResizedCrop() as crop]:
            # A shift by whole pixels, at the stored size, loses nothing that the crop could take.
            stored = replace(context, shape=context.source)
            shift_step = _one_op(shift.model_copy(update={"pixels": shift.reach(context)}), stored, script)
            members = [shift_step if op is shift else _one_op(op, context, script) for op in warps]
            return [*chain(*members), *_centre_unless_cropped([crop], context)]
        case [] | [_]:
            members = [_one_op(op, context, script) for op in warps]
            return [*chain(*members), *_centre_unless_cropped(warps, context)]
    body = ["matrix = torch.eye(3)"]
    for op in warps:
        body += statements(op, lambda choice: assignments("matrix", [_matrix_step(choice, context)]))
    name = script.new_name("move")
    script.add(
        function(
            name,
            "image",
            "Several moves in one resampling.",
            [*body, f"return resample(image, matrix, {size})"],
        )
    )
    return [name]


def _centre_unless_cropped(warps: Sequence[Op], context: OpContext) -> list[str]:
    crops = any(isinstance(op, Translate | RandomResizedCrop) and op.p == 1 for op in warps)
    return [] if crops or context.source == context.shape else [f"v2.CenterCrop({list(context.plane)})"]


def _one_op(op: Op, context: OpContext, script: Script) -> list[str]:
    size = list(context.plane)
    match op:
        case Flip():
            return [f"v2.Random{op.direction.title()}Flip(p={literal(op.p)})"]
        case Rotate():
            # With its default `fill=0`, torchvision darkens the edge against the black twice.
            members = [f"v2.RandomRotation({literal(op.degrees)}, v2.InterpolationMode.BILINEAR, fill=None)"]
        case Translate() if context.source == context.shape:
            members = [f"v2.RandomCrop({size}, padding={op.reach(context)})"]
        case Translate():
            # Where the margin is too narrow, CenterCrop pads it with black.
            padded = [side + 2 * op.reach(context) for side in size]
            members = [f"v2.CenterCrop({padded})", f"v2.RandomCrop({size})"]
        case RandomResizedCrop():
            # The default ratio is torchvision's too.
            ratio = "" if op.ratio == RandomResizedCrop().ratio else f", ratio={literal(op.ratio)}"
            members = [f"v2.RandomResizedCrop({size}, scale={literal(op.scale)}{ratio}, antialias=False)"]
        case _ if len(op.choices()) > 1:
            members = [
                container("RandomChoice", [composed(_one_op(each, context, script)) for each in op.choices()])
            ]
        case _:
            members = [step.as_callable() for step in steps_of(op, context, script)]
    return sometimes(members, op.p)


def _matrix_step(op: Op, context: OpContext) -> Step:
    match op:
        case Flip():
            return Step("flipped", {"x": -1, "y": 1} if op.direction == "horizontal" else {"x": 1, "y": -1})
        case Rotate():
            return Step("rotated", {"degrees": op.degrees})
        case Translate():
            return Step("translated", {"pixels": op.reach(context)})
        case RandomResizedCrop():
            return Step("cropped", {"source": context.source[:2], "size": context.plane} | op.spec("p"))
    raise no_code_for(op)
