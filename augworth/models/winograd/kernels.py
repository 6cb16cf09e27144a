"""The compiled loops of a Winograd convolution. Arrays are flat, and each inner loop runs along contiguous lanes.

Each loop is compiled for its constants. Only then does LLVM drop a transform's zeros, and keep a product's rows
apart without testing them for overlap.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import uint64

from augworth.render.jit import kernel

TILE, PATCH = 4, 6
"""The side of a tile of outputs, and of the inputs that it takes."""
POINTS = PATCH * PATCH
BLOCK = 4
"""A product takes so many rows, and so many terms of their sums, at once. They fill the registers."""

LINE = 16
"""The floats of a cache line."""

_STRIP = 128
"""The lanes of a tile that are transformed at once, to stay in the first cache."""
_NOTHING = np.float32(-0.0)
"""Adding it changes no float, so the compiler leaves it out."""
_FUSED = {"contract"}
_inlined: Any = numba.njit(fastmath=_FUSED, forceinline=True)

# The polynomials are evaluated at these and at infinity. They round about half as badly as 0, ±1 and ±2.
_NODES = np.array([0, 0.625, -0.625, 1.5, -1.5])


def _evaluation(coefficients: int) -> np.ndarray:
    return np.vstack([np.vander(_NODES, coefficients, increasing=True), np.eye(coefficients)[-1]])


_MATRICES = {
    "inputs": np.linalg.inv(_evaluation(PATCH)).T.round(12),
    "weights": _evaluation(PATCH - TILE + 1),
    "outputs": _evaluation(TILE).T,
}


def _specialised(function: Callable[..., None], name: str) -> Any:
    # Under one name, processes that compile at the same time could swap their cache files.
    function.__qualname__ = function.__name__ = name
    return kernel(function, fastmath=_FUSED)


@_inlined
def _dot(row: Any, x: Any) -> Any:
    return (
        (row[0] * x[0] if row[0] else _NOTHING)
        + (row[1] * x[1] if row[1] else _NOTHING)
        + (row[2] * x[2] if row[2] else _NOTHING)
        + (row[3] * x[3] if row[3] else _NOTHING)
        + (row[4] * x[4] if row[4] else _NOTHING)
        + (row[5] * x[5] if row[5] else _NOTHING)
    )


@_inlined
def _times(rows: Any, x: Any) -> Any:
    return (
        _dot(rows[0], x),
        _dot(rows[1], x),
        _dot(rows[2], x),
        _dot(rows[3], x),
        _dot(rows[4], x),
        _dot(rows[5], x),
    )


@functools.cache
def transform(name: str, backward: bool = False) -> Any:
    """A function that applies one of the three matrices to both axes of square tiles, or else its transpose.

    It takes an array and a layout for the source, the same for the target, and the lanes. A layout is the
    step between rows, the step between columns, and then where each tile starts.
    """
    matrix = _MATRICES[name].T if backward else _MATRICES[name]
    after, before = matrix.shape
    rows = tuple(map(tuple, np.pad(matrix, [(0, PATCH - after), (0, PATCH - before)]).astype(np.float32)))
    # Patches overlap, so their gradients add up.
    adds = backward and name == "inputs"

    def both_axes(source: Any, reading: Any, target: Any, writing: Any, lanes: int) -> None:
        room = np.empty(PATCH * PATCH * _STRIP + LINE, np.float32)
        half = room[LINE - np.int64(room.ctypes.data) // room.itemsize % LINE :]
        down, across, target_down, target_across = reading[0], reading[1], writing[0], writing[1]
        for tile in range(2, len(reading)):
            for first in range(0, lanes, _STRIP):
                count = min(_STRIP, lanes - first)
                for column in range(before):
                    start = reading[tile] + first + column * across
                    for lane in range(count):
                        x = _line(source, start + lane, down, before)
                        y = _times(rows, x)
                        _put(half, column * _STRIP + lane, PATCH * _STRIP, after, y, False)
                for row in range(after):
                    start = writing[tile] + first + row * target_down
                    for lane in range(count):
                        y = _times(rows, _line(half, row * PATCH * _STRIP + lane, _STRIP, before))
                        _put(target, start + lane, target_across, after, y, adds)

    return _specialised(both_axes, f"transform_{name}_{'backward' if backward else 'forward'}")


@_inlined
def _line(array: Any, start: int, step: int, count: int) -> Any:
    """`count` values, at least three, filled up to six."""
    return (
        array[uint64(start)],
        array[uint64(start + step)],
        array[uint64(start + 2 * step)],
        array[uint64(start + min(3, count - 1) * step)],
        array[uint64(start + min(4, count - 1) * step)],
        array[uint64(start + min(5, count - 1) * step)],
    )


@_inlined
def _put(array: Any, start: int, step: int, count: int, values: Any, adds: bool) -> None:
    """The first `count` of six values, at least three."""
    _set(array, start, values[0], adds)
    _set(array, start + step, values[1], adds)
    _set(array, start + 2 * step, values[2], adds)
    if count > 3:
        _set(array, start + 3 * step, values[3], adds)
    if count > 4:
        _set(array, start + 4 * step, values[4], adds)
        _set(array, start + 5 * step, values[5], adds)


@_inlined
def _set(array: Any, at: int, value: Any, adds: bool) -> None:
    array[uint64(at)] = array[uint64(at)] + value if adds else value


@functools.cache
def product(lanes: int) -> Any:
    """A function that multiplies the matrices of all points, where the right ones have `lanes` columns.

    It takes the left ones, the right ones and the results, then the left ones' rows and columns, each with its
    step, and whether to add to the results. BLAS copies matrices before it multiplies them, which these are
    too small to repay.
    """

    def multiply(
        left: Any, right: Any, out: Any, rows: int, down: int, terms: int, across: int, adds: bool
    ) -> None:
        whole_rows, whole_terms = rows - rows % BLOCK, terms - terms % BLOCK
        planes = len(left) // POINTS, len(right) // POINTS, len(out) // POINTS
        for point in range(POINTS):
            factors, source, target = point * planes[0], point * planes[1], point * planes[2]
            for term in range(0, whole_terms, BLOCK):
                keeps = adds or term > 0
                for row in range(0, whole_rows, BLOCK):
                    corner = factors + row * down + term * across
                    start, landing = source + term * lanes, target + row * lanes
                    a, b = _line(left, corner, across, BLOCK), _line(left, corner + down, across, BLOCK)
                    c = _line(left, corner + 2 * down, across, BLOCK)
                    d = _line(left, corner + 3 * down, across, BLOCK)
                    for lane in range(lanes):
                        x = _line(right, start + lane, lanes, BLOCK)
                        _add(out, landing + lane, a, x, keeps)
                        _add(out, landing + lanes + lane, b, x, keeps)
                        _add(out, landing + 2 * lanes + lane, c, x, keeps)
                        _add(out, landing + 3 * lanes + lane, d, x, keeps)
            # What fills no block.
            for term in range(0 if whole_rows < rows else whole_terms, terms):
                for row in range(whole_rows if term < whole_terms else 0, rows):
                    factor = left[uint64(factors + row * down + term * across)]
                    start, landing = source + term * lanes, target + row * lanes
                    for lane in range(lanes):
                        _set(out, landing + lane, factor * right[uint64(start + lane)], adds or term > 0)

    return _specialised(multiply, f"product_{lanes}")


@_inlined
def _add(out: Any, at: int, by: Any, x: Any, keeps: bool) -> None:
    kept = out[uint64(at)] if keeps else _NOTHING
    out[uint64(at)] = kept + by[0] * x[0] + by[1] * x[1] + by[2] * x[2] + by[3] * x[3]


@kernel
def pool(tiles: Any, pooled: Any, winners: Any, layout: Any, lanes: int) -> None:
    """The largest of each 2×2 in `tiles`, which lie one after another, and which of the four it is."""
    for window in range(4 * (len(layout) - 2)):
        start, landing = _window(window, layout, lanes)
        for lane in range(lanes):
            a, b = tiles[uint64(start + lane)], tiles[uint64(start + lanes + lane)]
            c, d = (
                tiles[uint64(start + TILE * lanes + lane)],
                tiles[uint64(start + (TILE + 1) * lanes + lane)],
            )
            upper, lower = b if b > a else a, d if d > c else c
            # A run that diverges must show it, and comparing would drop a NaN.
            spoilt = (a != a) | (b != b) | (c != c) | (d != d)
            pooled[uint64(landing + lane)] = np.float32(np.nan) if spoilt else max(upper, lower)
            winners[uint64(landing + lane)] = (3 if d > c else 2) if lower > upper else (1 if b > a else 0)


@kernel
def unpool(tiles: Any, pooled: Any, winners: Any, layout: Any, lanes: int) -> None:
    """Hand each gradient in `pooled` to its winner in `tiles`, and zero to the other three."""
    for window in range(4 * (len(layout) - 2)):
        start, landing = _window(window, layout, lanes)
        for lane in range(lanes):
            gradient, winner = pooled[uint64(landing + lane)], winners[uint64(landing + lane)]
            tiles[uint64(start + lane)] = gradient * np.float32(winner == 0)
            tiles[uint64(start + lanes + lane)] = gradient * np.float32(winner == 1)
            tiles[uint64(start + TILE * lanes + lane)] = gradient * np.float32(winner == 2)
            tiles[uint64(start + (TILE + 1) * lanes + lane)] = gradient * np.float32(winner == 3)


@_inlined
def _window(number: int, layout: Any, lanes: int) -> Any:
    """Where a 2×2 window starts among the tiles, and where its maximum goes. A tile has four."""
    tile, row, column = number // 4, number // 2 % 2, number % 2
    start = ((tile * TILE + 2 * row) * TILE + 2 * column) * lanes
    return start, layout[2 + tile] + row * layout[0] + column * layout[1]
