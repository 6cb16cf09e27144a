"""What planning and preparing must know of ops on the waveform."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from augworth.draw.op import Op
from augworth.draw.ops.custom import Call
from augworth.draw.ops.waveform import RecordingOp, on_waveform
from augworth.draw.sound.libraries import is_for_waveforms
from augworth.prepare.blocks import ProgressCallback
from augworth.prepare.dataset import Dataset
from augworth.prepare.sound.clips import prepare_waveforms
from augworth.prepare.sound.recordings import prepare_recordings, recordings_fingerprint
from augworth.store.base import BaseStore
from augworth.store.records import Kind
from augworth.store.waveforms import Waveforms, recordings_folder


def settle_waveforms(ops: Sequence[Op], kind: Kind, cache: Path) -> list[Op]:
    """The ops as they are hashed and run: with their recordings' fingerprints, and `input: waveform` where due."""

    def with_fingerprint(op: Op) -> Op:
        if not isinstance(op, RecordingOp):
            return op
        return op.model_copy(
            update={"fingerprint": op.path and recordings_fingerprint(op.path.expanduser(), cache)}
        )

    return [_each_choice(settle_input(op), with_fingerprint) if kind == "spectrogram" else op for op in ops]


def settle_input(op: Op) -> Op:
    """For sound files: the op, with `input: waveform` where a `call` is built on a library for them."""

    def settle(op: Op) -> Op:
        is_due = isinstance(op, Call) and op.input == "auto" and is_for_waveforms(op.path)
        return op.model_copy(update={"input": "waveform"}) if is_due else op

    return _each_choice(op, settle)


def _each_choice(op: Op, change: Callable[[Op], Op]) -> Op:
    choices = list(map(change, op.choices()))
    return op.model_copy(update={"ops": choices}) if len(choices) > 1 else choices[0]


def order_problem(ops: Sequence[Op], *, on_top: bool = False) -> str | None:
    """Why the ops on the waveform cannot run where they stand. `on_top` is for a base augmentation."""
    earlier = None
    for op in ops:
        for name in (choice.name for choice in op.choices() if on_waveform(choice)):
            if on_top:
                return (
                    f"`{name}` acts on the waveform, but a base augmentation acts on each arm's finished "
                    "spectrograms. Put it at the start of each augmentation instead."
                )
            if earlier:
                return (
                    f"`{name}` acts on the waveform, so it cannot follow `{earlier}`, which acts on the "
                    "spectrogram. Put the ops on the waveform first."
                )
        earlier = earlier or next((choice.name for choice in op.choices() if not on_waveform(choice)), None)
    return None


def waveform_ops(ops: Iterable[Op]) -> list[Op]:
    """The distinct ops, and choices of a `one_of`, that act on the waveform."""
    found = (choice for op in ops for choice in op.choices() if on_waveform(choice))
    return list({str(op.entry()): op for op in found}.values())


def recording_folders(ops: Iterable[Op], base: Path) -> list[Path]:
    """What the ops read from beside the base store."""
    return [recordings_folder(base, fingerprint) for fingerprint in recordings_of(ops)]


def is_prepared(ops: Iterable[Op], base: Path) -> bool:
    """Whether all is there that these ops on the waveform read."""
    waveforms = Waveforms(BaseStore(base))
    return waveforms.marker.exists() and all(
        waveforms.cleared_marker(fingerprint).exists() and waveforms.recordings(fingerprint).marker.exists()
        for fingerprint in recordings_of(ops)
    )


def prepare_for(
    ops: Sequence[Op],
    dataset: Dataset,
    specs: Mapping[Path, dict[str, Any]],
    *,
    cache: Path,
    workers: int,
    progress: ProgressCallback | None = None,
) -> None:
    """Derive what the ops read, for these complete base stores of the dataset."""
    prepare_waveforms(dataset, specs, cache=cache, workers=workers, progress=progress)
    for base in specs:
        for fingerprint, path in recordings_of(ops).items():
            prepare_recordings(Waveforms(BaseStore(base)), path, fingerprint, cache=cache, workers=workers)


def recordings_of(ops: Iterable[Op]) -> dict[str, Path]:
    """Where the recordings are that the ops read, by fingerprint."""
    reading = (op for op in waveform_ops(ops) if isinstance(op, RecordingOp))
    return {op.fingerprint: op.path.expanduser() for op in reading if op.fingerprint and op.path}
