"""What one run sees in each epoch, whether its variants are read or rendered."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.samples import Samples, centre
from augworth.draw.uniforms import as_unit, keys_for
from augworth.pool.builder import PoolBuilder
from augworth.render.renderer import Renderer, Variants
from augworth.store.base import BaseStore
from augworth.store.block_cache import DeviceArray, groups
from augworth.train.spec import PROBE_SAMPLES, ArmSpec, RunTask


@dataclass(frozen=True)
class SampleSchedule:
    """Samples in the order of training: in which epoch, which row, and whether as its variant."""

    epoch: np.ndarray
    row: np.ndarray
    augmented: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "SampleSchedule":
        return SampleSchedule(self.epoch[which], self.row[which], self.augmented[which])


class RunData:
    """The order and the coin flips follow the seed alone, so the arms of one seed compare in pairs."""

    def __init__(self, spec: ArmSpec, run: RunTask, base: BaseStore, renderer: Renderer) -> None:
        self.spec, self.seed, self._renderer = spec, run.seed, renderer
        self.samples = samples = Samples(base, "train", renderer.block_cache, spec.train_size, run.seed)
        self.probe_rows = samples.block_rows(0)[:PROBE_SAMPLES]
        self.shape = spec.variant_shape(samples.form)
        self._variants: Callable[[np.ndarray, np.ndarray], Variants] | None = None
        if run.pool:
            pool = PoolBuilder(run.pool, renderer, samples)
            pool.fill()
            self._variants = pool.variants
        elif spec.augmentation:
            on_the_fly = Augmentation(spec.augmentation.ops, samples, self.shape, run.seed)
            self._variants = functools.partial(renderer.variants, on_the_fly)
        on_top = spec.base_augmentation
        self._on_top = on_top and Augmentation(on_top.ops, samples, samples.form.view, run.seed, "base")

    def visits(self, epochs: np.ndarray, rows: np.ndarray) -> SampleSchedule:
        """`rows` in a new order for each of `epochs`."""
        count, appends = len(self.samples), self.spec.lrr_originals == "append"
        slots = np.concatenate([rows, rows + count]) if appends else rows
        slots = slots[np.argsort(keys_for((self.seed, "order"), epochs[:, None], slots), axis=1)]
        epoch, slots = np.repeat(epochs, slots.shape[1]), slots.ravel()
        return SampleSchedule(epoch, slots % count, slots >= count if appends else self._coins(epoch, slots))

    def probe(self, epochs: np.ndarray, *, augmented: bool) -> SampleSchedule:
        rows = np.tile(self.probe_rows, len(epochs))
        return SampleSchedule(np.repeat(epochs, len(self.probe_rows)), rows, np.full(len(rows), augmented))

    def load(self, visits: SampleSchedule, *, training: bool) -> tuple[DeviceArray, np.ndarray, np.ndarray]:
        """The samples, their own and their partners' labels, and the weights of those two."""
        samples, row = self.samples, visits.row
        x = self._renderer.block_cache.empty((len(row), *self.shape), samples.form.dtype)
        partner, weight = row.copy(), np.ones(len(row), np.float32)
        augmented = visits.augmented & (self._variants is not None)
        # Block by block, so that no more than a block and its partners' are in memory at once.
        for group, at in groups(row // samples.block * 2 + augmented):
            if group % 2 and self._variants:
                variants = self._variants(visits.epoch[at] % self.spec.k, row[at])
                x[at], partner[at], weight[at] = variants.x, variants.partner, variants.weight
            else:
                x[at] = samples.take(row[at], self.shape)
        if self._on_top and training:
            # Under `append` a sample comes twice an epoch, and each visit gets its own draw.
            visit = 2 * visits.epoch + (augmented & (self.spec.lrr_originals == "append"))
            steps, _ = self._on_top.lower(self._on_top.draw(visit, row))
            x = self._renderer.apply(steps, x, np.arange(len(row)), samples.form.view)
        labels = np.stack([samples.labels[row], samples.labels[partner]], axis=1)
        return centre(x, samples.form.view), labels, np.stack([weight, 1 - weight], axis=1)

    def distinct_variants(self) -> float:
        """How many a sample met over the run, on average over up to 4,096 samples."""
        k, epochs = self.spec.k, self.spec.recipe.epochs
        if self.spec.augment_prob is None:
            return float(k)
        rows = np.arange(min(len(self.samples), 4096))
        met = np.pad(self._coins(np.arange(epochs)[:, None], rows), ((0, -epochs % k), (0, 0)))
        return float(met.reshape(-1, k, len(rows)).any(axis=0).sum() / len(rows))

    def _coins(self, epochs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return as_unit(keys_for((self.seed, "coin"), epochs, rows)) < (self.spec.augment_prob or 0)
