"""Timing a model and an augmentation for a moment, on made-up samples, for `augworth plan`."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from augworth.draw.augmentation import Augmentation
from augworth.draw.samples import Samples
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec
from augworth.store.base import BaseAttributes, BaseStore, SampleFormat, split_arrays
from augworth.store.chunks import Store
from augworth.store.records import DataFacts
from augworth.train.device import use_device
from augworth.train.loop import cross_entropy
from augworth.train.network import Network, SideBySide
from augworth.train.optimizer import Optimizer
from augworth.train.spec import ArmSpec

_SECONDS = 0.25
_CPU_MULTIPLY_ADDS = 2e10
"""The most work in a timed batch on the CPU."""
_RENDERED_BYTES = 2**22
_FEWEST_RENDERED, _MOST_RENDERED, _MOST_THROUGH_CALLS = 8, 1024, 64
_ARCHIVE_BYTES, _TENSOR_HEADER_BYTES = 1500, 300


def _attributes(form: SampleFormat, classes: int, samples: int) -> BaseAttributes:
    facts = DataFacts(kind=form.kind, classes=list(map(str, range(classes))), sizes={"train": samples})
    ones = [1.0] * form.shape[-1]
    return BaseAttributes(spec={}, form=form, facts=facts, block_size=samples, mean=ones, std=ones)


def _made_up(form: SampleFormat, shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 3, shape).astype(form.dtype)


def _timed(work: Callable[[], object]) -> float:
    """The seconds a call takes. The first compiles and allocates, and is left out."""
    work()
    start, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - start < _SECONDS:
        work()
        calls += 1
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def weight_bytes(spec: ArmSpec, form: SampleFormat, classes: int) -> int:
    """The size of a baseline's weights file."""
    state = Network(spec, _attributes(form, classes, 1), 0).state_dict()
    return _ARCHIVE_BYTES + sum(tensor.nbytes + _TENSOR_HEADER_BYTES for tensor in state.values())


def model_seconds(spec: ArmSpec, form: SampleFormat, classes: int) -> tuple[float, float]:
    """The seconds that a run takes to train on one sample, and to predict one."""
    device, width = use_device(spec), spec.side_by_side
    size = spec.recipe.batch_size
    if device.type == "cpu":
        size = int(min(size, max(_CPU_MULTIPLY_ADDS / spec.model.multiply_adds(form), 2)))
    one = Network(spec, _attributes(form, classes, 1), 0).to(device)
    network = SideBySide([one] * width) if width > 1 else one
    inputs = torch.from_numpy(_made_up(form, (width, size, *form.view))).to(device)
    labels = torch.zeros(width, size, 2, dtype=torch.int64, device=device)
    weights = torch.full_like(labels, 0.5, dtype=torch.float32)
    optimizer = Optimizer(network, spec.recipe)

    def step() -> None:
        cross_entropy(network(inputs), labels, weights).mean().backward()
        optimizer.step(1e-5)

    training = _timed(step)
    network.eval()
    with torch.no_grad():
        return training / (size * width), _timed(lambda: network(inputs)) / (size * width)


def render_seconds(spec: AugmentationSpec, form: SampleFormat) -> float:
    """The seconds to render one variant."""
    most = _MOST_THROUGH_CALLS if spec.code else _MOST_RENDERED
    count = int(np.clip(_RENDERED_BYTES // form.nbytes, _FEWEST_RENDERED, most))
    with (
        tempfile.TemporaryDirectory() as folder,
        Renderer(spec.renderer, gpu=spec.rendered_on == "cuda") as renderer,
    ):
        store, rows = Store(Path(folder)), np.arange(count)
        x, label, _ = split_arrays("train", count, form, count)
        store.write(x, (0,), _made_up(form, x.shape))
        store.write(label, (0,), rows * 0)
        store.write_attributes(_attributes(form, 1, count).model_dump())
        augmentation = Augmentation(
            spec.ops, Samples(BaseStore(store.path), "train", renderer.block_cache), form.view, 0
        )
        return _timed(lambda: renderer.variants(augmentation, rows * 0, rows)) / count
