"""A user's own augmentations and model, as the tests name them by import path."""

import numpy as np
import torch
from torch import nn


def speckle(image, amount=40):
    return np.clip(image + np.random.randint(-amount, amount, image.shape), 0, 255).astype(np.uint8)  # noqa: NPY002


def thread_count(image):
    return np.full_like(image, torch.get_num_threads())


def unseeded(image):
    return np.random.default_rng().permutation(image)


def to_float(image):
    return image / 255


def halve(image):
    return image[::2]


def mirror_pil(image):
    return image.transpose(0)


class Viewing(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.features, self.head = nn.Conv2d(3, 2, 3), nn.Linear(2 * 14 * 18, num_classes)

    def forward(self, x):
        return self.head(self.features(x).view(len(x), -1))


def dropout_net(num_classes, in_channels):
    layers = [nn.Conv2d(in_channels, 4, 3), nn.ReLU(), nn.Dropout(0.3), nn.AdaptiveAvgPool2d(2), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(16, num_classes))
