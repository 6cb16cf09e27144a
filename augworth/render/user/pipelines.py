"""What a library's transform takes and gives, read from its steps.

Steps are known by their package and class name, so that no library is imported to ask.
"""

import inspect
import re
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import torch

from augworth.draw.ops.custom import InputForm

_CHAINS = {"Compose", "Sequential", "ImageSequential", "AugmentationSequential"}
_FROM_PILLOW = {"ToTensor", "PILToTensor"}


@dataclass(frozen=True)
class Pipeline:
    """A callable, with the steps that it is known to consist of."""

    target: Any

    def uses(self, package: str) -> bool:
        return any(package in _packages(step) for step in _parts(self.target))

    @property
    def takes_keywords(self) -> bool:
        """Whether it is called with `image=`."""
        return "albumentations" in _packages(self.target)

    def takes(self, name: str) -> bool:
        """Whether it has a parameter of this name."""
        if "audiomentations" in _packages(self.target):
            # Its `OneOf` and `SomeOf` pass on whatever they get.
            return name == "sample_rate"
        try:
            return name in inspect.signature(getattr(self.target, "forward", self.target)).parameters
        except ValueError:
            # Compiled functions may have no signature.
            return False

    @property
    def is_torchvision_v2(self) -> bool:
        """Whether it is made of those transforms alone, with no code of the user's."""
        names = [f"{type(step).__module__}.{type(step).__name__}" for step in _parts(self.target)]
        return all(name.startswith("torchvision.transforms.v2.") and "Lambda" not in name for name in names)

    @property
    def forms(self) -> tuple[str, ...]:
        """The ways in which it can be handed a sample."""
        return ("numpy", "float_numpy") if self.takes_keywords else get_args(InputForm)

    def handed(self, asked: str, image: bool) -> str:
        """The one of them that a `call`'s `input` comes to."""
        return asked if asked in self.forms else self._usual_form(image)

    def needs_rgb(self) -> bool:
        """Whether it normalises three channels. A script with such a pipeline opens its grey files as RGB."""
        return any(len(mean) == 3 for mean, _ in self.normalisations())

    def _usual_form(self, image: bool) -> InputForm:
        names = [_names(step) for step in self._steps()]
        every_name = set().union(*names)
        if self.takes_keywords:
            return "numpy"
        if self.uses("kornia"):
            return "float_batch"
        if names and "ToPILImage" in names[0]:
            return "tensor"
        if every_name & _FROM_PILLOW or self.uses("timm"):
            return "pil" if image else "numpy"
        if "Normalize" in every_name and self.white() is None:
            return "float_tensor"
        from_torch = isinstance(self.target, torch.nn.Module) or self.uses("torchvision")
        return "tensor" if from_torch else "numpy"

    def white(self) -> float | None:
        """What white is once a step has turned a uint8 image into floats, if one does."""
        for step in self._steps():
            names = _names(step)
            if names & {"ToTensor", "ConvertImageDtype"}:
                return 1
            if "ToDtype" in names and step.dtype != torch.uint8:
                return 1 if step.scale else 255
            if "ToFloat" in names:
                return 255 / (step.max_value or 255)
            if "albumentations" in _packages(step) and _normalisation(step):
                return 255
        return None

    def normalisations(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The mean and standard deviation of each `Normalize`, in the units of its input."""
        return [found for step in self._steps() if (found := _normalisation(step))]

    def batch_mixer(self) -> str | None:
        """The name of a step that mixes the samples of a batch. Given one sample, Kornia's do nothing."""
        for step in _parts(self.target):
            for kind in type(step).__mro__:
                if _mixes_batches(kind):
                    return kind.__name__
        return None

    def _steps(self) -> list[Any]:
        # A Normalize by itself is the transform, and not the end of one.
        return [] if "Normalize" in _names(self.target) else _chain(self.target)


def _mixes_batches(kind: type) -> bool:
    if kind.__module__.partition(".")[0] not in ("torchvision", "timm", "kornia"):
        return False
    return bool(re.search("mixup|cutmix|patchmix|mosaic|transplant", kind.__name__.lower()))


def _packages(step: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(step).__mro__}


def _names(step: Any) -> set[str]:
    """The names of its classes, but for the user's own, which may mean anything."""
    libraries = ("torch", "torchvision", "timm", "albumentations", "kornia")
    return {kind.__name__ for kind in type(step).__mro__ if kind.__module__.partition(".")[0] in libraries}


def _children(step: Any) -> list[Any]:
    listed = getattr(step, "transforms", None)
    if isinstance(listed, list | tuple):
        return list(listed)
    return list(step.children()) if isinstance(step, torch.nn.Module) else []


def _parts(step: Any) -> list[Any]:
    """The step and all within it, whether or not they apply to every sample."""
    return [step, *(part for child in _children(step) for part in _parts(child))]


def _chain(step: Any) -> list[Any]:
    """The steps that every sample takes, in order."""
    if getattr(step, "p", 1) != 1 and _names(step) & (_CHAINS | {"Normalize"}):
        return []
    if _names(step) & _CHAINS and not getattr(step, "random_apply", False):
        return [link for child in _children(step) for link in _chain(child)]
    return [step]


def _normalisation(step: Any) -> tuple[np.ndarray, np.ndarray] | None:
    if "Normalize" not in _names(step) or getattr(step, "normalization", "standard") != "standard":
        return None
    # Kornia's augmentation keeps its settings in `flags`.
    settings = getattr(step, "flags", None) or {"mean": step.mean, "std": step.std}
    unit = getattr(step, "max_pixel_value", 1)
    mean, std = (unit * np.asarray(settings[name], np.float32).ravel() for name in ("mean", "std"))
    return mean, std
