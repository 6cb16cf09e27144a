"""The shipped config, then the working directory's, then users' files and overrides, merged and checked."""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from augworth.config.references import problems
from augworth.config.schema import Config
from augworth.errors import AugworthError
from augworth.shipping import SHIPPED

LOCAL = Path("config.yaml")
DEFAULTS = SHIPPED / LOCAL
SECTION = "augworth"
"""In a config that other rules read too, augworth's keys stand under this one."""


class _Loader(yaml.CSafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        """Each value is finished before it is used, so that one that holds itself is an error."""
        return self.construct_object(node, deep=True)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML would let the last of two equal keys win in silence."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# As YAML 1.2 has it. PyYAML follows 1.1, where 1e-3 is text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), None
)


def load_config(
    files: Iterable[str | Path] = (), overrides: Mapping[str, Any] | None = None, local: Path | None = LOCAL
) -> Config:
    nearby = [local] if local and local.exists() and not local.samefile(DEFAULTS) else []
    layers = [*map(_read, [DEFAULTS, *nearby, *map(Path, files)]), overrides or {}]
    if any(SECTION in layer for layer in layers):
        layers = [layer[SECTION] if SECTION in layer else _our_keys(layer) for layer in layers]
    try:
        config = Config.parse(functools.reduce(_merge, layers))
        found = list(dict.fromkeys(problems(config)))
    except ValueError as error:
        # `source` is where an entry keeps the keys that users write directly under its name.
        found = re.sub(r"\.source(?=:)", "", str(error)).splitlines()
    if found:
        raise AugworthError("\n  ".join(["The config needs a fix:", *found]))
    return config


def _our_keys(layer: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in layer.items() if key in Config.model_fields}


@functools.cache
def shipped_studies() -> list[str]:
    return list(_read(DEFAULTS)["studies"])


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except OSError as error:
        raise AugworthError(f"Cannot read the config {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise AugworthError(
            f"{path} is not valid YAML. Save it as UTF-8, indented with spaces.\n{error}"
        ) from None
    if not isinstance(content, dict | None):
        raise AugworthError(f"{path} must hold keys such as `run` and `studies`.")
    return content or {}


def _merge(below: Any, above: Any) -> Any:
    """Maps merge and all else replaces. So does an entry of another `type`, whose keys would not fit."""
    if not isinstance(below, Mapping) or not isinstance(above, Mapping | None):
        return above
    above = above or {}
    if above.get("type", below.get("type")) != below.get("type") and isinstance(below.get("type"), str):
        return above
    return {**below, **{key: _merge(below.get(key), value) for key, value in above.items()}}
