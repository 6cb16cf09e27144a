"""One run on several GPUs, through torchrun. The ranks only train; the job measures their last checkpoint."""

import functools
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from torch import distributed, nn

from augworth.errors import AugworthError
from augworth.progress import Progress
from augworth.store.base import BaseStore
from augworth.store.records import Frozen
from augworth.train.device import open_renderer, use_device
from augworth.train.feed import Feed
from augworth.train.lane import RunData
from augworth.train.loop import Training
from augworth.train.network import Network
from augworth.train.spec import ArmTask, Limits
from augworth.train.stopping import Interrupted, StopPolicy


class _Orders(Frozen):
    arm: ArmTask
    limits: Limits
    checkpoint_seconds: float
    deadline: float


def launch(arm: ArmTask, limits: Limits, stop_policy: StopPolicy) -> None:
    deadline = min(stop_policy.deadline, sys.float_info.max)
    orders = _Orders(
        arm=arm, limits=limits, checkpoint_seconds=stop_policy.checkpoint_seconds, deadline=deadline
    )
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "orders.json")).write_text(orders.model_dump_json(), "utf-8")
        torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        count = f"--nproc-per-node={arm.spec.recipe.gpus}"
        process = subprocess.Popen(
            [sys.executable, "-m", *torchrun, count, "-m", "augworth.train.distributed", file]
        )
        with stop_policy.deferring_signals(process.terminate):
            if process.wait() and not stop_policy.terminated:
                raise AugworthError("A rank of the run failed; its cause is printed above.")


def with_shared_statistics(network: nn.Module) -> nn.Module:
    """Batch norm over the whole batch. Torch's own conversion would drop what a subclass adds to it."""
    from timm.layers import BatchNormAct2d, convert_sync_batchnorm

    batch_norm = nn.modules.batchnorm._BatchNorm
    for layer in network.modules():
        if isinstance(layer, batch_norm) and type(layer).forward not in (
            batch_norm.forward,
            BatchNormAct2d.forward,
        ):
            raise AugworthError(
                f"The model's {type(layer).__name__} cannot be shared among GPUs. Set `gpus: 1`."
            )
    return convert_sync_batchnorm(network)


def _train_rank(orders: _Orders) -> None:
    arm, (run,) = orders.arm, orders.arm.runs
    device, bases = use_device(arm.spec), functools.cache(BaseStore)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    rank, stop_policy = distributed.get_rank(), StopPolicy(orders.checkpoint_seconds, orders.deadline)
    if rank == 0:
        stop_policy.advance = Progress(run.path.stem).advance
    with (
        open_renderer([arm], bases, orders.limits) as renderer,
        stop_policy.deferring_signals(),
        suppress(Interrupted),
    ):
        network: nn.Module = Network(arm.spec, bases(arm.base).attributes, run.seed).to(device)
        if device.type == "cuda":
            network = with_shared_statistics(network)
        feed = Feed(
            [RunData(arm.spec, run, bases(arm.base), renderer)], device, rank, distributed.get_world_size()
        )
        training = Training(network, feed, stop_policy, (run.checkpoint, run.id))
        training.run()
        training.save()
    distributed.destroy_process_group()


if __name__ == "__main__":
    _train_rank(_Orders.model_validate_json(Path(sys.argv[1]).read_bytes()))
