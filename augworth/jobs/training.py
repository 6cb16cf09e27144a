"""A training job: many runs in one process, each recorded as soon as it ends."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch
from filelock import FileLock

from augworth.evaluate.evaluator import Evaluator
from augworth.evaluate.recording import record_probes, record_run
from augworth.progress import share
from augworth.render.renderer import Renderer
from augworth.store.base import BaseStore
from augworth.store.files import sweep_partials
from augworth.train import checkpoint, distributed
from augworth.train.device import open_renderer, use_device
from augworth.train.feed import Feed, padded
from augworth.train.lane import RunData
from augworth.train.loop import Training
from augworth.train.network import Network, SideBySide
from augworth.train.spec import ArmTask, Limits, RunTask
from augworth.train.stopping import StopPolicy

Member = tuple[ArmTask, RunTask]


def train(arms: Sequence[ArmTask], limits: Limits, stop_policy: StopPolicy) -> None:
    """Train the runs that have no record yet, and measure baselines under their new augmentations."""
    bases = functools.cache(BaseStore)
    groups = list(_groups(arms))
    for arm in arms:
        arm.check_code()
    with open_renderer(arms, bases, limits) as renderer:
        for done, group in enumerate(groups):
            if done and stop_policy.must_stop():
                raise stop_policy.interruption()
            part = replace(stop_policy, advance=share(stop_policy.advance, done, len(groups)))
            first, run = group[0]
            run.path.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                # A job that outlived its Snakemake may still be training this run.
                if first.spec.side_by_side == 1:
                    stack.enter_context(FileLock(run.path.with_suffix(".lock")))
                _Group(group, bases(first.base), renderer, limits, part).complete()
            run.path.with_suffix(".lock").unlink(missing_ok=True)
            stop_policy.terminated |= part.terminated
            sweep_partials(run.path.parent)


def _groups(arms: Sequence[ArmTask]) -> Iterator[list[Member]]:
    """Runs that can take the same steps side by side, seed by seed so that pairs finish together."""

    def shape(member: Member) -> str:
        spec = member[0].spec
        work = spec.data, spec.train_size, spec.model, spec.recipe, spec.base_augmentation
        return str((*work, spec.visits(1), not spec.k))

    members = sorted(((arm, run) for arm in arms for run in arm.runs), key=lambda member: member[1].seed)
    for _, alike in itertools.groupby(sorted(members, key=shape), shape):
        lanes = list(alike)
        width = lanes[0][0].spec.side_by_side
        yield from (lanes[start : start + width] for start in range(0, len(lanes), width))


def _weights(run: RunTask) -> Path:
    return run.path.with_suffix(".weights.pt")


class _Group:
    def __init__(
        self,
        members: list[Member],
        base: BaseStore,
        renderer: Renderer,
        limits: Limits,
        stop_policy: StopPolicy,
    ) -> None:
        self.members, self.base, self.renderer = members, base, renderer
        self.limits, self.stop_policy = limits, stop_policy
        self.spec = members[0][0].spec
        self.device = use_device(self.spec)

    def complete(self) -> None:
        if untrained := [(arm, run) for arm, run in self.members if not self._finish_from_weights(arm, run)]:
            self._train(untrained)

    def _finish_from_weights(self, arm: ArmTask, run: RunTask) -> bool:
        if not run.path.exists():
            return False
        if all(probe.path.exists() for probe in run.probes):
            return True
        if (state := checkpoint.load(_weights(run), run.id)) is None:
            return False
        network = self._network(run)
        network.load_state_dict(state["network"])
        lane = RunData(arm.spec, run, self.base, self.renderer)
        record_probes(arm, run, Evaluator(network, lane.samples, lane.shape, run.seed, self.renderer))
        return True

    def _network(self, run: RunTask) -> Network:
        return Network(self.spec, self.base.attributes, run.seed).to(self.device)

    def _train(self, members: list[Member]) -> None:
        lanes = [RunData(arm.spec, run, self.base, self.renderer) for arm, run in members]
        feed, (first_arm, first) = Feed(lanes, self.device), members[0]
        if self.spec.recipe.gpus > 1:
            distributed.launch(first_arm.model_copy(update={"runs": [first]}), self.limits, self.stop_policy)
        networks = [self._network(run) for _, run in members]
        alone = self.spec.side_by_side == 1
        stack = None if alone else SideBySide(padded(networks, self.spec.side_by_side))
        training = Training(
            stack or networks[0], feed, self.stop_policy, (first.checkpoint, first.id) if alone else None
        )
        if self.spec.recipe.gpus > 1 and training.step < training.steps:
            raise self.stop_policy.interruption()
        with self.stop_policy.deferring_signals():
            training.run()
        if stack:
            stack.hand_back()
        seconds = training.seconds / len(members)
        if seconds > self.stop_policy.checkpoint_seconds and self.spec.recipe.gpus == 1:
            # Measuring a long run takes long too. Several ranks have saved their end already.
            training.save()
        for number, ((arm, run), lane, network) in enumerate(zip(members, lanes, networks, strict=True)):
            self._record(arm, run, lane, network, training.curves[:, :, number], seconds)

    def _record(
        self,
        arm: ArmTask,
        run: RunTask,
        lane: RunData,
        network: Network,
        curves: torch.Tensor,
        seconds: float,
    ) -> None:
        evaluator = Evaluator(network, lane.samples, lane.shape, run.seed, self.renderer)
        if arm.spec.regime == "none":
            # Kept so that an augmentation added later needs no new baseline.
            checkpoint.save(_weights(run), run.id, {"network": network.state_dict()})
        if not run.path.exists():
            record_run(arm, run, lane, evaluator, curves, seconds)
        run.checkpoint.unlink(missing_ok=True)
        record_probes(arm, run, evaluator)
