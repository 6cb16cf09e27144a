"""What loading costs: the training loop on LRR and MRR data, resident and streamed, and on one constant batch."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from augworth.draw.ops import parse_op
from augworth.models.architectures import parse_model
from augworth.pool.layout import PoolSpec, PoolTask
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec
from augworth.train.data import RunData
from augworth.train.device import use_device
from augworth.train.loader import Batch, Loader
from augworth.train.loop import Training
from augworth.train.network import Network
from augworth.train.recipe import Recipe
from augworth.train.spec import ArmSpec, RunTask
from augworth.train.stopping import StopPolicy
from benchmarks.bench import Bench
from benchmarks.data import CLASSIC, base_store, crops
from benchmarks.timing import OURS, Row, race

SHAPE, K, TARGET = (32, 32, 3), 2, 0.9


class Workload(NamedTuple):
    """The size of a timed run. Streamed data is `samples` repeated, in small blocks of which none is kept."""

    model: str
    samples: int
    batch_size: int
    epochs: int
    streamed_repeats: int
    streamed_block: int


def _workload(bench: Bench) -> Workload:
    if bench.rehearsal:
        return Workload("mlp", 32, 8, epochs=2, streamed_repeats=1, streamed_block=2)
    if bench.gpu:
        return Workload("resnet9", 49_152, 512, epochs=8, streamed_repeats=4, streamed_block=10_240)
    return Workload("small_cnn", 4096, 64, epochs=2, streamed_repeats=1, streamed_block=128)


class ConstantLoader(Loader):
    def batches(self, first_step: int = 0) -> Iterator[Batch]:
        originals = self.curve_originals()
        rows = torch.arange(self.spec.recipe.batch_size, device=self.device) % originals.size
        return itertools.repeat(Batch(*(tensor[:, rows] for tensor in originals)))


@contextmanager
def _runs(bench: Bench, *, streamed: bool) -> Iterator[Callable[..., Callable[[], float]]]:
    """Gives a function from "LRR", "MRR" or "constant", and keys of the recipe, to a whole run to time."""
    size, folder = _workload(bench), bench.scratch / ("streamed" if streamed else "resident")
    x = crops(size.samples, SHAPE)
    base = (
        base_store(folder, x, size.streamed_repeats, size.streamed_block)
        if streamed
        else base_store(folder, x)
    )
    augmentation = AugmentationSpec.of(list(map(parse_op, CLASSIC)), bench.renderer, bench.device)
    pool_spec = PoolSpec(data="", shape=SHAPE, augmentation=augmentation)
    pool = PoolTask(
        path=folder.with_suffix(".zarr"), base=base.path, spec=pool_spec, seed=0, variants=K, stored=K
    )
    precision = "bfloat16" if bench.device == "cuda" else "float32"

    def run_of(data: str, **keys: Any) -> Callable[[], float]:
        spec = ArmSpec(
            data="",
            model=parse_model({"type": size.model}),
            model_code={},
            recipe=Recipe(epochs=size.epochs, batch_size=size.batch_size, precision=precision, **keys),
            device=bench.device,
            side_by_side=1,
            regime="mrr" if data == "MRR" else "lrr",
            k=size.epochs if data == "MRR" else K,
            augmentation=augmentation,
            augment_prob=1,
        )
        task = RunTask(id="", path=folder, seed=0, pool=None if data == "MRR" else pool)
        loader_type = ConstantLoader if data == "constant" else Loader

        def work() -> float:
            device = use_device(spec)
            loader = loader_type([RunData(spec, task, base, renderer)], device)
            training = Training(Network(spec, base.attributes, 0).to(device), loader, StopPolicy())
            training.run(lambda done: None)
            assert training.curves.isfinite().all(), (
                "a run that diverges ends early, so its time means nothing"
            )
            return size.epochs * loader.epoch_size

        return work

    with Renderer(bench.renderer, gpu=bench.device == "cuda", budget=0 if streamed else 2**30) as renderer:
        yield run_of


def rows(bench: Bench) -> Iterator[Row]:
    for streamed in (False, True):
        with _runs(bench, streamed=streamed) as run_of:
            rates = race({data: run_of(data) for data in ("LRR", "MRR", "constant")}, bench.rounds)
        for regime in ("LRR", "MRR"):
            title = f"an {regime} epoch of {_workload(bench).model}, {'streamed' if streamed else 'resident'}"
            yield Row(title, TARGET, {OURS: rates[regime], "a constant batch": rates["constant"]})


def compiled_rows(bench: Bench) -> Iterator[Row]:
    modes = {"true": True} | ({"cuda_graphs": "cuda_graphs"} if bench.device == "cuda" else {})
    with _runs(bench, streamed=False) as run_of:
        for written, mode in modes.items():
            rates = race({OURS: run_of("LRR", compile=mode), "without": run_of("LRR")}, bench.rounds)
            yield Row(f"an LRR epoch with `compile: {written}`, once compiled", None, rates)
