"""Whatever a call is given as its model becomes a model of the config."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

from augworth.api.code.paths import import_path
from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.models.architectures.imported import TIMM, TORCHVISION
from augworth.settings import unknown
from augworth.store.identity import slug


def named_model(model: Any, keys: dict[str, Any], base: Config) -> tuple[str, dict[str, Any]]:
    """Its name, and its entry with these `keys`."""
    if isinstance(model, Mapping):
        entry = dict(model) | keys
        if callable(entry.get("path")):
            entry["path"] = _factory(entry["path"])
        return slug(str(entry.get("path", entry.get("type"))).rpartition("/")[2]), entry
    model = _torchvision_path(model) or model
    if not isinstance(model, str):
        return slug(getattr(model, "__name__", "model").strip("<>")), {"path": _factory(model)} | keys
    if (known := base.models.get(model)) and (known.source.type == "import" or not any(keys.values())):
        own = {"train": known.train} if known.train else {}
        return model, known.source.spec() | own | (keys if known.source.type == "import" else {})
    path = _library_path(model, base)
    # What follows the dot in one of timm's names is a set of weights.
    names_weights = path.startswith(TIMM) and "." in path
    from_library = path.startswith((TIMM, TORCHVISION))
    pretrained = from_library and (names_weights or keys.get("frozen")) and "weights" not in keys
    name = path.removeprefix(TIMM).removeprefix(TORCHVISION)
    return slug(name), {"path": path} | ({"pretrained": True} if pretrained else {}) | keys


def _torchvision_path(model: Any) -> str | None:
    """Its builders take `num_classes` without naming it, and get three channels and weights by their path."""
    name, models = getattr(model, "__name__", None), sys.modules.get("torchvision.models")
    is_builder = inspect.isfunction(model) and getattr(models, str(name), None) is model
    return f"{TORCHVISION}{name}" if is_builder else None


def _factory(model: Any) -> str:
    if not callable(model) or ("torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)):
        raise AugworthError(
            f"`model` is a {type(model).__name__}. Give a name, or a class or function that builds a new model "
            "for each run; it is passed `num_classes` and `in_channels` if it takes them."
        )
    return _torchvision_path(model) or import_path(model)


def _library_path(name: str, base: Config) -> str:
    if name.startswith((TIMM, TORCHVISION)):
        return name
    import timm
    from torchvision import models

    if name in models.list_models(models):
        return TORCHVISION + name
    if timm.is_model(name):
        return TIMM + name
    if "." in name or ":" in name:
        return name
    if name in base.models:
        raise AugworthError(
            f"{name} is built in, and trains from scratch. Keys such as `pretrained` and `frozen` need a `model` "
            "of timm's, of torchvision's or of your own, such as timm/resnet18.a1_in1k."
        )
    known = [*base.models, *models.list_models(models)]
    raise AugworthError(f"`model`: {unknown('model', name, known)} timm's names work too.")
