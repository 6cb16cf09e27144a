"""Pools of 0.1.1 hold the hash of their code's bytes, and gave all steps of a pipeline one seed."""

import hashlib
import runpy

import numpy as np
import pytest

import augworth
from augworth.draw.ops import parse_op
from augworth.pool.builder import PoolBuilder
from augworth.pool.layout import PoolSpec, PoolTask
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec

pytestmark = pytest.mark.xdist_group("workers")

SOURCE = (
    b"import albumentations as A\nt = A.Compose([A.HorizontalFlip(), A.VerticalFlip(), A.GaussNoise()])\n"
)


def test_variants_that_keep_only_draws_are_those_that_it_would_have_stored(bases, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "older_pipeline.py").write_bytes(SOURCE)
    augmentation = AugmentationSpec(
        ops=[parse_op({"call": {"path": "older_pipeline.t"}})],
        code={"older_pipeline": hashlib.sha256(SOURCE).hexdigest()[:16]},
        renderer="cpu",
        rendered_on="cpu",
        version=1,
    )
    base = bases()
    spec = PoolSpec(data="older", shape=base.attributes.form.view, augmentation=augmentation)
    task = PoolTask(path=tmp_path / "seed-0.zarr", base=base.path, spec=spec, seed=0, variants=1, stored=0)
    PoolBuilder(task, Renderer("cpu")).fill()

    pool, pipeline = augworth.open_pool(task.path, trust_code=True), runpy.run_path("older_pipeline.py")["t"]
    for original, key, variant in zip(pool.originals[:], pool.draws["op0_call_key"][0], pool[0], strict=True):
        pipeline.set_random_seed(int(key))
        np.testing.assert_array_equal(variant, pipeline(image=original)["image"])
