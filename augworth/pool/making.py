"""Making an augmentation's variants, for a pool or for measuring."""

from functools import partial
from pathlib import Path

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.ops.custom import calls
from augworth.draw.samples import Samples
from augworth.pool.files import SampleFiles
from augworth.render.renderer import DrawsOf, Renderer, Variants
from augworth.render.spec import AugmentationSpec
from augworth.store.block_cache import groups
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
        self._bind = partial(Augmentation, spec.ops, shape=shape, seed=seed, purpose=purpose)
        self.augmentation = self._bind(samples)
        self.files = SampleFiles(spec.ties, samples, renderer.workers) if spec.ties else None

    def variants(self, variants: np.ndarray, rows: np.ndarray, draws_of: DrawsOf | None = None) -> Variants:
        """Variant `variants[i]` of sample `rows[i]`."""
        render = partial(self._renderer.variants, draws_of=draws_of, replay=not self._spec.kept)
        if not self.files:
            return render(self.augmentation, variants, rows)
        x = self._renderer.block_cache.empty((len(rows), *self._shape), self._samples.form.dtype)
        partner, weight = np.empty(len(rows), np.int32), np.empty(len(rows), np.float32)
        for variant, at in groups(variants):
            made = render(self._bind(self.files.as_samples(variant)), variants[at], rows[at])
            x[at], partner[at], weight[at] = made.x, made.partner, made.weight
        return Variants(x, partner, weight)

    def kept_pixels(self, file: Path, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The same, in host memory. Only those that `file` lacks are made, and each is kept there at once."""

        def make(at: np.ndarray) -> np.ndarray:
            return self._renderer.block_cache.to_host(self.variants(variants[at], rows[at]).x)

        keys = [f"{variant} {row}" for variant, row in zip(variants.tolist(), rows.tolist(), strict=True)]
        batch = max((call.batch or 1 for call in calls(self._spec.ops)), default=1)
        # In a smaller piece a mix would render its partners a second time.
        multiple = len(rows) if self.augmentation.mixes else batch * self._renderer.workers
        return KeptSamples(file, self._shape, self._samples.form.dtype).get(keys, make, multiple=multiple)
