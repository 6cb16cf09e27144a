"""The dataset types. To add one, put a `Dataset` subclass with a default `type` in a file here."""

import functools
import importlib
import pkgutil

from augworth.prepare.dataset import Dataset


@functools.cache
def dataset_types() -> dict[str, type[Dataset]]:
    types = {}
    for found in pkgutil.iter_modules(__path__):
        for value in vars(importlib.import_module(f"{__name__}.{found.name}")).values():
            if isinstance(value, type) and issubclass(value, Dataset):
                key = value.model_fields["type"]
                if not key.is_required():
                    types[key.default] = value
    return dict(sorted(types.items()))
