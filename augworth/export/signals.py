"""Scripts for series, points and spectrograms that came as arrays: the ops as the statements of a function."""

from collections.abc import Sequence

from augworth.draw.op import Op, OpContext
from augworth.export.flow import assignments, statements
from augworth.export.source import Script, function
from augworth.export.steps import steps_of
from augworth.store.base import SAMPLE_DIMS, SampleFormat


def about(form: SampleFormat) -> str:
    """What `transform` takes and gives, for the docstring."""
    dims = SAMPLE_DIMS[form.kind]
    axes, shape = ", ".join([dims[-1], *dims[:-1]]), (form.shape[-1], *form.shape[:-1])
    return f"`transform` takes and gives a float32 tensor of ({axes}) = {shape}, in the data's own units."


def define_transforms(ops: Sequence[Op], context: OpContext, script: Script) -> None:
    def lines_of(op: Op) -> list[str]:
        return assignments("x", steps_of(op, context, script))

    body = [line for op in ops for line in statements(op, lines_of)]
    script.add(function("transform", "x", "For training.", [*body, "return x"]))
    script.add(function("eval_transform", "x", "For evaluation.", ["return x"]))
