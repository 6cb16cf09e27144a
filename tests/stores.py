"""Small real base stores, and what is built on them, for the tests of every later stage."""

import numpy as np
import pytest

from augworth.draw.augmentation import Augmentation
from augworth.draw.ops import parse_op
from augworth.draw.samples import Samples
from augworth.pool.builder import PoolBuilder
from augworth.pool.layout import PoolSpec, PoolTask
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec
from augworth.store.base import (
    BaseAttributes,
    BaseStore,
    SampleFormat,
    complete_marker,
    split_arrays,
)
from augworth.store.chunks import Store
from augworth.store.records import DataFacts

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
CLASSIC = [{"flip": {}}, {"rotate": {}}, {"color_jitter": {}}]


def smooth(count, shape, seed=0):
    """Random waves in 0 to 1. Photographs are smooth too, and resamplers agree only on such images."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[: shape[0], : shape[1]][..., None]
    a, b, phase = rng.uniform(-0.5, 0.5, (3, count, 1, 1, shape[2]))
    return 0.5 + 0.35 * np.sin(a * y + b * x + 6 * phase)


def make_base(
    path, kind="image", shape=(16, 20, 3), view=None, train=48, test=24, block=1000, test_seed=1, x=None
):
    """Three classes that differ in their mean, so that a model can learn them."""
    form, store = SampleFormat(kind=kind, shape=shape, view=view or shape), Store(path)
    path.mkdir(parents=True)
    for split, count, seed in (("train", train, 0), ("test", test, test_seed)):
        labels = np.arange(count) % 3
        if kind == "points":
            values = np.random.default_rng(seed).normal(labels[:, None], 0.6, (count, *shape))
        elif kind == "series":
            values = smooth(count, (shape[0], 1, shape[1]), seed)[:, :, 0] + 0.1 * (labels - 1)[:, None, None]
        else:
            values = smooth(count, shape, seed) + 0.1 * (labels - 1)[:, None, None, None]
            values = np.rint(values * 255) if kind == "image" else (values - 0.5) * 4
        values = (values if x is None else x[:count]).astype(form.dtype)
        samples, label, source = split_arrays(split, count, form, block)
        for number, start in enumerate(range(0, count, samples.chunk[0])):
            store.write(samples, (number,), values[start : start + samples.chunk[0]])
        store.write(label, (0,), labels)
        store.write(source, (0,), np.array([f"{split}/é {row}" for row in range(count)], object))
        if split == "train":
            flat = values.reshape(-1, shape[-1]).astype(float)
    facts = DataFacts(kind=kind, classes=["a", "b", "c"], sizes={"train": train, "test": test})
    statistics = {"mean": flat.mean(0).tolist(), "std": np.maximum(flat.std(0), 1e-3).tolist()}
    store.write_attributes(
        BaseAttributes(spec={}, form=form, facts=facts, block_size=block, **statistics).model_dump()
    )
    complete_marker(path).touch()
    return BaseStore(path)


def augmentation_spec(ops, renderer="cpu", device="cpu"):
    return AugmentationSpec.of([parse_op(op) for op in ops], renderer, device)


def bind(base, ops, renderer, seed=0, purpose="train"):
    samples = Samples(base, "train", renderer.block_cache)
    return Augmentation([parse_op(op) for op in ops], samples, samples.form.view, seed, purpose)


def render(base, ops, renderer="cpu", variant=0, rows=None, seed=0, **options):
    """The originals, the draws and the variants of `rows`, or of all samples."""
    with Renderer(renderer, **options) as engine:
        augmentation = bind(base, ops, engine, seed)
        samples = augmentation.samples
        rows = np.arange(len(samples)) if rows is None else np.asarray(rows)
        variants = np.full(len(rows), variant)
        x = engine.block_cache.to_host(engine.variants(augmentation, variants, rows).x)
        originals = engine.block_cache.to_host(samples.take(np.arange(len(samples)), samples.form.shape))
        return originals, augmentation.draw(variants, rows), x


def pool_task(path, base, ops, k, stored=None, seed=0, renderer="cpu", device="cpu", shape=None):
    augmentation = augmentation_spec(ops, renderer, device)
    spec = PoolSpec(data="test", shape=shape or base.attributes.form.view, augmentation=augmentation)
    return PoolTask(
        path=path, base=base.path, spec=spec, seed=seed, variants=k, stored=k if stored is None else stored
    )


def make_pool(path, base, ops, k, stored=None, **options):
    with Renderer("cpu", **options) as renderer:
        PoolBuilder(pool_task(path, base, ops, k, stored), renderer).fill()
    return path


def flip_byte(file, offset=7):
    content = bytearray(file.read_bytes())
    content[offset] ^= 0x10
    file.write_bytes(content)
