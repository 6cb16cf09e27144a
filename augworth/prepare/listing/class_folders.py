"""What a tree of class folders says: its splits, its classes, and the groups below them."""

import itertools
import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from augworth.errors import AugworthError
from augworth.prepare.contents import Listing, Sample, class_names, notify_once
from augworth.prepare.listing.columns import canonical_name
from augworth.prepare.listing.folders import (
    SPLIT_NAMES,
    class_folder_samples,
    entries,
    has_folders,
    portable_name,
    split_folders,
    splits_by_name,
    without_class,
)
from augworth.prepare.listing.tables import as_text
from augworth.text import listed

Subfolders = Literal["group", "ignore"]

# Speech Commands keeps long recordings here, to be mixed into its clips.
NOISE_FOLDER = "_background_noise_"
_DOUBTFUL_CLASS = re.compile(
    r"_.+|unlabell?ed.*|unsorted|(test|testing|val|validation|eval|evaluation|hold[_ -]?out)"
    r"[_ -]?(set|data|images?|imgs|audio|files|\d*)|valid",
    re.IGNORECASE,
)
_SPLIT_LIST = re.compile(rf"({'|'.join(SPLIT_NAMES)})([_-]?(list|files|set))?\.txt", re.IGNORECASE)


def read_class_folders(root: Path, classes: Collection[str] | None) -> Listing:
    """From `root/<split>/<class>/`, or else from `root/<class>/`. `classes` are those that the user named."""
    visited = [str(root)]
    lists: list[Path] = []
    folders = _split_layout(root)
    if folders:
        samples = [
            sample
            for split, folder in folders.items()
            for sample in class_folder_samples(folder, split, f"{folder.name}/", visited)
        ]
    else:
        samples = class_folder_samples(root, "train", "", visited)
        _check_no_inner_splits(root, samples)
    if len(folders) < 2:
        lists = sorted(file for file in root.iterdir() if _SPLIT_LIST.fullmatch(file.name) and file.is_file())
        samples = _split_by_lists(samples, lists)
    if classes is None:
        samples = _without_other_folders(root, samples)
    files = [*map(str, lists), *(sample.location for sample in samples)]
    return Listing(samples, files=files, folders=visited)


def subfolder_groups(root: Path, samples: list[Sample], subfolders: Subfolders | None) -> dict[str, str]:
    """The groups that `subfolders` asks for. Without it, stop if the files' folders could be groups."""
    if subfolders == "ignore":
        return {}
    places = [(sample.label, posixpath.dirname(sample.source)) for sample in samples]
    folders = {place: without_class(*place) for place in set(places)}
    splits = splits_by_name(set(itertools.chain(*folders.values())))
    below = {place: [name for name in names if name not in splits] for place, names in folders.items()}
    # A level that every file shares, such as `images`, divides nothing.
    shared = len(posixpath.commonprefix(list(below.values())))
    names = {place: parts[shared] if len(parts) > shared else "" for place, parts in below.items()}
    if subfolders == "group":
        if not any(names.values()):
            raise AugworthError(f"{root} has no folders below its classes. Remove `subfolders: group`.")
        canonical = {place: canonical_name(name) for place, name in names.items() if name}
        pairs = zip(samples, places, strict=True)
        return {sample.source: canonical[place] for sample, place in pairs if place in canonical}
    sizes = Counter(names[place] for place in places if names[place])
    folders_per_class = Counter(label for label, _ in {(place[0], name) for place, name in names.items()})
    if max(sizes.values(), default=0) > 1 and max(folders_per_class.values()) > 1:
        raise AugworthError(
            f"{root} keeps the files of a class in several folders: {listed(sorted(sizes))}. If each is one "
            "patient, speaker or site, set `subfolders: group` in the dataset, so that its files stay on one "
            "side of the split. If they mean nothing, set `subfolders: ignore`."
        )
    return {}


def _split_layout(root: Path) -> dict[str, Path]:
    """The split folders, or none where `root` holds the class folders itself."""
    folders = split_folders(root)
    others = [entry.name for entry in entries(root) if entry.is_dir() and Path(entry) not in folders.values()]
    # Among classes of vehicles, `train` is no split.
    if not folders or (others and len(folders) == 1 and not has_folders(*folders.values())):
        return {}
    if "train" not in folders:
        raise AugworthError(f"{root} has {listed(folders)} but no train folder. Add one, or rename it.")
    if others and len(folders) == 1:
        raise AugworthError(
            f"{root} has {listed(others)} beside its train folder. Name the held-out folder `test` or `val`, "
            "or move the others away to have train split for you."
        )
    if others:
        notify_once(f"{root}: only {listed(folders)} are read, not {listed(others)}.")
    return folders


def _check_no_inner_splits(root: Path, samples: list[Sample]) -> None:
    inner = {SPLIT_NAMES.get(sample.source.split("/")[1].lower()) for sample in samples}
    if inner & {"val", "test"}:
        raise AugworthError(f"{root} has splits inside its class folders. It needs <split>/<class>/.")


def _split_by_lists(samples: list[Sample], lists: list[Path]) -> list[Sample]:
    """Follow files such as `testing_list.txt`, which name a split's samples, one on each line."""
    if not lists:
        return samples
    sources = {posixpath.splitext(sample.source)[0]: sample.source for sample in samples}
    sources |= {sample.source: sample.source for sample in samples}
    splits: dict[str, str] = {}
    for file in lists:
        split = SPLIT_NAMES[_SPLIT_LIST.sub(r"\1", file.name).lower()]
        lines = as_text(file.read_bytes(), str(file)).replace("\\", "/").splitlines()
        names = [portable_name(line.strip()).removeprefix("./") for line in lines]
        # A label may follow the name.
        names = [name if name in sources else re.sub(r"[\s,;]+\S+$", "", name) for name in names]
        found = [sources[name] for name in names if name in sources]
        if not found:
            notify_once(
                f"{file} names none of the samples by a path such as {samples[0].source}, and is not used."
            )
        for source in found:
            if splits.setdefault(source, split) != split:
                raise AugworthError(
                    f"{file} lists {source}, which is also in {splits[source]}. Keep it in one."
                )
    if set(splits.values()) <= {"train"}:
        return samples
    if "train" in splits.values():
        samples = [sample for sample in samples if sample.source in splits]
    return [sample._replace(split=splits.get(sample.source, "train")) for sample in samples]


def _without_other_folders(root: Path, samples: list[Sample]) -> list[Sample]:
    """Leave out the noise folder, and stop at any other that may not be a class."""
    trained = {sample.label for sample in samples if sample.split == "train"}
    held_out = {sample.label for sample in samples if sample.split != "train"}
    # A folder that both sides have is a class, whatever its name.
    doubtful = class_names(label for label in trained ^ held_out if _DOUBTFUL_CLASS.fullmatch(label))
    if NOISE_FOLDER in doubtful:
        doubtful.remove(NOISE_FOLDER)
        notify_once(
            f"{root}: {NOISE_FOLDER} is not taken for a class. To make it one, list it under `classes`."
        )
        samples = [sample for sample in samples if sample.label != NOISE_FOLDER]
    others = class_names({sample.label for sample in samples} - set(doubtful))
    # Classes may all be named alike, as `test1` and `test2` are, and `valid` may be one beside `invalid`.
    if doubtful and others and "invalid" not in map(str.lower, others):
        raise AugworthError(
            f"{root}: is {listed(doubtful)} a class? If not, move it away, or set "
            f"`classes: {json.dumps(others, ensure_ascii=False)}` in the dataset. If it is, add it to that list."
        )
    return samples
