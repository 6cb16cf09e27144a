"""`p` and `one_of`, as plain statements or as torchvision's containers."""

from collections.abc import Callable, Sequence

from augworth.draw.op import Op
from augworth.export.source import Step, indented, literal


def assignments(variable: str, steps: Sequence[Step]) -> list[str]:
    return [f"{variable} = {step.applied_to(variable)}" for step in steps]


def statements(op: Op, lines_of: Callable[[Op], list[str]]) -> list[str]:
    """The op as statements, given those that always apply one of its choices."""
    if len(op.choices()) == 1:
        lines = lines_of(op)
    else:
        lines = [f"picked = integer(0, {len(op.choices()) - 1})"]
        for number, choice in enumerate(op.choices()):
            lines += [f"if picked == {number}:", *indented(statements(choice, lines_of) or ["pass"])]
    return lines if op.p == 1 or not lines else [f"if chance({literal(op.p)}):", *indented(lines)]


def container(name: str, members: Sequence[str], more: str = "") -> str:
    """One of torchvision's transforms that hold a list of others."""
    lines = indented(f"{member}," for member in members)
    return "\n".join([f"v2.{name}([", *lines, f"]{more})"])


def composed(members: Sequence[str]) -> str:
    """One transform that applies the members in turn."""
    if len(members) > 1:
        return container("Compose", members)
    return members[0] if members else "v2.Identity()"


def sometimes(members: list[str], p: float) -> list[str]:
    return members if p == 1 else [container("RandomApply", members, f", p={literal(p)}")]
