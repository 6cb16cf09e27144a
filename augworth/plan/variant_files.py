"""What a plan checks of an augmentation that begins with `from_files`, and what it tells the user."""

from collections.abc import Iterator, Sequence

from augworth.config.schema import Study
from augworth.draw.op import Op
from augworth.draw.ops.files import misplaced_files, split_files
from augworth.prepare.dataset import Dataset
from augworth.prepare.variants.pixels import can_decode
from augworth.store.base import SampleFormat


def unusable_files(ops: Sequence[Op], study: Study, dataset: Dataset, form: SampleFormat) -> Iterator[str]:
    """Why the files cannot be used, as far as that shows without looking at them."""
    yield from filter(None, [misplaced_files(ops)])
    files, _ = split_files(ops)
    if not files:
        return
    if not study.k:
        yield "`from_files` has no MRR arm, as its files are finite. Give the study a k, such as `k: [1]`."
    if not can_decode(dataset, form):
        yield "`from_files` needs grey or colour images, or a dataset of sound files. Use another op."
    if "{index}" in (files.match or "") and getattr(dataset, "classes", None):
        yield "`{index}` counts through all samples, but the dataset keeps only some `classes`. Use a `list`."
