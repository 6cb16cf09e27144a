"""Small models to freeze, as people write them."""

import torch
from torch import nn


def small(num_classes, in_channels):
    """With its own fixed weights, as a function that loads a checkpoint has."""
    torch.manual_seed(7)
    model = nn.Sequential(
        nn.Conv2d(in_channels, 7, 3),
        nn.BatchNorm2d(7),
        nn.GELU(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(28, num_classes),
    )
    model[1].running_mean.normal_(0, 0.3)
    model[1].running_var.uniform_(0.5, 2)
    return model


class Reusing(nn.Module):
    """Its convolution's output also goes past the batch norm, so the two cannot be merged."""

    def __init__(self, num_classes):
        super().__init__()
        self.convolution, self.norm, *_, self.head = small(num_classes, 3)

    def forward(self, x):
        x = self.convolution(x)
        return self.head(nn.functional.adaptive_avg_pool2d(x + self.norm(x).relu(), 2).flatten(1))


class RoundsTheLastDifferently(nn.Module):
    def forward(self, x):
        return torch.cat([x[:-1], x[-1:] * (1 + 1e-6)])


def uneven(num_classes):
    model = small(num_classes, 3)
    model[5] = RoundsTheLastDifferently()
    return model


def batch_statistics(num_classes):
    model = small(num_classes, 3)
    model[1] = nn.BatchNorm2d(7, track_running_stats=False)
    return model


def headless(num_classes):
    return nn.Sequential(nn.Conv2d(3, num_classes, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
