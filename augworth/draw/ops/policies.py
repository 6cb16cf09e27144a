"""Ops that pick random edits from a list. With their defaults they draw as torchvision's do."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, field_serializer, field_validator

from augworth.draw.op import Draws, Op, OpContext, random_integer
from augworth.draw.primitives import Edit, EditKind, Primitive
from augworth.draw.uniforms import uniforms
from augworth.settings import as_list, choose

TOP_BIN = 30
"""Magnitudes come in bins, from 0 to this."""


class Range(NamedTuple):
    """How far an edit goes: in `trivial_augment`, in `rand_augment`, and at any strength."""

    trivial: float
    rand: float
    limit: float = np.inf
    signed: bool = True


_FACTOR = Range(0.99, 0.9, limit=0.99)
# `rand_augment` shifts by a share of the side, and `trivial_augment` by pixels.
_SHIFT = Range(32, 150 / 331)
RANGES = {
    EditKind.shear_x: Range(0.99, 0.3),
    EditKind.shear_y: Range(0.99, 0.3),
    EditKind.translate_x: _SHIFT,
    EditKind.translate_y: _SHIFT,
    EditKind.rotate: Range(135, 30, limit=180),
    EditKind.brightness: _FACTOR,
    EditKind.color: _FACTOR,
    EditKind.contrast: _FACTOR,
    EditKind.sharpness: _FACTOR,
    EditKind.posterize: Range(6, 4, limit=7, signed=False),
    EditKind.solarize: Range(1, 1, limit=1, signed=False),
    EditKind.hue: Range(0.5, 0.3, limit=0.5),
    EditKind.zoom: Range(0.5, 0.3, limit=0.9),
}
"""The other edits have no magnitude."""

TORCHVISION_EDITS = [kind.name for kind in EditKind if kind <= EditKind.equalize]


class Policy(Op):
    """An op that edits an image in ways that it picks from `ops`, each as likely."""

    ops: dict[str, NonNegativeFloat] = Field(
        dict.fromkeys(TORCHVISION_EDITS, 1.0),
        min_length=1,
        description="What it picks from: a list of [edits](protocol.md#edits), or a mapping from each to a "
        "strength of its own. torchvision's 14 if unset.",
    )
    strength: float = Field(1.0, ge=0, le=100, description="Multiplies the range of every edit.")

    @field_validator("ops", mode="before")
    @classmethod
    def _as_mapping(cls, written: Any) -> dict[str, Any]:
        """In a fixed order, as the hash of a mapping ignores its order and the draws do not."""
        strengths: dict[EditKind, Any] = {}
        for entry in as_list(written):
            for name, strength in entry.items() if isinstance(entry, dict) else [(entry, None)]:
                kind = choose("edit", name, EditKind.__members__)
                if kind in strengths:
                    raise ValueError(f"`{name}` is listed twice. List it once: each edit is as likely")
                strengths[kind] = 1.0 if strength is None else strength
        return {kind.name: strengths[kind] for kind in sorted(strengths)}

    @field_serializer("ops")
    def _as_written(self, ops: dict[str, float]) -> Any:
        return list(ops) if set(ops.values()) == {1} else ops

    def reaches(self, context: OpContext) -> list[tuple[EditKind, float]]:
        """Each edit with the largest magnitude that it draws. At a strength of 0 it is the identity."""
        reaches = []
        for name, own_strength in self.ops.items():
            strength = self.strength * own_strength
            kind = EditKind[name] if strength else EditKind.identity
            span = RANGES.get(kind, Range(0, 0))
            reaches.append((kind, min(strength * self._full_reach(kind, span, context), span.limit)))
        return reaches

    def _full_reach(self, kind: EditKind, span: Range, context: OpContext) -> float:
        raise NotImplementedError

    def _pick(self, pick: np.ndarray, coin: np.ndarray, share: Any, context: OpContext) -> Draws:
        """An edit for each sample, with `share` of its reach in either direction."""
        kinds, reaches = zip(*self.reaches(context), strict=True)
        signed = np.array([kind in RANGES and RANGES[kind].signed for kind in kinds])
        picked = random_integer(pick, 0, len(kinds) - 1)
        sign = np.where(signed[picked] & (coin < 0.5), -1, 1)
        magnitude = sign * share * np.array(reaches)[picked]
        return {"edit": np.array(kinds, np.int32)[picked], "magnitude": magnitude.astype(np.float32)}

    def incompatibility(self, context: OpContext) -> str | None:
        channels = context.shape[-1]
        if channels not in (1, 3):
            return f"it is for grey and RGB images, and these have {channels} channels. Use another op"
        return None


class TrivialAugment(Policy):
    """Applies one random edit at a random magnitude (Müller and Hutter, 2021)."""

    name = "trivial_augment"

    def _full_reach(self, kind: EditKind, span: Range, context: OpContext) -> float:
        return span.trivial

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        pick, coin, level = uniforms(keys, 3)
        return self._pick(pick, coin, random_integer(level, 0, TOP_BIN) / TOP_BIN, context)

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return [Edit(draws["edit"].copy(), draws["magnitude"])]


class RandAugment(Policy):
    """Applies several random edits in turn, all at one magnitude (Cubuk et al., 2020)."""

    name = "rand_augment"

    num_ops: int = Field(2, ge=1, le=16, description="How many edits. One may be picked again.")
    magnitude: int = Field(9, ge=0, le=TOP_BIN, description="How far each goes, in thirtieths of its range.")

    def _full_reach(self, kind: EditKind, span: Range, context: OpContext) -> float:
        height, width = context.plane
        unit = {EditKind.translate_x: width, EditKind.translate_y: height}.get(kind, 1)
        return span.rand * unit * self.magnitude / TOP_BIN

    def draw(self, keys: np.ndarray, context: OpContext) -> Draws:
        numbers = uniforms(keys, 2 * self.num_ops).reshape(self.num_ops, 2, -1)
        return {
            f"{name}{turn}": values
            for turn, (pick, coin) in enumerate(numbers)
            for name, values in self._pick(pick, coin, 1, context).items()
        }

    def lower(self, draws: Draws, context: OpContext) -> list[Primitive]:
        return [Edit(draws[f"edit{turn}"].copy(), draws[f"magnitude{turn}"]) for turn in range(self.num_ops)]


OPS = [TrivialAugment, RandAugment]
