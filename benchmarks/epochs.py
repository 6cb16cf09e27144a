"""What feeding costs: the training loop on LRR and MRR data, and on one constant batch."""

from collections.abc import Callable, Iterator
from pathlib import Path

from augworth.pool.layout import PoolSpec, PoolTask
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec, Device
from augworth.train.device import use_device
from augworth.train.feed import Batch, Cutter, Feed
from augworth.train.lane import Lane
from augworth.train.loop import Training
from augworth.train.models import parse_model
from augworth.train.network import Network
from augworth.train.recipe import Recipe
from augworth.train.spec import ArmSpec, RunTask
from augworth.train.watch import Watch
from benchmarks.data import base_store, crops
from benchmarks.render import ops_of
from benchmarks.timing import OURS, Row, race


class ConstantFeed(Feed):
    def training(self, start: int) -> Cutter:
        batch = super().training(start).take(self.spec.recipe.batch_size)
        return Cutter(iter(lambda: Batch(*batch), None))


def rows(scratch: Path, device: Device, rounds: int) -> Iterator[Row]:
    gpu = device == "cuda"
    samples, name = (49_152, "dali") if gpu else (4096, "cpu")
    base = base_store(scratch / "epochs-base", crops(samples, (32, 32, 3)))
    augmentation = AugmentationSpec.of(ops_of("classic"), name, device)
    recipe = Recipe(epochs=2, batch_size=512 if gpu else 64, precision="bfloat16" if gpu else "float32")
    model = parse_model({"type": "resnet9" if gpu else "small_cnn"})
    spec = ArmSpec(
        data="", model=model, model_code={}, recipe=recipe, device=device, side_by_side=1,
        regime="mrr", k=2, augmentation=augmentation, augment_prob=1,
    )  # fmt: skip
    pool_spec = PoolSpec(data="", shape=(32, 32, 3), augmentation=augmentation)
    pool = PoolTask(
        path=scratch / "epochs.zarr", base=base.path, spec=pool_spec, seed=0, variants=2, stored=2
    )

    def training(kind: type[Feed], task: PoolTask | None) -> Callable[[], float]:
        def work() -> float:
            where = use_device(spec)
            with Renderer(name, gpu=gpu) as renderer:
                feed = kind(
                    [Lane(spec, RunTask(id="", path=scratch, seed=0, pool=task), base, renderer)], where
                )
                Training(Network(spec, base.attributes, 0).to(where), feed, Watch(), None).run()
            return recipe.epochs * samples

        return work

    rates = race(
        {"LRR": training(Feed, pool), "MRR": training(Feed, None), "": training(ConstantFeed, pool)}, rounds
    )
    for regime in ("LRR", "MRR"):
        yield Row(
            f"an {regime} epoch of {model.type}", 0.9, {OURS: rates[regime], "a constant batch": rates[""]}
        )
