"""How a model is trained: the `train` keys of a study or a model."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from augworth.settings import Settings

Fraction = Annotated[float, Field(ge=0, le=1)]

_ADAMW_DECAY = 0.01


class Recipe(Settings):
    """The optimiser, schedule, batch size and precision of a run."""

    epochs: int = Field(32, ge=1, le=100_000, description="Results come from the last one.")
    batch_size: int = Field(
        64, ge=2, description="Over all GPUs of a run. A last batch of one joins the one before."
    )
    optimizer: Literal["adamw", "adam", "sgd"] = Field("adamw", description="Fused, on the CPU too.")
    lr: float = Field(0.003, gt=0, description="The peak learning rate.")
    momentum: float = Field(0.9, ge=0, lt=1, description="SGD's momentum, or Adam's β₁.")
    nesterov: bool = Field(False, description="For SGD.")
    weight_decay: float | None = Field(
        None, ge=0, description="On all parameters. Unless set, 0.01 for AdamW and else 0."
    )
    schedule: Literal["cosine", "linear", "step", "constant"] = Field(
        "cosine", description="Applied per step."
    )
    warmup: Fraction = Field(0.0, description="The share of the run over which the rate rises from zero.")
    decay_span: tuple[Fraction, Fraction] = Field((0.0, 1.0), description="When `cosine` or `linear` falls.")
    final_lr: float = Field(0.0, ge=0, description="What `cosine` or `linear` falls to.")
    milestones: list[Fraction] = Field(
        [0.3, 0.6, 0.8], description="When `step` falls, as shares of the run."
    )
    gamma: float = Field(0.2, gt=0, description="The factor at each milestone.")
    label_smoothing: float = Field(0.0, ge=0, lt=1, description="In the training loss only.")
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto",
        description="`auto` is bfloat16 on a GPU. A card without native bfloat16 trains in float32, and float32 "
        "is never TF32.",
    )
    threads: int = Field(1, ge=1, description="Per run. It changes rounding, so it never follows `--cores`.")
    gpus: int = Field(1, ge=1, description="Processes that share each batch: one per GPU, or on the CPU.")
    compile: bool | Literal["cuda_graphs"] = Field(
        False,
        description="Train through `torch.compile`, once for a job's runs. `cuda_graphs` also replays the passes "
        "as CUDA graphs, on a GPU.",
    )
    deterministic: bool = Field(False, description="On a GPU, use only kernels that repeat exactly. Slower.")
    curves: bool | None = Field(
        None,
        description="`false` leaves out the losses that are measured after each epoch, on originals and variants. "
        "A search does so.",
    )

    @field_validator("curves")
    @classmethod
    def _true_as_unset(cls, curves: bool | None) -> bool | None:
        """So that both name the same runs."""
        return None if curves else curves

    @property
    def decay(self) -> float:
        """The weight decay in force. AdamW's usual one would be a heavy L2 penalty under the other two."""
        if self.weight_decay is not None:
            return self.weight_decay
        return _ADAMW_DECAY if self.optimizer == "adamw" else 0.0

    @property
    def batch_size_per_gpu(self) -> int:
        return self.batch_size // self.gpus

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.decay_span[0] >= self.decay_span[1]:
            raise ValueError("decay_span is [start, end], with start below end")
        if self.batch_size < 2 * self.gpus:
            raise ValueError(
                f"batch_size is shared by {self.gpus} gpus, so it must be at least {2 * self.gpus}"
            )
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum above 0")
        return self

    def learning_rate(self, step: int, steps: int) -> float:
        progress, (start, end) = step / steps, self.decay_span
        fallen = min(max((progress - start) / (end - start), 0), 1)
        match self.schedule:
            case "constant":
                rate = self.lr
            case "step":
                rate = self.lr * self.gamma ** sum(progress >= milestone for milestone in self.milestones)
            case "linear":
                rate = self.lr + (self.final_lr - self.lr) * fallen
            case "cosine":
                rate = self.lr + (self.final_lr - self.lr) * (1 - math.cos(math.pi * fallen)) / 2
        return rate * min((step + 1) / (self.warmup * steps), 1) if self.warmup else rate

    def batch_edges(self, visits: int) -> list[int]:
        """Where an epoch's batches start and end. Batch norm cannot train on a single sample."""
        return [*range(0, max(visits - 1, 1), self.batch_size), visits]
