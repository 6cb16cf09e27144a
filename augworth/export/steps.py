"""The ops that neither move an image nor mix, as steps of a script."""

import numpy as np

from augworth.draw.op import Op, OpContext
from augworth.draw.ops.audio import SpecAugment, TimeRoll
from augworth.draw.ops.custom import Call
from augworth.draw.ops.intensity import ColorJitter, Cutout, GaussianNoise
from augworth.draw.ops.policies import Policy
from augworth.draw.ops.series import AmplitudeScale, LevelShift, TimeShift
from augworth.errors import AugworthError
from augworth.export.calls import call_step
from augworth.export.policies import policy_step
from augworth.export.source import Script, Step


def steps_of(op: Op, context: OpContext, script: Script) -> list[Step]:
    """The steps that always apply the op, whatever its `p`."""
    match op:
        case Policy():
            return [policy_step(op, context, script)]
        case Call():
            return [call_step(op, context, script)]
        case SpecAugment():
            return _spec_augment(op, context)
        case ColorJitter() | TimeRoll():
            arguments = op.spec("p")
        case Cutout():
            arguments = {"size": op.side(context), "fill": context.fill}
        case GaussianNoise():
            arguments = {"scale": op.stored_scale(context)}
        case TimeShift():
            arguments = {"steps": op.reach(context), "fill": context.fill}
        case AmplitudeScale():
            arguments = {"amount": op.amount, "draws": op.draw_count(context), "mean": context.mean}
        case LevelShift():
            arguments = {"amount": op.amount, "draws": op.draw_count(context), "std": context.std}
        case _:
            raise no_code_for(op)
    return [Step(op.name, arguments)]


def no_code_for(op: Op) -> AugworthError:
    return AugworthError(f"`{op.name}` cannot be exported, as no plain code does the same. Leave it out.")


def _spec_augment(op: SpecAugment, context: OpContext) -> list[Step]:
    steps = [Step("time_warp", {"frames": op.warp})] if op.warp else []
    # Audio is normalised, so its mean is 0 but for rounding.
    fill = 0 if np.isclose(context.fill[0], 0, atol=1e-4 * context.std[0]) else context.fill[0]
    masks = (-2, op.frequency_mask, op.frequency_masks), (-1, op.time_mask, op.time_masks)
    for axis, longest, count in masks:
        if longest and count:
            steps.append(Step("mask", {"axis": axis, "longest": longest, "count": count, "fill": fill}))
    return steps
