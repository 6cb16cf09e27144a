"""Pictures of a few held-out samples and their variants, taken while the base store is at hand."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from augworth.draw.ops.custom import calls
from augworth.draw.samples import Samples, centre
from augworth.errors import AugworthError
from augworth.pool.making import VariantMaker
from augworth.pool.reader import PoolReader
from augworth.prepare.variants.ties import read_ties
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec
from augworth.report.examples import Example, SamplePictures
from augworth.report.figures.tiles import tiles
from augworth.store.base import BaseStore, complete_marker
from augworth.store.identity import slug
from augworth.store.records import RunRecord, read_record

VARIANTS = 3
_CACHE_BYTES = 2**26


@dataclass(frozen=True)
class StorePhotographer:
    """Takes the pictures from a study's base stores and pools. What it cannot take, the report does without."""

    stores: list[Path]
    ties: dict[tuple[str, str], Path]
    """By dataset and augmentation, the file that says where its ready-made variants are."""

    def __call__(self, examples: list[Example]) -> dict[str, SamplePictures]:
        by_record: dict[Path, list[Example]] = defaultdict(list)
        for example in examples:
            by_record[example.record].append(example)
        pictures: dict[str, SamplePictures] = {}
        with Renderer("cpu", budget=_CACHE_BYTES) as renderer:
            for alike in by_record.values():
                with suppress(AugworthError):
                    pictures.update(self._of_one_run(alike, renderer))
        return pictures

    def _of_one_run(
        self, examples: list[Example], renderer: Renderer
    ) -> Iterator[tuple[str, SamplePictures]]:
        record = read_record(examples[0].record, RunRecord)
        base = next((path for path in self.stores if path.name.endswith(f"-{record.spec['data']}")), None)
        if base is None or not complete_marker(base).exists():
            return
        samples = Samples(BaseStore(base), examples[0].split, renderer.block_cache)
        rows, view = np.array([each.row for each in examples]), samples.form.view
        ties = self.ties.get((examples[0].dataset, examples[0].arm.augmentation))
        spec = AugmentationSpec.model_validate(record.spec["augmentation"] | {"ties": ties})
        sources = samples.sources[rows].tolist()
        variants: list[list[np.ndarray]] = [[] for _ in rows]
        with suppress(AugworthError):
            # Files that are tied by their class alone are no sample's own.
            if not (ties and read_ties(ties).by_class):
                # A user's transform is called only if the run called it in every epoch anyway.
                is_dear = calls(spec.ops) and record.regime != "mrr"
                variants = (
                    list(map(self._pooled_variants, examples, sources))
                    if is_dear
                    else _made_variants(spec, record, samples, rows, renderer)
                )
        for example, source, original, own in zip(
            examples, sources, samples.take(rows, view), variants, strict=True
        ):
            images = tiles(samples.form.kind, [original, *(centre(each, view) for each in own)])
            yield example.key, SamplePictures(source=source, images=images)

    def _pooled_variants(self, example: Example, source: str) -> list[np.ndarray]:
        """With folds, a held-out sample is a training sample of another fold, whose pool has its variants."""
        folders = {
            path.parent: path
            for path in self.stores
            if path.parent.parent.name == slug(example.dataset)
            and path.parent.name.rpartition("-")[0] == slug(example.arm.augmentation)
        }
        for path in folders.values():
            with suppress(AugworthError):
                pool = PoolReader(path)
                for row in np.flatnonzero(pool.source == source)[:1]:
                    return [
                        pool.x[each, row] for each in range(min(pool.attributes.stored_variants, VARIANTS))
                    ]
        return []


def _made_variants(
    spec: AugmentationSpec, record: RunRecord, samples: Samples, rows: np.ndarray, renderer: Renderer
) -> list[list[np.ndarray]]:
    spec.check_code()
    shape = samples.form.shape if record.spec.get("base_augmentation") else samples.form.view
    maker = VariantMaker(spec, samples, shape, record.seed, renderer, "measure")
    counts = np.minimum(maker.files.counts[rows], VARIANTS) if maker.files else np.full(len(rows), VARIANTS)
    places, numbers = np.nonzero(np.arange(VARIANTS) < counts[:, None])
    made = maker.variants(numbers, rows[places]).x if len(places) else np.empty(0)
    return [list(made[places == place]) for place in range(len(rows))]
