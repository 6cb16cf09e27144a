"""Rough costs, from which jobs are cut and their resources asked for. None of it changes a result."""

import math

from augworth.plan.arms import Arm, SurveyedDataset
from augworth.plan.gpus import SLOTS_PER_GPU
from augworth.pool.layout import PoolTask
from augworth.pool.order import WINDOW_BLOCKS
from augworth.store.base import default_block_size
from augworth.train.spec import PROBE_SAMPLES

MB = 10**6
INTERPRETER_MB, TORCH_MB, CUDA_MB = 500, 1200, 3000
WORKERS = 8
"""The most cores that one job decodes on, or runs a user's callable on."""

# Multiply-adds a second, and the seconds that a step takes however small it is.
_PACE = {"cpu": (8e10, 1e-3), "cuda": (1e13, 8e-3)}


def base_bytes(data: SurveyedDataset) -> int:
    return sum(data.survey.sizes.values()) * data.survey.form.nbytes


def block_bytes(data: SurveyedDataset) -> int:
    form, sizes = data.survey.form, data.survey.sizes
    return form.nbytes * min(
        data.source.block_size or default_block_size(form, sizes["train"]), max(sizes.values())
    )


def prepare_seconds(data: SurveyedDataset) -> float:
    """On one core."""
    each = {"points": 1e-6, "spectrogram": 0.05, "image": 1e-3 if data.survey.form.nbytes < 10_000 else 0.01}
    return sum(data.survey.sizes.values()) * each[data.survey.form.kind]


def calls_out(arm: Arm) -> bool:
    specs = [arm.spec.augmentation, arm.spec.base_augmentation, *arm.probed.values()]
    return any(spec.code for spec in specs if spec)


def variant_seconds(arm: Arm) -> float:
    """To render and write one variant of every sample."""
    size = arm.data.survey.form.nbytes
    return 0.002 + arm.samples * (size / 2e8 + (5e-4 + size / 1e8 if calls_out(arm) else 0))


def run_seconds(arm: Arm) -> float:
    spec, recipe = arm.spec, arm.spec.recipe
    rate, step = _PACE[spec.device]
    forward = spec.model.multiply_adds(arm.data.survey.form) / (rate * recipe.gpus * recipe.threads)
    passes = recipe.epochs * (3 * spec.visits(arm.samples) + 2 * min(arm.samples, PROBE_SAMPLES))
    renders = recipe.epochs * ((spec.regime == "mrr") + bool(spec.base_augmentation)) / spec.side_by_side
    training = (
        passes * forward + spec.steps(arm.samples) * step / spec.side_by_side + renders * variant_seconds(arm)
    )
    return training + 2 * probe_seconds(arm)


def probe_seconds(arm: Arm) -> float:
    forward = arm.spec.model.multiply_adds(arm.data.survey.form) / _PACE[arm.spec.device][0]
    return 0.005 + (arm.samples + arm.data.survey.sizes["test"]) * forward + variant_seconds(arm)


def prepare_mb(data: SurveyedDataset, threads: int) -> int:
    return TORCH_MB + round((3 * block_bytes(data) / MB + 200) * threads)


def pool_seconds(arm: Arm, task: PoolTask) -> float:
    return task.stored * variant_seconds(arm) + task.variants * (0.002 + arm.samples / 1e6)


def pool_threads(arm: Arm) -> int:
    return WORKERS if calls_out(arm) else 1


def pool_mb(arm: Arm, *, gpu: bool) -> int:
    workers = calls_out(arm) * WORKERS * TORCH_MB / 2
    return round(INTERPRETER_MB + 8 * block_bytes(arm.data) / MB + gpu * CUDA_MB + workers)


def aggregate_mb(arms: list[Arm]) -> int:
    predictions = sum(len(arm.run_ids) * arm.data.survey.sizes["test"] for arm in arms)
    return round(1000 + 8 * predictions / MB)


def train_threads(arm: Arm) -> int:
    recipe = arm.spec.recipe
    if arm.spec.device == "cpu":
        return recipe.threads * recipe.gpus
    return recipe.gpus * max(recipe.threads, WORKERS if calls_out(arm) else 2)


def train_mb(arm: Arm, memory_bytes: int) -> int:
    spec, form = arm.spec, arm.data.survey.form
    window = min(WINDOW_BLOCKS * block_bytes(arm.data), base_bytes(arm.data))
    everything = base_bytes(arm.data) * (4 + (spec.k if spec.regime == "lrr" else 0))
    data = max(min(everything, memory_bytes), 4 * window) / MB
    # Activations grow about as the square root of the work per position.
    positions = math.prod(form.view[:-1])
    activations = (
        spec.recipe.batch_size * positions * 50 * math.sqrt(spec.model.multiply_adds(form) / positions) / MB
    )
    logits = 24 * arm.data.survey.sizes["test"] * arm.data.survey.classes / MB
    workers = TORCH_MB / 2 * train_threads(arm) if calls_out(arm) else 0
    processes = spec.recipe.gpus + (spec.recipe.gpus > 1)
    return round(
        processes * (TORCH_MB + data + (CUDA_MB if spec.device == "cuda" else activations)) + logits + workers
    )


def gpu_slots(arm: Arm) -> int:
    spec = arm.spec
    if spec.device == "cpu":
        return 0
    pixels = spec.recipe.batch_size * math.prod(arm.data.survey.form.view[:-1])
    small = (
        pixels <= 2**19 and spec.recipe.batch_size * spec.model.multiply_adds(arm.data.survey.form) <= 2.5e11
    )
    return 1 if small and spec.recipe.gpus == 1 else SLOTS_PER_GPU * spec.recipe.gpus
