"""All that decides an augmentation's variants, apart from the data and the seed."""

from collections.abc import Sequence
from typing import Literal, Self

from augworth.draw.augmentation import ALGORITHM_VERSION
from augworth.draw.op import Op
from augworth.draw.ops import AnyOp
from augworth.draw.ops.custom import Call
from augworth.errors import AugworthError
from augworth.settings import Settings
from augworth.store.code import fingerprint

Device = Literal["cpu", "cuda"]
RendererName = Literal["cpu", "dali"]


class AugmentationSpec(Settings):
    """An augmentation as it is hashed: its ops, the user's code behind them, and its renderer."""

    ops: list[AnyOp]
    code: dict[str, str]
    renderer: RendererName
    rendered_on: Device
    version: int

    @classmethod
    def of(cls, ops: Sequence[Op], renderer: RendererName, device: Device) -> Self:
        paths = [choice.path for op in ops for choice in op.choices() if isinstance(choice, Call)]
        return cls(
            ops=list(ops),
            code={module: mark for path in paths for module, mark in fingerprint(path).items()},
            renderer=renderer,
            rendered_on=device if renderer == "dali" else "cpu",
            version=ALGORITHM_VERSION,
        )

    def check_code(self) -> None:
        """Raise if the code was edited after planning: its variants must not get the old code's hash."""
        if self.of(self.ops, self.renderer, self.rendered_on) != self:
            raise AugworthError(
                f"The code behind {', '.join(self.code) or 'this augmentation'} is no longer what its variants "
                "were specified with. Run the workflow again, and it makes new ones."
            )
