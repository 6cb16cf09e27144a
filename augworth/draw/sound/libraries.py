"""Whether a `call` is built on a library for waveforms, found without running the user's code.

A plan must know, as the answer goes into the hash and decides what is prepared.
"""

import ast
import builtins
import re
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

from augworth.store import code

_FOR_WAVEFORMS = re.compile(
    r"(audiomentations|torchaudio\.transforms\.(Vol|PitchShift|Speed|SpeedPerturbation|(Pre|De)emphasis))(\.|$)"
)


def is_for_waveforms(path: str) -> bool:
    """Whether the import path names such a transform, or something of the user's whose definition uses one."""
    pending, seen = [path.replace(":", ".")], set[str]()
    while pending:
        name = pending.pop()
        if _FOR_WAVEFORMS.match(name):
            return True
        if name not in seen:
            seen.add(name)
            pending += _used_by(name)
    return False


def _used_by(name: str) -> Iterator[str]:
    """The full names in the statements that define this one, if it belongs to a local module."""
    *_, module = None, *code.local_modules(name)
    if module is None or module.name == name or not (module.origin or "").endswith(".py"):
        return
    own, dot, rest = name.removeprefix(f"{module.name}.").partition(".")
    tree = code.parse(Path(module.origin or ""))
    imports = list(_imports(tree, module.parent or ""))
    targets = [target for alias, target in imports if alias == own]
    definitions = [statement for statement in tree.body if _defines(statement, own)]
    if not (targets or definitions or hasattr(builtins, own)):
        targets = [target.replace("*", own) for alias, target in imports if alias == "*"]
    # A package that imports from its own module of that name would lead round in a circle.
    yield from (target + dot + rest for target in targets if not target.startswith(f"{module.name}.{own}."))
    yield from (f"{module.name}.{used}" for statement in definitions for used in _global_names(statement))


def _imports(tree: ast.Module, package: str) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with the full name that it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((alias.asname or alias.name, f"{source}.{alias.name}") for alias in node.names)


def _defines(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name == name
    return name in _assigned(statement)


def _assigned(statement: ast.stmt) -> set[str]:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _global_names(statement: ast.stmt) -> set[str]:
    """The dotted names that it reads, but for its own variables."""
    nodes = list(ast.walk(statement))
    local = _assigned(statement) | {node.arg for node in nodes if isinstance(node, ast.arg)}
    local -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    paths = (ast.unparse(node).split(".") for node in nodes if isinstance(node, ast.Name | ast.Attribute))
    return {".".join(path) for path in paths if all(map(str.isidentifier, path)) and path[0] not in local}
