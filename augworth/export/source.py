"""A script as it is being written, and the snippets and imports that it turns out to need."""

import ast
import functools
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

INDENT = "    "
WIDTH = 110
_DIGITS = 7


def literal(value: Any) -> str:
    """Python for a number, a text, or a list or mapping of them. Floats keep the digits that float32 has."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return f"{value:.{_DIGITS}g}" if isinstance(value, float) else repr(value)


def indented(lines: Iterable[str]) -> list[str]:
    return [textwrap.indent(line, INDENT) for line in lines]


def function(name: str, parameters: str, about: str, body: Iterable[str]) -> str:
    """A function's definition, with `about` as its docstring."""
    return "\n".join([f"def {name}({parameters}):", *indented([f'"""{about}"""', *body])])


@dataclass(frozen=True)
class Step:
    """A function of a sample: Python that names or makes it, and its other arguments."""

    function: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def applied_to(self, sample: str) -> str:
        return f"{self.function}({', '.join([sample, *self._keywords()])})"

    def as_callable(self) -> str:
        # No lambda, which a DataLoader cannot send to its workers.
        return (
            f"partial({', '.join([self.function, *self._keywords()])})" if self.arguments else self.function
        )

    def _keywords(self) -> list[str]:
        return [f"{name}={literal(value)}" for name, value in self.arguments.items()]


class Script:
    """The top-level blocks of a script, in order."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._stems: Counter[str] = Counter()

    def add(self, block: str) -> None:
        self._blocks.append(block)

    def new_name(self, stem: str) -> str:
        """`stem`, with a number from its second use on."""
        self._stems[stem] += 1
        return stem if self._stems[stem] == 1 else f"{stem}_{self._stems[stem]}"

    def text(self, paragraphs: Iterable[str]) -> str:
        """The whole file. The docstring's `paragraphs` are wrapped, unless they are indented."""
        docstring = "\n\n".join(
            each if each.startswith(INDENT) else textwrap.fill(each, WIDTH) for each in paragraphs
        )
        needed = _needed("\n".join(self._blocks))
        imports = [text for text in needed if text.startswith(("import ", "from "))]
        head = "\n\n".join(filter(None, [f'"""{docstring}\n"""', *_import_groups(imports)]))
        return "\n\n\n".join([head, *(text for text in needed if text not in imports), *self._blocks]) + "\n"


@functools.cache
def _snippets() -> dict[str, str]:
    """The text that defines or imports each name at the top of a file of `snippets/`."""
    found: dict[str, str] = {}
    for file in sorted((Path(__file__).parent / "snippets").glob("*.py")):
        source = file.read_text("utf-8")
        lines = source.splitlines()
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                start = f"from {module} import" if module else "import"
                if not start.startswith("from augworth"):
                    found |= {name.asname or name.name: f"{start} {ast.unparse(name)}" for name in node.names}
            elif name := _defined_by(node):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
                found[name] = "\n".join(lines[first - 1 : node.end_lineno])
    return found


def _defined_by(node: ast.stmt) -> str | None:
    return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else getattr(node, "name", None)


def _needed(code: str) -> list[str]:
    """The snippets that `code` names, each after those that it names in turn."""
    needed: list[str] = []
    for name in _free_names(code):
        if name in _snippets():
            needed += [*_needed(_snippets()[name]), _snippets()[name]]
    return list(dict.fromkeys(needed))


def _free_names(code: str) -> list[str]:
    """The names that the code reads, but defines neither at its top nor in the function that reads them."""
    blocks = ast.parse(code).body
    defined, free = set(map(_defined_by, blocks)), []
    for block in blocks:
        names = [node for node in ast.walk(block) if isinstance(node, ast.Name)]
        local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        local |= {node.arg for node in ast.walk(block) if isinstance(node, ast.arg)}
        free += [node.id for node in names if node.id not in local and node.id not in defined]
    return list(dict.fromkeys(free))


def _import_groups(imports: list[str]) -> list[str]:
    """The standard library's, then the others."""
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    standard = [line for line in ordered if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
    return ["\n".join(standard), "\n".join(line for line in ordered if line not in standard)]
