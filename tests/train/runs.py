"""Training single arms in the test's own process."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from augworth.jobs.training import train
from augworth.models.architectures import parse_model
from augworth.store.identity import digest
from augworth.store.records import RunRecord, read_arrays, read_record
from augworth.train.recipe import Recipe
from augworth.train.spec import ArmSpec, ArmTask, Limits, RunTask, side_by_side
from augworth.train.stopping import StopPolicy
from tests.stores import augmentation_spec, pool_task

CNN = {"type": "small_cnn", "width": 4}
DROPOUT = {"path": "tests.transforms.dropout_net"}
EPOCHS = 4

_numbers = itertools.count()


def arm(
    folder, base, ops=None, k=None, *, model=CNN, seeds=(0,), renderer="cpu", stored=None, on_top=None, **keys
):
    """A baseline without `ops`, MRR without `k`. Other keys go to the recipe or the arm."""
    recipe = {"epochs": EPOCHS, "batch_size": 10, "precision": "float32"}
    recipe = Recipe(**recipe | {key: keys.pop(key) for key in Recipe.model_fields if key in keys})
    source, device, about = parse_model(model), keys.pop("device", "cpu"), base.attributes
    samples = keys.get("train_size") or about.facts.sizes["train"]
    regime = (
        {"regime": "lrr", "k": k}
        if k
        else {"regime": "mrr", "k": recipe.epochs}
        if ops
        else {"regime": "none", "k": 0}
    )
    spec = ArmSpec(
        data="test",
        model=source,
        model_code=source.code(),
        recipe=recipe,
        device=device,
        side_by_side=side_by_side(source, about.form, samples, recipe, math.ceil(samples / about.block_size)),
        augmentation=ops and augmentation_spec(ops, renderer, device),
        base_augmentation=on_top and augmentation_spec(on_top, renderer, device),
        **regime | {"augment_prob": 0.5 if ops else None} | keys,
    )
    place, shape = folder / str(next(_numbers)), spec.variant_shape(about.form)
    runs = [
        RunTask(
            id=digest(spec.identity() | {"seed": seed}),
            path=place / f"{seed}.json",
            seed=seed,
            pool=k and pool_task(place / f"{seed}.zarr", base, ops, k, stored, seed, renderer, device, shape),
        )
        for seed in seeds
    ]
    return ArmTask(spec=spec, base=base.path, dataset="d", model="m", augmentation="a", runs=runs)


@dataclass
class Result:
    record: RunRecord
    arrays: dict

    @property
    def numbers(self):
        """All that was measured; equal only where the models are."""
        about = {"id", "spec", "regime", "provenance"}
        return self.record.model_dump(exclude=about), {
            name: np.asarray(a).tobytes() for name, a in self.arrays.items()
        }


def result(run):
    record = read_record(run.path, RunRecord)
    return Result(record, {} if record.diverged else read_arrays(run.path))


def trained(task, stop_policy=None, **limits):
    train([task], Limits(**limits), stop_policy or StopPolicy())
    return result(task.runs[0])
