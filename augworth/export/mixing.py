"""Mixing in a script: a function of a batch, which draws for each sample."""

from collections.abc import Sequence

from augworth.draw.op import Op, OpContext
from augworth.export.flow import assignments, composed, statements
from augworth.export.images import transforms
from augworth.export.source import Script, Step, function
from augworth.export.steps import steps_of

_MIX = '''def mix(batch, labels, classes={classes}):
    """Mixes each sample with another of the batch. The targets are class probabilities, for cross_entropy."""
    count = len(batch)
    partners = (torch.arange(count) + torch.randint(1, max(count, 2), (count,))) % count
    mixed, weights = zip(*map(mix_pair, batch, batch[partners]))
    weights = torch.tensor(weights, device=labels.device)[:, None]
    targets = torch.nn.functional.one_hot(labels.long(), classes)
    return torch.stack(mixed), weights * targets + (1 - weights) * targets[partners]'''


def define_mix(ops: Sequence[Op], classes: int, context: OpContext, script: Script) -> None:
    """Defines `mix`, for a mixing op and the ops after it."""

    def on_image(ops: Sequence[Op]) -> list[str]:
        members = transforms(ops, context, script)
        name = script.new_name("on_mixed_batch")
        script.add(f"{name} = {composed(members)}")
        return assignments("x", [Step(name)])

    def lines_of(op: Op) -> list[str]:
        if op.mixes:
            return [f"x, weight = {Step(op.name, op.spec('p')).applied_to('x, partner')}"]
        if context.kind == "image":
            return on_image([op.model_copy(update={"p": 1.0})])
        return assignments("x", steps_of(op, context, script))

    mixing, *later = ops
    body = [] if mixing.mixes and mixing.p == 1 else ["weight = 1.0"]
    body += statements(mixing, lines_of)
    if later and context.kind == "image":
        body += on_image(later)
    else:
        body += [line for op in later for line in statements(op, lines_of)]
    about = "A mixed sample, and the weight of its own label."
    script.add(function("mix_pair", "x, partner", about, [*body, "return x, weight"]))
    script.add(_MIX.format(classes=classes))
