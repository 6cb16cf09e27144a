"""Fine-tuning from a checkpoint as training scripts save them, without running any code that is in it."""

import pickle
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from augworth.errors import AugworthError
from augworth.text import listed

Tensors = Mapping[str, torch.Tensor]

# What scripts, Lightning, DataParallel and torch.compile wrap the trained model in, as against a copy of it.
_USUAL_WRAPPERS = {"state_dict", "model_state_dict", "model", "net", "network", "module", "_orig_mod"}
_SAVE_ADVICE = "Save its state dict instead: torch.save(model.state_dict(), path)."


class _Ignored:
    """Stands in for each object of a checkpoint that is not plain data, such as a script's options."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def read(file: Path) -> Tensors:
    """All tensors in the file. The keys of nested dicts are joined with dots."""
    try:
        content = _load(file)
    except pickle.UnpicklingError as error:
        raise AugworthError(
            f"{file} is no state dict, or holds objects that only running code could load. {_SAVE_ADVICE}"
        ) from error
    except Exception as error:
        # Torch and safetensors raise a dozen types for a file that is cut short, or in another format.
        raise AugworthError(
            f"{file} is damaged, or is not a checkpoint of weights. {_SAVE_ADVICE}"
        ) from error
    tensors = dict(_flatten(content))
    if not tensors:
        raise AugworthError(f"{file} holds a whole pickled model, or no weights at all. {_SAVE_ADVICE}")
    return tensors


def _load(file: Path) -> Any:
    if file.suffix == ".safetensors":
        from safetensors.torch import load_file

        return load_file(file)
    try:
        return torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        if not zipfile.is_zipfile(file):
            raise
    unknown = torch.serialization.get_unsafe_globals_in_checkpoint(file)
    with torch.serialization.safe_globals([(_Ignored, name) for name in unknown]):
        return torch.load(file, "cpu", weights_only=True)


def _flatten(content: Any, prefix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    for key, value in content.items() if isinstance(content, Mapping) else ():
        if isinstance(value, torch.Tensor):
            yield f"{prefix}{key}", value
        else:
            yield from _flatten(value, f"{prefix}{key}.")


def head_names(module: nn.Module, with_more_classes: nn.Module) -> set[str]:
    """The tensors whose shapes follow the number of classes; if there are none, those of the last layer."""
    shapes = {name: tensor.shape for name, tensor in _flatten(with_more_classes.state_dict())}
    resized = {name for name, tensor in _flatten(module.state_dict()) if shapes.get(name) != tensor.shape}
    return resized or last_layer(module)


def last_layer(module: nn.Module) -> set[str]:
    """The names of the tensors of the last layer that has parameters."""
    layers = [name.rpartition(".")[0] for name, _ in module.named_parameters()]
    return {name for name in module.state_dict() if name.rpartition(".")[0] in layers[-1:]}


def load_all_but(head: set[str], module: nn.Module, tensors: Tensors, source: str) -> None:
    """The head stays new, even where its shape happens to fit."""
    state = module.state_dict()
    wanted = [name for name in state if name not in head and isinstance(state[name], torch.Tensor)]
    if not wanted:
        raise AugworthError(f"The model is all head, which stays new, so nothing of {source} would be used.")
    prefix = _wrapping(wanted, tensors, source)
    found = {name: tensors[prefix + name] for name in wanted if prefix + name in tensors}
    # Old checkpoints lack batch norm's counter.
    lacking = [name for name in wanted if name not in found and not name.endswith("num_batches_tracked")]
    if lacking:
        raise AugworthError(
            f"The weights lack {len(lacking)} of the model's tensors, such as {lacking[0]}. {source} has "
            f"{listed(tensors, 4)}. Name the model that it was saved from."
        )
    for name, tensor in found.items():
        if tensor.shape != state[name].shape:
            raise AugworthError(
                f"The weights do not fit the model: {name} is {tuple(tensor.shape)} in {source}, and "
                f"{tuple(state[name].shape)} in the model. Give it the `args` and size that it was saved with."
            )
    # Updated in place, as some models read the version that a state dict carries as an attribute.
    state.update(found)
    module.load_state_dict(state)


def check_no_deeper(module: nn.Module, tensors: Tensors, source: str) -> None:
    """Raises if there are weights for more blocks than the model has: a ResNet-34's hold all of a ResNet-18's."""

    def unnumbered(name: str) -> str:
        return re.sub(r"\.\d+\.", ".", name)

    names = list(module.state_dict())
    prefix = _wrapping(names, tensors, source)
    spare = {key.removeprefix(prefix) for key in tensors if key.startswith(prefix)} - set(names)
    kinds = set(map(unnumbered, set(names) - last_layer(module)))
    if deeper := sorted(name for name in spare if unnumbered(name) in kinds):
        raise AugworthError(
            f"{source} is from a deeper model, as it has {deeper[0]}. Name the model that it was saved from."
        )


def _wrapping(wanted: list[str], tensors: Tensors, source: str) -> str:
    """The prefix, such as `state_dict.module.`, under which most of the wanted names are found."""
    names = set(wanted)
    found: Counter[str] = Counter()
    for key in tensors:
        starts = [0, *(at + 1 for at, letter in enumerate(key) if letter == ".")]
        found.update(key[:start] for start in starts if key[start:] in names)
    most = max(found.values(), default=0)
    best = [prefix for prefix, count in found.items() if count == most] or [""]
    usual = [prefix for prefix in best if set(prefix.split(".")[:-1]) <= _USUAL_WRAPPERS]
    if len(usual or best) > 1:
        copies = listed(f"`{prefix.rstrip('.')}`" for prefix in usual or best)
        raise AugworthError(
            f"{source} holds the model more than once, as {copies}. Save the one to start from."
        )
    return (usual or best)[0]
