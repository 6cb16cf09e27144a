"""A list of ops bound to a seed and a split: variant j of sample i is a pure function of the two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augworth.draw.op import Draws, Op, OpContext, random_integer
from augworth.draw.primitives import IDENTITY, Mix, Primitive, Warp, fold
from augworth.draw.samples import Samples
from augworth.draw.uniforms import as_unit, keys_for, keys_for_each, shuffled, uniforms
from augworth.store.block_cache import groups

ALGORITHM_VERSION = 1
"""Raise it with any change to what draws or renderers give; all that depends on them is then redone."""


def mixes(ops: Sequence[Op]) -> bool:
    return any(choice.mixes for op in ops for choice in op.choices())


def incompatibility(ops: Sequence[Op], context: OpContext) -> str | None:
    """Why these ops cannot run on this data."""
    for choice in (choice for op in ops for choice in op.choices()):
        if context.kind not in choice.kinds:
            return f"`{choice.name}` is for {' and '.join(choice.kinds)} data, not {context.kind}. Use another op."
        if problem := choice.incompatibility(context):
            return f"{choice.name}: {problem}."
    return None


class Augmentation:
    """`purpose` keeps apart the draws for training, for the base augmentation and for measuring."""

    def __init__(
        self, ops: Sequence[Op], samples: Samples, shape: tuple[int, ...], seed: int, purpose: str = "train"
    ) -> None:
        self.ops, self.samples = ops, samples
        self.context = OpContext(
            samples.form.kind, samples.form.shape, shape, tuple(samples.base.attributes.mean)
        )
        self.mixes = mixes(ops)
        self._stream = (seed, purpose, samples.split)
        self._ahead: tuple[int, Draws] = (-1, {})
        self._steps = list(self._in_order())
        # A stream of keys for each step's own draws, and one for each op's coin.
        purposes = [(prefix,) for prefix, *_ in self._steps] + [("applied", n) for n in range(len(ops))]
        self._streams: list[Any] = [(*self._stream, *purpose) for purpose in purposes]

    def draw(self, variants: np.ndarray, rows: np.ndarray) -> Draws:
        """Every op's parameters as `op<position>_<op>_<parameter>`, and `partner` and `weight`."""
        draws: Draws = {"partner": rows.astype(np.int32), "weight": np.ones(len(rows), np.float32)}
        mixed = np.zeros(len(rows), bool)
        keys = keys_for_each(self._streams, variants, rows)
        for own_keys, (prefix, position, number, op, context) in zip(keys, self._steps, strict=False):
            drawn = op.draw(own_keys, context)
            applied = self._applied(position, number, keys[len(self._steps) + position])
            if applied is not None:
                drawn["applied"] = applied
            if op.mixes:
                mixed |= True if applied is None else applied
                draws["weight"] = np.where(drawn.get("applied", True), drawn["weight"], draws["weight"])
            draws |= {prefix + name: values for name, values in drawn.items()}
        if self.mixes:
            draws["partner"] = np.where(mixed, self._partners(variants, rows), rows).astype(np.int32)
        return draws

    def whole_variant(self, variant: int) -> Draws:
        """The draws of all samples. The last variant asked for is kept."""
        if (ahead := self._ahead)[0] != variant:
            everything = np.arange(len(self.samples))
            self._ahead = ahead = variant, self.draw(np.full_like(everything, variant), everything)
        return ahead[1]

    def draw_ahead(self, variants: np.ndarray, rows: np.ndarray) -> Draws:
        """As `draw`, for going through one variant block by block."""
        return {name: values[rows] for name, values in self.whole_variant(int(variants[0])).items()}

    def lower(self, draws: Draws) -> tuple[list[Primitive], list[Primitive]]:
        """The folded steps before the mix, which the partner takes too, and those from the mix on."""
        steps: list[Primitive] = []
        if self.context.source != self.context.shape:
            steps.append(Warp(np.tile(IDENTITY, (len(draws["weight"]), 1, 1))))
        for prefix, _, _, op, context in self._steps:
            own = {
                name.removeprefix(prefix): values for name, values in draws.items() if name.startswith(prefix)
            }
            steps += [
                step.only(own["applied"]) if "applied" in own else step for step in op.lower(own, context)
            ]
        steps = fold(steps)
        cut = next((n for n, step in enumerate(steps) if isinstance(step, Mix)), len(steps))
        return steps[:cut], steps[cut:]

    def _in_order(self) -> Iterator[tuple[str, int, int, Op, OpContext]]:
        context = self.context
        for position, op in enumerate(self.ops):
            choices = op.choices()
            # Mixes first, so that they fold into one and a partner skips the other choices; then warps.
            for number, choice in sorted(enumerate(choices), key=lambda c: (not c[1].mixes, not c[1].warps)):
                place = f"{position}_{number}" if len(choices) > 1 else f"{position}"
                yield f"op{place}_{choice.name}_", position, number, choice, context
                if not choice.warps:
                    context = replace(context, source=context.shape)

    def _applied(self, position: int, number: int, keys: np.ndarray) -> np.ndarray | None:
        """Which samples get this op; None if all do."""
        op = self.ops[position]
        choices = op.choices()
        if len(choices) == 1 and op.p == 1:
            return None
        coin, pick, own_coin = uniforms(keys, 3)
        if len(choices) == 1:
            return np.asarray(coin < op.p)
        return np.asarray(
            (coin < op.p)
            & (random_integer(pick, 0, len(choices) - 1) == number)
            & (own_coin < choices[number].p)
        )

    def _partners(self, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Another sample from the block that this variant pairs with the sample's own."""
        samples = self.samples
        own = rows // samples.block
        paired = own.copy()
        for variant, positions in groups(variants) if samples.blocks > 1 else ():
            order = shuffled((*self._stream, "pairs"), samples.blocks, variant)
            neighbour = np.minimum(np.argsort(order) ^ 1, samples.blocks - 1)
            paired[positions] = order[neighbour][own[positions]]
        start = paired * samples.block
        length = np.minimum(samples.block, len(samples) - start)
        skip_self = (paired == own) & (length > 1)
        number = as_unit(keys_for((*self._stream, "partner"), variants, rows))
        partners = random_integer(number, start, start + length - 1 - skip_self)
        return np.asarray(partners + (skip_self & (partners >= rows)))
