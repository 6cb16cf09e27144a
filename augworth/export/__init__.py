"""An augmentation as a plain script, which draws as the renderer does and needs no augworth."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from augworth.draw.augmentation import incompatibility, mixes
from augworth.draw.op import Op, OpContext
from augworth.draw.ops import parse_op
from augworth.errors import AugworthError
from augworth.export import images, signals, waveform
from augworth.export.mixing import define_mix
from augworth.export.obstacles import obstacle_as_run
from augworth.export.source import INDENT, Script, function, literal
from augworth.store.base import BaseAttributes, BaseStore


def script(ops: Sequence[Op | str | dict[str, Any]], base: Path) -> str:
    """The text of `choice.py` for the data of a base store.

    It defines `transform`, `eval_transform`, `normalise` and, if an op mixes, `mix`. A `call` gets the stored
    margin only where its `stored` is true, as in the ops of a run.
    """
    parsed, store, written = [parse_op(op) for op in ops], BaseStore(base), Script()
    stored = store.attributes
    form = stored.form
    context = OpContext(form.kind, form.shape, form.view, tuple(stored.mean), tuple(stored.std))
    if problem := incompatibility(parsed, context) or obstacle_as_run(parsed):
        raise AugworthError(f"No script can be written: {problem}")
    cut = next((number for number, op in enumerate(parsed) if mixes([op])), len(parsed))
    if form.kind == "image":
        about = images.about(stored)
        images.define_transforms(parsed[:cut], stored, context, written)
    elif waveform.has_sound(store):
        about = waveform.about(store)
        waveform.define_transforms(parsed[:cut], store, context, written)
    else:
        about = signals.about(form)
        signals.define_transforms(parsed[:cut], context, written)
    if mixes(parsed):
        define_mix(parsed[cut:], len(stored.facts.classes), replace(context, source=form.view), written)
    written.add(_normalise(stored))
    return written.text([_title(parsed), _usage(parsed), about, _about_normalising(stored)])


def _title(ops: Sequence[Op]) -> str:
    names = [" or ".join(choice.name for choice in op.choices()) for op in ops]
    return f"The augmentation that was measured: {', then '.join(names)}." if ops else "No augmentation."


def _usage(ops: Sequence[Op]) -> str:
    lines = [
        "sample = transform(sample)  # in the Dataset; eval_transform for validation and test",
        *(
            ["batch, targets = mix(batch, labels)  # in training only, before the batch goes to a GPU"]
            if mixes(ops)
            else []
        ),
        "logits = model(normalise(batch))",
    ]
    return "\n".join(INDENT + line for line in lines)


def _about_normalising(stored: BaseAttributes) -> str:
    text = "`normalise` has the mean and standard deviation of the training data."
    if stored.form.kind == "image":
        text += " A pretrained model was measured with its own in their place: keep those."
    return text


def _normalise(stored: BaseAttributes) -> str:
    is_image = stored.form.kind == "image"
    unit, axes = 255 if is_image else 1, ", None" * (len(stored.form.shape) - 1)
    reshaped = f"[:{axes}]" if axes else ""
    body = [
        f"{name} = torch.tensor({literal([value / unit for value in values])}, device=x.device){reshaped}"
        for name, values in (("mean", stored.mean), ("std", stored.std))
    ]
    ending = f"return ({'x / 255' if is_image else 'x'} - mean) / std"
    return function("normalise", "x", "For a sample or a batch, on any device.", [*body, ending])
