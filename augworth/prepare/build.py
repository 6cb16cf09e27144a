"""Writing a base store. Every step can be killed and run again, and keeps what is intact."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from filelock import FileLock

from augworth.errors import AugworthError, DamagedError
from augworth.prepare.blocks import Block, Decoder, ProgressCallback, cut_blocks
from augworth.prepare.contents import SPLITS, Sample, notify, shuffle_key
from augworth.prepare.dataset import BAND_AXIS, Dataset
from augworth.prepare.guard import RawData, close_journal, guarded, notes_folder, staging_folder
from augworth.prepare.memo import memo, recall
from augworth.prepare.statistics import Moments, merge, moments
from augworth.prepare.workspace import Workspace, shared_workspace
from augworth.store.base import (
    FORMAT,
    FORMAT_VERSION,
    BaseAttributes,
    complete_marker,
    default_block_size,
    split_arrays,
)
from augworth.store.chunks import Store
from augworth.store.files import sweep_partials, write_text
from augworth.store.records import DataFacts


def prepare_stores(
    dataset: Dataset,
    specs: Mapping[Path, dict[str, Any]],
    *,
    cache: Path,
    workers: int,
    progress: ProgressCallback | None = None,
) -> None:
    """Write whatever is missing or damaged in the stores of one dataset, such as its folds.

    `progress` is given the samples decoded, and to decode, in each pass over them.
    """
    raw = RawData(dataset, list(specs.values()), cache)
    with shared_workspace(len(specs), cache, workers, progress) as workspace:
        for path, spec in specs.items():
            _prepare_store(dataset, spec, path, raw, workspace)


def prepare_part(
    dataset: Dataset,
    spec: dict[str, Any],
    path: Path,
    *,
    cache: Path,
    workers: int,
    part: int,
    parts: int,
    progress: ProgressCallback | None = None,
) -> None:
    """Decode share `part` (from 0) of `parts`. `prepare_stores` must follow, once all shares are done."""
    if not 0 <= part < parts:
        raise AugworthError(f"There is no part {part} of {parts}: parts count from 0.")
    raw = RawData(dataset, [spec], cache)
    _refuse_foreign_store(path)
    with guarded(path, raw):
        builder = _StoreBuilder(dataset, spec, path, Workspace(cache, workers, progress))
        raw.check()
        share = builder.blocks[part::parts]
        builder.write_raw([block for block, found in builder.summaries(share).items() if not found])


def _prepare_store(
    dataset: Dataset, spec: dict[str, Any], path: Path, raw: RawData, workspace: Workspace
) -> None:
    _refuse_foreign_store(path)
    marker = complete_marker(path)
    marker.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(marker.with_name("prepare.lock")):
        with guarded(path, raw):
            builder = _StoreBuilder(dataset, spec, path, workspace)
            raw.check()
            summaries = builder.summaries(builder.blocks)
            lacking = [block for block, found in summaries.items() if not found]
            if lacking:
                marker.unlink(missing_ok=True)
            written = builder.write(lacking)
        builder.finish({block: found or written[block] for block, found in summaries.items()})
        close_journal(path)
        for folder in path.glob("**/"):
            sweep_partials(folder)
        # Left alone if it is there, because a newer marker would make the workflow run jobs again.
        if not marker.exists():
            write_text(marker, "")


def _refuse_foreign_store(path: Path) -> None:
    """Stop before writing over a newer format, or over a Zarr store of someone else's."""
    with suppress(DamagedError):
        Store(path).read_attributes(FORMAT, FORMAT_VERSION)


class _BlockSummary(NamedTuple):
    """What the store's attributes need of one block: its moments, and a hash of each sample."""

    moments: Moments
    hashes: np.ndarray


def _summarise(values: np.ndarray) -> _BlockSummary:
    hashes = np.fromiter((xxhash.xxh3_64_intdigest(sample.data) for sample in values), np.uint64)
    return _BlockSummary(moments(values, -1), hashes)


class _StoreBuilder:
    """Writes the blocks, labels and attributes of one base store."""

    def __init__(self, dataset: Dataset, spec: dict[str, Any], path: Path, workspace: Workspace) -> None:
        self._spec = spec
        self._store = Store(path)
        self._notes = notes_folder(path)
        self._contents = workspace.reusing(dataset.store_contents(spec, self._notes, workspace))
        self._contents.check()
        self._form = self._contents.form
        self._decoder = Decoder(self._contents, workspace.workers, workspace.progress)
        self._staging = Store(staging_folder(path)) if self._form.kind == "spectrogram" else None
        self._skipped: list[str] = []
        self._arrange(dataset)
        if dataset.may_skip():
            # The blocks' bounds depend on what is left out, so that takes a pass of its own.
            self._skipped = memo(self._notes / "unreadable.memo", self._find_unreadable)
            self._arrange(dataset)

    def summaries(self, blocks: list[Block]) -> dict[Block, _BlockSummary | None]:
        """None for a block that is missing or damaged."""

        def summarise(block: Block) -> _BlockSummary | None:
            try:
                return _summarise(self._store.read(block.array, (block.number,)))
            except DamagedError:
                return None

        return dict(zip(blocks, self._decoder.map(summarise, blocks), strict=True))

    def write_raw(self, blocks: list[Block]) -> dict[Block, _BlockSummary]:
        """Decode into the store or, for spectrograms, into the staging area."""
        written: dict[Block, _BlockSummary] = {}
        staging = self._staging
        if staging:
            staged = self._decoder.map(lambda block: staging.intact(block.array, (block.number,)), blocks)
            lacking = [block for block, intact in zip(blocks, staged, strict=True) if not intact]
            self._decoder.decode(lacking, lambda block, x: staging.write(block.array, (block.number,), x))
        else:
            self._decoder.decode(blocks, lambda block, x: written.update({block: self._keep(block, x)}))
        return written

    def write(self, blocks: list[Block]) -> dict[Block, _BlockSummary]:
        if not (self._staging and blocks):
            return self.write_raw(blocks)
        staging, kept = self._staging, self._notes / "bands.memo"
        train = [block for block in self.blocks if block.split == "train"]
        self.write_raw(blocks if recall(kept) else list(dict.fromkeys(train + blocks)))

        def raw(block: Block) -> np.ndarray:
            return staging.read(block.array, (block.number,))

        def measure() -> list[list[float]]:
            bands = merge(self._decoder.map(lambda block: moments(raw(block), BAND_AXIS), train))
            return [bands.mean.tolist(), bands.scale.tolist()]

        mean, scale = np.array(memo(kept, measure), np.float32)[:, :, None, None]

        def normalise(block: Block) -> _BlockSummary:
            values = raw(block)
            values -= mean
            values /= scale
            summary = self._keep(block, values)
            self._unstage(block)
            return summary

        return dict(zip(blocks, self._decoder.map(normalise, blocks), strict=True))

    def finish(self, summaries: dict[Block, _BlockSummary]) -> None:
        for block in self.blocks:
            self._unstage(block)
        numbers = {name: number for number, name in enumerate(self._contents.classes)}
        for split, samples in self._splits.items():
            x, label, source = split_arrays(split, len(samples), self._form, self._block_size)
            self._store.write(label, (0,), np.array([numbers[sample.label] for sample in samples]))
            self._store.write(source, (0,), np.array([sample.source for sample in samples], object))
            for array in (x, label, source):
                self._store.declare(array)
        train = merge([summary.moments for block, summary in summaries.items() if block.split == "train"])
        facts = DataFacts(
            kind=self._form.kind,
            classes=self._contents.classes,
            sizes={split: len(samples) for split, samples in self._splits.items()},
            duplicates=self._count_duplicates(summaries),
            skipped=self._skipped,
        )
        attributes = BaseAttributes(
            spec=self._spec,
            form=self._form,
            facts=facts,
            block_size=self._block_size,
            mean=train.mean.tolist(),
            std=train.scale.tolist(),
        )
        self._store.write_attributes(attributes.model_dump(mode="json"))
        self._report(facts)

    def _arrange(self, dataset: Dataset) -> None:
        skipped = set(self._skipped)
        splits: dict[str, list[Sample]] = {split: [] for split in SPLITS}
        for sample in sorted(self._contents.samples, key=lambda sample: shuffle_key(sample.source, "order")):
            if sample.source not in skipped:
                splits[sample.split].append(sample)
        for split in ("train", "test"):
            if not splits[split]:
                raise AugworthError(
                    f"The dataset has no readable {split} sample. Check its `path` and `type`."
                )
        self._splits = {split: samples for split, samples in splits.items() if samples}
        self._block_size = dataset.block_size or default_block_size(self._form, len(splits["train"]))
        self.blocks = cut_blocks(self._splits, self._form, self._block_size)

    def _find_unreadable(self) -> list[str]:
        return sorted(failure.sample.source for failure in self._decoder.unreadable(self.blocks))

    def _keep(self, block: Block, values: np.ndarray) -> _BlockSummary:
        self._store.write(block.array, (block.number,), values)
        return _summarise(values)

    def _unstage(self, block: Block) -> None:
        # Only the chunk goes: another process may be writing its share into the folder.
        if self._staging:
            (self._staging.path / block.array.key((block.number,))).unlink(missing_ok=True)

    def _count_duplicates(self, summaries: dict[Block, _BlockSummary]) -> dict[str, int]:
        train, *held_out = (
            np.concatenate([summary.hashes for block, summary in summaries.items() if block.split == split])
            for split in self._splits
        )
        counts, earlier = {}, train
        for split, hashes in zip(list(self._splits)[1:], held_out, strict=True):
            counts[split] = int(np.isin(hashes, earlier).sum())
            earlier = np.concatenate([earlier, hashes])
        return counts

    def _report(self, facts: DataFacts) -> None:
        name = self._store.path.name
        for split, count in facts.duplicates.items():
            if count:
                earlier = " or ".join(list(facts.sizes)[: list(facts.sizes).index(split)])
                notify(f"{name}: {count} of {facts.sizes[split]} {split} samples are also in {earlier}.")
        if facts.skipped:
            notify(f"{name}: left out as unreadable: {', '.join(facts.skipped)}")
        trained = {sample.label for sample in self._splits["train"]}
        if untrained := [label for label in facts.classes if label not in trained]:
            notify(f"{name}: classes without a training sample: {', '.join(untrained)}")
