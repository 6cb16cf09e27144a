"""The bytes and files that each kind of result takes."""

import math
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from augworth.draw.op import Op, OpContext
from augworth.draw.sound.planning import recordings_of
from augworth.evaluate import sizes
from augworth.plan.arms import SurveyedDataset
from augworth.plan.planned import PendingRun, PlannedStudy
from augworth.plan.pools import PoolSize
from augworth.pool.layout import PREVIEW_SAMPLES, PREVIEW_VARIANTS, PoolTask, pixel_bytes
from augworth.prepare.contents import UnreadableError
from augworth.prepare.decode.audio import AudioKeys
from augworth.prepare.decode.waveform import clip_length
from augworth.prepare.listing.folders import walk
from augworth.prepare.variants.ties import read_ties
from augworth.render.spec import AugmentationSpec
from augworth.store.base import BaseStore, SampleFormat
from augworth.store.waveforms import RECORDING_CHUNK, SoundFormat, Waveforms

# All measured on the embedded studies.
_METADATA_BYTES, _MANIFEST_LINE_BYTES, _LABEL_AND_SOURCE_BYTES = 500, 55, 28
_RUN_RECORD_BYTES, _PROBE_RECORD_BYTES, _ARRAYS_HEADER_BYTES = 3000, 600, 4000
_CLASS_NAME_BYTES, _EPOCH_LOSSES_BYTES, _PREDICTION_BYTES = 12, 57, 6
_TABLE_ROW_BYTES, _PICTURES_BYTES, _STUDY_BYTES = 400, 90_000, 150_000
_CHART_PDF_BYTES, _CHART_PNG_BYTES, _CHART_ARM_BYTES, _MOST_CHART_ARMS = 17_000, 22_000, 4600, 20
# A contact sheet's files follow a power of the bytes of its pixels, as larger pictures compress better.
_SHEET_FACTOR, _SHEET_POWER = 68, 0.76
_IN_REPORT = 4 / 3
"""The page holds each picture once more, in Base64."""
_BASE_FILES, _SPLIT_FILES, _POOL_FILES, _TABLE_FILES, _STUDY_FIGURES = 5, 5, 9, 12, 5


@dataclass(frozen=True)
class Cost:
    """What some work takes. `seconds` are summed over its jobs, as if each had one core."""

    jobs: int = 0
    steps: int = 0
    bytes: float = 0
    files: int = 0
    seconds: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


def pool(task: PoolTask, data: SurveyedDataset, before: PoolSize) -> Cost:
    """What growing a pool to `task` adds to it."""
    form, shape, samples = data.info.form, task.spec.shape, data.train_samples
    draws = _draw_bytes(task, data)

    # A variant has one chunk for each drawn parameter and, if it is stored, one for each block.
    new_variants = max(task.variants - before.variants, 0)
    cost = _chunks(new_variants * len(draws), new_variants * samples * sum(draws))
    new_stored = max(task.stored - before.stored, 0)
    cost += _chunks(new_stored * data.blocks(samples), new_stored * pixel_bytes(form, shape, samples))

    runs_out_of_budget = task.stored < task.variants and before.stored == before.variants
    if runs_out_of_budget:
        previews = min(PREVIEW_VARIANTS, task.variants)
        cost += _chunks(previews + 1, previews * pixel_bytes(form, shape, PREVIEW_SAMPLES))
    if not before.variants:
        files = len(draws) + _POOL_FILES
        cost += Cost(files=files, bytes=files * _METADATA_BYTES + samples * _LABEL_AND_SOURCE_BYTES)
    return cost


def _chunks(count: int, nbytes: int) -> Cost:
    return Cost(files=count, bytes=nbytes + count * _MANIFEST_LINE_BYTES)


def _draw_bytes(task: PoolTask, data: SurveyedDataset) -> list[int]:
    """The size of each parameter that one variant of one sample keeps."""
    form = data.info.form
    context = OpContext(form.kind, form.shape, task.spec.shape, ())
    partner_and_weight = [4, 4]
    parameters = []
    for op in task.spec.augmentation.ops:
        for choice in op.choices():
            drawn = choice.draw(np.zeros(1, np.uint64), context)
            if choice is not op or op.p < 1:
                drawn["applied"] = np.zeros(1, bool)
            parameters += [values.itemsize for values in drawn.values()]
    return partner_and_weight + parameters


def base_store(data: SurveyedDataset) -> Cost:
    splits = data.info.sizes.values()
    return Cost(
        bytes=data.nbytes + sum(splits) * _LABEL_AND_SOURCE_BYTES,
        files=_BASE_FILES + sum(_SPLIT_FILES + data.blocks(samples) for samples in splits),
    )


def sound_of(data: SurveyedDataset) -> SoundFormat:
    assert isinstance(data.source, AudioKeys)
    return data.source.sound_like(data.info.form)


def waveforms(stores: list[SurveyedDataset], ops: list[Op]) -> Cost:
    """What ops on the waveform add to a dataset's base stores, and the recordings that they read."""
    sound, cost = sound_of(stores[0]), Cost()
    for data in stores:
        if not Waveforms(BaseStore(data.path)).marker.exists():
            blocks = sum(math.ceil(clips / sound.block_size) for clips in data.info.sizes.values())
            cost += _chunks(blocks + _BASE_FILES, sum(data.info.sizes.values()) * sound.form.nbytes)
    for path in recordings_of(ops).values():
        for file in dict(walk(path)).values() if path.is_dir() else [str(path)]:
            with suppress(UnreadableError):
                chunks = math.ceil(clip_length(file).seconds * sound.sample_rate / RECORDING_CHUNK)
                cost += _chunks(chunks, chunks * RECORDING_CHUNK * np.float32().nbytes)
    return cost


def decoded_files(ties: Path, data: SurveyedDataset, k: int) -> int:
    """How many ready-made variants are decoded: a training sample's first k, and any sample's last for AIR."""
    counts = [len(files) for files in read_ties(ties).files.values() if files]
    trained = 1 if data.folds > 1 else min(data.info.sizes["train"] / len(counts), 1)
    return round(trained * sum(min(count, k + 1) for count in counts) + (1 - trained) * len(counts))


def records(run: PendingRun, weight_bytes: int) -> Cost:
    info, spec, probes = run.arm.data.info, run.arm.spec, len(run.probes)
    cost = Cost(files=probes, bytes=probes * _PROBE_RECORD_BYTES)
    if run.seed == 0:
        shown = sum(_example_bytes(info.form, probe.augmentation) for probe in run.probes)
        cost += Cost(files=probes, bytes=probes * _ARRAYS_HEADER_BYTES + shown)
    if not run.trains:
        return cost
    held_out = sum(info.sizes.values()) - info.sizes["train"]
    record = _RUN_RECORD_BYTES + info.classes * _CLASS_NAME_BYTES + spec.recipe.epochs * _EPOCH_LOSSES_BYTES
    cost += Cost(steps=spec.steps(run.arm.samples), files=2, bytes=record + held_out * _PREDICTION_BYTES)
    if sizes.has_plane(info.form, info.classes):
        cost += Cost(
            bytes=np.float16().nbytes * sizes.PLANE_SIDE**2 * info.classes + _ARRAYS_HEADER_BYTES / 2
        )
    if spec.regime == "none":
        cost += Cost(files=1, bytes=weight_bytes)
    return cost


def _example_bytes(form: SampleFormat, augmentation: AugmentationSpec) -> float:
    """Of the originals and variants that seed 0's probe record keeps for the contact sheet."""
    variants = 1 if augmentation.kept or augmentation.files else sizes.EXAMPLE_VARIANTS
    nbytes = pixel_bytes(form, form.view, (1 + variants) * sizes.example_samples(form))
    return nbytes * math.pow(min(sizes.SHEET_SIDE / min(form.view[:2]), 1) if _is_picture(form) else 1, 2)


def _is_picture(form: SampleFormat) -> bool:
    return form.kind in ("image", "spectrogram")


def tables(study: PlannedStudy) -> Cost:
    """With the figures, and the study's part of the report."""
    if study.outline.folder.exists():
        return Cost()
    experiments = {(arm.data.name, arm.model) for arm in study.arms}
    arms = {(run.dataset, run.model, run.augmentation, run.regime, run.k) for run in study.outline.runs}
    png = _CHART_PNG_BYTES + _CHART_ARM_BYTES * min(len(arms), _MOST_CHART_ARMS)
    charts = _STUDY_FIGURES + 2 * len(experiments)
    cost = Cost(files=2 * charts, bytes=charts * (_CHART_PDF_BYTES + png * (1 + _IN_REPORT)))
    baselines = {
        arm.data.name: arm for arm in study.arms if arm.probed and arm.data.info.form.kind != "points"
    }
    for arm in baselines.values():
        form = arm.data.info.form
        # A search's baselines are measured under more augmentations than its tables have.
        for augmentation in list(arm.probed.values())[: len(study.outline.augmentations)]:
            pixels = _example_bytes(form, augmentation) / np.dtype(form.dtype).itemsize
            examples = 3 * _PICTURES_BYTES if _is_picture(form) else 0
            cost += Cost(files=2, bytes=_SHEET_FACTOR * pixels**_SHEET_POWER + examples)
    return cost + Cost(bytes=_STUDY_BYTES + study.runs * _TABLE_ROW_BYTES, files=_TABLE_FILES)
