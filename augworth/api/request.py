"""From the arguments of a Python call or of `augworth choose` to a config with one study."""

import itertools
import json
import os
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from augworth.api import defaults
from augworth.api.code.paths import SampleForm, written_ops
from augworth.api.data.files import from_files
from augworth.api.data.memory import from_memory
from augworth.api.keys import Keys
from augworth.api.models import named_model
from augworth.config.load import LOCAL, SECTION, load_config
from augworth.config.schema import Config, parse_dataset
from augworth.draw.ops import op_types
from augworth.errors import AugworthError
from augworth.prepare.dataset import DatasetInfo
from augworth.settings import as_list, unknown
from augworth.store.identity import slug
from augworth.text import counted


@dataclass(frozen=True)
class Request:
    """What a call asks for, as the sections of a config, but for the study's name."""

    sections: dict[str, Any]
    study: dict[str, Any]
    data_name: str
    opening: str
    """What it will train, with the defaults that were filled in."""
    taken: Container[str]
    """The names of the config's own studies."""

    def written(self, name: str) -> dict[str, Any]:
        return {"run": [name], **self.sections, "studies": {name: self.study}}

    def config(self, name: str) -> Config:
        return load_config(overrides=self.written(name), local=_project_config())


def request(
    data: Any, test: Any, groups: Any, model: Any, augmentations: Any, settings: Mapping[str, Any]
) -> Request:
    """`settings` holds any keys of a dataset, a model, a study or the config itself, and a `call`'s `input`."""
    base, settings = load_config(local=_project_config()), dict(settings)
    handed = settings.pop("input", None)
    keys = Keys.of(_plain(settings))
    results = _absolute(keys.general.get("results", base.results))
    model_name, model_entry = named_model(model, keys.model, base) if model is not None else ("", keys.model)
    regimen = defaults.regimen_of(model_entry)
    data_name, dataset, form = _dataset(
        data, test, groups, keys.dataset, regimen.side, base, results / "data"
    )
    stores, samples = _survey(dataset, results)
    if model is None:
        model_name, model_entry = named_model(defaults.model_name(stores[0]), keys.model, base)
    if handed:
        form = SampleForm(handed, SampleForm(handed).usual_axis)
    defined = _augmentations(augmentations, form, base.augmentations | dataset.get("augmentations", {}))
    if own := dataset.get("augmentations"):
        # A dataset's own would override the call's of the same name.
        dataset["augmentations"] = {name: ops for name, ops in own.items() if defined.get(name) is None}

    study = {"k": [], "augment_prob": 1.0} | keys.study
    train = study.get("train", {})
    if isinstance(train, Mapping):
        largest_k = max((k for k in as_list(study["k"]) if isinstance(k, int)), default=1)
        sized = {} if "epochs" in train else defaults.recipe(regimen, stores[0], samples, largest_k)
        study["train"] = ({} if "optimizer" in train else regimen.recipe) | sized | dict(train)
        # A model's own keys would override the study's.
        study["train"] |= model_entry.pop("train", {}) | dict(train)
    sections = keys.general | {"results": str(results)}
    for section, name, entry in (("datasets", data_name, dataset), ("models", model_name, model_entry)):
        known = getattr(base, section)
        if name not in known or entry != known[name].source.spec() or getattr(known[name], "train", None):
            name = free_name(name, known)
        sections[section], study[section] = {name: entry}, [name]
    sections["augmentations"] = {name: ops for name, ops in defined.items() if ops is not None}
    study["augmentations"] = list(defined)
    opening = _opening(stores, model_name, model_entry, study["train"])
    return Request(_plain(sections), study, data_name, opening, base.studies)


def free_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def _project_config() -> Path | None:
    """The working folder's config.yaml, unless it is another program's, as many are."""
    try:
        document = yaml.compose(LOCAL.read_bytes(), yaml.CSafeLoader)
    except FileNotFoundError:
        return None
    except yaml.YAMLError:
        return LOCAL if Path("Snakefile").exists() else None
    keys = {str(key.value) for key, _ in document.value} if isinstance(document, yaml.MappingNode) else {""}
    return LOCAL if SECTION in keys or keys <= Config.model_fields.keys() else None


def _dataset(
    data: Any, test: Any, groups: Any, keys: dict[str, Any], side: int, base: Config, store: Path
) -> tuple[str, dict[str, Any], SampleForm]:
    on_disk = isinstance(data, str | os.PathLike)
    if test is not None and isinstance(test, str | os.PathLike) != on_disk:
        raise AugworthError(
            "Give the data and the test set in the same way: both as paths, or both in memory."
        )
    if not on_disk:
        return "data", *from_memory(data, test, groups, keys, side, store)
    if groups is not None:
        raise AugworthError(
            "`groups` is for data in memory. For files, set `subfolders='group'`, or name a label list's column "
            "with `columns={'group': ...}`."
        )
    if data in base.datasets and test is None and not Path(data).exists():
        own = {name: [op.entry() for op in ops] for name, ops in base.datasets[data].augmentations.items()}
        entry = base.datasets[data].source.spec() | ({"augmentations": own} if own else {})
        return data, entry | keys, SampleForm()
    path = _absolute(data)
    entry = from_files(path, None if test is None else _absolute(test), keys, side, store)
    named_after = Path(entry["path"]) if "labels" in entry or path.parent == Path(entry["path"]) else path
    return slug(named_after.stem).replace("+", "_"), entry, SampleForm()


def _survey(entry: dict[str, Any], results: Path) -> tuple[list[DatasetInfo], int]:
    """The dataset's stores, and how many samples a run trains on."""
    try:
        source = parse_dataset({key: value for key, value in entry.items() if key != "augmentations"})
    except ValueError as error:
        raise AugworthError(f"A setting of the {entry['type']} data needs a fix: {error}") from None
    stores = source.describe(results / "cache")
    return stores, source.train_size or stores[0].sizes["train"]


def _augmentations(given: Any, form: SampleForm, known: Mapping[str, Any]) -> dict[str, Any]:
    """Each one's ops by its name; None for one that the config defines under that name."""
    if isinstance(given, Mapping):
        named = {str(name): ops for name, ops in given.items()}
    else:
        named = {}
        for ops in as_list(given or []):
            named[free_name(_name_of(ops), named)] = ops
    defined: dict[str, Any] = {}
    for name, ops in named.items():
        if name == "none" and ops in (None, "none", []):
            continue
        # The config knows a sweep by the longer names of its arms.
        if name == ops and (
            ops in known or (ops not in op_types() and any(k.startswith(ops) for k in known))
        ):
            defined[name] = None
        elif isinstance(ops, str) and ops in known:
            defined[name] = [op if isinstance(op, dict) else op.entry() for op in known[ops]]
        elif isinstance(ops, str) and ops not in op_types():
            raise AugworthError(
                f"`augmentations`: {unknown('augmentation or op', ops, [*known, *op_types()])}"
            )
        else:
            defined[name] = written_ops(as_list(ops), form)
    return defined


def _name_of(ops: Any) -> str:
    if isinstance(ops, list | tuple):
        return "+".join(map(_name_of, ops))
    if isinstance(ops, Mapping):
        return "+".join(map(str, ops))
    target = getattr(ops, "func", ops)
    return ops if isinstance(ops, str) else getattr(target, "__name__", type(target).__name__).strip("<>")


def _opening(stores: list[DatasetInfo], name: str, model: Mapping[str, Any], train: Any) -> str:
    data = stores[0]
    shape = "×".join(map(str, data.form.view[:2] if len(data.form.view) == 3 else data.form.view))
    samples = counted(
        sum(data.sizes.values()), {"points": "point", "series": "sample"}.get(data.form.kind, data.form.kind)
    )
    split = f"{len(stores)} folds" if len(stores) > 1 else f"{data.sizes['test']:,} of them held out"
    start = "pretrained" if model.get("pretrained") or model.get("weights") else "from scratch"
    recipe = (
        ", ".join(f"{key} {value}" for key, value in train.items()) if isinstance(train, Mapping) else train
    )
    return (
        f"Data: {samples} of {shape} in {data.classes:,} classes, {split}.\n"
        f"Model: {name}, {'frozen' if model.get('frozen') else start}; {recipe}."
    )


def _absolute(path: Any) -> Path:
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _plain(value: Any) -> Any:
    """With paths as text, and NumPy's numbers, tuples and ranges as YAML has them."""

    def convert(other: Any) -> Any:
        if isinstance(other, os.PathLike):
            return str(_absolute(other) if Path(other).exists() else other)
        if isinstance(other, np.generic | np.ndarray | range):
            return np.asarray(other).tolist()
        raise AugworthError(f"A setting holds a {type(other).__name__}. Give numbers, text, lists and dicts.")

    return json.loads(json.dumps(value, default=convert))
