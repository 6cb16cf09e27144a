"""What no script can do, told from the ops alone, so that a search need not find it out at its end."""

from collections.abc import Sequence

from augworth.draw.augmentation import mixes
from augworth.draw.op import Op
from augworth.draw.ops.custom import calls, settle_margins, takes_margin
from augworth.draw.ops.waveform import on_waveform
from augworth.draw.sound.planning import settle_input
from augworth.store.base import SampleFormat


def obstacle(ops: Sequence[Op], form: SampleFormat) -> str | None:
    """Why a config's ops cannot be exported for data of this form, with the fix."""
    return obstacle_as_run(settle_margins(ops, has_margin=form.shape != form.view))


def obstacle_as_run(ops: Sequence[Op]) -> str | None:
    """The same for the ops of a run, whose calls say whether they get the stored margin."""
    for call in calls(ops):
        if call.path.replace(":", ".").partition(".")[0] in ("augworth", "__main__"):
            return f"{call.path} cannot be exported. Move it into a module of your own, and name that."
        if call.batch or call.gpu:
            return (
                f"{call.path} cannot be exported with `batch` or `gpu`, as a script's `transform` takes one sample "
                "on the CPU. Remove those keys, or compare it in a study that does not choose."
            )
    has_mixed = False
    for op in ops:
        has_mixed |= mixes([op])
        if has_mixed and on_waveform(settle_input(op)):
            return (
                "a script mixes spectrograms, so an op on the waveform cannot be exported in or after a mixing op. "
                "Put it before."
            )
        if len(op.choices()) > 1 and any(map(takes_margin, op.choices())):
            return (
                "a `call` within `one_of` cannot be exported while it gets all of `store_size`. "
                "Set its `stored: false`."
            )
    return None
