"""The arms of a study, and the datasets that they train on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from augworth.draw.op import Op
from augworth.draw.ops.files import FromFiles
from augworth.pool.layout import PoolSpec
from augworth.prepare.dataset import Dataset, DatasetInfo
from augworth.prepare.variants.pixels import decoded_folder
from augworth.prepare.variants.ties import FileSurvey
from augworth.render.spec import AugmentationSpec
from augworth.store.base import default_block_size
from augworth.store.identity import digest, slug
from augworth.train.spec import ArmSpec


@dataclass(frozen=True)
class SurveyedDataset:
    """A dataset of the config, or one of its folds, with what is known of its base store before that is built."""

    name: str
    source: Dataset
    info: DatasetInfo
    folds: int
    path: Path
    held_out: Path
    file_surveys: dict[FromFiles, FileSurvey] = field(default_factory=dict, compare=False)
    """Of the ready-made variants that the plan has looked at."""

    @cached_property
    def id(self) -> str:
        return digest(self.info.spec)

    @property
    def train_samples(self) -> int:
        return self.source.train_size or self.info.sizes["train"]

    @property
    def nbytes(self) -> int:
        return sum(self.info.sizes.values()) * self.info.form.nbytes

    @property
    def block_size(self) -> int:
        return self.source.block_size or default_block_size(self.info.form, self.info.sizes["train"])

    @property
    def block_bytes(self) -> int:
        return self.info.form.nbytes * min(self.block_size, max(self.info.sizes.values()))

    def blocks(self, samples: int) -> int:
        return math.ceil(samples / self.block_size)


@dataclass(frozen=True)
class Arm:
    """One regime of one augmentation, or a baseline, on one dataset and model: a run for each seed."""

    spec: ArmSpec
    data: SurveyedDataset
    model: str
    augmentation: str
    samples: int
    run_ids: dict[int, str]
    """By seed. With folds, these are the seeds that hold out the fold of `data`."""
    fraction: float = 1.0
    probed: dict[str, AugmentationSpec] = field(default_factory=dict)
    """For the baseline: the augmentations that it is measured under."""
    probe_ids: dict[tuple[str, int], str] = field(default_factory=dict)
    """The records of those measurements, by augmentation and seed."""
    files: FileSurvey | None = None
    """Its ready-made variants. `spec` covers only the first k of each sample, and its pools all."""

    @property
    def rendered(self) -> list[AugmentationSpec]:
        """The augmentations that its runs train with, or are measured under."""
        return list(
            filter(None, [self.spec.augmentation, self.spec.base_augmentation, *self.probed.values()])
        )

    @cached_property
    def ops(self) -> list[Op]:
        return [op for spec in self.rendered for op in spec.ops]

    @cached_property
    def calls_user_code(self) -> bool:
        return any(spec.code for spec in self.rendered)

    @cached_property
    def pool(self) -> PoolSpec:
        """What an LRR arm's pools hold."""
        spec = self.spec
        assert spec.augmentation is not None
        shape = spec.variant_shape(self.data.info.form)
        files = self.files.first(self.data.id) if self.files else None
        augmentation = spec.augmentation.model_copy(update={"air_samples": None, "files": files})
        return PoolSpec(data=spec.data, train_size=spec.train_size, shape=shape, augmentation=augmentation)

    @cached_property
    def pool_id(self) -> str:
        return digest(self.pool.spec())

    @property
    def kept(self) -> list[Path]:
        """The folders, beside its pools, that hold what was dear to make for it."""
        decoded = [decoded_folder(spec.ties, self.data.info.spec) for spec in self.rendered if spec.ties]
        return decoded + [spec.kept for spec in self.rendered if spec.kept]

    def label(self, seed: int) -> str:
        regime = {"none": "", "lrr": f"-k{self.spec.k}", "mrr": "-mrr"}[self.spec.regime]
        return f"{slug(self.augmentation)}{regime}-seed{seed}"

    def up_to(self, seeds: Mapping[tuple[str, str, str], int]) -> "Arm":
        """With no more seeds than its dataset, model and augmentation have in `seeds`."""

        def is_wanted(augmentation: str, seed: int) -> bool:
            return seed < seeds[self.data.name, self.model, augmentation]

        return replace(
            self,
            run_ids={seed: run for seed, run in self.run_ids.items() if is_wanted(self.augmentation, seed)},
            probe_ids={key: probe for key, probe in self.probe_ids.items() if is_wanted(*key)},
        )
