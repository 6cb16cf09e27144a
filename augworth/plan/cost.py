"""What work takes in time and memory. It sizes jobs and feeds `augworth plan`, and changes no result."""

import math
from typing import NamedTuple

from augworth.draw.sound.planning import waveform_ops
from augworth.evaluate.sizes import air_count, linearity_pairs
from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.gpus import SLOTS_PER_GPU
from augworth.pool.layout import PoolTask
from augworth.pool.order import WINDOW_BLOCKS
from augworth.render.spec import AugmentationSpec
from augworth.train.convolutions import uses_winograd
from augworth.train.spec import CURVE_SAMPLES

MB = 10**6
INTERPRETER_MB, TORCH_MB, CUDA_MB, DECODER_MB = 500, 1200, 3000, 200
_FROZEN_MB = 1500
"""For a backbone, one batch of its activations, and the few blocks that its job keeps."""
WORKERS = 8
"""The most cores that one job decodes on, or runs a user's callable on."""

_MULTIPLY_ADDS_A_SECOND = {"cpu": 8e10, "cuda": 1e13}
_WINOGRAD_SPEED_UP = 2
_SHORTEST_STEP_SECONDS = {"cpu": 1e-3, "cuda": 8e-3}
_RENDERED_BYTES_A_SECOND = 2e8
_WAVEFORM_SLOWNESS = 10
"""Of an op on the waveform with its spectrogram, against an op on the spectrogram."""
_LOOK_UP_SECONDS, _HASHED_BYTES_A_SECOND = 1e-5, 2e9
_CALL_SECONDS, _CHUNK_SECONDS, _RECORD_SECONDS, _DRAW_SECONDS = 5e-4, 0.002, 0.015, 1e-6
_DECODE_SECONDS = {"points": 1e-6, "series": 2e-5, "spectrogram": 0.05, "image": 0.01}
_THUMBNAIL_BYTES, _THUMBNAIL_SECONDS = 10_000, 1e-3
_ACTIVATION_BYTES, _LOGIT_BYTES, _PREDICTION_BYTES = 50, 24, 8
# A batch within both of these leaves room on a GPU for three more runs.
_SMALL_BATCH_PIXELS, _SMALL_BATCH_MULTIPLY_ADDS = 2**19, 2.5e11


class Pace(NamedTuple):
    """Seconds per sample: to train on it, to predict it, and to render a variant of it.

    A frozen model trains and predicts on embeddings, and takes `embed` for each image that is new to it.
    """

    train: float
    predict: float
    render: float
    render_base: float = 0
    embed: float = 0


def guessed_pace(arm: Arm) -> Pace:
    """From the model's arithmetic and the samples' size, without running anything."""
    spec, form = arm.spec, arm.data.info.form
    forward = spec.model.multiply_adds(form) / (_MULTIPLY_ADDS_A_SECOND[spec.device] * spec.recipe.threads)
    forward /= _WINOGRAD_SPEED_UP if uses_winograd(spec, form) else 1
    overhead = _SHORTEST_STEP_SECONDS[spec.device] / (spec.recipe.batch_size * spec.side_by_side)
    render = form.nbytes / _RENDERED_BYTES_A_SECOND
    if waveform_ops(arm.ops):
        render *= _WAVEFORM_SLOWNESS
    if arm.calls_user_code:
        render = _CALL_SECONDS + 3 * render
    if spec.model.is_frozen:
        look_up = _LOOK_UP_SECONDS + form.nbytes / _HASHED_BYTES_A_SECOND
        return Pace(look_up + overhead, look_up, render, render, forward)
    # The backward pass costs twice the forward one.
    return Pace(3 * forward + overhead, forward, render, render)


def run_seconds(arm: Arm, pace: Pace) -> float:
    """To train one run, with its loss curves, and to evaluate it."""
    spec, epochs = arm.spec, arm.spec.recipe.epochs
    visits, fresh = epochs * spec.visits(arm.samples), air_variants(arm, spec.augmentation)
    curves = (2 if spec.augmentation else 1) * epochs * curve_samples(arm)
    predicted = curves + arm.samples + held_out(arm) + fresh + 2 * blends(arm)
    return (
        _RECORD_SECONDS
        + visits * pace.train / spec.recipe.gpus
        + predicted * pace.predict
        + (variant_visits(arm) if spec.regime == "mrr" else 0) * pace.render
        + (0 if spec.augmentation and spec.augmentation.kept else fresh) * pace.render
        + (visits if spec.base_augmentation else 0) * pace.render_base
        + (_embedded(arm) * pace.embed if pace.embed else 0)
    )


def probe_seconds(arm: Arm, pace: Pace, augmentation: AugmentationSpec | None = None) -> float:
    """To measure a trained baseline under one augmentation, by default its first."""
    variants = air_variants(arm, augmentation or next(iter(arm.probed.values()), None))
    return _RECORD_SECONDS / 2 + variants * (pace.predict + pace.render + pace.embed)


def variant_visits(arm: Arm) -> float:
    """How often a run loads a variant, to train on it or for its loss curve."""
    in_epoch = variant_share(arm) * arm.samples + curve_samples(arm)
    return arm.spec.recipe.epochs * in_epoch if arm.spec.k else 0


def curve_samples(arm: Arm) -> int:
    return 0 if arm.spec.recipe.curves is False else min(arm.samples, CURVE_SAMPLES)


def variant_share(arm: Arm) -> float:
    """Of the samples that come as a variant in an epoch."""
    return 1 if arm.spec.lrr_originals == "append" else arm.spec.augment_prob or 0


def air_variants(arm: Arm, augmentation: AugmentationSpec | None) -> int:
    splits = (arm.samples, arm.data.info.sizes["test"])
    return sum(air_count(augmentation, samples) for samples in splits) if augmentation else 0


def blends(arm: Arm) -> int:
    """The blended test samples that the linearity gap takes."""
    return min(arm.data.info.sizes["test"], linearity_pairs(frozen=arm.spec.model.is_frozen))


def held_out(arm: Arm) -> int:
    sizes = arm.data.info.sizes
    return sum(sizes.values()) - sizes["train"]


def _embedded(arm: Arm) -> float:
    """About how many images a frozen model's run embeds, if the baseline embeds the originals for all."""
    spec = arm.spec
    on_top = spec.recipe.epochs * spec.visits(arm.samples) if spec.base_augmentation else 0
    own = (
        min(spec.k * arm.samples, variant_visits(arm))
        if spec.k
        else arm.samples + held_out(arm) + blends(arm)
    )
    return max(own, on_top)


def prepare_seconds(data: SurveyedDataset) -> float:
    """On one core."""
    form = data.info.form
    thumbnails = form.kind == "image" and form.nbytes < _THUMBNAIL_BYTES
    return sum(data.info.sizes.values()) * (_THUMBNAIL_SECONDS if thumbnails else _DECODE_SECONDS[form.kind])


def pool_seconds(arm: Arm, task: PoolTask, pace: Pace | None = None) -> float:
    pixels = _CHUNK_SECONDS + arm.samples * (pace or guessed_pace(arm)).render
    draws = _CHUNK_SECONDS + arm.samples * _DRAW_SECONDS
    # Files are decoded once, and the guess shares that out among the seeds. A forecast counts it by itself.
    decoding = _DECODE_SECONDS[arm.data.info.form.kind] / len(arm.run_ids) if arm.files and not pace else 0
    return task.stored * (pixels + arm.samples * decoding) + task.variants * draws


def prepare_mb(data: SurveyedDataset, threads: int) -> int:
    return TORCH_MB + round((3 * data.block_bytes / MB + DECODER_MB) * threads)


def pool_threads(arm: Arm) -> int:
    return WORKERS if arm.calls_user_code or arm.files or waveform_ops(arm.ops) else 1


def pool_mb(arm: Arm, *, gpu: bool) -> int:
    blocks = WINDOW_BLOCKS * arm.data.block_bytes / MB
    process = TORCH_MB if arm.files or waveform_ops(arm.ops) else INTERPRETER_MB
    return round(process + blocks + (CUDA_MB if gpu else 0) + _workers_mb(arm, WORKERS))


def aggregate_mb(arms: list[Arm]) -> int:
    predictions = sum(len(arm.run_ids) * arm.data.info.sizes["test"] for arm in arms)
    return round(2 * INTERPRETER_MB + _PREDICTION_BYTES * predictions / MB)


def train_threads(arm: Arm) -> int:
    recipe = arm.spec.recipe
    if arm.spec.device == "cpu":
        return recipe.threads * recipe.gpus
    return recipe.gpus * max(recipe.threads, WORKERS if arm.calls_user_code else 2)


def train_mb(arm: Arm, memory_bytes: int) -> int:
    spec, data = arm.spec, arm.data
    window = min(WINDOW_BLOCKS * data.block_bytes, data.nbytes)
    everything = data.nbytes * (4 + (spec.k if spec.regime == "lrr" else 0))
    if spec.model.is_frozen:
        return round(TORCH_MB + _FROZEN_MB + (CUDA_MB if spec.device == "cuda" else 0) + _workers_mb(arm, 1))
    samples = max(min(everything, memory_bytes), 4 * window) / MB
    # Activations grow about as the square root of the work per position.
    positions = math.prod(data.info.form.view[:-1])
    width = math.sqrt(spec.model.multiply_adds(data.info.form) / positions)
    activations = spec.recipe.batch_size * positions * width * _ACTIVATION_BYTES / MB
    process = TORCH_MB + samples + (CUDA_MB if spec.device == "cuda" else activations)
    # Several ranks have a process beside them that evaluates.
    processes = 1 if spec.recipe.gpus == 1 else spec.recipe.gpus + 1
    logits = _LOGIT_BYTES * data.info.sizes["test"] * data.info.classes / MB
    return round(processes * process + logits + _workers_mb(arm, train_threads(arm)))


def gpu_slots(arm: Arm) -> int:
    spec, form = arm.spec, arm.data.info.form
    if spec.device == "cpu":
        return 0
    small = (
        spec.recipe.batch_size * math.prod(form.view[:-1]) <= _SMALL_BATCH_PIXELS
        and spec.recipe.batch_size * spec.model.multiply_adds(form) <= _SMALL_BATCH_MULTIPLY_ADDS
    )
    return 1 if small and spec.recipe.gpus == 1 else SLOTS_PER_GPU * spec.recipe.gpus


def _workers_mb(arm: Arm, workers: int) -> float:
    return workers * TORCH_MB / 2 if arm.calls_user_code else 0
