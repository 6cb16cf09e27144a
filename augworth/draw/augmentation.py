"""A list of ops bound to a seed and a split: variant j of sample i is a pure function of the two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from augworth.draw.op import Draws, Op, OpContext, random_integer
from augworth.draw.ops.custom import calls, takes_margin
from augworth.draw.primitives import IDENTITY, Mix, Primitive, Warp, fold
from augworth.draw.samples import Samples
from augworth.draw.uniforms import Stream, as_unit, keys_for, keys_for_each, shuffled, uniforms
from augworth.store.block_cache import groups

ALGORITHM_VERSION = 1
"""Raise it with any change to what draws or renderers give; all that depends on them is then redone."""

_CACHED_DRAWS = 1024
"""Fewer take hardly less time, as each NumPy call has a cost of its own."""


def mixes(ops: Sequence[Op]) -> bool:
    """Whether any of the ops takes a partner."""
    return any(choice.mixes for op in ops for choice in op.choices())


def incompatibility(ops: Sequence[Op], context: OpContext) -> str | None:
    """Why these ops cannot run on this data."""
    for choice in (choice for op in ops for choice in op.choices()):
        if context.kind not in choice.kinds:
            return f"`{choice.name}` is for {' and '.join(choice.kinds)} data, not {context.kind}. Use another op."
        if problem := choice.incompatibility(context):
            return f"{choice.name}: {problem}."
    return None


class _PlacedOp(NamedTuple):
    """An op, or one choice of a `one_of`, at its place in the list."""

    op: Op
    position: int
    choice: int
    prefix: str
    """Of the names of its draws."""
    context: OpContext


class Augmentation:
    """Draws the parameters of variants, and lowers them to the steps that a renderer applies.

    `purpose` keeps apart the draws for training, for the base augmentation and for measuring.
    """

    def __init__(
        self, ops: Sequence[Op], samples: Samples, shape: tuple[int, ...], seed: int, purpose: str = "train"
    ) -> None:
        self.ops, self.samples = ops, samples
        stored = samples.base.attributes
        self.context = OpContext(
            stored.form.kind, stored.form.shape, shape, tuple(stored.mean), tuple(stored.std)
        )
        self.mixes = mixes(ops)
        self._stream = (seed, purpose, samples.split)
        self._last_group: tuple[int, Draws] = (-1, {})
        self._keeps_margin = any(map(takes_margin, calls(ops)))
        self._placed = list(self._in_order())
        # A stream of keys for each op's parameters, then one for each position's coin.
        self._streams: list[Stream] = [(*self._stream, placed.prefix) for placed in self._placed]
        self._streams += [(*self._stream, "applied", position) for position in range(len(ops))]

    def draw(self, variants: np.ndarray, rows: np.ndarray) -> Draws:
        """Every op's parameters as `op<position>_<op>_<parameter>`, and `partner` and `weight`."""
        draws: Draws = {"partner": rows.astype(np.int32), "weight": np.ones(len(rows), np.float32)}
        if not self.ops:
            return draws
        mixed = np.zeros(len(rows), bool)
        keys = keys_for_each(self._streams, variants, rows)
        parameter_keys, coin_keys = keys[: len(self._placed)], keys[len(self._placed) :]
        for own_keys, (op, position, choice, prefix, context) in zip(
            parameter_keys, self._placed, strict=True
        ):
            drawn = op.draw(own_keys, context)
            applied = self._applied(position, choice, coin_keys[position])
            if applied is not None:
                drawn["applied"] = applied
            if op.mixes:
                mixed |= True if applied is None else applied
                draws["weight"] = np.where(drawn.get("applied", True), drawn["weight"], draws["weight"])
            draws |= {prefix + name: values for name, values in drawn.items()}
        if self.mixes:
            draws["partner"] = np.where(mixed, self._partners(variants, rows), rows).astype(np.int32)
        return draws

    def draw_cached(self, variants: np.ndarray, rows: np.ndarray) -> Draws:
        """As `draw` where all `variants` are the same, and faster for going through them in order, block by block.

        It draws that variant of all samples, with its neighbours if the samples are few, and keeps the draws.
        """
        count = len(self.samples)
        together = max(_CACHED_DRAWS // count, 1)
        group, within = divmod(int(variants[0]), together)
        kept, draws = self._last_group
        if kept != group:
            offsets, all_rows = np.divmod(np.arange(together * count), count)
            draws = self.draw(group * together + offsets, all_rows)
            self._last_group = group, draws
        positions = within * count + rows
        return {name: values[positions] for name, values in draws.items()}

    def lower(self, draws: Draws) -> tuple[list[Primitive], list[Primitive]]:
        """The folded steps before the mix, which the partner takes too, and those from the mix on."""
        steps: list[Primitive] = []
        if self.context.source != self.context.shape and not self._keeps_margin:
            steps.append(Warp(np.tile(IDENTITY, (len(draws["weight"]), 1, 1))))
        for op, _, _, prefix, context in self._placed:
            own = {
                name.removeprefix(prefix): values for name, values in draws.items() if name.startswith(prefix)
            }
            steps += [
                step.only(own["applied"]) if "applied" in own else step for step in op.lower(own, context)
            ]
        steps = fold(steps)
        cut = next((n for n, step in enumerate(steps) if isinstance(step, Mix)), len(steps))
        return steps[:cut], steps[cut:]

    def _in_order(self) -> Iterator[_PlacedOp]:
        # Up to a user's transform that is handed the stored image, ops work at the stored size.
        context = replace(self.context, shape=self.context.source) if self._keeps_margin else self.context
        for position, op in enumerate(self.ops):
            for number, choice in op.ordered_choices():
                place = f"{position}_{number}" if len(op.choices()) > 1 else f"{position}"
                yield _PlacedOp(choice, position, number, f"op{place}_{choice.name}_", context)
                if takes_margin(choice):
                    context = self.context
                if not choice.warps:
                    context = replace(context, source=context.shape)

    def _applied(self, position: int, choice: int, keys: np.ndarray) -> np.ndarray | None:
        """Which samples get this op; None if all do."""
        op = self.ops[position]
        choices = op.choices()
        if len(choices) == 1 and op.p == 1:
            return None
        coin, pick, own_coin = uniforms(keys, 3)
        if len(choices) == 1:
            return np.asarray(coin < op.p)
        is_picked = random_integer(pick, 0, len(choices) - 1) == choice
        return np.asarray((coin < op.p) & is_picked & (own_coin < choices[choice].p))

    def _partners(self, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each sample another one, from the block that this variant pairs with the sample's own.

        So rendering a block reads one more block, and not all of them.
        """
        samples = self.samples
        own_block = rows // samples.block
        partner_block = own_block.copy()
        if samples.blocks > 1:
            for variant, positions in groups(variants):
                partner_block[positions] = self._paired_blocks(variant)[own_block[positions]]
        first = partner_block * samples.block
        last = np.minimum(first + samples.block, len(samples)) - 1
        # Within its own block a sample picks among one row fewer, and steps over itself.
        avoids_itself = (partner_block == own_block) & (last > first)
        uniform = as_unit(keys_for((*self._stream, "partner"), variants, rows))
        partners = random_integer(uniform, first, np.where(avoids_itself, last - 1, last))
        return np.where(avoids_itself & (partners >= rows), partners + 1, partners)

    def _paired_blocks(self, variant: int) -> np.ndarray:
        """Each block's partner: the blocks are shuffled and taken two by two. An odd one out is its own."""
        order = shuffled((*self._stream, "pairs"), self.samples.blocks, variant)
        left, right = order[:-1:2], order[1::2]
        paired = np.arange(len(order))
        paired[left], paired[right] = right, left
        return paired
