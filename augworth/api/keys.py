"""A call's keyword arguments are the config's keys: this says which section each belongs to."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from augworth.config.schema import Config, Study
from augworth.errors import AugworthError
from augworth.models.architectures.imported import Imported
from augworth.prepare.sources import dataset_types
from augworth.settings import Settings, unknown
from augworth.train.recipe import Recipe

Section = TypeVar("Section", bound=Settings)

# The call's own arguments fill these.
_TAKEN = {"run", "datasets", "models", "augmentations", "studies", "choose", "path"}


class Keys(NamedTuple):
    """A call's settings, by the section of the config that takes them."""

    dataset: dict[str, Any]
    model: dict[str, Any]
    study: dict[str, Any]
    general: dict[str, Any]

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Keys":
        of_data = {key for kind in dataset_types().values() for key in kind.model_fields}
        known = [of_data, set(Imported.model_fields), set(Study.model_fields), set(Config.model_fields)]
        keys = cls({}, {}, {}, {})
        for key, value in settings.items():
            sections = [section for section, names in zip(keys, known, strict=True) if key in names - _TAKEN]
            if not sections and key in Recipe.model_fields:
                raise AugworthError(
                    f"`{key}` is part of the recipe. Give it as train={{{key!r}: {value!r}}}."
                )
            if not sections:
                raise AugworthError(unknown("setting", key, set().union(*known) - _TAKEN))
            if value is not None:
                sections[0][key] = value
        return keys


def checked(kind: type[Section], values: Mapping[str, Any]) -> Section:
    try:
        return kind.parse(dict(values))
    except ValueError as error:
        raise AugworthError(f"A setting needs a fix: {error}") from None
