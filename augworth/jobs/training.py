"""A training job: many runs in one process, each recorded as soon as it ends."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from augworth.draw.augmentation import Augmentation
from augworth.draw.samples import Samples
from augworth.evaluate.evaluator import Evaluator, prediction_batch_size
from augworth.evaluate.recording import record_probes, record_run
from augworth.pool.order import WINDOW_BLOCKS
from augworth.progress import share
from augworth.render.renderer import Renderer
from augworth.store.base import BaseStore
from augworth.store.files import sweep_partials
from augworth.train import checkpoint, distributed
from augworth.train.data import RunData
from augworth.train.device import gpu_bytes, open_renderer, use_device
from augworth.train.frozen.backbone import Embedder, Embedders
from augworth.train.frozen.heads import EmbeddedRunData, FrozenNetwork, Heads
from augworth.train.loader import Loader, padded
from augworth.train.loop import Training
from augworth.train.network import Network, SideBySide
from augworth.train.spec import ArmTask, Limits, RunTask
from augworth.train.stopping import StopPolicy

ArmRun = tuple[ArmTask, RunTask]

_FROZEN_BLOCKS = 4
"""How many a job of frozen models keeps at hand. Reading one again is nothing beside embedding it."""


def train(arms: Sequence[ArmTask], limits: Limits, stop_policy: StopPolicy) -> None:
    """Train the runs that have no record yet, and measure baselines under their new augmentations."""
    bases = functools.cache(BaseStore)
    groups = list(_groups(arms, bases))
    for arm in arms:
        arm.check_code()
    embedders = Embedders(stop_policy)
    with open_renderer(arms, bases, limits) as renderer:
        # A block of a subset is gathered from many stored ones, and so is dear to read again.
        if all(arm.spec.model.is_frozen and arm.spec.train_size is None for arm in arms):
            block = max(_block_bytes(bases(arm.base)) for arm in arms)
            renderer.block_cache.budget = min(renderer.block_cache.budget, _FROZEN_BLOCKS * block)
        # Now, so that a faulty op does not stop the job only once a baseline has been trained.
        for arm in arms if renderer.name == "dali" else ():
            _check_rendering(arm, bases(arm.base), renderer)
        for done, runs in enumerate(groups):
            if done and stop_policy.must_stop():
                raise stop_policy.interruption()
            arm, run = runs[0]
            run.path.parent.mkdir(parents=True, exist_ok=True)
            lock_file = run.path.with_suffix(".lock")
            # A job that outlived its Snakemake may still be training this run.
            with FileLock(lock_file) if arm.spec.side_by_side == 1 else nullcontext():
                group = _RunGroup(runs, bases(arm.base), renderer, limits, stop_policy, embedders)
                group.complete(share(stop_policy.advance, done, len(groups)))
            lock_file.unlink(missing_ok=True)
            sweep_partials(run.path.parent)


def _block_bytes(base: BaseStore) -> int:
    about = base.attributes
    return about.form.nbytes * min(about.block_size, max(about.facts.sizes.values()))


def _check_rendering(arm: ArmTask, base: BaseStore, renderer: Renderer) -> None:
    samples = Samples(base, "train", renderer.block_cache, arm.spec.train_size, arm.runs[0].seed)
    for spec in arm.augmentations():
        is_base = spec == arm.spec.base_augmentation
        shape = samples.form.view if is_base else arm.spec.variant_shape(samples.form)
        renderer.check(Augmentation(spec.ops, samples, shape, seed=0))


def _groups(arms: Sequence[ArmTask], bases: Callable[[Path], BaseStore]) -> Iterator[list[ArmRun]]:
    """Runs that can take the same steps side by side, seed by seed so that pairs finish together."""
    alike: dict[str, list[ArmRun]] = defaultdict(list)
    for arm in arms:
        spec = arm.spec
        steps = spec.data, spec.train_size, spec.model, spec.recipe, spec.base_augmentation, spec.visits(1)
        is_baseline = spec.k == 0
        attributes = bases(arm.base).attributes
        # A loader has one order of windows, which follows the seed. The plan could only estimate their number.
        samples = spec.train_size or attributes.facts.sizes["train"]
        one_window = samples <= WINDOW_BLOCKS * attributes.block_size
        for run in arm.runs:
            shared_seed = None if one_window or spec.side_by_side == 1 else run.seed
            alike[str((*steps, is_baseline, shared_seed))].append((arm, run))
    for key in sorted(alike):
        runs = sorted(alike[key], key=lambda pair: pair[1].seed)
        width = runs[0][0].spec.side_by_side
        yield from (runs[start : start + width] for start in range(0, len(runs), width))


class _RunGroup:
    """Runs that train in one loop: a single one, or many small ones side by side."""

    def __init__(
        self,
        runs: list[ArmRun],
        base: BaseStore,
        renderer: Renderer,
        limits: Limits,
        stop_policy: StopPolicy,
        embedders: Embedders,
    ) -> None:
        self.runs, self.base, self.renderer = runs, base, renderer
        self.limits, self.stop_policy = limits, stop_policy
        self.spec = runs[0][0].spec
        self.device, self._embedders = use_device(self.spec), embedders

    @property
    def _embedder(self) -> Embedder:
        return self._embedders.get(self.spec, self.base, self.device)

    def complete(self, advance: Callable[[float], None]) -> None:
        """Write every record that these runs lack, training only where their weights are not at hand."""
        untrained = [(arm, run) for arm, run in self.runs if not self._finish_from_weights(arm, run)]
        if untrained:
            self._train(untrained, advance)

    def _finish_from_weights(self, arm: ArmTask, run: RunTask) -> bool:
        if not run.path.exists():
            return False
        if all(probe.path.exists() for probe in run.probes):
            return True
        if (state := checkpoint.load(run.weights, run.id)) is None:
            return False
        network = self._network(run)
        network.load_state_dict(state["network"])
        record_probes(arm, run, self._evaluator(arm, network, self._data(arm, run)))
        return True

    def _data(self, arm: ArmTask, run: RunTask) -> RunData:
        if self.spec.model.is_frozen:
            return EmbeddedRunData(arm.spec, run, self.base, self.renderer, self._embedder)
        return RunData(arm.spec, run, self.base, self.renderer)

    def _network(self, run: RunTask) -> Any:
        """A `Network`, or a `FrozenNetwork`, which is measured in the same way."""
        if self.spec.model.is_frozen:
            return FrozenNetwork(self._embedder, run.seed).to(self.device)
        return Network(self.spec, self.base.attributes, run.seed).to(self.device)

    def _evaluator(self, arm: ArmTask, network: Network, data: RunData) -> Evaluator:
        room = gpu_bytes(self.device, self.limits) if self.device.type == "cuda" else 0
        batch_size = prediction_batch_size(self.spec, data.samples.form.view, room)
        return Evaluator(
            network, data.samples, data.shape, data.seed, self.renderer, batch_size, arm.held_out
        )

    def _train(self, runs: list[ArmRun], advance: Callable[[float], None]) -> None:
        data = [self._data(arm, run) for arm, run in runs]
        loader = Loader(data, self.device)
        if self.spec.recipe.gpus > 1:
            distributed.launch(*runs[0], self.limits, self.stop_policy)
        networks = [self._network(run) for _, run in runs]
        width, is_frozen = self.spec.side_by_side, self.spec.model.is_frozen
        stack: Heads | SideBySide | None = Heads(padded(networks, width)) if is_frozen else None
        if width == 1:
            training = self._train_alone(stack or networks[0], loader, runs[0][1], advance)
        else:
            stack = stack or SideBySide(padded(networks, width))
            training = Training(stack, loader, self.stop_policy)
            with self.stop_policy.deferring_signals():
                training.run(advance)
        if stack:
            stack.copy_to_networks()
        seconds = training.seconds / len(runs)
        for number, (arm, run) in enumerate(runs):
            self._record(arm, run, data[number], networks[number], training.curves[:, :, number], seconds)

    def _train_alone(
        self, network: torch.nn.Module, loader: Loader, run: RunTask, advance: Callable[[float], None]
    ) -> Training:
        training = Training(network, loader, self.stop_policy, run)
        if self.spec.recipe.gpus > 1:
            # The ranks have trained it, and `training` has loaded their last checkpoint.
            if training.step < training.steps:
                raise self.stop_policy.interruption()
            return training
        with self.stop_policy.deferring_signals():
            training.run(advance)
        if training.seconds > self.stop_policy.checkpoint_seconds:
            # Measuring a long run takes long too.
            training.save()
        return training

    def _record(
        self,
        arm: ArmTask,
        run: RunTask,
        data: RunData,
        network: Network,
        curves: torch.Tensor,
        seconds: float,
    ) -> None:
        evaluator = self._evaluator(arm, network, data)
        if arm.spec.regime == "none":
            checkpoint.save(run.weights, run.id, {"network": network.state_dict()})
        if not run.path.exists():
            record_run(arm, run, data, evaluator, curves, seconds)
        run.checkpoint.unlink(missing_ok=True)
        record_probes(arm, run, evaluator)
