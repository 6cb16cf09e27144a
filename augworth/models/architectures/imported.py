"""A model from timm, from torchvision or from the user's own code."""

import hashlib
import inspect
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, JsonValue, PositiveFloat, model_validator

from augworth.errors import AugworthError
from augworth.models.model import Body, Model, area
from augworth.store import code
from augworth.store.base import SampleFormat

if TYPE_CHECKING:
    from torch import nn

_TIMM, _TORCHVISION = "timm/", "torchvision.models."


class Imported(Model):
    """A model that is named by its import path."""

    type: str = "import"
    path: str = Field(
        pattern=rf"^{_TIMM}[\w.-]+$|{code.IMPORT_PATH}",
        description="`timm/<name>`, `torchvision.models.<name>`, or your own class or function. Yours is given "
        "`num_classes` and `in_channels` if it takes them.",
    )
    args: dict[str, JsonValue] = Field({}, description="Further arguments for it.")
    pretrained: bool = Field(
        False, description="Fine-tune timm's or torchvision's weights, with their normalisation."
    )
    weights: Path | None = Field(None, description="Or fine-tune from this state dict. Its head is left out.")
    mean: list[float] | None = Field(
        None, description="The normalisation that `weights` expect of images in 0 to 1."
    )
    std: list[PositiveFloat] | None = Field(
        None, description="With `mean`. Unset, both come from the training split."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pretrained and (self.weights or not self.path.startswith((_TIMM, _TORCHVISION))):
            raise ValueError(
                "`pretrained` is for timm and torchvision, without `weights`. For your own, set `weights`."
            )
        if len(self.mean or ()) != len(self.std or ()):
            raise ValueError("give `mean` and `std` together, with one value per channel")
        return self

    def code(self) -> dict[str, str]:
        marks = code.fingerprint("timm" if self.path.startswith(_TIMM) else self.path)
        if self.weights is None:
            return marks
        if not self.weights.is_file():
            raise AugworthError(f"There is no file {self.weights}. Correct the model's `weights`.")
        with self.weights.open("rb") as file:
            return marks | {"weights": hashlib.file_digest(file, "sha256").hexdigest()[:16]}

    def build(self, form: SampleFormat, classes: int) -> Body:
        library = self._timm if self.path.startswith(_TIMM) else self._torchvision
        try:
            body = (
                library(classes) if self.path.startswith((_TIMM, _TORCHVISION)) else self._own(form, classes)
            )
        except (TypeError, ValueError, RuntimeError, OSError) as error:
            raise AugworthError(f"Cannot build {self.path}: {error}") from error
        if self.weights:
            _load_all_but_head(body.module, self.weights)
        if self.mean and self.std:
            return replace(body, normalisation=(tuple(self.mean), tuple(self.std)))
        return body

    def _timm(self, classes: int) -> Body:
        create = code.load("timm.create_model")
        module = create(
            self.path.removeprefix(_TIMM), pretrained=self.pretrained, num_classes=classes, **self.args
        )
        expects = (module.pretrained_cfg["mean"], module.pretrained_cfg["std"]) if self.pretrained else None
        return Body(module, 3, expects)

    def _torchvision(self, classes: int) -> Body:
        from torchvision import models

        name = self.path.removeprefix(_TORCHVISION)
        module = models.get_model(name, num_classes=classes, **self.args)
        if not self.pretrained:
            return Body(module, 3)
        weights = models.get_model_weights(name).DEFAULT
        _load_all_but_head(module, models.get_model(name, weights=weights).state_dict())
        return Body(module, 3, (tuple(weights.transforms().mean), tuple(weights.transforms().std)))

    def _own(self, form: SampleFormat, classes: int) -> Body:
        make = code.load(self.path)
        offered = {"num_classes": classes, "in_channels": form.view[-1]}
        taken = {name: value for name, value in offered.items() if name in inspect.signature(make).parameters}
        return Body(make(**(taken | self.args)), channels_last=False)

    def multiply_adds(self, form: SampleFormat) -> float:
        return 1e6 if form.kind == "points" else 80e3 * area(form)

    def incompatibility(self, form: SampleFormat) -> str | None:
        return super().incompatibility(form) if self.path.startswith((_TIMM, _TORCHVISION)) else None


def _load_all_but_head(module: "nn.Module", source: Path | dict) -> None:
    """The head is the last layer with parameters. It stays new even where its shape happens to fit."""
    import torch

    state = torch.load(source, "cpu", weights_only=True) if isinstance(source, Path) else source
    head = [name for name, _ in module.named_parameters()][-1].rpartition(".")[0]
    # Removed in place, as some models read the version that a state dict carries as an attribute.
    for name in [name for name in state if name.rpartition(".")[0] == head]:
        del state[name]
    try:
        absent = module.load_state_dict(state, strict=False).missing_keys
    except RuntimeError as error:
        raise AugworthError(f"The weights do not fit the model: {error}") from error
    if lacking := [name for name in absent if name.rpartition(".")[0] != head]:
        raise AugworthError(f"The weights lack {len(lacking)} of the model's tensors, such as {lacking[0]}.")


MODELS = [Imported]
