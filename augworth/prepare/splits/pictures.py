"""Finding pictures that are copies of each other: mirrored, turned, resized or recompressed.

A k-d tree over coarse frequencies, which mirroring and turning leave alone, proposes neighbours.
They are then compared pixel by pixel, as thumbnails, in all eight orientations.
"""

import math
from typing import NamedTuple

import numpy as np

SIDE = 16
LUMA = np.array([0.299, 0.587, 0.114])
# A thumbnail whose grey levels spread less than this has no pattern to recognise.
LEAST_CONTRAST = 1.0

# Distances are between thumbnails of mean 0 and length 1. Unrelated pictures lie about 1.4 apart.
COPY_DISTANCE = 0.2
ROUNDING_DISTANCE = 0.01
# A picture's copies are this many times closer to it than any other picture is. Pictures that are
# merely similar, as handwritten ones are, have no such gap, so they form no chain.
GAP = 2.5
# Under two labels, one pattern in other colours is another picture. In grey levels.
COLOUR_TOLERANCE = 8

INDEXED_FREQUENCIES = 5
# The tree may return a neighbour that is 1 + this times too far, which keeps its cost near linear.
SEARCH_SLACK = 3
FIRST_NEIGHBOURS = 4
MOST_NEIGHBOURS = 64
PAIRS_AT_ONCE = 2**14


class Pattern(NamedTuple):
    """A thumbnail as it is compared: its grey levels with mean 0 and length 1, and its mean colour."""

    grey: np.ndarray
    colour: np.ndarray


class Links(NamedTuple):
    """Pairs of positions that hold copies of one picture, with the distance of each pair."""

    first: np.ndarray
    second: np.ndarray
    distance: np.ndarray


def thumbnail_of(pixels: np.ndarray) -> np.ndarray:
    """A stored image, squashed to the side at which pictures are compared."""
    import PIL.Image

    image = PIL.Image.fromarray(pixels if pixels.shape[2] == len(LUMA) else pixels[..., 0])
    return np.asarray(image.resize((SIDE, SIDE), PIL.Image.Resampling.BILINEAR).convert("RGB"))


def pattern_of(thumbnail: np.ndarray) -> Pattern | None:
    """None for a picture that is nearly blank."""
    pixels = thumbnail.reshape(SIDE * SIDE, len(LUMA)).astype(float)
    colour = pixels.sum(0) / len(pixels)
    grey = (pixels - colour) @ LUMA
    length = math.sqrt(grey @ grey)
    if length < LEAST_CONTRAST * SIDE:
        return None
    return Pattern((grey / length).astype(np.float16).reshape(SIDE, SIDE), colour.astype(np.uint8))


def near_copies(greys: np.ndarray, colours: np.ndarray, labels: np.ndarray) -> Links:
    """The pairs of copies among patterns, whose fields are given as stacks."""
    from scipy.spatial import KDTree

    everyone = np.arange(len(greys))
    keys = np.concatenate([_index_keys(greys[rows]) for rows in _batches(everyone, 1)])
    tree = KDTree(keys)

    def nearest(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's neighbours and their distances, in order. The first is the row itself, or its equal."""
        ranks = range(1, min(count + 1, len(greys)) + 1)
        _, neighbours = tree.query(keys[rows], ranks, eps=SEARCH_SLACK)
        distances = _distances(greys[rows], greys[neighbours])
        order = distances.argsort(axis=1, kind="stable")
        return np.take_along_axis(neighbours, order, 1), np.take_along_axis(distances, order, 1)

    found = [Links(everyone[:0], everyone[:0], np.empty(0))]
    for batch in _batches(everyone, FIRST_NEIGHBOURS):
        _, distances = nearest(batch, FIRST_NEIGHBOURS)
        suspects = batch[(distances[:, 1:] <= COPY_DISTANCE).any(1)]
        for rows in _batches(suspects, MOST_NEIGHBOURS):
            neighbours, distances = nearest(rows, MOST_NEIGHBOURS)
            row, column = np.nonzero(_before_gap(distances))
            found.append(Links(rows[row], neighbours[row, column], distances[row, column]))
    first, second, distance = map(np.concatenate, zip(*found, strict=True))
    colour_change = np.abs(colours[first].astype(int) - colours[second]).max(1)
    kept = (labels[first] == labels[second]) | (colour_change <= COLOUR_TOLERANCE)
    return Links(first[kept], second[kept], distance[kept])


def _batches(rows: np.ndarray, neighbours: int) -> list[np.ndarray]:
    step = PAIRS_AT_ONCE // neighbours
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _index_keys(greys: np.ndarray) -> np.ndarray:
    """The strengths of the lowest frequencies. Mirroring changes only their signs, and turning swaps pairs."""
    from scipy.fft import dctn

    strengths = np.abs(dctn(greys.astype(float), axes=(1, 2), norm="ortho"))
    keys = []
    for total in range(1, INDEXED_FREQUENCIES + 1):
        for down in range(total // 2 + 1):
            across = total - down
            pair = np.sort([strengths[:, down, across], strengths[:, across, down]], axis=0)
            # Finer frequencies are weaker, and would otherwise hardly count.
            keys.extend(math.sqrt(total) * (pair if down < across else pair[:1]))
    return np.stack(keys, axis=1)


def _distances(greys: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """From each pattern to each of its neighbours, in the orientation that fits best."""
    views = [np.rot90(side, turns, (1, 2)) for side in (greys, greys[:, ::-1]) for turns in range(4)]
    oriented = np.stack(views, axis=-1).reshape(len(greys), SIDE * SIDE, -1).astype(float)
    others = neighbours.reshape(len(greys), -1, SIDE * SIDE).astype(float)
    lengths = (others**2).sum(2) + (oriented[..., :1] ** 2).sum(1)
    return np.sqrt(np.maximum(lengths - 2 * (others @ oriented).max(2), 0))


def _before_gap(distances: np.ndarray) -> np.ndarray:
    """Which of each row's sorted neighbours lie before the last gap that is near enough for copies."""
    # Behind the last neighbour is a gap only if there are no more pictures.
    beyond = np.inf if distances.shape[1] <= MOST_NEIGHBOURS else 0
    following = np.pad(distances[:, 1:], ((0, 0), (0, 1)), constant_values=beyond)
    gaps = (distances <= COPY_DISTANCE) & (following >= GAP * distances)
    reach = np.where(gaps, distances, 0).max(1, keepdims=True)
    return distances <= np.maximum(reach, ROUNDING_DISTANCE)
