"""The compiled loops of a Winograd convolution. Arrays are flat.

Each loop is compiled for its constants. Only then does LLVM drop a transform's zeros, and keep a product's rows
apart without testing them for overlap.
"""

import functools
from typing import Any

import numpy as np
from numba import uint64

from augworth.models.winograd.lanes import (
    NOTHING,
    add_products,
    aligned,
    handed_out,
    inlined,
    largest,
    specialised,
    store,
    store_strided,
    strided,
)

TILE, PATCH = 4, 6
"""The side of a tile of outputs, and of the inputs that it takes."""
POINTS = PATCH * PATCH
BLOCK = 4
"""A product takes so many rows, and so many terms of their sums, at once. They fill the registers."""

_STRIP = 128
"""The lanes of a tile that are transformed at once, to stay in the first cache."""

# The polynomials are evaluated at these and at infinity. Near 1 in size, their powers add little rounding.
_NODES = np.array([0, 0.625, -0.625, 1.5, -1.5])


def _evaluation(coefficients: int) -> np.ndarray:
    return np.vstack([np.vander(_NODES, coefficients, increasing=True), np.eye(coefficients)[-1]])


_INTERPOLATION = np.linalg.inv(_evaluation(PATCH)).T
# Each point's leading coefficient moves to the weights, which leaves the inputs a multiplication less.
_LEADING = np.append(_INTERPOLATION[:-1, -2], 1)[:, None]
_MATRICES = {
    "inputs": (_INTERPOLATION / _LEADING).round(12),
    "weights": _evaluation(PATCH - TILE + 1) * _LEADING,
    "outputs": _evaluation(TILE).T,
}


@inlined
def _dot(row: Any, x: Any) -> Any:
    """Even terms first: the rows of two opposite points have the same, which are then summed once."""
    return (
        (row[4] * x[4] if row[4] else NOTHING)
        + (row[2] * x[2] if row[2] else NOTHING)
        + (row[0] * x[0] if row[0] else NOTHING)
        + (row[5] * x[5] if row[5] else NOTHING)
        + (row[3] * x[3] if row[3] else NOTHING)
        + (row[1] * x[1] if row[1] else NOTHING)
    )


@inlined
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
        half = aligned(POINTS * _STRIP)
        down, across, target_down, target_across = reading[0], reading[1], writing[0], writing[1]
        for tile in range(2, len(reading)):
            for first in range(0, lanes, _STRIP):
                count = min(_STRIP, lanes - first)
                for column in range(before):
                    start = reading[tile] + first + column * across
                    for lane in range(count):
                        x = strided(source, start + lane, down, before)
                        y = _times(rows, x)
                        store_strided(half, column * _STRIP + lane, PATCH * _STRIP, after, y, False)
                for row in range(after):
                    start = writing[tile] + first + row * target_down
                    for lane in range(count):
                        y = _times(rows, strided(half, row * PATCH * _STRIP + lane, _STRIP, before))
                        store_strided(target, start + lane, target_across, after, y, adds)

    return specialised(both_axes, f"transform_{name}_{'backward' if backward else 'forward'}")


@functools.cache
def product(columns: int, lanes: int, transposed: bool = False) -> Any:
    """A function that multiplies the matrices of all points, of which the left have `columns` and the right `lanes`.

    It takes the left ones, the right ones, the results, the left ones' rows, and whether to add to the results.
    BLAS copies matrices before it multiplies them, which these are too small to repay.
    """
    down, across = (1, columns) if transposed else (columns, 1)

    def multiply(left: Any, right: Any, out: Any, count: int, adds: bool) -> None:
        rows, terms = (columns, count) if transposed else (count, columns)
        whole_rows, whole_terms = rows - rows % BLOCK, terms - terms % BLOCK
        planes = len(left) // POINTS, len(right) // POINTS, len(out) // POINTS
        for point in range(POINTS):
            factors, source, target = point * planes[0], point * planes[1], point * planes[2]
            for term in range(0, whole_terms, BLOCK):
                keeps = adds or term > 0
                for row in range(0, whole_rows, BLOCK):
                    corner = factors + row * down + term * across
                    start, landing = source + term * lanes, target + row * lanes
                    a, b = strided(left, corner, across, BLOCK), strided(left, corner + down, across, BLOCK)
                    c = strided(left, corner + 2 * down, across, BLOCK)
                    d = strided(left, corner + 3 * down, across, BLOCK)
                    for lane in range(lanes):
                        x = strided(right, start + lane, lanes, BLOCK)
                        add_products(out, landing + lane, a, x, keeps)
                        add_products(out, landing + lanes + lane, b, x, keeps)
                        add_products(out, landing + 2 * lanes + lane, c, x, keeps)
                        add_products(out, landing + 3 * lanes + lane, d, x, keeps)
            # What fills no block.
            for term in range(0 if whole_rows < rows else whole_terms, terms):
                for row in range(whole_rows if term < whole_terms else 0, rows):
                    factor = left[uint64(factors + row * down + term * across)]
                    start, landing = source + term * lanes, target + row * lanes
                    # Knowing how short this loop is, the compiler would unroll it and not vectorise it.
                    for lane in range(min(lanes, len(out))):
                        store(out, landing + lane, factor * right[uint64(start + lane)], adds or term > 0)

    return specialised(multiply, f"product_{columns}_{lanes}_{transposed}")


@specialised
def pool(tiles: Any, pooled: Any, winners: Any, layout: Any, lanes: int) -> None:
    """The largest of each 2×2 in `tiles`, which lie one after another, and which of the four it is."""
    for window in range(4 * (len(layout) - 2)):
        upper, lower, landing = _window(window, layout, lanes)
        for lane in range(lanes):
            a, b = tiles[uint64(upper + lane)], tiles[uint64(upper + lanes + lane)]
            c, d = tiles[uint64(lower + lane)], tiles[uint64(lower + lanes + lane)]
            pooled[uint64(landing + lane)], winners[uint64(landing + lane)] = largest(a, b, c, d)


@specialised
def unpool(tiles: Any, pooled: Any, winners: Any, layout: Any, lanes: int) -> None:
    """Hand each gradient in `pooled` to its winner in `tiles`, and zero to the other three."""
    for window in range(4 * (len(layout) - 2)):
        upper, lower, landing = _window(window, layout, lanes)
        for lane in range(lanes):
            a, b, c, d = handed_out(pooled[uint64(landing + lane)], winners[uint64(landing + lane)])
            tiles[uint64(upper + lane)], tiles[uint64(upper + lanes + lane)] = a, b
            tiles[uint64(lower + lane)], tiles[uint64(lower + lanes + lane)] = c, d


@inlined
def _window(number: int, layout: Any, lanes: int) -> Any:
    """Where the two rows of a 2×2 window start among the tiles, and where its maximum goes. A tile has four."""
    tile, row, column = number // 4, number // 2 % 2, number % 2
    start = ((tile * TILE + 2 * row) * TILE + 2 * column) * lanes
    return start, start + TILE * lanes, layout[2 + tile] + row * layout[0] + column * layout[1]
