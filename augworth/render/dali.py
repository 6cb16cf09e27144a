"""The DALI renderer: one graph per chain of steps, fed the drawn parameters, on a GPU or on the CPU."""

import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn
from nvidia.dali.types import DALIDataType, DALIInterpType

from augworth.draw.primitives import Colour, Edit, Fill, Mix, Noise, Primitive, Rescale, Roll, TimeWarp, Warp
from augworth.errors import AugworthError
from augworth.render.cpu import CpuRenderer
from augworth.render.noise import noise_field, noise_tensor
from augworth.store.block_cache import BlockCache, DeviceArray

_BATCH_BYTES = 64 * 2**20
_BATCH_SAMPLES = 2048
_FLOAT_BYTES = 4
_THREADS = 1
_LINEAR = DALIInterpType.INTERP_LINEAR

Node = Any


class CudaBlockCache(BlockCache):
    """A block cache on the current GPU, so that rendering and training never pass through the host."""

    def __init__(self, budget: int) -> None:
        import torch

        if not torch.cuda.is_available():
            raise AugworthError(
                "DALI is to render on a GPU, but CUDA cannot be used here. Set `device: cpu`."
            )
        super().__init__(budget)
        self._torch, self.device = torch, torch.device("cuda", torch.cuda.current_device())

    def get_or_load(self, key: Hashable, read: Callable[[], np.ndarray]) -> DeviceArray:
        block = super().get_or_load(key, read)
        # Loading and measuring have a stream each. An evicted block must outlast the work queued on either.
        block.record_stream(self.stream())
        return block

    def place(self, array: np.ndarray) -> DeviceArray:
        return self._torch.from_numpy(array).to(self.device)

    def to_host(self, data: DeviceArray) -> np.ndarray:
        return np.asarray(data.cpu().numpy())

    def empty(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self.device)

    def stream(self) -> Any:
        return self._torch.cuda.current_stream(self.device)

    def as_tensor(self, batch: Any) -> DeviceArray:
        return self._torch.from_dlpack(batch.as_tensor())


class DaliRenderer:
    """Applies primitives through DALI pipelines, which it builds on first use."""

    def __init__(self, budget: int, *, gpu: bool) -> None:
        self._cuda = CudaBlockCache(budget) if gpu else None
        self.block_cache = self._cuda or BlockCache(budget)
        self._pipelines: dict[tuple[Any, ...], Pipeline] = {}

    def apply(
        self,
        steps: list[Primitive],
        data: DeviceArray,
        index: np.ndarray,
        partners: np.ndarray | None,
        shape: tuple[int, ...],
    ) -> DeviceArray:
        if len(shape) == 2:
            # A series is rendered as a picture of one row.
            return self.apply(steps, data[:, None], index, partners, (1, *shape))[:, 0]
        for on_host, run in itertools.groupby(steps, key=lambda step: isinstance(step, Edit)):
            in_order = np.arange(len(index))
            if on_host:
                # A graph would have to branch 18 ways for each sample, so the CPU renderer does the edits.
                images = self.block_cache.to_host(data[index])
                data = self.block_cache.place(CpuRenderer(0).apply(list(run), images, in_order, None, shape))
            else:
                data = self._through_pipeline(list(run), data, index, partners, shape)
            index, partners = in_order, None
        return data

    def _through_pipeline(
        self,
        steps: list[Primitive],
        data: DeviceArray,
        index: np.ndarray,
        partners: np.ndarray | None,
        shape: tuple[int, ...],
    ) -> DeviceArray:
        source, dtype = tuple(data.shape[1:]), str(data.dtype).removeprefix("torch.")
        out = self.block_cache.empty((len(index), *shape), dtype)
        batch_size = min(max(_BATCH_BYTES // (_FLOAT_BYTES * math.prod(source)), 1), _BATCH_SAMPLES)
        for start in range(0, len(index), batch_size):
            span = slice(start, start + batch_size)
            samples = {"x": data[index[span]]}
            if partners is not None:
                samples["partner"] = data[partners[span]]
            parameters = [
                self._inputs(step[span], shape if number else source, shape, dtype)
                for number, step in enumerate(steps)
            ]
            key = (source, shape, dtype, *((type(step), getattr(step, "value", None)) for step in steps))
            if key not in self._pipelines:
                self._pipelines[key] = self._build(steps, parameters, shape, dtype, batch_size)
            out[span] = self._run(self._pipelines[key], samples, parameters)
        return out

    def close(self) -> None:
        # Left to the interpreter's exit, a pipeline can abort the process after its work is done.
        self._pipelines.clear()

    def _inputs(
        self, step: Primitive, source: tuple[int, ...], shape: tuple[int, ...], dtype: str
    ) -> list[DeviceArray]:
        """What the step's node is fed. Noise is as large as the samples, so it is made where they are."""
        if not isinstance(step, Noise):
            return list(map(np.ascontiguousarray, _parameters(step, source, shape)))
        if self._cuda:
            return [noise_tensor(step, shape, self._cuda.device, image=dtype == "uint8").contiguous()]
        return [np.ascontiguousarray(noise_field(step, shape, image=dtype == "uint8"))]

    def _build(
        self,
        steps: list[Primitive],
        parameters: list[list[DeviceArray]],
        shape: tuple[int, ...],
        dtype: str,
        batch_size: int,
    ) -> Pipeline:
        device_id = self._cuda.device.index if self._cuda else None
        pipeline = Pipeline(batch_size, _THREADS, device_id, prefetch_queue_depth=1, exec_dynamic=True)
        graph = _Graph(
            shape, DALIDataType.UINT8 if dtype == "uint8" else DALIDataType.FLOAT, gpu=bool(self._cuda)
        )
        with pipeline:
            x = graph.samples("x")
            for number, (step, arrays) in enumerate(zip(steps, parameters, strict=True)):
                device = "gpu" if self._cuda and isinstance(step, Noise) else "cpu"
                inputs = [fn.external_source(name=f"{number}_{n}", device=device) for n in range(len(arrays))]
                x = _NODES[type(step)](graph, step, x, *inputs)
            pipeline.set_outputs(x)
        pipeline.build()
        return pipeline

    def _run(
        self, pipeline: Pipeline, samples: dict[str, DeviceArray], parameters: list[list[DeviceArray]]
    ) -> DeviceArray:
        stream = self._cuda.stream() if self._cuda else None
        named = {
            f"{step}_{n}": each for step, arrays in enumerate(parameters) for n, each in enumerate(arrays)
        }
        for name, data in (samples | named).items():
            pipeline.feed_input(name, data, cuda_stream=None if isinstance(data, np.ndarray) else stream)
        batch: Any = pipeline.run(stream)[0]
        return self._cuda.as_tensor(batch) if self._cuda else batch.as_array()


def _parameters(step: Primitive, source: tuple[int, ...], shape: tuple[int, ...]) -> list[np.ndarray]:
    """The arrays that the step's node takes, in the order of its arguments."""
    arrays: list[np.ndarray]
    match step:
        case Warp():
            arrays = [step.in_pixels(source, shape, first_centre=0.5)]
        case Colour():
            arrays = [step.matrix, step.pivot]
        case Rescale():
            arrays = [step.factor[:, None, None], step.offset[:, None, None]]
        case Fill():
            arrays = [step.box[:, ::2], step.box[:, 1::2] - step.box[:, ::2]]
        case Mix():
            arrays = [step.share.reshape(-1, *[1] * len(shape))]
            if len(shape) == 3:
                rows, columns = _within(step.box[:, :2], shape[0]), _within(step.box[:, 2:], shape[1])
                arrays += [rows[:, :, None, None], columns[:, None, :, None]]
        case Roll():
            return [(shape[1] - step.shift[:, None]).astype(np.int32)]
        case TimeWarp():
            cuts, *halves = step.halves(shape[1])
            for half in halves:
                half[:, 0, 2] += 0.5 * (1 - half[:, 0, 0])
            arrays = [*halves, (np.arange(shape[1]) < cuts[:, None])[:, None, :, None]]
    return [array.astype(np.float32) for array in arrays]


def _within(spans: np.ndarray, length: int) -> np.ndarray:
    """(sample, position): whether the position lies in the sample's (start, stop)."""
    return np.asarray((spans[:, :1] <= np.arange(length)) & (np.arange(length) < spans[:, 1:]))


class _Graph:
    """Builds the DALI node of each primitive. Operators take arguments from the CPU; arithmetic does not."""

    def __init__(self, shape: tuple[int, ...], dtype: Any, *, gpu: bool) -> None:
        self.shape, self.dtype, self.gpu = shape, dtype, gpu

    def samples(self, name: str) -> Node:
        layout = "HWC" if len(self.shape) == 3 else ""
        return fn.external_source(name=name, device="gpu" if self.gpu else "cpu", layout=layout)

    def placed(self, node: Node) -> Node:
        return node.gpu() if self.gpu else node

    def stored(self, node: Node) -> Node:
        """Rounds and clamps where the samples are uint8."""
        node = fn.cast(node, dtype=self.dtype)
        return fn.reshape(node, layout="HWC") if len(self.shape) == 3 else node

    def warp(self, step: Warp, x: Node, matrix: Node) -> Node:
        return fn.warp_affine(x, matrix=matrix, size=self.shape[:2], fill_value=0, interp_type=_LINEAR)

    def colour(self, step: Colour, x: Node, matrix: Node, pivot: Node) -> Node:
        mean = fn.reshape(fn.reductions.mean(x, axes=(0, 1)), shape=(1, self.shape[2]), layout="")
        offset = fn.reshape(fn.reductions.sum(self.placed(pivot) * mean, axes=1), shape=(1, 1, self.shape[2]))
        return self.stored(fn.coord_transform(x, M=matrix, dtype=DALIDataType.FLOAT) + offset)

    def rescale(self, step: Rescale, x: Node, factor: Node, offset: Node) -> Node:
        return self.stored(x * self.placed(factor) + self.placed(offset))

    def fill(self, step: Fill, x: Node, corner: Node, size: Node) -> Node:
        return fn.erase(x, anchor=corner, shape=size, axis_names="HW", fill_value=list(step.value))

    def mix(self, step: Mix, x: Node, share: Node, *box: Node) -> Node:
        share = self.placed(share)
        if box:
            share = share * (1 - self.placed(box[0]) * self.placed(box[1]))
        return self.stored(x * share + self.samples("partner") * (1 - share))

    def roll(self, step: Roll, x: Node, start: Node) -> Node:
        return fn.slice(fn.cat(x, x, axis=1), start=start, shape=[self.shape[1]], axes=[1])

    def time_warp(self, step: TimeWarp, x: Node, early: Node, late: Node, is_early: Node) -> Node:
        first, second = (fn.warp_affine(x, matrix=half, interp_type=_LINEAR) for half in (early, late))
        is_early = self.placed(is_early)
        return self.stored(first * is_early + second * (1 - is_early))

    def noise(self, step: Noise, x: Node, field: Node) -> Node:
        return self.stored(x + field)


_NODES: dict[type, Callable[..., Node]] = {
    Warp: _Graph.warp,
    Colour: _Graph.colour,
    Rescale: _Graph.rescale,
    Fill: _Graph.fill,
    Mix: _Graph.mix,
    Roll: _Graph.roll,
    TimeWarp: _Graph.time_warp,
    Noise: _Graph.noise,
}
