"""The model types. Each module here lists its own in `MODELS`."""

import functools
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from augworth.models.model import Model
from augworth.settings import choose, modules_in


@functools.cache
def model_types() -> dict[str, type[Model]]:
    """Every model's class, by its `type`."""
    models = (model for module in modules_in(__name__) for model in module.MODELS)
    return {model.model_fields["type"].default: model for model in models}


def parse_model(settings: Any) -> Model:
    if isinstance(settings, Model):
        return settings
    if not isinstance(settings, dict) or not {"type", "path"} & settings.keys():
        raise ValueError(f"a model needs a `path`, or a `type`: {', '.join(sorted(model_types()))}.")
    return choose("model type", settings.get("type", "import"), model_types()).parse(settings)


AnyModel = Annotated[Model, BeforeValidator(parse_model), PlainSerializer(Model.spec)]
