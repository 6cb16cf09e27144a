"""Making an augmentation's variants, for a pool or for measuring."""

from pathlib import Path

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.samples import Samples
from augworth.render.renderer import DrawsOf, Renderer, Variants
from augworth.render.spec import AugmentationSpec
from augworth.store.kept import KeptSamples


class VariantMaker:
    """Makes the variants of one split's samples under one seed. `purpose` is that of their draws."""

    def __init__(
        self,
        spec: AugmentationSpec,
        samples: Samples,
        shape: tuple[int, ...],
        seed: int,
        renderer: Renderer,
        purpose: str = "train",
    ) -> None:
        self._spec, self._samples, self._shape, self._renderer = spec, samples, shape, renderer
        self.augmentation = Augmentation(spec.ops, samples, shape, seed, purpose)

    def variants(self, variants: np.ndarray, rows: np.ndarray, draws_of: DrawsOf | None = None) -> Variants:
        """Variant `variants[i]` of sample `rows[i]`."""
        return self._renderer.variants(self.augmentation, variants, rows, draws_of)

    def kept_pixels(self, file: Path, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The same, in host memory. Only those that `file` lacks are made, and each is kept there at once."""

        def make(at: np.ndarray) -> np.ndarray:
            return self._renderer.block_cache.to_host(self.variants(variants[at], rows[at]).x)

        keys = [f"{variant} {row}" for variant, row in zip(variants.tolist(), rows.tolist(), strict=True)]
        # In a smaller piece a mix would render its partners a second time.
        multiple = len(rows) if self.augmentation.mixes else 1
        return KeptSamples(file, self._shape, self._samples.form.dtype).get(keys, make, multiple=multiple)
