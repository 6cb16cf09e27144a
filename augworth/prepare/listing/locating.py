"""Finding the files that a label list names."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from augworth.errors import AugworthError
from augworth.prepare.listing.folders import portable_name, walk
from augworth.text import listed

Located = tuple[str, str]
"""A file's source, which is its name from the dataset's `path`, and its path."""

_NUMBERED = re.compile(r"(?<![^/])0*(\d+)(\.0+)?$")


def locate(
    names: Sequence[str], root: Path, file: Path, home: Path | None, visited: list[str]
) -> list[Located]:
    """Each name's file. `home` is the folder of the one split that the list in `file` is for.

    All names are read one way: from `home`, from `root`, from the list's folder or from the working
    folder, or else as bare names anywhere below. The folders that had to be searched join `visited`.
    """
    names = [name.replace("\\", "/") for name in names]
    starts = [start for start in dict.fromkeys((home, root, file.parent, Path())) if start]
    exact = _from(starts[0], names, root)
    if all(os.path.lexists(path) for _, path in exact):
        return exact
    on_disk = dict(walk(root, visited))
    by_stem, by_bare_name = _indices(on_disk, _source(str(home), root) + "/" if home else "")

    attempts = []
    for start in starts:
        matches = [
            [(source, path)] if os.path.isfile(path) else _named(source, by_stem)  # noqa: PTH113
            for source, path in _from(start, names, root)
        ]
        attempts.append(matches)
        if all(matches):
            break
    matches = max(attempts, key=lambda attempt: sum(map(bool, attempt)))
    # Only if none was found, so that a mask or a preview never stands in for a missing file.
    if not any(matches):
        matches = [_named(name, by_bare_name) for name in names]
    if any(len(found) != 1 for found in matches):
        raise _not_found(names, matches, root, file)
    return [found[0] for found in matches]


def _from(start: Path, names: list[str], root: Path) -> list[Located]:
    start_path, folder = str(start), _source(str(start), root)
    located = []
    for name in names:
        path = posixpath.join(start_path, name)
        source = posixpath.normpath(posixpath.join(folder, name))
        # The long way only where it is needed: it would take most of the time on a long list.
        located.append((_source(path, root) if source.startswith(("/", "..")) else source, path))
    return located


def _source(path: str, root: Path) -> str:
    return portable_name(os.path.relpath(path, root))


def _indices(on_disk: dict[str, str], home: str) -> tuple[dict[str, list[Located]], dict[str, list[Located]]]:
    """The files by source, and those below `home` by bare name, each with and without its extension."""
    by_stem, by_bare_name = defaultdict(list), defaultdict(list)
    for source, path in on_disk.items():
        for name in {source, posixpath.splitext(source)[0]}:
            by_stem[_without_zeros(name)].append((source, path))
            if source.startswith(home):
                by_bare_name[_without_zeros(posixpath.basename(name))].append((source, path))
    return by_stem, by_bare_name


def _named(name: str, index: dict[str, list[Located]]) -> list[Located]:
    """The files that a name may mean. One that is spelled exactly so comes before those with more zeros."""
    found = index.get(_without_zeros(name), [])
    if len(found) < 2:
        return found
    stem = posixpath.basename(name)
    exact = [located for located in found if PurePosixPath(located[0]).stem == stem]
    return exact or found


def _without_zeros(name: str) -> str:
    """A spreadsheet saves the id 0017 as 17, and pandas may save it as 17.0."""
    return _NUMBERED.sub(r"\1", name)


def _not_found(names: list[str], matches: list[list[Located]], root: Path, file: Path) -> AugworthError:
    lost = sorted(name for name, found in zip(names, matches, strict=True) if not found)
    if lost:
        return AugworthError(
            f"{file} lists files that are not in {root}: {listed(lost)}. "
            "Correct or delete those rows. Paths start at the dataset's `path`."
        )
    name, found = next((name, found) for name, found in zip(names, matches, strict=True) if len(found) > 1)
    return AugworthError(
        f"{file} lists `{name}`, which could be {listed([source for source, _ in found])}. "
        "Give whole paths, or point `path` at the folder that is meant."
    )
