"""Ready-made variants in the place of the originals, so that a renderer applies the other ops to them."""

import functools
from pathlib import Path

import numpy as np

from augworth.draw.samples import Samples
from augworth.prepare.variants.pixels import VariantPixels
from augworth.prepare.variants.ties import VariantFile
from augworth.store.block_cache import DeviceArray

_OPEN_STORES = 8
# A job's runs read the same few tables of files.
_open = functools.lru_cache(_OPEN_STORES)(VariantPixels)


class SampleFiles:
    """The ready-made variants of a split's samples, by row."""

    def __init__(self, ties: Path, samples: Samples, workers: int) -> None:
        self._samples, self._pixels = samples, _open(ties.absolute(), samples.base.path.absolute(), workers)
        self.counts = np.array([self._pixels.count(source) for source in samples.sources])
        self.have_sources = self._pixels.have_sources

    def are_usable(self, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """False where a sample appears as itself."""
        return np.array([file is not None for file in self._files(variants, rows)], bool)

    def pixels(self, variant: int, rows: np.ndarray) -> DeviceArray:
        samples, files = self._samples, self._files(np.full_like(rows, variant), rows)
        has_file = np.array([file is not None for file in files])
        x = samples.block_cache.empty((len(rows), *samples.form.shape), samples.form.dtype)
        x[has_file] = samples.block_cache.place(self._pixels.pixels([file for file in files if file]))
        if not has_file.all():
            x[~has_file] = samples.take(rows[~has_file], samples.form.shape)
        return x

    def as_samples(self, variant: int) -> Samples:
        return _ReplacedSamples(self._samples, functools.partial(self.pixels, variant))

    def _files(self, variants: np.ndarray, rows: np.ndarray) -> list[VariantFile | None]:
        file = functools.partial(self._pixels.file, training=self._samples.split == "train")
        return list(map(file, self._samples.sources[rows], variants.tolist()))


class _ReplacedSamples(Samples):
    """The same rows, labels and blocks, with other pixels."""

    def __init__(self, originals: Samples, read: functools.partial[DeviceArray]) -> None:
        vars(self).update(vars(originals))
        self._read_rows = read

    def locate(self, rows: np.ndarray) -> tuple[DeviceArray, np.ndarray]:
        return self._read_rows(rows), np.arange(len(rows))
