"""Trying users' transforms and imported models on one batch, so that a mistake shows before any long job."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from augworth.draw.ops.custom import calls
from augworth.draw.samples import centre
from augworth.errors import AugworthError
from augworth.models.architectures.imported import Imported
from augworth.render.callables import try_call
from augworth.render.spec import AugmentationSpec
from augworth.store import code
from augworth.store.base import BaseAttributes, SampleFormat
from augworth.store.records import DataFacts
from augworth.store.waveforms import SoundFormat
from augworth.train.spec import ArmSpec

# Enough draws to meet a step that applies to a tenth of the samples; more where samples are small.
_FEWEST_DRAWS, _MOST_DRAWS = 64, 256
_DRAW_BYTES = 2**22
_MODEL_BATCH = 3
_USUAL_SIDES = (28, 32, 64, 96, 128, 224, 256, 299, 384)


def try_one_batch(
    samples: np.ndarray,
    form: SampleFormat,
    classes: int,
    arms: list[ArmSpec],
    augmentations: list[AugmentationSpec],
    clips: Callable[[], tuple[SoundFormat, np.ndarray]] | None = None,
) -> None:
    """Raises an AugworthError for the first transform or model that fails on these stored samples.

    The arms' own augmentations are tried too. `clips` gives waveforms, where a transform takes them.
    """
    batch = _repeated(samples)
    uses = [(arm.augmentation, arm.variant_shape(form)) for arm in arms]
    uses += [(arm.base_augmentation, form.view) for arm in arms]
    in_arms = [spec for spec, _ in uses]
    uses += [(spec, form.view) for spec in augmentations if spec not in in_arms]
    distinct = {
        (op.model_dump_json(), shape, bool(spec.kept)): op
        for spec, shape in uses
        if spec
        for op in calls(spec.ops)
    }
    for (_, shape, is_dear), op in distinct.items():
        given, sample_rate = batch, None
        if op.input == "waveform":
            assert clips
            sound, waves = clips()
            given, shape, sample_rate = _repeated(waves), waves.shape[1:], sound.sample_rate
        # A dear one is only built, and checked as it renders. That could not show a crop which comes too late.
        may_crop_late = not op.stored and shape != given.shape[1:]
        try_call(op, given[:0] if is_dear and not may_crop_late else given, shape, sample_rate)
    imported = {arm.model.model_dump_json(): arm for arm in arms if isinstance(arm.model, Imported)}
    for arm in imported.values():
        _try_model(arm, centre(batch[:_MODEL_BATCH], form.view), form, classes)


def _repeated(samples: np.ndarray) -> np.ndarray:
    count = int(np.clip(_DRAW_BYTES // samples[0].nbytes, _FEWEST_DRAWS, _MOST_DRAWS))
    return samples[np.arange(count) % len(samples)]


def _try_model(arm: ArmSpec, x: np.ndarray, form: SampleFormat, classes: int) -> None:
    try:
        _step(arm, x, form, classes)
    except AugworthError as failure:
        may_be_size = isinstance(failure.__cause__, AssertionError | RuntimeError | ValueError | None)
        side = _side_that_works(arm, form, classes) if may_be_size and len(form.view) == 3 else None
        if side is None:
            raise
        height, width = form.view[:2]
        raise AugworthError(
            f"{failure} It does not run at {height}×{width}, but does at {side}×{side}: change the dataset's size."
        ) from failure


def _side_that_works(arm: ArmSpec, form: SampleFormat, classes: int) -> int | None:
    """The nearest of the usual sizes, if the size is what is wrong."""
    for side in sorted(_USUAL_SIDES, key=lambda side: abs(math.log(side / form.view[0]))):
        shape = (side, side, form.view[-1])
        resized = SampleFormat(kind=form.kind, shape=shape, view=shape)
        with suppress(AugworthError):
            _step(arm, np.ones((2, *shape), form.dtype), resized, classes)
            return side
    return None


def _step(arm: ArmSpec, x: np.ndarray, form: SampleFormat, classes: int) -> None:
    """Builds the network as a run does, and goes forward and backward as in training, then predicts."""
    import torch

    from augworth.train.network import Network

    assert isinstance(arm.model, Imported)
    path = arm.model.path
    features = x.reshape(-1, x.shape[-1]).astype(float)
    data = BaseAttributes(
        spec={},
        form=form,
        facts=DataFacts(kind=form.kind, classes=list(map(str, range(classes))), sizes={"train": len(x)}),
        block_size=len(x),
        mean=features.mean(0).tolist(),
        std=(features.std(0) + 1).tolist(),
    )
    recipe = arm.recipe.model_copy(update={"precision": "float32"})
    network = Network(arm.model_copy(update={"recipe": recipe}), data, 0)
    inputs = torch.from_numpy(np.ascontiguousarray(x))[None]
    with code.blaming(f"The model {path} failed"):
        logits = network.train()(inputs)
        if not logits.requires_grad:
            raise AugworthError(f"The model {path} has nothing to train: no gradient reaches its parameters.")
        logits.sum().backward()
        with torch.no_grad():
            network.eval()(inputs[:, :1])
