"""What every model type is. The workflow reads these settings, so torch is imported only to build."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field

from augworth.settings import Settings
from augworth.store.base import SampleFormat

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Body:
    """A built model, and how it wants its input.

    `module` maps normalised (batch, channel, height, width), (batch, channel, step) or (batch, feature)
    to logits.
    """

    module: "nn.Module"
    channels: int | None = None
    """Grey input is repeated to this many channels."""
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The mean and standard deviation that its weights expect of images in 0 to 1."""
    channels_last: bool = True
    """Twice as fast on a CPU, but code that calls `view` on activations fails under it."""


class Model(Settings):
    """An architecture, with its settings from the config."""

    type: str = Field(description="The architecture.")

    @property
    def is_frozen(self) -> bool:
        """Whether only a new linear head is trained."""
        return False

    def build(self, form: SampleFormat, classes: int) -> Body:
        raise NotImplementedError

    def multiply_adds(self, form: SampleFormat) -> float:
        """Per sample, roughly. It sizes jobs and decides no result."""
        raise NotImplementedError

    def incompatibility(self, form: SampleFormat) -> str | None:
        """Why this model cannot take this data, with the fix."""
        if form.kind in ("image", "spectrogram"):
            return None
        instead = "`small_cnn` or `mlp`" if form.kind == "series" else "`mlp`"
        return f"it needs images or spectrograms. Use {instead} for {form.kind}"

    def import_code(self) -> None:
        """Imports the modules that it comes from. One may seed a generator, so do this before seeding a run."""

    def code(self) -> dict[str, str]:
        """Fingerprints of the code and files that it comes from, where they are not augworth's."""
        return {}


def area(form: SampleFormat) -> int:
    """The pixels of a sample, as a model sees it."""
    return form.view[0] * form.view[1]


def too_small(form: SampleFormat, side: int) -> str | None:
    """The incompatibility of a model that needs `side` pixels each way, if the samples have fewer."""
    if min(form.view[:2]) < side:
        return f"it needs inputs of at least {side}×{side}. Raise the dataset's size"
    return None
