"""Timing a model, an augmentation and decoding for a moment. Models and augmentations get made-up samples."""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from time import perf_counter as clock
from typing import NamedTuple

import numpy as np
import torch

from augworth.draw.augmentation import Augmentation
from augworth.draw.op import Op
from augworth.draw.ops.custom import calls
from augworth.draw.samples import Samples
from augworth.draw.sound.planning import recordings_of, waveform_ops
from augworth.jobs.forecast.disk import sound_of
from augworth.jobs.forecast.embeddings import Variety
from augworth.plan.arms import SurveyedDataset
from augworth.plan.cost import Pace
from augworth.prepare.contents import UnreadableError
from augworth.prepare.sound.made_up import make_up_waveforms
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec
from augworth.store.base import BaseAttributes, BaseStore, SampleFormat, split_arrays
from augworth.store.chunks import Store
from augworth.store.records import DataFacts
from augworth.train.device import use_device
from augworth.train.frozen.backbone import Backbone, Embedder
from augworth.train.frozen.cache import ROW_BYTES
from augworth.train.frozen.heads import FrozenNetwork
from augworth.train.loop import cross_entropy
from augworth.train.network import Network, SideBySide
from augworth.train.optimizer import Optimizer
from augworth.train.spec import ArmSpec
from augworth.train.stopping import StopPolicy

_SECONDS = 0.25
_CPU_MULTIPLY_ADDS = 2e10
"""The most work in a timed batch on the CPU."""
_RENDERED_BYTES = 2**22
_FEWEST_RENDERED, _MOST_RENDERED = 8, 1024
_GROWTH, _CLEARLY_SLOW_SECONDS = 4, 3
_VARIETY_DRAWS, _LONGEST_VARIETY_DRAW = 64, 0.01
_DECODED_FILES = 32
_LOADS_PER_LOOK_UP = 2
"""Gathering a sample's pixels takes about as long as hashing them and finding their embedding."""
_ARCHIVE_BYTES, _TENSOR_HEADER_BYTES = 1500, 300


class ModelTiming(NamedTuple):
    """What a model takes. `start` is the seconds that each job spends on importing and building it."""

    pace: Pace
    start: float
    weight_bytes: int
    embedding_bytes: int = 0
    embedding_batch: int = 0


class RenderTiming(NamedTuple):
    """What an augmentation takes: the seconds for a variant, and those that each job spends before its first."""

    seconds: float = 0
    start: float = 0
    variety: Variety = Variety()


def import_seconds() -> float:
    started = clock()
    subprocess.run([sys.executable, "-c", "import augworth.jobs.training"], check=True)
    return clock() - started


def time_model(spec: ArmSpec, form: SampleFormat, classes: int, *, timed: bool) -> ModelTiming:
    """Unless `timed`, the model is only built, on the CPU, for its sizes."""
    device = use_device(spec) if timed else torch.device("cpu")
    if spec.model.is_frozen:
        return _time_frozen(spec, form, classes, device)
    started = clock()
    one = Network(spec, _attributes(form, classes, 1), 0).to(device)
    start = clock() - started
    if not timed:
        return ModelTiming(Pace(0, 0, 0), 0, _weight_bytes(one))
    size, width = spec.recipe.batch_size, spec.side_by_side
    if device.type == "cpu":
        size = int(min(size, max(_CPU_MULTIPLY_ADDS / spec.model.multiply_adds(form), 2)))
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
        predicting = _timed(lambda: network(inputs))
    return ModelTiming(
        Pace(training / (size * width), predicting / (size * width), 0), start, _weight_bytes(one)
    )


def _time_frozen(spec: ArmSpec, form: SampleFormat, classes: int, device: torch.device) -> ModelTiming:
    started = clock()
    backbone = Backbone(spec, _attributes(form, classes, 1), device)
    start, size = clock() - started, backbone.batch_size
    x = _made_up(form, (size, *form.view))
    with tempfile.TemporaryDirectory() as folder:
        embedder = Embedder(backbone, Path(folder), StopPolicy())
        embed = _timed(lambda: embedder.embeddings(x, keep=False)) / size
        look_up = _LOADS_PER_LOOK_UP * _timed(lambda: embedder.embeddings(x)) / size
    return ModelTiming(
        Pace(look_up, look_up, 0, embed=embed),
        start,
        _weight_bytes(FrozenNetwork(embedder, 0)),
        np.float32().nbytes * backbone.width + ROW_BYTES,
        size,
    )


def time_augmentation(spec: AugmentationSpec, data: SurveyedDataset) -> RenderTiming:
    """A transform that is slow is called only two or three times."""
    form, sound = data.info.form, sound_of(data) if waveform_ops(spec.ops) else None
    count = int(
        np.clip(_RENDERED_BYTES // (sound.form if sound else form).nbytes, _FEWEST_RENDERED, _MOST_RENDERED)
    )
    count = max(count, _batch(spec.ops))
    with (
        tempfile.TemporaryDirectory() as folder,
        Renderer(spec.renderer, gpu=spec.rendered_on == "cuda") as renderer,
    ):
        base = _made_up_base(Path(folder, "base"), form, count)
        if sound:
            make_up_waveforms(base, sound, recordings_of(spec.ops))
        samples = Samples(base, "train", renderer.block_cache)

        def render(ops: list[Op], variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
            drawn = renderer.variants(Augmentation(ops, samples, form.view, 0), variants, rows, replay=False)
            return renderer.block_cache.to_host(drawn.x)

        def seconds(ops: list[Op], size: int) -> float:
            started = clock()
            render(ops, np.zeros(size, int), np.arange(size))
            return clock() - started

        total = start = 0.0
        for share, ops in _parts(spec.ops):
            size = _batch(ops)
            first, taken = seconds(ops, size), seconds(ops, size)
            if taken < _CLEARLY_SLOW_SECONDS:
                # A new worker pauses after its first task.
                taken = min(taken, seconds(ops, size))
            start += max(first - taken, 0) if calls(ops) else 0
            # The least, as any one call may also import or check something.
            least = taken / size
            while taken < _SECONDS and size < count:
                size = min(size * _GROWTH, count)
                taken = seconds(ops, size)
                least = min(least, taken / size)
            total += share * least
        if total > _LONGEST_VARIETY_DRAW:
            return RenderTiming(total, start)
        rows = np.zeros(_VARIETY_DRAWS, int)
        original = renderer.block_cache.to_host(samples.take(rows[:1], form.view))
        return RenderTiming(total, start, _variety(render(spec.ops, np.arange(len(rows)), rows), original))


def _parts(ops: list[Op]) -> Iterator[tuple[float, list[Op]]]:
    """The built-in ops together, and each user's transform alone, always applied, with how often it really is."""
    if built_in := [op for op in ops if not calls([op])]:
        yield 1, built_in
    for op in (op for op in ops if calls([op])):
        share = 1 if op.choices() == [op] else op.p / len(op.choices())
        yield from ((share * choice.p, [choice.model_copy(update={"p": 1.0})]) for choice in op.choices())


def _batch(ops: list[Op]) -> int:
    return max((call.batch or 1 for call in calls(ops)), default=1)


def _variety(variants: np.ndarray, original: np.ndarray) -> Variety:
    """Good and Turing's estimate: the next draw is new as often as a draw so far has stayed the only one."""
    counts = Counter(variant.tobytes() for variant in variants)
    del counts[original.tobytes()]
    once = sum(count == 1 for count in counts.values())
    return Variety(once / len(variants), len(counts) - once)


def decode_seconds(data: SurveyedDataset, cache: Path) -> float:
    """For one sample, on average over a few that are spread through the dataset."""
    contents = data.source.contents(cache / data.id)
    samples = contents.samples[:: max(len(contents.samples) // _DECODED_FILES, 1)]
    times: list[float] = []
    for sample in samples:
        started = clock()
        with suppress(UnreadableError):
            contents.decode(sample.location)
        times.append(clock() - started)
        if sum(times[1:]) > 4 * _SECONDS:
            break
    # The first imports the decoder.
    return float(np.mean(times[1:] or times))


def _made_up_base(path: Path, form: SampleFormat, count: int) -> BaseStore:
    store = Store(path)
    x, label, _ = split_arrays("train", count, form, count)
    store.write(x, (0,), _made_up(form, x.shape))
    store.write(label, (0,), np.zeros(count, int))
    store.write_attributes(_attributes(form, 1, count).model_dump())
    return BaseStore(path)


def _attributes(form: SampleFormat, classes: int, samples: int) -> BaseAttributes:
    facts = DataFacts(kind=form.kind, classes=list(map(str, range(classes))), sizes={"train": samples})
    mean, std = (
        [value] * form.shape[-1] for value in ((128.0, 64.0) if form.kind == "image" else (0.0, 1.0))
    )
    return BaseAttributes(spec={}, form=form, facts=facts, block_size=samples, mean=mean, std=std)


def _made_up(form: SampleFormat, shape: tuple[int, ...]) -> np.ndarray:
    random = np.random.default_rng(0)
    return (
        random.integers(40, 200, shape, np.uint8)
        if form.kind == "image"
        else random.random(shape, np.float32)
    )


def _timed(work: Callable[[], object]) -> float:
    """The seconds a call takes. The first compiles and allocates, and is left out."""
    work()
    start, count = clock(), 0
    while not count or clock() - start < _SECONDS:
        work()
        count += 1
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    return (clock() - start) / count


def _weight_bytes(network: torch.nn.Module) -> int:
    """The size of a baseline's weights file."""
    return _ARCHIVE_BYTES + sum(
        tensor.nbytes + _TENSOR_HEADER_BYTES for tensor in network.state_dict().values()
    )
