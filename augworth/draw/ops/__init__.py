"""The ops, by the names that a config uses. Each module here lists its own in `OPS`."""

import functools
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from augworth.draw.op import Op
from augworth.settings import choose, modules_in


@functools.cache
def op_types() -> dict[str, type[Op]]:
    """Every op's class, by its name."""
    listed = [op for module in modules_in(__name__) for op in module.OPS]
    return {op.name: op for op in [*listed, OneOf]}


def parse_op(entry: Any) -> Op:
    """The op that a config writes as `name` or `{name: settings}`."""
    if isinstance(entry, Op):
        return entry
    if isinstance(entry, str):
        entry = {entry: {}}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise ValueError(
            "each op is one list item, with its settings nested, such as `- rotate: {degrees: 15}`"
        )
    ((name, settings),) = entry.items()
    return choose("op", name, op_types()).parse({} if settings is None else settings, name)


AnyOp = Annotated[Op, BeforeValidator(parse_op), PlainSerializer(Op.entry)]


class OneOf(Op):
    """Applies one of several ops, picked anew for each variant."""

    name = "one_of"

    ops: list[AnyOp] = Field(min_length=2, description="One is picked per variant, each as likely.")

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, settings: Any) -> Any:
        return {"ops": settings} if isinstance(settings, list) else settings

    @model_validator(mode="after")
    def _flat(self) -> Self:
        if any(isinstance(op, OneOf) for op in self.ops):
            raise ValueError("one_of cannot hold another one_of; list all the choices in one")
        return self

    def choices(self) -> list[Op]:
        return self.ops
