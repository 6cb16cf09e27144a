"""Setting torch and the renderer up as a run's specification says, or failing."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from augworth.errors import AugworthError
from augworth.pool.order import WINDOW_BLOCKS
from augworth.render.renderer import Renderer
from augworth.store.base import BaseStore
from augworth.train.spec import ArmSpec, ArmTask, Limits

_BYTES_PER_ROW = 300


def use_device(spec: ArmSpec) -> torch.device:
    torch.set_num_threads(spec.recipe.threads)
    if spec.device == "cpu":
        return torch.device("cpu")
    if torch.cuda.device_count() < spec.recipe.gpus:
        raise AugworthError(
            f"This run needs {spec.recipe.gpus} GPU, but torch sees {torch.cuda.device_count()}. "
            "Run where there are enough, or set `device: cpu`."
        )
    exact = spec.recipe.deterministic
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(exact)
    torch.backends.cudnn.benchmark = not exact
    torch.cuda.set_device(index := int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cuda", index)


def open_renderer(arms: Sequence[ArmTask], bases: Callable[[Path], BaseStore], limits: Limits) -> Renderer:
    """All arms of a job share one renderer. It keeps as many blocks as the memory limit leaves room for."""
    device = use_device(arms[0].spec)
    specs = [spec for arm in arms for spec in arm.augmentations()]
    name = specs[0].renderer if specs else "cpu"
    on_gpu = name == "dali" and device.type == "cuda"
    budget = limits.memory_bytes
    if on_gpu:
        budget = int(torch.cuda.get_device_properties(device).total_memory * limits.gpu_share / 4)
    else:
        budget -= max(_bytes_in_flight(arm.spec, bases(arm.base)) for arm in arms)
    return Renderer(name, gpu=on_gpu, budget=max(budget, 0), workers=limits.workers)


def _bytes_in_flight(spec: ArmSpec, base: BaseStore) -> int:
    """Up to three windows as they change over, one more under a base augmentation, some blocks, and the draws."""
    x = base.arrays("train")[0]
    window = spec.visits(min(x.shape[0], WINDOW_BLOCKS * x.chunk[0]))
    samples = (4 if spec.base_augmentation else 3) * window + 8 * x.chunk[0]
    return samples * base.attributes.form.nbytes + x.shape[0] * _BYTES_PER_ROW
