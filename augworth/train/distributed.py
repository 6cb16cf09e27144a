"""One run on several GPUs, through torchrun. The ranks only train; the job measures their last checkpoint."""

import functools
import os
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
from augworth.train.data import RunData
from augworth.train.device import open_renderer, use_device
from augworth.train.loader import Loader
from augworth.train.loop import Training
from augworth.train.network import Network
from augworth.train.spec import ArmTask, Limits, RunTask
from augworth.train.stopping import Interrupted, StopPolicy


class _RankTask(Frozen):
    """What each rank is handed: an arm with one run, and when to save and stop."""

    arm: ArmTask
    limits: Limits
    checkpoint_seconds: float
    deadline: float


def launch(arm: ArmTask, run: RunTask, limits: Limits, stop_policy: StopPolicy) -> None:
    """Train `run` in a process per GPU, and wait until they have left a checkpoint."""
    task = _RankTask(
        arm=arm.model_copy(update={"runs": [run]}),
        limits=limits,
        checkpoint_seconds=stop_policy.checkpoint_seconds,
        # JSON has no infinity.
        deadline=min(stop_policy.deadline, sys.float_info.max),
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "task.json")
        file.write_text(task.model_dump_json(), "utf-8")
        torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        count = f"--nproc-per-node={arm.spec.recipe.gpus}"
        process = subprocess.Popen(
            [sys.executable, "-m", *torchrun, count, "-m", "augworth.train.distributed", file]
        )
        with stop_policy.deferring_signals(process.terminate):
            if process.wait() and not stop_policy.terminated:
                causes = sorted(Path(folder).glob("*.failure"), key=lambda path: path.stat().st_mtime_ns)
                # The first to fail takes the others with it.
                cause = causes[0].read_text("utf-8") if causes else "its cause is printed above."
                raise AugworthError(f"A rank of the run failed: {cause}")


def with_shared_statistics(network: nn.Module) -> nn.Module:
    """The network with batch norm over all ranks. Torch's own conversion would drop what a subclass adds to it."""
    from timm.layers import BatchNormAct2d, convert_sync_batchnorm

    batch_norm = nn.modules.batchnorm._BatchNorm
    convertible = batch_norm.forward, BatchNormAct2d.forward
    for layer in network.modules():
        if isinstance(layer, batch_norm) and type(layer).forward not in convertible:
            raise AugworthError(
                f"The model's {type(layer).__name__} cannot be shared among GPUs. Set `gpus: 1`."
            )
    return convert_sync_batchnorm(network)


def _train_rank(task: _RankTask) -> None:
    arm, (run,) = task.arm, task.arm.runs
    device, bases = use_device(arm.spec), functools.cache(BaseStore)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    rank, stop_policy = distributed.get_rank(), StopPolicy(task.checkpoint_seconds, task.deadline)
    advance = Progress(run.path.stem).advance if rank == 0 else stop_policy.advance
    with (
        open_renderer([arm], bases, task.limits) as renderer,
        stop_policy.deferring_signals(),
        suppress(Interrupted),
    ):
        network: nn.Module = Network(arm.spec, bases(arm.base).attributes, run.seed).to(device)
        if device.type == "cuda":
            network = with_shared_statistics(network)
        data = RunData(arm.spec, run, bases(arm.base), renderer)
        loader = Loader([data], device, rank, distributed.get_world_size())
        training = Training(network, loader, stop_policy, run)
        training.run(advance)
        training.save()
    distributed.destroy_process_group()


def _main(task_file: Path) -> None:
    try:
        _train_rank(_RankTask.model_validate_json(task_file.read_bytes()))
    except Exception as error:
        task_file.with_name(f"{os.environ['RANK']}.failure").write_text(str(error) or repr(error), "utf-8")
        raise


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
