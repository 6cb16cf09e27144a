"""Pickling an object as it is in memory, with the user's own functions, classes and modules inside it."""

import functools
import io
import pkgutil
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from augworth.store.code import is_users_module

_CACHED_FUNCTION = type(functools.cache(len))
_MODULE_MACHINERY = ("__builtins__", "__cached__", "__doc__", "__loader__", "__spec__")


class Pickler(cloudpickle.Pickler):
    """cloudpickle's, for objects that must behave in a job as they would where they were made."""

    def reducer_override(self, value: Any) -> Any:
        # A copy of a global generator, as `from random import gauss` would make, could not be seeded.
        if path := _global_generators().get(id(value)):
            return pkgutil.resolve_name, (path,)
        if isinstance(value, ModuleType) and (value.__name__ == "__main__" or is_users_module(value)):
            state = {name: each for name, each in vars(value).items() if name not in _MODULE_MACHINERY}
            return ModuleType, (value.__name__,), state
        if type(value) is _CACHED_FUNCTION and is_own(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # By this id, loading it in the user's process would overwrite the methods of their own class.
            make, (*arguments, _tracking_id, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


def is_own(value: Any) -> bool:
    """Whether the function, the class or the object's class comes from the user's own code."""
    name = getattr(value, "__module__", None)
    return name == "__main__" or name not in sys.modules or is_users_module(sys.modules[name])


def pickled(value: Any) -> bytes:
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


@contextmanager
def own_modules_by_value() -> Iterator[None]:
    """Their files may have been edited since they were imported, and their variables set."""
    known = cloudpickle.list_registry_pickle_by_value()
    named = (
        module for name, module in sys.modules.copy().items() if getattr(module, "__name__", None) == name
    )
    modules = [module for module in named if module.__name__ not in known and is_users_module(module)]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _global_generators() -> dict[int, str]:
    paths = {
        id(vars(random)["_inst"]): "random:_inst",
        id(vars(np.random.mtrand)["_rand"]): "numpy.random.mtrand:_rand",
    }
    torch = sys.modules.get("torch")
    return paths | ({id(torch.default_generator): "torch:default_generator"} if torch else {})


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
