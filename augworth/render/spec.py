"""All that decides an augmentation's variants, apart from the data and the seed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import SerializationInfo, SerializerFunctionWrapHandler, model_serializer

from augworth.draw.augmentation import ALGORITHM_VERSION
from augworth.draw.op import Op
from augworth.draw.ops import AnyOp
from augworth.draw.ops.custom import calls
from augworth.errors import AugworthError
from augworth.settings import Settings
from augworth.store.code import fingerprint, is_unchanged

Device = Literal["cpu", "cuda"]
RendererName = Literal["cpu", "dali"]

_PLACES = ("ties", "kept")
_ANY_FOLDER = "recordings"
"""Stands for an op's `path`. Its fingerprint says what the files are, and is all that a renderer needs."""


class AugmentationSpec(Settings):
    """An augmentation as it is hashed: its ops, the user's code behind them, and its renderer."""

    ops: list[AnyOp]
    code: dict[str, str]
    renderer: RendererName
    rendered_on: Device
    version: int
    files: str | None = None
    """A hash of the ready-made variants that `ops` act on in place of the originals."""
    ties: Path | None = None
    """The file that says where those are."""
    air_samples: int | None = None
    """AIR is measured on this many samples of each split; None is all. A pool's specification leaves it out."""
    kept: Path | None = None
    """Set where each variant is paid for only once: the folder that keeps those which AIR is measured on."""

    @model_serializer(mode="wrap")
    def _hash_no_places(self, write: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        """`spec`, which alone excludes None, says what the variants are. A job's file also says where."""
        written = write(self)
        if not info.exclude_none:
            return written
        for settings in (settings for op in _choices(written) for settings in op.values()):
            if "fingerprint" in settings:
                settings["path"] = _ANY_FOLDER
        return {key: value for key, value in written.items() if key not in _PLACES}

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

    def migrated(self) -> Self:
        """For a stored pool: one that holds the hash of its code's bytes was seeded as releases up to 0.1.1 did."""
        if self.of(self.ops, self.renderer, self.rendered_on).code == self.code:
            return self
        written = self.spec()
        for choice in _choices(written):
            if "call" in choice:
                choice["call"]["seed_steps_alike"] = True
        return self.model_validate(written)

    def check_code(self) -> None:
        """Raise if the code was edited after planning: its variants must not get the old code's hash."""
        paths = [call.path for call in calls(self.ops)]
        if self.version != ALGORITHM_VERSION or not is_unchanged(paths, self.code):
            raise AugworthError(
                f"The code behind {', '.join(self.code) or 'this augmentation'} is no longer what its variants "
                "were specified with. Run the workflow again, and it makes new ones."
            )


def _choices(written: dict[str, Any]) -> list[dict[str, Any]]:
    """A written specification's ops, with a `one_of`'s choices in its place."""
    return [
        op for entry in written["ops"] for op in (entry["one_of"]["ops"] if "one_of" in entry else [entry])
    ]
