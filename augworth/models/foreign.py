"""Building a model of timm's, of torchvision's or of the user's own for a dataset's size and classes."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from augworth.errors import AugworthError
from augworth.models import weights
from augworth.models.model import Body
from augworth.store import code
from augworth.store.base import SampleFormat

_RGB = 3


def from_timm(name: str, args: dict[str, Any], pretrained: bool, form: SampleFormat, classes: int) -> Body:
    import timm

    def create(**sized: Any) -> Any:
        options: dict[str, Any] = sized | {"pretrained": pretrained, "num_classes": classes} | args
        return timm.create_model(name, **options)

    module = create()
    size = form.view[:2]
    if module.pretrained_cfg.get("fixed_input_size") and not _runs(module, _blank(form, _RGB)):
        # timm resamples the pretrained position embeddings to fit.
        module = create(img_size=size[0] if size[0] == size[1] else size)
        _check_patches(name, module, size)
    expects = (module.pretrained_cfg["mean"], module.pretrained_cfg["std"]) if pretrained else None
    return Body(module, args.get("in_chans", _RGB), expects)


def _check_patches(name: str, module: nn.Module, size: tuple[int, ...]) -> None:
    """timm would drop the pixels beyond the last whole patch."""
    embedding = getattr(module, "patch_embed", None)
    patch = getattr(embedding, "patch_size", None)
    if not isinstance(patch, tuple) or getattr(embedding, "dynamic_img_pad", False):
        return
    if size[0] % patch[0] or size[1] % patch[1]:
        raise AugworthError(
            f"timm/{name} needs sides that are multiples of its patch, {patch[0]}, not {size[0]}×{size[1]}."
        )


def from_torchvision(
    name: str, args: dict[str, Any], pretrained: bool, form: SampleFormat, classes: int
) -> Body:
    from torchvision import models
    from torchvision.models.vision_transformer import interpolate_embeddings

    fitted: dict[str, Any] = {"num_classes": classes}
    if name in ("googlenet", "inception_v3"):
        # Their published weights expect the input transform. The auxiliary heads would never be trained.
        fitted |= {"aux_logits": False, "transform_input": pretrained, "init_weights": True}
    if name.startswith("vit_"):
        fitted["image_size"] = form.view[0]
    module = models.get_model(name, **fitted | args)
    if not pretrained:
        return Body(module, _RGB)
    published = models.get_model_weights(name).DEFAULT
    state = models.get_model(name, weights=published).state_dict()
    if name.startswith("vit_"):
        state = interpolate_embeddings(module.image_size, module.patch_size, state)
    weights.load_all_but(weights.last_layer(module), module, state, f"torchvision's {name}")
    return Body(module, _RGB, (tuple(published.transforms().mean), tuple(published.transforms().std)))


def from_user(path: str, args: dict[str, Any], form: SampleFormat, classes: int) -> Body:
    make = code.load(path)
    if isinstance(make, nn.Module) or not callable(make):
        raise AugworthError(
            f"{path} is a {type(make).__name__}. Name a class or a function, so that each run builds a new model."
        )
    offered = {"num_classes": classes, "in_channels": form.view[-1]}
    taken = {name: value for name, value in offered.items() if name in inspect.signature(make).parameters}
    module = make(**(taken | args))
    if not isinstance(module, nn.Module):
        raise AugworthError(
            f"{path} returned a {type(module).__name__}. It must return the torch module alone."
        )
    if any(map(nn.parameter.is_lazy, module.state_dict().values())):
        # Lazy layers get their shapes, and their initial weights, from a first batch.
        _predict(module, _blank(form, form.view[-1]))
    return Body(module, channels_last=False)


def keep_main_logits(module: nn.Module, classes: int) -> None:
    """Of several outputs, makes the module return its `logits`, or else the first that has their shape.

    It is a hook, as a wrapper would rename the tensors in checkpoints.
    """

    def main_logits(module: nn.Module, inputs: Any, output: Any) -> Any:
        if isinstance(output, torch.Tensor):
            return output
        outputs = [getattr(output, "logits", None)]
        if isinstance(output, Mapping):
            outputs += [output.get("logits"), *output.values()]
        elif isinstance(output, list | tuple):
            outputs += output
        fitting = (
            each for each in outputs if isinstance(each, torch.Tensor) and each.shape[1:] == (classes,)
        )
        return next(fitting, output)

    module.register_forward_hook(main_logits)


def _blank(form: SampleFormat, channels: int) -> torch.Tensor:
    return torch.zeros(2, channels, *form.view[:-1])


@torch.no_grad()
def _predict(module: nn.Module, x: torch.Tensor) -> None:
    """In eval mode, which moves no statistics and draws no dropout."""
    module.eval()
    try:
        module(x)
    finally:
        module.train()


def _runs(module: nn.Module, x: torch.Tensor) -> bool:
    try:
        _predict(module, x)
    except (AssertionError, RuntimeError, ValueError):
        return False
    return True
