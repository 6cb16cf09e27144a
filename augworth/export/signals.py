"""Scripts for sound, series and points: the ops as the statements of a function."""

from collections.abc import Sequence

from augworth.draw.op import Op, OpContext
from augworth.export import waveform
from augworth.export.flow import assignments, statements
from augworth.export.source import Script, function
from augworth.export.steps import steps_of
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
    on_waveforms: list[Op] = []

    def lines_of(op: Op) -> list[str]:
        if features and (step := waveform.step(op, base, script)):
            on_waveforms.append(op)
            return assignments("x", [step])
        return assignments("x", steps_of(op, context, script))

    before: list[str] = []
    after: list[str] = []
    for op in ops:
        lines = statements(op, lines_of)
        (before if op.choices()[0] in on_waveforms else after).extend(lines)
    script.add(function("transform", "x", "For training.", [*before, *to_features, *after, "return x"]))
    script.add(function("eval_transform", "x", "For evaluation.", [*to_features, "return x"]))
