"""`{sweep: [...]}` in an op's parameter, written out as an augmentation for each value."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from augworth.analyse.study import Sweep
from augworth.draw.ops import parse_op
from augworth.settings import as_list

MOST_COMBINATIONS = 64
# No op nests its settings this deep, but a YAML alias can hold itself.
DEEPEST = 12
EXAMPLE = "`rotate: {degrees: {sweep: [5, 15, 30]}}`"

Keys = tuple[Any, ...]
"""The way into nested lists and maps."""


class _Swept(NamedTuple):
    """One `sweep` in an augmentation."""

    keys: Keys
    op: str
    parameter: str
    values: list[Any]


def expand_sweeps(config: Any) -> tuple[Any, dict[str, list[Sweep]]]:
    """The unchecked config with its sweeps written out, and each study's sweeps.

    What has the wrong shape is passed on as it is, for the schema to name.
    """
    if not isinstance(config, dict):
        return config, {}
    config, shared = _expanded(config, "")
    by_dataset: dict[Any, dict[str, Sweep | None]] = {}
    for name, dataset in _entries(config, "datasets"):
        dataset, own = _expanded(dataset, f"datasets.{name}.")
        config, by_dataset[str(name)] = _replaced(config, ("datasets", name), dataset), shared | own
    by_study: dict[str, list[Sweep]] = {}
    for name, study in _entries(config, "studies"):
        defined = [by_dataset.get(str(each), shared) for each in as_list(study.get("datasets"))]
        if any(each.get(str(study.get("base_augmentation"))) for each in defined):
            raise ValueError(
                f"studies.{name}.base_augmentation: it cannot hold a sweep, as all arms share it. Give it one value."
            )
        names: list[Any] = []
        sweeps: dict[str, Sweep] = {}
        for used in as_list(study.get("augmentations")):
            sweep, *others = [each.get(str(used)) for each in defined] or [None]
            if any(other != sweep for other in others):
                raise ValueError(
                    f"studies.{name}.augmentations: the datasets do not sweep `{used}` alike. "
                    "Give it the same values on each, or give each dataset a study."
                )
            names += list(sweep.values) if sweep else [used]
            sweeps |= {sweep.name: sweep} if sweep else {}
        if sweeps:
            config = _replaced(config, ("studies", name, "augmentations"), names)
            by_study[str(name)] = list(sweeps.values())
    return config, by_study


def _entries(config: dict[Any, Any], section: str) -> list[tuple[Any, dict[Any, Any]]]:
    entries = config.get(section)
    return (
        [each for each in entries.items() if isinstance(each[1], dict)] if isinstance(entries, dict) else []
    )


def _expanded(owner: dict[Any, Any], where: str) -> tuple[dict[Any, Any], dict[str, Sweep | None]]:
    """The config or dataset with its augmentations written out, and for each of these its sweep, if any."""
    definitions = owner.get("augmentations")
    if not isinstance(definitions, dict):
        return owner, {}
    written: dict[Any, Any] = {}
    sweeps: dict[str, Sweep | None] = {}
    for name, definition in definitions.items():
        key, ops = f"{where}augmentations.{name}", as_list(definition)
        swept = [each for index, op in enumerate(ops) for each in _in_op(op, (index,), key)]
        sweeps[str(name)], arms = (
            _combinations(str(name), ops, swept, key) if swept else (None, {name: definition})
        )
        if taken := arms.keys() & written.keys():
            raise ValueError(
                f"{key}: a sweep and another augmentation share the name `{min(taken)}`. Rename one."
            )
        written |= arms
    return owner | {"augmentations": written}, sweeps


def _in_op(op: Any, keys: Keys, key: str) -> Iterator[_Swept]:
    for name, settings in op.items() if isinstance(op, dict) and len(keys) < DEEPEST else ():
        here = (*keys, name)
        if name == "sweep" or _is_sweep(settings):
            raise ValueError(
                f"{_named(key, here)}: `sweep` stands for the value of a parameter, as in {EXAMPLE}."
            )
        for parameter, value in _children(settings):
            if name == "one_of" and isinstance(settings, list):
                yield from _in_op(value, (*here, parameter), key)
            elif name == "one_of" and parameter == "ops" and isinstance(value, list):
                for index, choice in enumerate(value):
                    yield from _in_op(choice, (*here, parameter, index), key)
            elif name == "call" and parameter == "args":
                # A user's function may have an argument that is called `sweep`.
                for argument, given in _children(value):
                    yield from _in_value(given, (*here, parameter, argument), name, str(argument), key)
            else:
                yield from _in_value(value, (*here, parameter), name, str(parameter), key)


def _in_value(value: Any, keys: Keys, op: str, parameter: str, key: str) -> Iterator[_Swept]:
    if _is_sweep(value):
        values = value["sweep"]
        if not isinstance(values, list | tuple | range) or len(values) < 2:
            raise ValueError(f"{_named(key, keys)}.sweep: list two values or more, as in {EXAMPLE}.")
        if any(
            next(_in_value(each, (*keys, "sweep"), op, parameter, key), None)
            for each in values[:MOST_COMBINATIONS]
        ):
            raise ValueError(
                f"{_named(key, keys)}.sweep: it cannot hold another sweep. List all values in one."
            )
        yield _Swept(keys, op, parameter, list(values))
    elif len(keys) < DEEPEST:
        for inner, each in _children(value):
            name = f"{parameter}[{inner}]" if isinstance(inner, int) else str(inner)
            yield from _in_value(each, (*keys, inner), op, name, key)


def _combinations(name: str, ops: list[Any], swept: list[_Swept], key: str) -> tuple[Sweep, dict[str, Any]]:
    """The sweep, and by name the ops of each combination of its values."""
    if (count := math.prod(len(each.values) for each in swept)) > MOST_COMBINATIONS:
        raise ValueError(
            f"{key}: its sweeps make {count:,} combinations, and the most is {MOST_COMBINATIONS}. "
            "List fewer values, or sweep each parameter in an augmentation of its own."
        )
    parameters, arms, texts = _parameter_names(swept), {}, {}
    seen: list[list[Any]] = []
    for values in itertools.product(*(each.values for each in swept)):
        filled = ops
        for each, value in zip(swept, values, strict=True):
            filled = _replaced(filled, each.keys, value)
        parsed = [_parsed(op, f"{key}[{index}]") for index, op in enumerate(filled)]
        shown = [value if isinstance(value, str) else json.dumps(value, default=str) for value in values]
        setting = ", ".join(map("{}={}".format, parameters, shown))
        arm = f"{name} ({setting})"
        if parsed in seen or arm in arms:
            raise ValueError(f"{key}: its sweep repeats {setting}. List each value once.")
        seen.append(parsed)
        arms[arm], texts[arm] = filled, shown
    return Sweep(name=name, parameters=parameters, values=texts), arms


def _parsed(op: Any, key: str) -> Any:
    """Checked here, so that a fault is named once, and by the key that the user wrote."""
    try:
        return parse_op(op)
    except ValueError as error:
        raise ValueError("\n".join(f"{key}: {line}" for line in str(error).splitlines())) from None


def _parameter_names(swept: list[_Swept]) -> list[str]:
    """Each parameter's own name, with its op's and then a number where that is needed to tell it apart."""
    counts = Counter(each.parameter for each in swept)
    names = [
        each.parameter if counts[each.parameter] == 1 else f"{each.op}.{each.parameter}" for each in swept
    ]
    return [
        name if names.count(name) == 1 else f"{name} {names[: index + 1].count(name)}"
        for index, name in enumerate(names)
    ]


def _is_sweep(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["sweep"]


def _children(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, list | tuple) else []


def _replaced(nested: Any, keys: Keys, value: Any) -> Any:
    """A copy with `value` at `keys`. The original stays, since YAML aliases may share it."""
    if not keys:
        return value
    copy: Any = dict(nested) if isinstance(nested, dict) else list(nested)
    copy[keys[0]] = _replaced(nested[keys[0]], keys[1:], value)
    return copy


def _named(key: str, keys: Keys) -> str:
    return key + "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in keys)
