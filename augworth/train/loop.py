"""The one training loop: CPU or CUDA, one run or many side by side, one process or several."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

from augworth.train import checkpoint
from augworth.train.feed import Batch, Feed
from augworth.train.optimizer import Optimizer
from augworth.train.stopping import StopPolicy

TRAIN, ORIGINAL, AUGMENTED = range(3)

# Ranks agree on whether to save only this often, because agreeing waits for the GPU.
_STEPS_PER_VOTE = 16


def losses(logits: torch.Tensor, batch: Batch, smoothing: float = 0.0) -> torch.Tensor:
    """Per lane, the summed cross-entropy against each sample's two weighted labels."""
    # Classes go first because torch's softmax is slow along a short last axis.
    log_probability = logits.mT.log_softmax(1).mT if logits.shape[-1] < 8 else logits.log_softmax(-1)
    loss = -(log_probability.gather(-1, batch.labels) * batch.weights).sum((1, 2))
    return (1 - smoothing) * loss - smoothing * log_probability.mean(-1).sum(1) if smoothing else loss


class Training:
    """`curves` is (TRAIN | ORIGINAL | AUGMENTED, epoch, lane); an epoch never reached stays NaN."""

    def __init__(
        self, network: nn.Module, feed: Feed, stop_policy: StopPolicy, saved_at: tuple[Path, str] | None
    ) -> None:
        self.network, self.feed, self.stop_policy, self._saved_at = network, feed, stop_policy, saved_at
        self.recipe = feed.spec.recipe
        self.edges = self.recipe.batch_edges(feed.visits)
        self.step, self.steps = 0, self.recipe.epochs * (len(self.edges) - 1)
        self.optimizer = Optimizer(network, self.recipe)
        self.curves = torch.full(
            (3, self.recipe.epochs, feed.spec.side_by_side), torch.nan, device=feed.device
        )
        self._running = torch.zeros(feed.ranks, feed.spec.side_by_side, device=feed.device)
        self._earlier_seconds, self._started = 0.0, time.monotonic()
        if saved_at and (state := checkpoint.load(*saved_at)):
            network.load_state_dict(state["network"])
            self.optimizer.load(state["optimizer"])
            self.step, self._earlier_seconds = state["step"], state["seconds"]
            self.curves.copy_(state["curves"])
            self._running[feed.rank] = state["running"][feed.rank]

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    def run(self) -> None:
        if self.step == self.steps:
            return
        feed, recipe, edges, batches = self.feed, self.recipe, self.edges, len(self.edges) - 1
        forward = self._wrapped()
        first_epoch, first_batch = divmod(self.step, batches)
        source = feed.training(first_epoch * feed.visits + edges[first_batch])
        originals, variants = feed.probe_originals(), feed.probe_variants(first_epoch)
        running = self._running[feed.rank]
        self.stop_policy.saved()
        self.network.train()
        while self.step < self.steps:
            epoch, number = divmod(self.step, batches)
            start, stop = edges[number : number + 2]
            batch = source.take(feed.share(start, stop))
            self._seed_dropout()
            loss = losses(forward(batch.x), batch, recipe.label_smoothing)
            # DistributedDataParallel averages over ranks, whose shares of a batch may differ.
            (loss.sum() * (feed.ranks / (stop - start))).backward()
            self.optimizer.step(recipe.learning_rate(self.step, self.steps))
            running += loss.detach()
            self.step += 1
            if stop == feed.visits:
                self._close_epoch(
                    epoch, originals, variants.take(originals.x.shape[1]) if feed.spec.k else None
                )
            self._attend()

    def save(self) -> None:
        running = self._of_all_ranks(self._running)
        if self._saved_at and self.feed.rank == 0:
            state = {"network": self.network.state_dict(), "optimizer": self.optimizer.state}
            progress = {"step": self.step, "seconds": self.seconds, "curves": self.curves, "running": running}
            checkpoint.save(*self._saved_at, state | progress)
        self.stop_policy.saved()

    def _wrapped(self) -> Any:
        module: Any = self.network
        if self.feed.ranks > 1:
            module = nn.parallel.DistributedDataParallel(module)
        if not self.recipe.compile:
            return module
        # A kernel must not depend on which shapes the job met before, or on how many: past its limit,
        # torch would go on uncompiled.
        from torch._dynamo import config

        config.recompile_limit = config.accumulated_recompile_limit
        mode = "reduce-overhead" if self.recipe.compile == "cuda_graphs" else None
        return torch.compile(module, mode=mode, dynamic=False)

    def _seed_dropout(self) -> None:
        """From the step alone, so that neither measuring nor resuming moves a random stream."""
        # The CPU generator keeps only the low 32 bits.
        seed = hash((self.feed.lanes[0].seed, self.step, self.feed.rank)) % 2**32
        device = self.feed.device
        (
            torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        ).manual_seed(seed)

    @torch.no_grad()
    def _close_epoch(self, epoch: int, originals: Batch, variants: Batch | None) -> None:
        self.curves[TRAIN, epoch] = self._of_all_ranks(self._running).sum(0) / self.feed.visits
        self._running.zero_()
        self.network.eval()
        for curve, probe in ((ORIGINAL, originals), (AUGMENTED, variants)):
            if probe:
                logits = [self.network(x) for x in probe.x.split(max(self.recipe.batch_size, 64), 1)]
                self.curves[curve, epoch] = losses(torch.cat(logits, 1), probe) / probe.x.shape[1]
        self.network.train()
        if not self.curves[TRAIN, epoch].isfinite().any():
            self.step = self.steps

    def _attend(self) -> None:
        """Report progress, save when it is time, and stop when asked to."""
        if self.feed.ranks > 1 and self.step % _STEPS_PER_VOTE:
            return
        self.stop_policy.advance(self.step / self.steps)
        stop, due = self.stop_policy.must_stop(), self.stop_policy.checkpoint_due()
        if self.feed.ranks > 1:
            stop, due = self._of_all_ranks(torch.tensor([stop, due], device=self.feed.device).int()).tolist()
        if stop or due:
            self.save()
        if stop:
            raise self.stop_policy.interruption()

    def _of_all_ranks(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.feed.ranks > 1:
            distributed.all_reduce(tensor := tensor.clone())
        return tensor
