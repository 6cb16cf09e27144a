"""The one training loop: CPU or CUDA, one run or many side by side, one process or several."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import distributed, nn

from augworth.train import checkpoint
from augworth.train.loader import Batch, Loader
from augworth.train.optimizer import Optimizer
from augworth.train.spec import RunTask
from augworth.train.stopping import StopPolicy

CURVES = TRAIN, ORIGINAL, AUGMENTED = range(3)

# Ranks agree on whether to save only this often, because agreeing makes each wait for the slowest.
_STEPS_PER_VOTE = 16
_FEW_CLASSES = 8
_SMALLEST_CPU_CURVE_BATCH = 64
_CPU_CURVE_VALUES = 2**16
"""Small samples are predicted in batches of about so many values, as each call has a cost of its own."""


def cross_entropy(
    logits: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor, smoothing: float = 0.0
) -> torch.Tensor:
    """For each run, the loss against each sample's two weighted labels, summed over the batch."""
    # Torch's softmax is slow along a short last axis.
    classes_first = logits.shape[-1] < _FEW_CLASSES
    log_probability = logits.mT.log_softmax(1).mT if classes_first else logits.log_softmax(-1)
    loss = -(log_probability.gather(-1, labels) * weights).sum((1, 2))
    return (1 - smoothing) * loss - smoothing * log_probability.mean(-1).sum(1) if smoothing else loss


class Training:
    """A network being trained on a loader's batches, with its optimiser and loss curves.

    With `resumable`, it goes on from that run's checkpoint, and saves there. `curves` is
    (TRAIN | ORIGINAL | AUGMENTED, epoch, run); an epoch never reached stays NaN.
    """

    def __init__(
        self, network: nn.Module, loader: Loader, stop_policy: StopPolicy, resumable: RunTask | None = None
    ) -> None:
        self.network, self.loader, self.stop_policy, self._resumable = network, loader, stop_policy, resumable
        self.recipe, width = loader.spec.recipe, loader.spec.side_by_side
        self.step, self.steps = 0, self.recipe.epochs * len(loader.batch_sizes)
        self.optimizer = Optimizer(network, self.recipe)
        self.curves = torch.full((len(CURVES), self.recipe.epochs, width), torch.nan, device=loader.device)
        self._epoch_losses = torch.zeros(loader.ranks, width, device=loader.device)
        # Votes stay on the host, so that counting them does not wait for the GPU.
        self._voters: Any = distributed.new_group(backend="gloo") if loader.ranks > 1 else None
        self._earlier_seconds, self._started = 0.0, time.monotonic()
        if resumable and (state := checkpoint.load(resumable.checkpoint, resumable.id)):
            network.load_state_dict(state["network"])
            self.optimizer.load(state["optimizer"])
            self.step, self._earlier_seconds = state["step"], state["seconds"]
            self.curves.copy_(state["curves"])
            self._epoch_losses[loader.rank] = state["running"][loader.rank]

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    def run(self, advance: Callable[[float], None]) -> None:
        """Train to the last step. `advance` is told the share of the steps that is done."""
        if self.step == self.steps:
            return
        loader, recipe, steps_per_epoch = self.loader, self.recipe, len(self.loader.batch_sizes)
        model, epoch_loss = self._wrapped_network(), self._epoch_losses[loader.rank]
        originals = None if recipe.curves is False else loader.curve_originals()
        variants = (
            loader.curve_variants(self.step // steps_per_epoch) if originals and loader.spec.k else None
        )
        self.stop_policy.saved()
        self.network.train()
        for inputs, labels, weights in loader.batches(self.step):
            epoch, batch = divmod(self.step, steps_per_epoch)
            self._seed_dropout()
            loss = cross_entropy(model(inputs), labels, weights, recipe.label_smoothing)
            # DistributedDataParallel averages over ranks, whose shares of a batch may differ.
            (loss.sum() * (loader.ranks / loader.batch_sizes[batch])).backward()
            self.optimizer.step(recipe.learning_rate(self.step, self.steps))
            epoch_loss += loss.detach()
            self.step += 1
            if batch == steps_per_epoch - 1:
                self._end_epoch(epoch, originals, next(variants) if variants else None)
            advance(self.step / self.steps)
            self._save_or_stop_if_due()
            if self.step == self.steps:
                break

    def save(self) -> None:
        epoch_losses = self._summed_over_ranks(self._epoch_losses)
        if self._resumable and self.loader.rank == 0:
            state = {
                "network": self.network.state_dict(),
                "optimizer": self.optimizer.state,
                "step": self.step,
                "seconds": self.seconds,
                "curves": self.curves,
                "running": epoch_losses,
            }
            checkpoint.save(self._resumable.checkpoint, self._resumable.id, state)
        self.stop_policy.saved()

    def _wrapped_network(self) -> Any:
        """The network, shared among ranks and compiled where the recipe says so."""
        module: Any = self.network
        if self.loader.ranks > 1:
            # Such a model may have parameters that the loss does not reach, as an auxiliary head's.
            is_imported = self.loader.spec.model.type == "import"
            module = nn.parallel.DistributedDataParallel(module, find_unused_parameters=is_imported)
        if not self.recipe.compile:
            return module
        # A kernel must not depend on which shapes the job met before, or on how many: past its limit,
        # torch would go on uncompiled.
        from torch._dynamo import config

        config.recompile_limit = config.accumulated_recompile_limit
        mode = "reduce-overhead" if self.recipe.compile == "cuda_graphs" else None
        return torch.compile(module, mode=mode, dynamic=False)

    def _seed_dropout(self) -> None:
        """Seed torch from the step alone, so that neither measuring nor resuming moves a random stream."""
        loader = self.loader
        # The CPU generator keeps only the low 32 bits.
        seed = hash((loader.runs[0].seed, self.step, loader.rank)) % 2**32
        if loader.device.type == "cuda":
            torch.cuda.default_generators[loader.device.index].manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)

    @torch.no_grad()
    def _end_epoch(self, epoch: int, originals: Batch | None, variants: Batch | None) -> None:
        """Add the epoch to the curves, and end the training if all its runs have diverged."""
        self.curves[TRAIN, epoch] = (
            self._summed_over_ranks(self._epoch_losses).sum(0) / self.loader.epoch_size
        )
        self._epoch_losses.zero_()
        if originals:
            self.network.eval()
            self.curves[ORIGINAL, epoch] = self._mean_loss(originals)
            if variants:
                self.curves[AUGMENTED, epoch] = self._mean_loss(variants)
            self.network.train()
        if not self.curves[TRAIN, epoch].isfinite().any():
            self.step = self.steps

    def _mean_loss(self, samples: Batch) -> torch.Tensor:
        if self.loader.device.type == "cuda":
            batch_size = self.recipe.batch_size_per_gpu
        else:
            fitting = _CPU_CURVE_VALUES // samples.inputs[0, 0].numel()
            batch_size = max(self.recipe.batch_size, _SMALLEST_CPU_CURVE_BATCH, fitting)
        batches = samples.inputs.split(batch_size, 1)
        logits = torch.cat([self.network(inputs) for inputs in batches], 1)
        return cross_entropy(logits, samples.labels, samples.weights) / samples.size

    def _save_or_stop_if_due(self) -> None:
        stop, save = self.stop_policy.must_stop(), self.stop_policy.checkpoint_due()
        if self.loader.ranks > 1:
            if self.step % _STEPS_PER_VOTE:
                return
            votes = torch.tensor([stop, save], dtype=torch.int32)
            distributed.all_reduce(votes, group=self._voters)
            stop, save = votes.tolist()
        if stop or save:
            self.save()
        if stop:
            raise self.stop_policy.interruption()

    def _summed_over_ranks(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.loader.ranks == 1:
            return tensor
        total = tensor.clone()
        distributed.all_reduce(total)
        return total
