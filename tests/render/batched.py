"""A user's transforms that take batches, or that are awkward for a worker."""

import random

import numpy as np
import torch


def noisy(images, seeds):
    noise = [torch.rand(images.shape[1:], generator=torch.Generator().manual_seed(seed)) for seed in seeds]
    return 0.5 * images + 0.5 * torch.stack(noise).to(images.device)


def batch_length(images):
    return np.full_like(images, len(images))


def mirrored(images):
    return [image.transpose(0) for image in images]


def noisy_as_one(images):
    return 0.5 * images + 0.5 * torch.rand_like(images)


def first(images):
    return images[0]


def counted(image, log):
    with open(log, "a") as file:  # noqa: PTH123
        file.write(".")
    return image[::-1]


_buffer = np.empty((16, 20, 3), np.uint8)


def into_one_buffer(image):
    return np.subtract(255, image, out=_buffer)


def rarely_draws_in_python(image):
    return image + np.uint8(random.randrange(256)) if np.random.rand() < 0.1 else image  # noqa: NPY002


def draws_and_restores(image):
    state = random.getstate()
    variant = rarely_draws_in_python(image)
    random.setstate(state)
    return variant
