"""How fast this machine does each thing that a call's jobs do. Each is timed once, when it is first asked for."""

import statistics
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from augworth.plan import cost
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.render.spec import AugmentationSpec

if TYPE_CHECKING:
    from augworth.jobs.forecast.timing import ModelTiming, RenderTiming

_MOST_LISTED_SAMPLES = 100_000
"""Listing more would take longer than a forecast should."""


class Paces:
    """The timings of models, augmentations and decoding. Unless `timed`, only their sizes mean anything."""

    def __init__(self, cache: Path, *, timed: bool) -> None:
        self._cache, self._timed = cache, timed
        self._models: dict[str, ModelTiming] = {}
        self._augmentations: dict[str, RenderTiming] = {}
        self._decoding: dict[str, float] = {}

    @cached_property
    def importing(self) -> float:
        """The seconds that a new process takes to import the training code."""
        from augworth.jobs.forecast import timing

        return timing.import_seconds() if self._timed else 0

    def pace(self, arm: Arm) -> cost.Pace:
        """A baseline renders as fast as the augmentations that it is measured under do on average."""
        spec = arm.spec
        own = [spec.augmentation] if spec.augmentation else list(arm.probed.values())
        return self.model(arm).pace._replace(
            render=statistics.fmean([self.augmentation(each, arm).seconds for each in own] or [0]),
            render_base=self.augmentation(spec.base_augmentation, arm).seconds
            if spec.base_augmentation
            else 0,
        )

    def model(self, arm: Arm) -> "ModelTiming":
        from augworth.jobs.forecast import timing

        spec, info, recipe = arm.spec, arm.data.info, arm.spec.recipe
        speed = spec.device, recipe.batch_size, recipe.threads, recipe.precision, spec.side_by_side
        if (key := str((spec.model, info.form, info.classes, speed))) not in self._models:
            self._models[key] = timing.time_model(spec, info.form, info.classes, timed=self._timed)
        return self._models[key]

    def augmentation(self, spec: AugmentationSpec, arm: Arm) -> "RenderTiming":
        from augworth.jobs.forecast import timing

        form = arm.data.info.form
        if (key := str((spec.ops, spec.renderer, form))) not in self._augmentations:
            self._augmentations[key] = (
                timing.time_augmentation(spec, arm.data) if self._timed else timing.RenderTiming()
            )
        return self._augmentations[key]

    def decoding(self, data: SurveyedDataset) -> float:
        """The seconds for one pass over a dataset's files, on one core."""
        from augworth.jobs.forecast import timing

        samples = sum(data.info.sizes.values())
        if not self._timed or samples > _MOST_LISTED_SAMPLES or data.source.missing():
            return cost.prepare_seconds(data)
        if data.name not in self._decoding:
            self._decoding[data.name] = timing.decode_seconds(data, self._cache)
        return samples * self._decoding[data.name]
