"""Variants that were made elsewhere."""

from collections.abc import Sequence

from augworth.draw.op import Op
from augworth.draw.ops.waveform import on_waveform
from augworth.prepare.variants.matching import VariantKeys


class FromFiles(VariantKeys, Op):
    """Takes each variant from a ready-made file. It comes first in its list, and later ops act on the file."""

    name = "from_files"
    kinds = ("image", "spectrogram")


def split_files(ops: Sequence[Op]) -> tuple[FromFiles | None, Sequence[Op]]:
    """The files that stand in for the originals, if any, and the ops that are drawn and rendered."""
    return (ops[0], ops[1:]) if ops and isinstance(ops[0], FromFiles) else (None, ops)


def misplaced_files(ops: Sequence[Op]) -> str | None:
    """Why `from_files` cannot stand where it does among these ops."""
    files, rest = split_files(ops)
    if any(isinstance(choice, FromFiles) for op in rest for choice in op.choices()):
        return "`from_files` replaces the sample, so it comes first, once, and outside any `one_of`. Move it there."
    if files and files.p != 1:
        return "`from_files` takes no `p`. The study's `augment_prob` says how often a sample appears as its variant."
    if files and any(map(on_waveform, rest)):
        return "`from_files` gives spectrograms, so no op on the waveform can follow it. Apply that op to the files."
    return None


OPS = [FromFiles]
