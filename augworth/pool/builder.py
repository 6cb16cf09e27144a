"""A pool bound to its originals and a renderer, so that it can grow, be read, and mend itself."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from augworth.draw.op import Draws
from augworth.draw.samples import Samples
from augworth.errors import AugworthError, DamagedError
from augworth.pool.layout import RESERVE_BYTES, PoolAttributes, PoolTask, read_attributes
from augworth.pool.making import VariantMaker
from augworth.render.renderer import Renderer, Variants
from augworth.store.base import BaseStore, SampleFormat
from augworth.store.block_cache import BlockCache, gather
from augworth.store.chunks import ArrayLayout, Index, Store
from augworth.store.files import sweep_partials

log = logging.getLogger(__name__)

_BACKGROUND_BYTES = 2**20
"""A larger chunk is written while the next is rendered."""
_SMALLEST_DRAW_CACHE_BYTES = 2**19


class PoolBuilder:
    """Writes a pool's missing chunks, and reads its variants, rendering again what is absent or damaged."""

    def __init__(self, task: PoolTask, renderer: Renderer, samples: Samples | None = None) -> None:
        self.task, self._renderer, self._store = task, renderer, Store(task.path)
        spec = task.spec
        self._samples = samples or Samples(
            BaseStore(task.base), "train", renderer.block_cache, spec.train_size, task.seed
        )
        self._maker = VariantMaker(spec.augmentation, self._samples, spec.shape, task.seed, renderer)
        self._augmentation = self._maker.augmentation
        example = self._augmentation.draw(np.zeros(1, int), np.zeros(1, int))
        form = self._samples.form
        self.attributes = PoolAttributes(
            spec=spec.spec(),
            seed=task.seed,
            renderer=spec.augmentation.renderer,
            originals=_relative(task.base, task.path),
            ties=_relative(spec.augmentation.ties, task.path) if spec.augmentation.ties else None,
            classes=self._samples.base.attributes.facts.classes,
            form=SampleFormat(kind=form.kind, shape=spec.shape, view=form.view),
            samples=len(self._samples),
            block=self._samples.block,
            draws={name: values.dtype.name for name, values in example.items()},
        ).with_counts(task.variants, task.stored)
        self._arrays = self.attributes.arrays()
        variant_bytes = len(self._samples) * sum(values.itemsize for values in example.values())
        self._draw_cache = BlockCache(max(2 * variant_bytes, _SMALLEST_DRAW_CACHE_BYTES))

    def fill(self, part: int = 0, parts: int = 1, advance: Callable[[float], None] | None = None) -> None:
        """Write the chunks that the manifest lacks, or one share of them, and show what is then whole."""
        self._stored_attributes()  # Refuses a newer format.
        listed = self._store.listed()
        # Variant by variant, so that an interrupted pool has whole ones.
        chunks = sorted(self.attributes.chunks(), key=lambda chunk: chunk[1][0])
        mine = chunks[part * len(chunks) // parts : (part + 1) * len(chunks) // parts]
        self.write([(array, index) for array, index in mine if array.key(index) not in listed], advance)
        self.publish()

    def write(
        self, chunks: list[tuple[ArrayLayout, Index]], advance: Callable[[float], None] | None = None
    ) -> None:
        """Render these chunks and store them, leaving out pixels where the disk is nearly full."""
        self.task.path.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(1) as background:
            writing: Future[None] | None = None
            for done, (array, index) in enumerate(chunks, 1):
                if array.name == "x" and self.task.spec.augmentation.kept:
                    self._write_dear(array, index)
                elif array.name != "x" or self._has_room():
                    values = self._compute(array, index)
                    if writing:
                        writing.result()
                    if values.nbytes > _BACKGROUND_BYTES:
                        writing = background.submit(self._store.write, array, index, values)
                    else:
                        self._store.write(array, index, values)
                if advance:
                    advance(done / len(chunks))
            if writing:
                writing.result()

    def publish(self, *, force: bool = False) -> None:
        """Set the arrays' lengths to the variants that are whole. The manifest only grows, so they do too."""
        with self._store.lock:
            listed = self._store.listed()
            drawn = [self._arrays[name] for name in self.attributes.draws]
            variants = _count_whole(listed, lambda v: (array.key((v,)) for array in drawn))
            x, blocks = self._arrays["x"], range(self.attributes.blocks)
            stored = min(_count_whole(listed, lambda v: (x.key((v, block)) for block in blocks)), variants)
            if self.task.spec.augmentation.kept:
                # Another job is still at the rest, and a preview of them would be paid for twice.
                variants = stored
            self.attributes = self.attributes.with_counts(variants, stored)
            self._arrays = self.attributes.arrays()
            if not force and self.attributes == self._stored_attributes():
                return
            for array in self._arrays.values():
                if array.name in ("preview", "label", "source"):
                    missing = (index for index in array.indices() if array.key(index) not in listed)
                    for index in missing:
                        self._store.write(array, index, self._compute(array, index))
                self._store.declare(array)
            self._store.write_attributes(self.attributes.model_dump(mode="json"))
            sweep_partials(self.task.path / "x")

    def variants(self, variants: np.ndarray, rows: np.ndarray) -> Variants:
        """Variant `variants[i]` of sample `rows[i]`: read where it is stored, else rendered from its draws."""
        attributes = self.attributes
        stored = variants < attributes.stored_variants
        if not stored.any():
            return self._maker.variants(variants, rows, self._read_draws)
        if stored.all():
            x = attributes.stored_pixels(self._block, variants, rows)
        else:
            x = self._renderer.block_cache.empty((len(rows), *attributes.form.shape), attributes.form.dtype)
            for part in (np.flatnonzero(stored), np.flatnonzero(~stored)):
                x[part] = self.variants(variants[part], rows[part]).x
        return Variants(x, **self._read_draws(variants, rows, ("partner", "weight")))

    def _write_dear(self, array: ArrayLayout, index: Index) -> None:
        """Keep each variant as soon as it is made, so that neither a kill nor a second job pays for it again."""
        if not self._has_room():
            raise AugworthError(
                f"The disk of {self.task.path} is nearly full. Free some space, and run this again: "
                "the variants made so far are kept."
            )
        unfinished = self.task.path / "manifest" / f"unfinished-{index[0]}-{index[1]}.bin"
        unfinished.parent.mkdir(exist_ok=True)
        with FileLock(unfinished.with_suffix(".writing")):
            if not self._store.intact(array, index):
                rows = self._samples.block_rows(index[1])
                x = self._maker.kept_pixels(unfinished, np.full_like(rows, index[0]), rows)
                self._store.write(array, index, x[None])
            for file in unfinished.parent.glob(f"{unfinished.stem}.*"):
                file.unlink(missing_ok=True)

    def waveforms(self, variants: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, int]:
        """Those variants as sound, with the sample rate."""
        return self._renderer.waveforms(self._augmentation, variants, rows)

    def _block(self, index: Index) -> np.ndarray:
        return self._renderer.block_cache.get_or_load((self.task.path, index), lambda: self._read("x", index))

    def _read_draws(self, variants: np.ndarray, rows: np.ndarray, names: Iterable[str] = ()) -> Draws:
        names = names or self.attributes.draws
        return {name: gather(partial(self._draw_chunk, name), variants, rows) for name in names}

    def _draw_chunk(self, name: str, variant: int) -> np.ndarray:
        return self._draw_cache.get_or_load((name, variant), lambda: self._read(name, (variant,)))

    def _read(self, name: str, index: Index) -> np.ndarray:
        array = self._arrays[name]
        try:
            return self._store.read(array, index)[0]
        except DamagedError as damage:
            log.warning("%s Rendering it again.", damage)
        values = self._compute(array, index)
        if os.access(self.task.path, os.W_OK) and self._has_room():
            self._store.write(array, index, values)
        return values[0]

    def _compute(self, array: ArrayLayout, index: Index) -> np.ndarray:
        """A chunk's values, from nothing but the originals."""
        if array.name in ("label", "source"):
            return self._samples.labels if array.name == "label" else self._samples.sources
        variant, draws_of = index[0], self._augmentation.draw_cached
        rows = self._samples.block_rows(index[1]) if array.name == "x" else np.arange(array.shape[1])
        variants = np.full_like(rows, variant)
        if array.name in self.attributes.draws:
            return draws_of(variants, rows)[array.name][None]
        rendered = self._maker.variants(variants, rows, draws_of)
        return self._renderer.block_cache.to_host(rendered.x)[None]

    def _has_room(self) -> bool:
        return shutil.disk_usage(self.task.path).free > RESERVE_BYTES

    def _stored_attributes(self) -> PoolAttributes | None:
        """The attributes on disk, if any. Raises for a newer format, which must not be written to."""
        try:
            return read_attributes(self._store)
        except DamagedError:
            return None


def _relative(path: Path, pool: Path) -> str:
    return Path(os.path.relpath(path, pool)).as_posix()


def _count_whole(listed: dict[str, str], keys_of: Callable[[int], Iterable[str]]) -> int:
    """How many variants, from the first on, have all their chunks in the manifest."""
    count = 0
    while all(key in listed for key in keys_of(count)):
        count += 1
    return count
