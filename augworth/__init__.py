"""What is a data augmentation worth?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from augworth.analyse.answers.own_scores import verdicts
    from augworth.analyse.worth import worth
    from augworth.api.calls import choose, compare
    from augworth.api.pool import open_pool
    from augworth.api.result import Result, load
    from augworth.errors import AugworthError
    from augworth.evaluate.invariance import air

__all__ = ["AugworthError", "Result", "air", "choose", "compare", "load", "open_pool", "verdicts", "worth"]

_HOMES = {
    "AugworthError": "errors",
    "Result": "api.result",
    "air": "evaluate.invariance",
    "choose": "api.calls",
    "compare": "api.calls",
    "load": "api.result",
    "open_pool": "api.pool",
    "verdicts": "analyse.answers.own_scores",
    "worth": "analyse.worth",
}


def __getattr__(name: str) -> Any:
    # On first use, because every job and every parse of the workflow imports this package.
    if name not in _HOMES:
        raise AttributeError(f"module 'augworth' has no attribute '{name}'")
    return getattr(importlib.import_module(f"augworth.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
