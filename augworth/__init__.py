"""What is a data augmentation worth?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augworth.analyse.worth import worth
    from augworth.api.pool import open_pool
    from augworth.errors import AugworthError
    from augworth.evaluate.invariance import air

__all__ = ["AugworthError", "air", "open_pool", "worth"]

_HOMES = {
    "AugworthError": "errors",
    "air": "evaluate.invariance",
    "open_pool": "api.pool",
    "worth": "analyse.worth",
}


def __getattr__(name: str) -> Any:
    # On first use, because every job and every parse of the workflow imports this package.
    if name not in _HOMES:
        raise AttributeError(f"module 'augworth' has no attribute '{name}'")
    return getattr(importlib.import_module(f"augworth.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
