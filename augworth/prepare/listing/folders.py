"""Walking folders: which files are samples, and which folders are splits."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from augworth.errors import AugworthError
from augworth.prepare.contents import Sample
from augworth.text import listed

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}

# Everything else is a sample, so that a format which does not decode is reported and not passed over.
_CLUTTER = re.compile(
    r"\..*|__macosx|__pycache__|@eadir|icon\r|(readme|licen[cs]e|copying)"
    r"|.+\.(db|ini|txt|md|rst|pdf|docx?|html?|xml|ya?ml|toml|py|ipynb|sh|log|xmp|aae|asd)"
    r"|.+\.(csv|tsv|jsonl?|ndjson|parquet|xls[xmb]?|ods)"
    r"|.+(\.(zip|tar|gz|tgz|7z|md5)|:zone\.identifier)",
    re.IGNORECASE | re.DOTALL,
)


def is_clutter(name: str) -> bool:
    """Whether a file of this name is a document, an archive or the system's, and so no sample."""
    return _CLUTTER.fullmatch(name) is not None


def portable_name(name: str) -> str:
    """The same text whichever system wrote the name: macOS stores accents decomposed."""
    if name.isascii():
        return name
    return unicodedata.normalize(
        "NFC", name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    )


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a folder holds, by name and without clutter."""
    try:
        with os.scandir(folder) as found:
            kept = [entry for entry in found if not _is_ignored(entry)]
    except OSError as error:
        raise _unlistable(folder, error) from None
    return sorted(kept, key=lambda entry: entry.name)


def walk(folder: str | Path, visited: list[str] | None = None) -> Iterator[tuple[str, str]]:
    """Each file's portable name below `folder`, and its path. The folders on the way join `visited`."""

    def below(place: str, prefix: str, above: frozenset[str]) -> Iterator[tuple[str, str]]:
        # Links are followed, but not in circles.
        real = os.path.realpath(place)
        if real in above:
            return
        if visited is not None:
            visited.append(place)
        for entry in entries(place):
            name = prefix + portable_name(entry.name)
            if entry.is_dir():
                yield from below(entry.path, f"{name}/", above | {real})
            else:
                yield name, entry.path

    return below(str(folder), "", frozenset())


def split_folders(root: Path) -> dict[str, Path]:
    """The folders of `root` that are named as splits, by split."""
    found: dict[str, Path] = {}
    try:
        with os.scandir(root) as inside:
            names = sorted(entry.name for entry in inside if entry.is_dir())
    except OSError as error:
        raise _unlistable(root, error) from None
    for name, split in splits_by_name(names).items():
        if split in found:
            raise AugworthError(f"{found[split]} and {root / name} are both the {split} split. Keep one.")
        found[split] = root / name
    return found


def splits_by_name(names: Iterable[str]) -> dict[str, str]:
    """The split of each name that is one: `train` and `test`, or else a pair such as `seg_train` and `seg_test`."""
    alike: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        words = re.split(r"[ _-]", name.lower())
        splits = [SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES]
        if len(splits) == 1:
            other_words = tuple(word for word in words if word not in SPLIT_NAMES)
            alike[other_words][name] = splits[0]
    if () in alike:
        return alike[()]
    pairs = [named for named in alike.values() if set(named.values()) > {"train"}]
    return pairs[0] if len(pairs) == 1 else {}


def class_folder_samples(
    folder: Path, split: str, prefix: str = "", visited: list[str] | None = None
) -> list[Sample]:
    """The files of `folder/<class>/`, at any depth. `prefix` begins each source."""
    found = list(walk(folder, visited))
    if loose := [path for name, path in found if "/" not in name]:
        raise AugworthError(
            f"{folder} has files outside any class folder: {listed(loose)}. "
            "Move them into a folder for each class, or out of the dataset, or list their `labels`. "
            "If a test folder has no labels, leave it out: the training samples alone are split for you."
        )
    if not found:
        raise AugworthError(f"{folder} holds no samples. It should have a folder of files for each class.")
    return [Sample(split, name.partition("/")[0], prefix + name, path) for name, path in found]


def without_class(label: str, folder: str) -> list[str]:
    """The names in the relative path of a sample's folder, but for that of its class."""
    names = folder.split("/") if folder else []
    own = [place for place, name in enumerate(names) if name.lower() == label.lower()]
    if own:
        del names[own[-1]]
    return names


def has_folders(place: Path) -> bool:
    return place.is_dir() and any(entry.is_dir() for entry in entries(place))


def _unlistable(folder: str | Path, error: OSError) -> AugworthError:
    return AugworthError(f"Cannot list {folder}: {error.strerror}.")


def _is_ignored(entry: os.DirEntry[str]) -> bool:
    # A class may well be called `license` or `node.py`.
    return is_clutter(entry.name) and (entry.name.startswith((".", "__", "@")) or not entry.is_dir())
