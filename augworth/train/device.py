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
"""A training sample's label, draws and place in the order."""
_WINDOWS_IN_FLIGHT = 3
"""The last, the current and the next, as they change over. A base augmentation copies one more."""
_BLOCKS_IN_FLIGHT = 8
_GPU_CACHE_SHARE = 0.25
"""Of a job's GPU memory, for blocks. The rest is the model's."""
_LARGEST_KEPT_BYTES = 31 * 2**20
"""Just below the 32 MiB past which glibc keeps none."""


def use_device(spec: ArmSpec) -> torch.device:
    """Set torch's threads and kernels for this run, and give the device that it trains on."""
    # A user's model file may change these settings as it is imported, which only a job's first run would see.
    spec.model.import_code()
    torch.set_num_threads(spec.recipe.threads)
    if spec.device == "cpu":
        _keep_freed_memory()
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
    # By default float32 convolutions round their inputs to TF32, where the card has it.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(device)
    return device


def _keep_freed_memory() -> None:
    """Or glibc hands each step's activations back to the system, and the next step faults them in page by page.

    It keeps blocks up to the size of the largest that it has seen freed (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    torch.empty(_LARGEST_KEPT_BYTES, dtype=torch.uint8)


def precision_of(spec: ArmSpec) -> str:
    """The precision that the run really gets. Older cards only emulate bfloat16, and cuDNN refuses that."""
    if spec.recipe.precision != "bfloat16":
        return "float32"
    if spec.device == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return "float32"
    return "bfloat16"


def gpu_bytes(device: torch.device, limits: Limits) -> int:
    """The job's share of its GPU's memory."""
    return int(torch.cuda.get_device_properties(device).total_memory * limits.gpu_share)


def open_renderer(arms: Sequence[ArmTask], bases: Callable[[Path], BaseStore], limits: Limits) -> Renderer:
    """The one renderer of a job's arms. It keeps as many blocks as the memory limit leaves room for."""
    device = use_device(arms[0].spec)
    specs = [spec for arm in arms for spec in arm.augmentations()]
    name = specs[0].renderer if specs else "cpu"
    on_gpu = name == "dali" and device.type == "cuda"
    if on_gpu:
        budget = int(gpu_bytes(device, limits) * _GPU_CACHE_SHARE)
    else:
        budget = limits.memory_bytes - max(_bytes_in_flight(arm.spec, bases(arm.base)) for arm in arms)
    return Renderer(name, gpu=on_gpu, budget=max(budget, 0), workers=limits.workers)


def _bytes_in_flight(spec: ArmSpec, base: BaseStore) -> int:
    """The memory that loading a run's samples takes outside the block cache."""
    x = base.arrays("train")[0]
    window = spec.visits(min(x.shape[0], WINDOW_BLOCKS * x.chunk[0]))
    windows = _WINDOWS_IN_FLIGHT + 1 if spec.base_augmentation else _WINDOWS_IN_FLIGHT
    samples = windows * window + _BLOCKS_IN_FLIGHT * x.chunk[0]
    return samples * base.attributes.form.nbytes + x.shape[0] * _BYTES_PER_ROW
