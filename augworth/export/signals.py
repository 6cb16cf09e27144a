"""Scripts for sound, series and points: the ops as the statements of a function."""

from collections.abc import Sequence

from augworth.draw.op import Op, OpContext
from augworth.draw.ops.waveform import on_waveform
from augworth.export import waveform
from augworth.export.flow import assignments, statements
from augworth.export.source import Script, function
from augworth.export.steps import no_code_for, steps_of
from augworth.store.base import BaseStore


def about(base: BaseStore) -> str:
    """What `transform` takes and gives, for the docstring."""
    form = base.attributes.form
    if form.kind == "spectrogram":
        return waveform.about(base)
    axes = "(channel, step)" if form.kind == "series" else "(feature,)"
    return f"`transform` takes and gives a float32 tensor of {axes} = {form.shape[::-1]}, in the data's own units."


def define_transforms(ops: Sequence[Op], base: BaseStore, context: OpContext, script: Script) -> None:
    features = waveform.features(base, script) if context.kind == "spectrogram" else None
    to_features = assignments("x", [features] if features else [])

    def lines_of(op: Op) -> list[str]:
        if not on_waveform(op):
            return assignments("x", steps_of(op, context, script))
        if not (features and (step := waveform.step(op, base, script))):
            raise no_code_for(op)
        return assignments("x", [step])

    before = [line for op in ops if on_waveform(op) for line in statements(op, lines_of)]
    after = [line for op in ops if not on_waveform(op) for line in statements(op, lines_of)]
    script.add(function("transform", "x", "For training.", [*before, *to_features, *after, "return x"]))
    script.add(function("eval_transform", "x", "For evaluation.", [*to_features, "return x"]))
