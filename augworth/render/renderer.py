"""From draws to variants, through either renderer."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.op import Draws
from augworth.draw.primitives import HostCall, Mix, Primitive, stages
from augworth.errors import AugworthError
from augworth.render.agreement import check_agreement
from augworth.render.callables import apply_calls
from augworth.render.cpu import CpuRenderer
from augworth.render.spec import RendererName
from augworth.store.block_cache import BlockCache, DeviceArray

DrawsOf = Callable[[np.ndarray, np.ndarray], Draws]


class Backend(Protocol):
    """What applies primitives to samples: the CPU renderer, or DALI."""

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
    """Rendered samples, each with its partner's row and the weight of its own label."""

    x: DeviceArray
    partner: np.ndarray
    weight: np.ndarray


class Renderer:
    """Renders an augmentation's variants, on the CPU or through DALI.

    DALI renders no augmentation before its output has been checked against the CPU renderer's.
    `budget` is the bytes of blocks to keep at hand; `workers` run users' callables.
    """

    def __init__(
        self, name: RendererName, *, gpu: bool = False, budget: int = 2**30, workers: int = 1
    ) -> None:
        self.name, self._workers = name, workers
        self._backend = _backend(name, gpu, budget)
        self.block_cache = self._backend.block_cache
        self._lock = threading.Lock()
        self._checked: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._backend.close()

    def check(self, augmentation: Augmentation) -> None:
        """Raise if DALI is to render this augmentation and gets one of its ops wrong."""
        if self.name != "dali":
            return
        key = str((augmentation.ops, augmentation.context))
        with self._lock:
            if key not in self._checked:
                check_agreement(augmentation, self._apply_from_host)
                self._checked.add(key)

    def variants(
        self,
        augmentation: Augmentation,
        variants: np.ndarray,
        rows: np.ndarray,
        draws_of: DrawsOf | None = None,
    ) -> Variants:
        """Variant `variants[i]` of sample `rows[i]`, from fresh draws or those that `draws_of` has stored."""
        self.check(augmentation)
        draws_of = draws_of or augmentation.draw
        samples, shape = augmentation.samples, augmentation.context.shape
        draws = draws_of(variants, rows)
        before_mix, from_mix = augmentation.lower(draws)
        if not from_mix:
            x = self._apply(before_mix, *samples.locate(rows), shape)
            return Variants(x, draws["partner"], draws["weight"])
        parents = np.concatenate([rows, draws["partner"]])
        if before_mix:
            # A partner takes the earlier steps with its own draws; most are among `rows` anyway.
            distinct, index = np.unique(np.tile(variants, 2) * len(samples) + parents, return_inverse=True)
            parent_variants, parent_rows = np.divmod(distinct, len(samples))
            parent_steps, _ = augmentation.lower(draws_of(parent_variants, parent_rows))
            data = self._apply(parent_steps, *samples.locate(parent_rows), shape)
        else:
            data, index = samples.locate(parents)
        x = self._apply(from_mix, data, index[: len(rows)], shape, partners=index[len(rows) :])
        return Variants(x, draws["partner"], draws["weight"])

    def augment(
        self, augmentation: Augmentation, variants: np.ndarray, rows: np.ndarray, x: DeviceArray
    ) -> DeviceArray:
        """As `variants`, but applied to `x` in place of the originals. The augmentation cannot mix."""
        self.check(augmentation)
        steps, _ = augmentation.lower(augmentation.draw(variants, rows))
        return self._apply(steps, x, np.arange(len(rows)), augmentation.context.shape)

    def _apply_from_host(self, steps: list[Primitive], data: np.ndarray, *rest: Any) -> np.ndarray:
        cache = self.block_cache
        return cache.to_host(self._backend.apply(steps, cache.place(data), *rest))

    def _apply(
        self,
        steps: list[Primitive],
        data: DeviceArray,
        index: np.ndarray,
        shape: tuple[int, ...],
        partners: np.ndarray | None = None,
    ) -> DeviceArray:
        if not steps:
            return data[index]
        for chain, target in stages(steps, tuple(data.shape[1:]), shape):
            if calls := [step for step in chain if isinstance(step, HostCall)]:
                samples = self.block_cache.to_host(data[index])
                data = self.block_cache.place(apply_calls(calls, samples, target, self._workers))
            else:
                # Training loads its batches on one thread, and its curves' samples on another.
                with self._lock:
                    data = self._backend.apply(
                        chain, data, index, partners if isinstance(chain[0], Mix) else None, target
                    )
            index = np.arange(len(index))
        return data


def _backend(name: RendererName, gpu: bool, budget: int) -> Backend:
    if name == "cpu":
        return CpuRenderer(budget)
    try:
        from augworth.render.dali import DaliRenderer
    except ImportError as error:
        raise AugworthError(f"DALI cannot be loaded here ({error}). Set `renderer: cpu`.") from error
    return DaliRenderer(budget, gpu=gpu)
