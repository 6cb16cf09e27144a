"""The base of every typed section of the config, and its error messages."""

import difflib
import importlib
import pkgutil
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

Choice = TypeVar("Choice")


class Settings(BaseModel):
    """A section of the config: frozen, typed, and with no unknown key."""

    # Schemas are built on first use, because every job imports far more of them than it needs.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return values

    @classmethod
    def parse(cls, values: Any, where: str = "") -> Self:
        """Validate, or raise a ValueError with a line per problem that starts with its key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            lines = dict.fromkeys(_describe(where, problem) for problem in error.errors())
            raise ValueError("\n".join(lines)) from None

    def spec(self, *without: str) -> dict[str, Any]:
        """The plain form that is hashed and stored.

        Keys set to None are left out, so a key added later with that default renames no result.
        """
        return self.model_dump(mode="json", exclude_none=True, exclude=set(without))


def as_list(value: Any) -> Any:
    """Lets a config give one value where a list is expected."""
    return value if isinstance(value, list | tuple) else [value]


def unknown(what: str, name: Any, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    advice = f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(names)}."
    return f"unknown {what} `{name}`. {advice}"


def modules_in(package: str) -> list[ModuleType]:
    """Ops, models and dataset types are found this way, so that adding one touches one file."""
    folders = importlib.import_module(package).__path__
    return [importlib.import_module(f"{package}.{found.name}") for found in pkgutil.iter_modules(folders)]


def choose(what: str, name: Any, choices: Mapping[str, Choice]) -> Choice:
    if not isinstance(name, str) or name not in choices:
        raise ValueError(unknown(what, name, choices))
    return choices[name]


def _describe(where: str, problem: Any) -> str:
    # Pydantic names the members of a union among the keys; users wrote none of those.
    keys = [key for key in (where, *problem["loc"]) if key != "" and not _is_type_name(key)]
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "this key is required. Add it."
    else:
        message = f"{problem['msg'].replace('Input should', 'should')}, not {problem['input']!r:.60}."
    return f"{place}: {message}" if place else message


def _is_type_name(key: Any) -> bool:
    return isinstance(key, str) and (
        "[" in key or key.startswith("constrained-") or key in ("int", "float", "str")
    )
