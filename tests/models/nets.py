"""Models as people write them in their own scripts, sound ones and mistaken ones."""

import sys

from torch import nn


def lazy(num_classes):
    return nn.Sequential(nn.LazyConv2d(4, 3), nn.LazyBatchNorm2d(), nn.Flatten(), nn.LazyLinear(num_classes))


class HeadFirst(nn.Module):
    """Its head is not its last layer, and it has an auxiliary one."""

    def __init__(self, num_classes, returns="logits"):
        super().__init__()
        self.head, self.auxiliary = nn.Linear(8, num_classes), nn.Linear(8, num_classes)
        self.body = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        )
        self.returns = returns

    def forward(self, x):
        features = self.body(x)
        logits, auxiliary = self.head(features), self.auxiliary(features)
        return {
            "logits": logits,
            "auxiliary": (logits, auxiliary) if self.training else logits,
            "features": (features, logits),
            "dict": {"auxiliary": auxiliary, "logits": logits},
        }[self.returns]


def for_32_pixels(num_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, num_classes))


class Buggy(HeadFirst):
    def forward(self, x):
        return self.missing(x)  # the bug


class Exits(HeadFirst):
    def forward(self, x):
        sys.exit(0)


def frozen(num_classes):
    return HeadFirst(num_classes).requires_grad_(False)


def with_optimizer(num_classes):
    return HeadFirst(num_classes), None


instance = HeadFirst(3)
