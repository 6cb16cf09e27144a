"""What feeding costs: the training loop on LRR and MRR data, and on one constant batch."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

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
from benchmarks.data import base_store, crops
from benchmarks.render import ops_of
from benchmarks.timing import OURS, Row, race


class ConstantLoader(Loader):
    def batches(self, first_step: int = 0) -> Iterator[Batch]:
        return itertools.repeat(next(super().batches(first_step)))


def rows(bench: Bench) -> Iterator[Row]:
    scratch, device, name = bench.scratch, bench.device, bench.renderer
    samples, batch = (16, 8) if bench.rehearsal else (49_152, 512) if bench.gpu else (4096, 64)
    base = base_store(scratch / "epochs-base", crops(samples, (32, 32, 3)))
    augmentation = AugmentationSpec.of(ops_of("classic"), name, device)
    recipe = Recipe(epochs=2, batch_size=batch, precision="bfloat16" if device == "cuda" else "float32")
    model = parse_model({"type": "mlp" if bench.rehearsal else "resnet9" if bench.gpu else "small_cnn"})
    spec = ArmSpec(
        data="", model=model, model_code={}, recipe=recipe, device=device, side_by_side=1,
        regime="mrr", k=2, augmentation=augmentation, augment_prob=1,
    )  # fmt: skip
    pool_spec = PoolSpec(data="", shape=(32, 32, 3), augmentation=augmentation)
    pool = PoolTask(
        path=scratch / "epochs.zarr", base=base.path, spec=pool_spec, seed=0, variants=2, stored=2
    )

    def training(kind: type[Loader], task: PoolTask | None, **keys: Any) -> Callable[[], float]:
        arm = spec.model_copy(update={"recipe": recipe.model_copy(update=keys)})

        def work() -> float:
            where = use_device(arm)
            with Renderer(name, gpu=device == "cuda") as renderer:
                data = RunData(arm, RunTask(id="", path=scratch, seed=0, pool=task), base, renderer)
                Training(Network(arm, base.attributes, 0).to(where), kind([data], where), StopPolicy()).run(
                    lambda done: None
                )
            return recipe.epochs * samples

        return work

    contenders = {
        "LRR": training(Loader, pool),
        "MRR": training(Loader, None),
        "": training(ConstantLoader, pool),
    }
    modes = {"true": True} | ({"cuda_graphs": "cuda_graphs"} if device == "cuda" else {})
    contenders |= {written: training(Loader, pool, compile=mode) for written, mode in modes.items()}
    rates = race(contenders, bench.rounds)
    for regime in ("LRR", "MRR"):
        yield Row(
            f"an {regime} epoch of {model.type}", 0.9, {OURS: rates[regime], "a constant batch": rates[""]}
        )
    for written in modes:
        yield Row(
            f"`compile: {written}`, once compiled", None, {OURS: rates[written], "without": rates["LRR"]}
        )
