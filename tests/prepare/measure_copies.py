"""The figures on copies in docs/splits.md: `python -m tests.prepare.measure_copies [FOLDER]`.

FOLDER holds images in class folders. Without it, scikit-learn's digits are used.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from augworth.prepare.listing.folders import walk
from augworth.prepare.splits.copies import find_copies, signature_of
from tests.prepare.test_copies import recompressed

PLANTED = 100
SUBSET, SUBSETS = 100, 60
CHANGES = {
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "doubled": lambda image: image.resize((2 * image.width, 2 * image.height)),
    "shrunk to 3/4": lambda image: image.resize((3 * image.width // 4, 3 * image.height // 4)),
    "JPEG 75": lambda image: recompressed(image, 75),
    "JPEG 30": lambda image: recompressed(image, 30),
    "turned, stretched, JPEG 75": lambda image: recompressed(
        image.transpose(Image.Transpose.TRANSVERSE).resize((2 * image.width, 3 * image.height // 2)), 75
    ),
    "rotated by 10°": lambda image: image.rotate(10, Image.Resampling.BILINEAR),
}


def load(folder):
    if folder is None:
        digits = load_digits()
        images = [Image.fromarray((15 * x).astype(np.uint8)).convert("RGB") for x in digits.images]
        return images, list(map(str, digits.target))
    files = [Path(path) for _, path in walk(folder)]
    return [Image.open(file).convert("RGB") for file in files], [file.parent.name for file in files]


def sign(images):
    return [signature_of(np.asarray(image), image=True) for image in images]


def search(signatures, labels):
    found = find_copies([str(row) for row in range(len(labels))], labels, signatures)
    return {int(row): first for row, first in found.items()}


def main(folder=None):
    images, labels = load(folder)
    count, rng, signatures = len(images), np.random.default_rng(0), sign(images)
    for part in (count // 4, count):
        search(signatures[:2], labels[:2])
        start = time.process_time()
        sizes = Counter(search(signatures[:part], labels[:part]).values()).values()
        seconds = time.process_time() - start
        print(
            f"{part} images, {seconds:.1f} s: {sum(sizes)} in {len(sizes)} families of up to {max(sizes, default=0)}"
        )
    subsets = [rng.choice(count, SUBSET, replace=False) for _ in range(SUBSETS)]
    joined = sum(len(search([signatures[n] for n in rows], [labels[n] for n in rows])) for rows in subsets)
    print(f"in random subsets of {SUBSET}: {joined} of {SUBSET * SUBSETS} joined")
    originals = rng.choice(count, (len(CHANGES), PLANTED), replace=False)
    copies = [
        change(images[row]) for change, rows in zip(CHANGES.values(), originals, strict=True) for row in rows
    ]
    found = search(signatures + sign(copies), labels + [labels[row] for row in originals.flat])
    missed = [found.get(count + n, "alone") != found.get(row) for n, row in enumerate(originals.flat)]
    for name, misses in zip(CHANGES, np.reshape(missed, originals.shape).sum(1), strict=True):
        print(f"{name}: {misses} of {PLANTED} missed")


if __name__ == "__main__":
    main(*sys.argv[1:])
