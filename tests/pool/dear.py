"""Transforms for the tests of ready-made and dear variants."""

import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps


def solarised(image):
    return np.asarray(ImageOps.solarize(ImageOps.mirror(Image.fromarray(image)), 160))


def shifted(image):
    return np.roll(image, np.random.randint(1, len(image), 2), (0, 1))  # noqa: NPY002


def sleepy(image):
    """Notes each call with its random draw, and sleeps for long while there is a file `slow`."""
    with Path("calls.txt").open("a") as calls:
        print(np.random.randint(2**62), file=calls)  # noqa: NPY002
    time.sleep(0.6 if Path("slow").exists() else 0.001)
    return shifted(image)
