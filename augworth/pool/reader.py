"""A pool as users open it: arrays to index, batches for their own loop, and a picture."""

import itertools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from augworth.draw.ops.waveform import on_waveform
from augworth.draw.samples import Samples, centre
from augworth.errors import AugworthError, DamagedError
from augworth.pool.layout import PREVIEW_SAMPLES, PREVIEW_VARIANTS, PoolSpec, PoolTask, read_attributes
from augworth.pool.lazy import LazyArray
from augworth.pool.order import WINDOW_BLOCKS, window_rows
from augworth.store.base import BaseStore
from augworth.store.block_cache import BlockCache, gather
from augworth.store.chunks import ArrayLayout, Index, Store
from augworth.store.waveforms import Waveforms

if TYPE_CHECKING:
    import torch
    import xarray

    from augworth.pool.builder import PoolBuilder

_MEMORY_BYTES = 2**30
_EXCERPT_POINTS = 64


class PoolReader:
    """A pool on disk: k variants of each sample, with their labels, partners and draws.

    `x` is (variant, sample, ...), with the variants that keep only draws rendered on reading.
    Every chunk is checked against the manifest before it is used.
    """

    def __init__(self, path: str | os.PathLike[str], *, trust_code: bool = False) -> None:
        self.path, self._trust_code = Path(path), trust_code
        self.store = Store(self.path)
        if not (self.path / "zarr.json").exists():
            raise AugworthError(f"{self.path} is not a pool. Pools are at results/pools/*/*/seed-<n>.zarr.")
        self.attributes = attributes = read_attributes(self.store)
        self.k, self.classes = attributes.variants, attributes.classes
        self.x = LazyArray(
            (self.k, attributes.samples, *attributes.form.shape), attributes.form.dtype, 2, self._pixels
        )
        self.draws = {name: self._draw_array(name) for name in attributes.draws}
        self.partner, self.weight = self.draws["partner"], self.draws["weight"]
        self._arrays, self._block_cache = attributes.arrays(), BlockCache(_MEMORY_BYTES)

    def __len__(self) -> int:
        return self.attributes.samples

    def __getitem__(self, key: Any) -> np.ndarray:
        return self.x[key]

    def __repr__(self) -> str:
        return f"<pool of {self.k} variants × {len(self)} samples at {self.path}>"

    @cached_property
    def label(self) -> np.ndarray:
        return self._read(self._arrays["label"], (0,)).astype(np.int64)

    @cached_property
    def source(self) -> np.ndarray:
        return self._read(self._arrays["source"], (0,))

    @cached_property
    def originals(self) -> LazyArray:
        samples, form = self._samples, self.attributes.form
        return LazyArray((len(self), *form.shape), form.dtype, 1, lambda rows: samples.take(rows, form.shape))

    def batches(
        self, batch_size: int, epoch: int = 0, *, soft_labels: bool | None = None
    ) -> Iterator[tuple["torch.Tensor", "torch.Tensor"]]:
        """Variant `epoch` mod k of every sample, shuffled, as tensors with x as stored.

        y holds class numbers, or class probabilities where the pool mixes labels or `soft_labels`
        asks for them. `cross_entropy` takes both.
        """
        from augworth.pool.batches import shuffled_batches, with_soft_labels

        if batch_size < 1:
            raise AugworthError(f"batch_size must be at least 1, not {batch_size}.")
        variant, soft = epoch % self.k, self._mixes_labels if soft_labels is None else soft_labels
        targets = np.arange(len(self)) if soft else self.label
        read = partial(self._window, variant, self._buffers())
        batches = shuffled_batches(self.attributes, read, targets, epoch, batch_size)
        if not soft:
            return batches
        return with_soft_labels(
            batches, self.label, self.partner[variant], self.weight[variant], len(self.classes)
        )

    def listen(self, variant: int | None, sample: int) -> tuple[np.ndarray, int]:
        """A variant's waveform and its sample rate; the original's if `variant` is None.

        It is rendered anew, up to where the spectrogram is taken: masks and mixing cannot be heard.
        """
        if not self.is_audible:
            raise AugworthError(f"{self.path} has no op on the waveform, so its variants have no sound.")
        rows = np.arange(len(self))[[sample]]
        if variant is None:
            waveforms = Waveforms(self._samples.base)
            waves = waveforms.take("train", self._samples.stored_rows[rows])
            return waves[0], waveforms.attributes.sound.sample_rate
        waves, rate = self.builder.waveforms(np.arange(self.k)[[variant]], rows)
        return waves[0], rate

    @property
    def is_audible(self) -> bool:
        """Whether `listen` has anything to play."""
        return any(map(on_waveform, PoolSpec.model_validate(self.attributes.spec).augmentation.ops))

    def to_xarray(self) -> "xarray.Dataset":
        """The stored arrays, lazily through Dask."""
        import xarray

        arrays = {name: (array.dims, self.dask(name)) for name, array in self._arrays.items()}
        return xarray.Dataset(arrays, attrs=self.attributes.model_dump(mode="json"))

    def dask(self, name: str) -> Any:
        import dask.array

        array = self._arrays[name]
        dtype = object if name == "source" else array.dtype
        if not array.shape[0]:
            return dask.array.empty(array.shape, dtype=dtype)
        return dask.array.map_blocks(
            lambda block_id: self._read(array, block_id),
            chunks=dask.array.core.normalize_chunks(array.chunk, array.shape),
            meta=np.empty((0,) * len(array.shape), dtype),
            name=f"{name}-{os.urandom(8).hex()}",
        )

    def excerpt(self) -> dict[str, Any]:
        """The arguments of a contact sheet, from stored pixels alone."""
        attributes = self.attributes
        variants = min(self.k, PREVIEW_VARIANTS)
        rows = min(len(self), PREVIEW_SAMPLES)
        if variants > attributes.stored_variants:
            variant = np.concatenate([self._read(attributes.preview, (v,)) for v in range(variants)])
        else:
            rows = min(attributes.block, _EXCERPT_POINTS) if attributes.form.kind == "points" else rows
            variant = self.x[:variants, :rows]
        return {
            "kind": attributes.form.kind,
            "original": centre(self.originals[:rows], attributes.form.shape),
            "variant": variant,
            "label": self.label[:rows],
            "partner_label": self.label[self.partner[:variants, :rows]],
            "weight": self.weight[:variants, :rows],
            "classes": self.classes,
        }

    def damage(self) -> list[tuple[ArrayLayout, Index]]:
        """Every chunk that is missing or altered. One chunk per core is in memory at a time."""
        chunks = self.attributes.chunks()
        self.store.listed()
        with ThreadPoolExecutor(os.cpu_count()) as readers:
            intact = readers.map(lambda chunk: self.store.intact(*chunk), chunks)
            return [chunk for chunk, whole in zip(chunks, intact, strict=True) if not whole]

    def altered_metadata(self) -> list[str]:
        """The arrays that a Zarr reader would see with another layout than they have."""
        altered = []
        for name, array in self._arrays.items():
            try:
                if self.store.array(name) != array:
                    altered.append(name)
            except (DamagedError, KeyError):
                altered.append(name)
        return altered

    @cached_property
    def builder(self) -> "PoolBuilder":
        """The pool bound to its originals and a renderer, for what has to be rendered."""
        from augworth.pool.builder import PoolBuilder
        from augworth.render.renderer import Renderer

        attributes = self.attributes
        spec = PoolSpec.model_validate(attributes.spec)
        augmentation = spec.augmentation
        calls = any(choice.name == "call" for op in augmentation.ops for choice in op.choices())
        if calls and not self._trust_code:
            raise AugworthError(
                f"Rendering {self.path} would run the code that its `call` op names. "
                "If you trust the pool, pass trust_code=True, or --trust-code on the command line."
            )
        augmentation.check_code()
        ties = self._beside(attributes.ties) if attributes.ties else None
        spec = spec.model_copy(
            update={"augmentation": augmentation.migrated().model_copy(update={"ties": ties})}
        )
        base = self._samples.base.path
        task = PoolTask(
            path=self.path,
            base=base,
            spec=spec,
            seed=attributes.seed,
            variants=self.k,
            stored=attributes.stored_variants,
        )
        return PoolBuilder(task, Renderer(augmentation.renderer, gpu=augmentation.rendered_on == "cuda"))

    @cached_property
    def _samples(self) -> Samples:
        attributes = self.attributes
        base = self._beside(attributes.originals)
        if not base.exists():
            raise AugworthError(
                f"The originals of {self.path} are not at {base}. Copy them there, or run `augworth prepare`."
            )
        return Samples(
            BaseStore(base), "train", self._block_cache, attributes.spec.get("train_size"), attributes.seed
        )

    def _beside(self, relative: str) -> Path:
        return Path(os.path.normpath(self.path.absolute() / relative))

    @cached_property
    def _mixes_labels(self) -> bool:
        return any((self.weight[variant] != 1).any() for variant in range(self.k))

    def _buffers(self) -> Iterator[np.ndarray]:
        """Memory for the window in use and the one being read, in turn. Fresh memory costs as much as the read."""
        attributes = self.attributes
        shape = (min(attributes.blocks, WINDOW_BLOCKS), *attributes.x.chunk)
        return itertools.cycle(np.empty(shape, attributes.form.dtype) for _ in range(2))

    def _window(self, variant: int, buffers: Iterator[np.ndarray], blocks: np.ndarray) -> np.ndarray:
        attributes = self.attributes
        if variant >= attributes.stored_variants:
            return self.x[variant, window_rows(blocks, attributes.block, attributes.samples)]
        if len(blocks) == 1:
            return self._chunk("x", (variant, int(blocks[0])))
        # Blocks are read straight into their places; only the last of the pool is short, and it sorts last.
        out = next(buffers)

        def read(block: int, place: np.ndarray) -> int:
            return self._read(self._arrays["x"], (variant, block), into=place).shape[1]

        with ThreadPoolExecutor(min(len(blocks), os.cpu_count() or 1)) as readers:
            count = sum(readers.map(read, blocks.tolist(), out))
        return out.reshape(-1, *attributes.form.shape)[:count]

    def _pixels(self, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
        attributes = self.attributes
        if variants.max() >= attributes.stored_variants:
            x = self.builder.variants(variants, rows).x
            return x if isinstance(x, np.ndarray) else np.asarray(x.cpu())
        return np.asarray(attributes.stored_pixels(partial(self._chunk, "x"), variants, rows))

    def _draw_array(self, name: str) -> LazyArray:
        read = partial(gather, lambda variant: self._chunk(name, (variant,)))
        return LazyArray((self.k, len(self)), self.attributes.draws[name], 2, read)

    def _chunk(self, name: str, index: Index) -> np.ndarray:
        return self._block_cache.get_or_load(
            (name, index), lambda: self._read(self._arrays[name], index, mapped=name == "x")[0]
        )

    def _read(self, array: ArrayLayout, index: Index, **how: Any) -> np.ndarray:
        try:
            return self.store.read(array, index, **how)
        except DamagedError as damage:
            raise DamagedError(f"{damage} Run `augworth verify --repair` on the pool.") from None
