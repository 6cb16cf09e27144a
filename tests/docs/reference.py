"""The key tables of docs/config.md, from the config model. `python -m tests.docs.reference` rewrites them."""

import json
import typing
from pathlib import Path

from pydantic_core import to_jsonable_python

from augworth.analyse.study import Published
from augworth.config.schema import Choose, Cluster, Config, DatasetEntry, ModelEntry, Study
from augworth.draw.op import Op
from augworth.draw.ops import op_types
from augworth.models.architectures import model_types
from augworth.prepare.dataset import Dataset
from augworth.prepare.listing.columns import Columns
from augworth.prepare.sources import dataset_types
from augworth.train.recipe import Recipe

PAGE = Path(__file__).parents[2] / "docs" / "config.md"
START = "## Keys\n"


def rows(fields):
    for name, field in fields.items():
        default = (
            "required"
            if field.is_required()
            else to_jsonable_python(field.get_default(call_default_factory=True))
        )
        if isinstance(default, dict) or default in ([], "", None):
            shown = ""
        else:
            shown = default if default == "required" else f"`{json.dumps(default).replace(chr(34), '')}`"
        literal = typing.get_origin(field.annotation) is typing.Literal
        choices = (
            f" One of {', '.join(f'`{c}`' for c in typing.get_args(field.annotation))}." if literal else ""
        )
        yield name, shown, f"{field.description}{choices}"


def table(title, fields, note=""):
    lines = [f"| `{name}` | {default} | {meaning} |" for name, default, meaning in rows(fields)]
    return "\n".join(
        [
            f"### {title}\n",
            *([note + "\n"] if note else []),
            "| key | default | meaning |",
            "|---|---|---|",
            *lines,
        ]
    )


def by_type(title, noun, types, common):
    """Types that share a key share its row."""
    found = {}
    for kind, model in types.items():
        for row in rows({name: field for name, field in model.model_fields.items() if name != "type"}):
            if row not in set(rows(common)):
                found.setdefault(row, []).append(f"`{kind}`")
    lines = [f"| all | `{name}` | {default} | {meaning} |" for name, default, meaning in rows(common)]
    lines += [
        f"| {', '.join(kinds)} | `{name}` | {default} | {meaning} |"
        for (name, default, meaning), kinds in found.items()
    ]
    names = ", ".join(f"`{kind}`" for kind in types)
    return "\n".join(
        [
            f"### {title}\n",
            f"The {noun}s are {names}.\n",
            f"| {noun} | key | default | meaning |",
            "|---|---|---|---|",
            *lines,
        ]
    )


def generated():
    sections = [
        table("Top level", Config.model_fields),
        table("A study", Study.model_fields),
        table("`choose`", Choose.model_fields),
        table("An entry of `published`", Published.model_fields),
        table("`train`", Recipe.model_fields),
        by_type(
            "A dataset",
            "type",
            dataset_types(),
            Dataset.model_fields | {"augmentations": DatasetEntry.model_fields["augmentations"]},
        ),
        table("A dataset's `columns`", Columns.model_fields),
        by_type("An op", "op", op_types(), Op.model_fields),
        by_type("A model", "type", model_types(), {"train": ModelEntry.model_fields["train"]}),
        table("`cluster`", Cluster.model_fields),
    ]
    return START + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(START)[0] + generated(), "utf-8")
