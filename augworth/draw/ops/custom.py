"""A user's own augmentation, by import path."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue, PositiveInt

from augworth.draw.op import Draws, Op, OpContext
from augworth.draw.primitives import HostCall, Primitive
from augworth.draw.sound.effects import WaveformCall
from augworth.store.code import IMPORT_PATH

InputForm = Literal["numpy", "tensor", "pil", "float_tensor", "float_numpy", "float_batch"]


class Call(Op):
    """Applies a user's own function or a library's transform."""

    name = "call"
    kinds = ("image", "spectrogram", "points", "series")

    path: str = Field(
        pattern=IMPORT_PATH, description="A class, a function, a transform or its factory, by import path."
    )
    args: dict[str, JsonValue] = Field({}, description="For the class or factory, or else for each call.")
    input: Literal["auto", InputForm, "waveform"] = Field(
        "auto", description="What it is handed. `auto` is what its library takes, or else a NumPy array."
    )
    batch: PositiveInt | None = Field(
        None,
        description="Hand it up to this many samples at once, and their `seeds` if it has that parameter.",
    )
    gpu: bool | None = Field(
        None, description="Run it in one process that has the job's GPU, with tensors there."
    )
    stored: bool | None = Field(
        None,
        description="`false` hands it the centre `size` of an image, where it would get all of `store_size`.",
    )
    seed_steps_alike: bool | None = Field(
        None,
        description="Give each step of an Albumentations pipeline the same seed, so that their coins fall alike. "
        "Pools of 0.1.1 and earlier were made so, and are opened with it.",
    )

    def incompatibility(self, context: OpContext) -> str | None:
        if self.input == "waveform" and context.kind != "spectrogram":
            return f"`input: waveform` is for sound files, not {context.kind} data. Remove it"
        return None

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"key": keys}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        everyone = np.ones(len(draws["key"]), bool)
        step = WaveformCall if self.input == "waveform" else HostCall
        return [step(draws["key"], everyone, self.model_dump_json(), bool(self.stored))]


def calls(ops: Sequence[Op]) -> list[Call]:
    """The users' transforms among the ops, in the order of rendering."""
    return [choice for op in ops for _, choice in op.ordered_choices() if isinstance(choice, Call)]


def uses_gpu(ops: Sequence[Op]) -> bool:
    """Whether a user's transform among the ops needs a GPU."""
    return any(op.gpu for op in calls(ops))


def takes_margin(op: Op) -> bool:
    """Whether the op is a user's transform that is handed the stored image."""
    return isinstance(op, Call) and bool(op.stored)


def settle_margins(ops: Sequence[Op], has_margin: bool) -> list[Op]:
    """The ops as they are hashed and run: `stored` is true on the calls that get a margin, and else unset.

    Those are the first call and the calls right after it, unless an earlier op crops or mixes.
    """
    settled, after_call = [], False
    for op in ops:
        choices = list(op.choices())
        for number, choice in op.ordered_choices():
            if isinstance(choice, Call):
                has_margin = has_margin and choice.stored is not False
                choices[number] = choice.model_copy(update={"stored": has_margin or None})
                after_call = True
            elif after_call or choice.crops or choice.mixes:
                has_margin = False
        settled.append(op.model_copy(update={"ops": choices}) if len(choices) > 1 else choices[0])
    return settled


OPS = [Call]
