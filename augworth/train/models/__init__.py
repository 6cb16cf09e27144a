"""The model types. Each module here lists its own in `MODELS`."""

import functools
import importlib
import pkgutil
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from augworth.settings import choose
from augworth.train.model import Model


@functools.cache
def model_types() -> dict[str, type[Model]]:
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return {model.model_fields["type"].default: model for module in modules for model in module.MODELS}


def parse_model(settings: Any) -> Model:
    if isinstance(settings, Model):
        return settings
    if not isinstance(settings, dict) or not {"type", "path"} & settings.keys():
        raise ValueError(f"a model needs a `path`, or a `type`: {', '.join(sorted(model_types()))}.")
    return choose("model type", settings.get("type", "import"), model_types()).parse(settings)


AnyModel = Annotated[Model, BeforeValidator(parse_model), PlainSerializer(Model.spec)]
