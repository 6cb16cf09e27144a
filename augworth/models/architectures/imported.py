"""A model from timm, from torchvision or from the user's own code."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field, JsonValue, PositiveFloat, field_validator, model_validator

from augworth.errors import AugworthError
from augworth.models.model import Body, Model, area
from augworth.store import code
from augworth.store.base import SampleFormat

TIMM, TORCHVISION = "timm/", "torchvision.models."
_TWO_HEADED = ("distilled", "levit", "efficientformer", "swiftformer", "repvit", "crossvit")
# Guesses: the second is a ResNet-50's.
_MULTIPLY_ADDS_PER_POINT, _MULTIPLY_ADDS_PER_PIXEL = 1e6, 80e3


class Imported(Model):
    """A model that is named by its import path."""

    type: str = "import"
    path: str = Field(
        pattern=rf"^{TIMM}[\w.-]+$|{code.IMPORT_PATH}",
        description="`timm/<name>`, `torchvision.models.<name>`, or your own class or function. Yours is given "
        "`num_classes` and `in_channels` if it takes them.",
    )
    args: dict[str, JsonValue] = Field({}, description="Further arguments for it.")
    pretrained: bool = Field(
        False, description="Fine-tune timm's or torchvision's weights, with their normalisation."
    )
    weights: Path | None = Field(
        None, description="Or fine-tune from this state dict or checkpoint. Its head is left out."
    )
    mean: list[float] | None = Field(
        None, description="The normalisation that `weights` expect of images in 0 to 1."
    )
    std: list[PositiveFloat] | None = Field(
        None, description="With `mean`. Unset, both come from the training split."
    )
    frozen: bool | None = Field(
        None, description="Train only a new linear head. Each image goes through the rest of the model once."
    )

    @field_validator("frozen")
    @classmethod
    def _false_is_unset(cls, frozen: bool | None) -> bool | None:
        return frozen or None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pretrained and (self.weights or not self._from_library()):
            raise ValueError(
                "`pretrained` is for timm and torchvision, without `weights`. For your own, set `weights`."
            )
        if len(self.mean or ()) != len(self.std or ()):
            raise ValueError("give `mean` and `std` together, with one value per channel")
        if self.frozen and self._from_library() and not (self.pretrained or self.weights):
            raise ValueError("`frozen` would keep random weights. Add `pretrained: true`, or `weights`.")
        return self

    @property
    def is_frozen(self) -> bool:
        return bool(self.frozen)

    def code(self) -> dict[str, str]:
        marks = code.fingerprint(self._import_path()) | self._revision()
        if self.weights is None:
            return marks
        if not self.weights.is_file():
            raise AugworthError(f"There is no file {self.weights}. Correct the model's `weights`.")
        with self.weights.open("rb") as file:
            return marks | {"weights": hashlib.file_digest(file, "sha256").hexdigest()[:16]}

    def _revision(self) -> dict[str, str]:
        """Sets apart the runs of the few library models that an earlier release set up wrongly."""
        if self.pretrained and re.fullmatch(rf"{TORCHVISION}(googlenet|inception_v3)", self.path):
            return {} if self.args.get("transform_input") else {"input transform": "1"}
        if self.weights and re.match(rf"{TIMM}.*({'|'.join(_TWO_HEADED)})", self.path):
            return {"second head": "1"}
        return {}

    def _import_path(self) -> str:
        return "timm" if self.path.startswith(TIMM) else self.path

    def import_code(self) -> None:
        if not self._from_library():
            code.load(self.path)

    def _from_library(self) -> bool:
        return self.path.startswith((TIMM, TORCHVISION))

    def build(self, form: SampleFormat, classes: int) -> Body:
        from augworth.models import linear_probe, weights

        body = self._construct(form, classes)
        if self.weights:
            head = weights.head_names(body.module, self._construct(form, classes + 1).module)
            tensors = weights.read(self.weights)
            weights.load_all_but(head, body.module, tensors, str(self.weights))
            # A model of the user's own, or one with `args`, may have been cut short on purpose.
            if self._from_library() and not self.args:
                weights.check_no_deeper(body.module, tensors, str(self.weights))
        if self.frozen:
            with code.blaming(f"Cannot freeze {self.path}"):
                body = linear_probe.freeze(body, form, classes, from_timm=self.path.startswith(TIMM))
        if self.mean and self.std:
            return replace(body, normalisation=(tuple(self.mean), tuple(self.std)))
        return body

    def _construct(self, form: SampleFormat, classes: int) -> Body:
        from augworth.models import foreign

        with code.blaming(f"Cannot build {self.path}"):
            if self.path.startswith(TIMM):
                body = foreign.from_timm(
                    self.path.removeprefix(TIMM), self.args, self.pretrained, form, classes
                )
            elif self.path.startswith(TORCHVISION):
                name = self.path.rpartition(".")[2]
                body = foreign.from_torchvision(name, self.args, self.pretrained, form, classes)
            else:
                body = foreign.from_user(self.path, self.args, form, classes)
        foreign.keep_main_logits(body.module, classes)
        return body

    def multiply_adds(self, form: SampleFormat) -> float:
        return _MULTIPLY_ADDS_PER_POINT if form.kind == "points" else _MULTIPLY_ADDS_PER_PIXEL * area(form)

    def incompatibility(self, form: SampleFormat) -> str | None:
        return super().incompatibility(form) if self._from_library() else None


MODELS = [Imported]
