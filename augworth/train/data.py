"""What one run sees in each epoch, whether its variants are read from a pool or rendered."""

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
from augworth.train.spec import CURVE_SAMPLES, ArmSpec, RunTask

_COUNTED_SAMPLES = 4096
"""The most samples over which `distinct_variants` averages."""


@dataclass(frozen=True)
class SampleSchedule:
    """Samples in the order of training: in which epoch, which row, and whether as its variant."""

    epoch: np.ndarray
    row: np.ndarray
    augmented: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: np.ndarray) -> "SampleSchedule":
        return SampleSchedule(self.epoch[which], self.row[which], self.augmented[which])


class RunData:
    """The training set of one run: the order of its samples, and loading them as originals or variants.

    The order and the coin flips follow the seed alone, so the arms of one seed compare in pairs.
    """

    def __init__(self, spec: ArmSpec, run: RunTask, base: BaseStore, renderer: Renderer) -> None:
        self.spec, self.seed, self._renderer = spec, run.seed, renderer
        self.samples = samples = Samples(base, "train", renderer.block_cache, spec.train_size, run.seed)
        self.curve_rows = samples.block_rows(0)[:CURVE_SAMPLES]
        self.shape = spec.variant_shape(samples.form)
        self._appends = spec.lrr_originals == "append"
        self._variants: Callable[[np.ndarray, np.ndarray], Variants] | None = None
        if run.pool:
            pool = PoolBuilder(run.pool, renderer, samples)
            pool.fill()
            self._variants = pool.variants
        elif spec.augmentation:
            on_the_fly = Augmentation(spec.augmentation.ops, samples, self.shape, run.seed)
            self._variants = functools.partial(renderer.variants, on_the_fly)
        self._base_augmentation = None
        if spec.base_augmentation:
            ops = spec.base_augmentation.ops
            self._base_augmentation = Augmentation(ops, samples, samples.form.view, run.seed, "base")

    def schedule(self, epochs: np.ndarray, rows: np.ndarray) -> SampleSchedule:
        """`rows` in a new order for each of `epochs`."""
        count = len(self.samples)
        # Under `append`, entry `row` is the original and entry `count + row` its variant.
        entries = np.concatenate([rows, count + rows]) if self._appends else rows
        sort_keys = keys_for((self.seed, "order"), epochs[:, None], entries)
        shuffled = entries[np.argsort(sort_keys, axis=1)].ravel()
        epoch = np.repeat(epochs, len(entries))
        augmented = shuffled >= count if self._appends else self._coin_flips(epoch, shuffled)
        return SampleSchedule(epoch, shuffled % count, augmented)

    def curve_schedule(self, epochs: np.ndarray, *, augmented: bool) -> SampleSchedule:
        """The samples of the loss curves, once for each of `epochs`."""
        rows = np.tile(self.curve_rows, len(epochs))
        return SampleSchedule(np.repeat(epochs, len(self.curve_rows)), rows, np.full(len(rows), augmented))

    def load(self, schedule: SampleSchedule, *, training: bool) -> tuple[DeviceArray, np.ndarray, np.ndarray]:
        """The samples, their own and their partners' labels, and the weights of those two."""
        samples, rows = self.samples, schedule.row
        x = self._renderer.block_cache.empty((len(rows), *self.shape), samples.form.dtype)
        partner, weight = rows.copy(), np.ones(len(rows), np.float32)
        # Block by block, so that no more than a block and its partners' are in memory at once.
        for _, in_block in groups(rows // samples.block):
            is_variant = schedule.augmented[in_block]
            if len(at := in_block[~is_variant]):
                x[at] = samples.take(rows[at], self.shape)
            if len(at := in_block[is_variant]):
                assert self._variants, "a baseline has no variants"
                variants = self._variants(schedule.epoch[at] % self.spec.k, rows[at])
                x[at], partner[at], weight[at] = variants.x, variants.partner, variants.weight
        if self._base_augmentation and training:
            # Under `append` a sample comes twice an epoch, and each visit gets its own draw.
            visits = 2 * schedule.epoch + (schedule.augmented & self._appends)
            x = self._renderer.augment(self._base_augmentation, visits, rows, x)
        labels = np.stack([samples.labels[rows], samples.labels[partner]], axis=1)
        return centre(x, samples.form.view), labels, np.stack([weight, 1 - weight], axis=1)

    def distinct_variants(self) -> float:
        """How many of its variants a sample met over the run, on average."""
        k, epochs = self.spec.k, self.spec.recipe.epochs
        if self.spec.augment_prob is None:
            return float(k)
        rows = np.arange(min(len(self.samples), _COUNTED_SAMPLES))
        augmented = self._coin_flips(np.arange(epochs)[:, None], rows)
        met = sum(augmented[variant::k].any(axis=0).sum() for variant in range(k))
        return float(met / len(rows))

    def _coin_flips(self, epochs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Whether each sample comes as its variant."""
        return as_unit(keys_for((self.seed, "coin"), epochs, rows)) < (self.spec.augment_prob or 0)
