"""A user's own augmentation, by import path."""

from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from augworth.draw.op import Draws, Op, OpContext
from augworth.draw.primitives import HostCall, Primitive
from augworth.store.code import IMPORT_PATH


class Call(Op):
    """Applies a user's own function or a library's transform."""

    name = "call"
    kinds = ("image", "spectrogram", "points")

    path: str = Field(pattern=IMPORT_PATH, description="A class, a function or a transform, by import path.")
    args: dict[str, JsonValue] = Field({}, description="For the class's constructor, or else for each call.")
    input: Literal["auto", "numpy", "tensor", "pil"] = Field(
        "auto", description="What it is handed. `auto` is a tensor for a torch module, else a NumPy array."
    )

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        return {"key": keys}

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return [HostCall(draws["key"], np.ones(len(draws["key"]), bool), self.model_dump_json())]


OPS = [Call]
