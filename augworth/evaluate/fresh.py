"""The variants that AIR is measured on, which no run trains on."""

from collections.abc import Iterator

import numpy as np

from augworth.draw.samples import Samples
from augworth.pool.making import VariantMaker
from augworth.render.renderer import Renderer, Variants
from augworth.render.spec import AugmentationSpec
from augworth.store.block_cache import groups


class FreshVariants:
    """One variant for each of some rows of a split. All runs of one seed get the same ones.

    A split is stored shuffled, so its first rows are a random sample. With ready-made variants, a sample's last
    file serves, unless it is among the first `k`, which were trained on. Only `rows` are taken, by default all.
    """

    def __init__(
        self,
        spec: AugmentationSpec,
        samples: Samples,
        shape: tuple[int, ...],
        seed: int,
        renderer: Renderer,
        k: int = 0,
        rows: np.ndarray | None = None,
    ) -> None:
        self._maker = VariantMaker(spec, samples, shape, seed, renderer, "measure")
        self._block, self._place = samples.block, renderer.block_cache.place
        self._file = spec.kept / f"{samples.split}-seed-{seed}.bin" if spec.kept else None
        self.mixes = self._maker.augmentation.mixes
        self._numbers = np.zeros(len(samples), int)
        rows = np.arange(len(samples)) if rows is None else rows
        if files := self._maker.files:
            self._numbers = files.counts - 1
            trained = k if samples.split == "train" else 0
            # A file that was only dealt to a sample is no variant of it.
            rows = rows[files.counts[rows] > trained] if files.have_sources else rows[:0]
        self.rows = rows[: spec.air_samples]

    def blocks(self) -> Iterator[np.ndarray]:
        """`rows`, a block at a time."""
        return (self.rows[positions] for _, positions in groups(self.rows // self._block))

    def variants(self, rows: np.ndarray) -> Variants:
        numbers = self._numbers[rows]
        if not self._file:
            return self._maker.variants(numbers, rows)
        draws = self._maker.augmentation.draw(numbers, rows)
        x = self._maker.kept_pixels(self._file, numbers, rows)
        return Variants(self._place(x), draws["partner"], draws["weight"])
