"""All that decides an augmentation's variants, apart from the data and the seed."""

from collections.abc import Sequence
from typing import Literal, Self

from augworth.draw.augmentation import ALGORITHM_VERSION
from augworth.draw.op import Op
from augworth.draw.ops import AnyOp
from augworth.draw.ops.custom import calls
from augworth.errors import AugworthError
from augworth.settings import Settings
from augworth.store.code import fingerprint, is_unchanged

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
        paths = [call.path for call in calls(ops)]
        return cls(
            ops=list(ops),
            code={module: mark for path in paths for module, mark in fingerprint(path).items()},
            renderer=renderer,
            rendered_on=device if renderer == "dali" else "cpu",
            version=ALGORITHM_VERSION,
        )

    def check_code(self) -> None:
        """Raise if the code was edited after planning: its variants must not get the old code's hash."""
        paths = [call.path for call in calls(self.ops)]
        if self.version != ALGORITHM_VERSION or not is_unchanged(paths, self.code):
            raise AugworthError(
                f"The code behind {', '.join(self.code) or 'this augmentation'} is no longer what its variants "
                "were specified with. Run the workflow again, and it makes new ones."
            )
