"""What a script for sound does before it has a spectrogram."""

from augworth.draw.op import Op
from augworth.export.source import Script, Step
from augworth.store.base import BaseStore


def about(base: BaseStore) -> str:
    """What `transform` takes and gives, for the docstring."""
    bands, frames, _ = base.attributes.form.shape
    return f"`transform` takes and gives a spectrogram as it was stored: a float32 tensor of {(1, bands, frames)}."


def features(base: BaseStore, script: Script) -> Step | None:
    """The step from a waveform to the stored spectrogram, if the script starts from waveforms."""
    return None


def step(op: Op, base: BaseStore, script: Script) -> Step | None:
    """The step of an op on waveforms, and None for any other."""
    return None
