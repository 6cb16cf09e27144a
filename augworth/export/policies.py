"""`trivial_augment` and `rand_augment` as torchvision's classes or, once changed, as a list of its functions."""

from augworth.draw.op import OpContext
from augworth.draw.ops.policies import TOP_BIN, Policy, RandAugment
from augworth.draw.primitives import EditKind
from augworth.export.source import Script, Step, function, indented, literal

# `{}` is the edit's reach, and `level` is from −1 to 1.
_EDITS = {
    EditKind.identity: "image",
    EditKind.shear_x: "shear(image, x={} * level)",
    EditKind.shear_y: "shear(image, y={} * level)",
    EditKind.translate_x: "shift(image, x={} * level)",
    EditKind.translate_y: "shift(image, y={} * level)",
    EditKind.rotate: "F.rotate(image, {} * level)",
    EditKind.brightness: "F.adjust_brightness(image, 1 + {} * level)",
    EditKind.color: "F.adjust_saturation(image, 1 + {} * level)",
    EditKind.contrast: "F.adjust_contrast(image, 1 + {} * level)",
    EditKind.sharpness: "F.adjust_sharpness(image, 1 + {} * level)",
    EditKind.posterize: "F.posterize(image, 8 - round({} * abs(level)))",
    EditKind.solarize: "F.solarize(image, 255 * (1 - {} * abs(level)))",
    EditKind.auto_contrast: "F.autocontrast(image)",
    EditKind.equalize: "F.equalize(image)",
    EditKind.hue: "F.adjust_hue(image, {} * level)",
    EditKind.zoom: "F.affine(image, angle=0, translate=[0, 0], scale=1 + {} * level, shear=[0, 0])",
    EditKind.invert: "F.invert(image)",
    EditKind.grayscale: "F.rgb_to_grayscale(image, len(image))",
}


def policy_step(op: Policy, context: OpContext, script: Script) -> Step:
    is_stock = op.ops == type(op)().ops and op.strength == 1
    edits = [f"lambda: {_EDITS[kind].format(literal(reach))}," for kind, reach in op.reaches(context)]
    sign, edited = "(-1 if chance(0.5) else 1)", "edits[integer(0, len(edits) - 1)]()"
    if isinstance(op, RandAugment):
        if is_stock:
            return Step(f"v2.RandAugment(num_ops={op.num_ops}, magnitude={op.magnitude})")
        about = "v2.RandAugment, with these edits and magnitudes."
        turns = [f"for _ in range({op.num_ops}):", *indented([f"level = {sign[1:-1]}", f"image = {edited}"])]
        ending = [*turns, "return image"]
    else:
        if is_stock:
            return Step("v2.TrivialAugmentWide()")
        about = "v2.TrivialAugmentWide, with these edits and ranges."
        ending = [f"level = {sign} * integer(0, {TOP_BIN}) / {TOP_BIN}", f"return {edited}"]
    name = script.new_name(op.name)
    script.add(function(name, "image", about, ["edits = [", *indented(edits), "]", *ending]))
    return Step(name)
