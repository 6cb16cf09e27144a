"""From draws to variants, through either renderer."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.op import Draws
from augworth.draw.primitives import HostCall, Mix, Primitive
from augworth.errors import AugworthError
from augworth.render.callables import call_in_workers
from augworth.render.spec import RendererName
from augworth.store.block_cache import BlockCache, DeviceArray

DrawsOf = Callable[[np.ndarray, np.ndarray], Draws]


class Backend(Protocol):
    block_cache: BlockCache

    def apply(
        self,
        steps: list[Primitive],
        data: DeviceArray,
        index: np.ndarray,
        partners: np.ndarray | None,
        shape: tuple[int, ...],
    ) -> DeviceArray:
        """`steps` on `data[index]`. Only the first may be a `Mix`, with `data[partners]`, or change the shape."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Variants:
    x: DeviceArray
    partner: np.ndarray
    weight: np.ndarray


class Renderer:
    """`budget` is the bytes of blocks to keep at hand; `workers` run users' callables."""

    def __init__(
        self, name: RendererName, *, gpu: bool = False, budget: int = 2**30, workers: int = 1
    ) -> None:
        self.name, self._workers = name, workers
        self._backend = _backend(name, gpu, budget)
        self.block_cache = self._backend.block_cache
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._backend.close()

    def variants(
        self,
        augmentation: Augmentation,
        variants: np.ndarray,
        rows: np.ndarray,
        draws_of: DrawsOf | None = None,
    ) -> Variants:
        """Variant `variants[i]` of sample `rows[i]`, from fresh draws or those that `draws_of` has stored."""
        draws_of, samples, shape = (
            draws_of or augmentation.draw,
            augmentation.samples,
            augmentation.context.shape,
        )
        draws = draws_of(variants, rows)
        before, after = augmentation.lower(draws)
        if not after:
            return Variants(
                self.apply(before, *samples.locate(rows), shape), draws["partner"], draws["weight"]
            )
        parents = np.concatenate([rows, draws["partner"]])
        if before:
            # A partner takes the earlier steps with its own draws; most are among `rows` anyway.
            pairs, index = np.unique(np.tile(variants, 2) * len(samples) + parents, return_inverse=True)
            of_variant, of_row = np.divmod(pairs, len(samples))
            data = self.apply(
                augmentation.lower(draws_of(of_variant, of_row))[0], *samples.locate(of_row), shape
            )
        else:
            data, index = samples.locate(parents)
        x = self.apply(after, data, index[: len(rows)], shape, index[len(rows) :])
        return Variants(x, draws["partner"], draws["weight"])

    def apply(
        self,
        steps: list[Primitive],
        data: DeviceArray,
        index: np.ndarray,
        shape: tuple[int, ...],
        partners: np.ndarray | None = None,
    ) -> DeviceArray:
        if not steps:
            return data[index]
        for on_host, group in itertools.groupby(steps, key=lambda step: isinstance(step, HostCall)):
            chain = list(group)
            if on_host:
                samples = self.block_cache.to_host(data[index])
                for call in chain:
                    assert isinstance(call, HostCall)
                    call_in_workers(call, samples, self._workers)
                data = self.block_cache.place(samples)
            else:
                # Training prefetches on one thread while it measures on another.
                with self._lock:
                    data = self._backend.apply(
                        chain, data, index, partners if isinstance(chain[0], Mix) else None, shape
                    )
            index = np.arange(len(index))
        return data


def _backend(name: RendererName, gpu: bool, budget: int) -> Backend:
    if name == "cpu":
        from augworth.render.cpu import CpuRenderer

        return CpuRenderer(budget)
    try:
        from augworth.render.dali import DaliRenderer
    except ImportError as error:
        raise AugworthError(f"DALI cannot be loaded here ({error}). Set `renderer: cpu`.") from error
    return DaliRenderer(budget, gpu=gpu)
