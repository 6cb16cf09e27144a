"""From draws to variants, through either renderer."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from augworth.draw.augmentation import Augmentation
from augworth.draw.op import Draws
from augworth.draw.ops.waveform import on_waveform
from augworth.draw.primitives import HostCall, Mix, Primitive, stages
from augworth.draw.samples import Samples
from augworth.draw.sound.effects import split_steps
from augworth.errors import AugworthError
from augworth.render.agreement import check_agreement
from augworth.render.callables import apply_calls
from augworth.render.cpu import CpuRenderer
from augworth.render.spec import RendererName
from augworth.store.block_cache import BlockCache, DeviceArray

if TYPE_CHECKING:
    from augworth.render.sound.clips import ApplyCalls, ClipRenderer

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
    `budget` is the bytes of blocks to keep at hand; `workers` run users' callables and ops on the waveform.
    """

    def __init__(
        self, name: RendererName, *, gpu: bool = False, budget: int = 2**30, workers: int = 1
    ) -> None:
        self.name, self.workers = name, workers
        self._backend = _backend(name, gpu, budget)
        self.block_cache = self._backend.block_cache
        self._lock = threading.Lock()
        self._checked: set[str] = set()
        self._clips: dict[Path, ClipRenderer] = {}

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
                check_agreement(_without_waveform_ops(augmentation), self._apply_from_host)
                self._checked.add(key)

    def variants(
        self,
        augmentation: Augmentation,
        variants: np.ndarray,
        rows: np.ndarray,
        draws_of: DrawsOf | None = None,
        *,
        replay: bool = True,
    ) -> Variants:
        """Variant `variants[i]` of sample `rows[i]`, from fresh draws or those that `draws_of` has stored.

        Without `replay` no user's transform is called a second time, to check that it repeats itself.
        """
        self.check(augmentation)
        draws_of = draws_of or augmentation.draw
        samples, shape = augmentation.samples, augmentation.context.shape
        draws = draws_of(variants, rows)
        before_mix, from_mix = augmentation.lower(draws)
        if not from_mix:
            x = self._render(before_mix, samples, rows, shape, replay)
            return Variants(x, draws["partner"], draws["weight"])
        parents = np.concatenate([rows, draws["partner"]])
        late_effects, from_mix = split_steps(from_mix)
        if late_effects:
            # They are other choices of the mix's `one_of`, which a partner skips.
            partner_steps, _ = augmentation.lower(draws_of(variants, draws["partner"]))
            data = self.block_cache.empty((len(parents), *shape), samples.form.dtype)
            index = np.arange(len(parents))
            data[: len(rows)] = self._render([*before_mix, *late_effects], samples, rows, shape, replay)
            data[len(rows) :] = self._render(partner_steps, samples, draws["partner"], shape, replay)
        elif before_mix:
            # A partner takes the earlier steps with its own draws; most are among `rows` anyway.
            distinct, index = np.unique(np.tile(variants, 2) * len(samples) + parents, return_inverse=True)
            parent_variants, parent_rows = np.divmod(distinct, len(samples))
            parent_steps, _ = augmentation.lower(draws_of(parent_variants, parent_rows))
            data = self._render(parent_steps, samples, parent_rows, shape, replay)
        else:
            data, index = samples.locate(parents)
        x = self._apply(from_mix, data, index[: len(rows)], shape, index[len(rows) :], replay)
        return Variants(x, draws["partner"], draws["weight"])

    def augment(
        self, augmentation: Augmentation, variants: np.ndarray, rows: np.ndarray, x: DeviceArray
    ) -> DeviceArray:
        """As `variants`, but applied to `x` in place of the originals. The augmentation cannot mix."""
        self.check(augmentation)
        steps, _ = augmentation.lower(augmentation.draw(variants, rows))
        return self._apply(steps, x, np.arange(len(rows)), augmentation.context.shape)

    def waveforms(
        self, augmentation: Augmentation, variants: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, int]:
        """The variants as (clip, step) after their ops on the waveform alone, and the sample rate."""
        steps, _ = split_steps([*itertools.chain(*augmentation.lower(augmentation.draw(variants, rows)))])
        clips = self._clips_of(augmentation.samples)
        waves = clips.waveforms(steps, augmentation.samples, rows, self._on_waveforms(replay=False))
        return waves, clips.sound.sample_rate

    def _render(
        self, steps: list[Primitive], samples: Samples, rows: np.ndarray, shape: tuple[int, ...], replay: bool
    ) -> DeviceArray:
        effects, steps = split_steps(steps)
        if not effects:
            return self._apply(steps, *samples.locate(rows), shape, None, replay)
        features = self._clips_of(samples).spectrograms(effects, samples, rows, self._on_waveforms(replay))
        data = self.block_cache.place(features)
        return self._apply(steps, data, np.arange(len(rows)), shape, None, replay) if steps else data

    def _clips_of(self, samples: Samples) -> "ClipRenderer":
        from augworth.render.sound.clips import ClipRenderer

        if (path := samples.base.path) not in self._clips:
            self._clips[path] = ClipRenderer(samples.base, self.workers)
        return self._clips[path]

    def _on_waveforms(self, replay: bool) -> "ApplyCalls":
        def apply(calls: list[HostCall], waves: np.ndarray, rate: int) -> np.ndarray:
            index, shape = np.arange(len(waves)), waves.shape[1:]
            return apply_calls(calls, waves, index, shape, self.workers, replay=replay, sample_rate=rate)

        return apply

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
        replay: bool = True,
    ) -> DeviceArray:
        if not steps:
            return data[index]
        for chain, target in stages(steps, tuple(data.shape[1:]), shape):
            if calls := [step for step in chain if isinstance(step, HostCall)]:
                if not isinstance(data, np.ndarray):
                    data, index = self.block_cache.to_host(data[index]), np.arange(len(index))
                data = self.block_cache.place(
                    apply_calls(calls, data, index, target, self.workers, replay=replay)
                )
            else:
                # Training loads its batches on one thread, and its curves' samples on another.
                with self._lock:
                    data = self._backend.apply(
                        chain, data, index, partners if isinstance(chain[0], Mix) else None, target
                    )
            index = np.arange(len(index))
        return data


def _without_waveform_ops(augmentation: Augmentation) -> Augmentation:
    """What DALI gets to see of it."""
    ops = []
    for op in augmentation.ops:
        ops += [choice for choice in op.choices() if not on_waveform(choice)] if on_waveform(op) else [op]
    if ops == list(augmentation.ops):
        return augmentation
    return Augmentation(ops, augmentation.samples, augmentation.context.shape, seed=0)


def _backend(name: RendererName, gpu: bool, budget: int) -> Backend:
    if name == "cpu":
        return CpuRenderer(budget)
    try:
        from augworth.render.dali import DaliRenderer
    except ImportError as error:
        raise AugworthError(f"DALI cannot be loaded here ({error}). Set `renderer: cpu`.") from error
    return DaliRenderer(budget, gpu=gpu)
