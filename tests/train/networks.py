"""Models as users might write them, for the training tests."""

import torch
from torch import distributed, nn


class FullOnSecondRank(nn.Linear):
    def __init__(self, num_classes):
        super().__init__(3, num_classes)

    def forward(self, x):
        if distributed.is_initialized() and distributed.get_rank() == 1:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return super().forward(x.mean((2, 3)))


class WithUnusedHead(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.auxiliary, self.head = nn.Linear(3, num_classes), nn.Linear(3, num_classes)

    def forward(self, x):
        return self.head(x.mean((2, 3)))
