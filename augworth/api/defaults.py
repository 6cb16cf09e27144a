"""What a call uses where it is not told: sized so that a run on a few hundred samples takes seconds on a core.

None of it follows the machine or the budget, so a longer call reuses a shorter one's runs.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from augworth.prepare.dataset import DatasetInfo

MINUTES = 10.0
LARGEST_KEPT_SIDE = 256
"""Images in memory that all have one size keep it up to this."""
_SMALL_SIDE, _LEAST_SIDE = 64, 8


class Regimen(NamedTuple):
    """The defaults for one way of training."""

    side: int
    """What larger images are resized to."""
    visits: int
    """The samples that a run trains on, over all its epochs. Larger samples get fewer."""
    epochs: tuple[int, int]
    """The fewest and the most."""
    recipe: dict[str, Any]


_FROM_SCRATCH = Regimen(48, 20_000, (10, 200), {})
_FINE_TUNING = Regimen(96, 3_000, (3, 20), {"lr": 0.0005, "warmup": 0.1})
_FROZEN = Regimen(128, 2_400, (3, 20), {"lr": 0.01})
_BATCH_SIZE = 32


def regimen_of(model: Mapping[str, Any]) -> Regimen:
    if model.get("frozen"):
        return _FROZEN
    return _FINE_TUNING if model.get("pretrained") or model.get("weights") else _FROM_SCRATCH


def image_size(shortest_side: int, side: int) -> int:
    """Small images keep their size."""
    return max(shortest_side, _LEAST_SIDE) if shortest_side <= max(side, _SMALL_SIDE) else side


def model_name(data: DatasetInfo) -> str:
    return "mlp" if data.form.kind == "points" else "small_cnn"


def recipe(regimen: Regimen, data: DatasetInfo, samples: int, least_epochs: int) -> dict[str, Any]:
    """The epochs and the batch size for so many training samples."""
    positions = math.prod(data.form.view[:-1])
    visits = regimen.visits * min(regimen.side**2 / positions, 1)
    fewest, most = regimen.epochs
    return {
        "epochs": max(min(round(visits / samples), most), fewest, least_epochs),
        "batch_size": _BATCH_SIZE,
    }
