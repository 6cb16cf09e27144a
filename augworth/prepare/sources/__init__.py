"""The dataset types. To add one, put a `Dataset` subclass with a default `type` in a file here."""

import functools

from augworth.prepare.dataset import Dataset
from augworth.settings import modules_in


@functools.cache
def dataset_types() -> dict[str, type[Dataset]]:
    types = {}
    for module in modules_in(__name__):
        for value in vars(module).values():
            if isinstance(value, type) and issubclass(value, Dataset):
                key = value.model_fields["type"]
                if not key.is_required():
                    types[key.default] = value
    return dict(sorted(types.items()))
