"""ImageNet (ILSVRC2012): class folders, the official tars read in place, or Kaggle's layout."""

import io
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Literal

from pydantic import Field

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, Sample
from augworth.prepare.decode.images import SIZE, ImageKeys, Size
from augworth.prepare.files import FileDataset
from augworth.prepare.fingerprint import fingerprint
from augworth.prepare.listing.folders import (
    class_folder_samples,
    has_folders,
    is_clutter,
    split_folders,
    walk,
)
from augworth.prepare.listing.tables import read_columns
from augworth.prepare.memo import memo
from augworth.text import listed

TARS = {"train": "ILSVRC2012_img_train.tar", "val": "ILSVRC2012_img_val.tar"}
DEVKIT = "ILSVRC2012_devkit_t12"
DEVKIT_FILES = ("data/meta.mat", "data/ILSVRC2012_validation_ground_truth.txt")
KAGGLE_IMAGES = "ILSVRC/Data/CLS-LOC"
KAGGLE_LABELS = "LOC_val_solution.csv"
KAGGLE_COLUMNS = ("ImageId", "PredictionString")

# A file's name, and its offset and size within a tar.
Entry = tuple[str, int, int]


class Imagenet(ImageKeys, FileDataset):
    """ImageNet's training and validation images."""

    type: Literal["imagenet"] = Field("imagenet", description="Its labelled `val` is the test split.")
    size: Size = Field(224, description=SIZE)

    def missing(self) -> str | None:
        if self._images("train") and self._images("val"):
            return None
        return (
            f"{self.path} does not hold ImageNet's train and val images, and ImageNet needs an account to "
            "download. Put or link one of these there:\n"
            f"  - {TARS['train']}, {TARS['val']} and {DEVKIT}.tar.gz, not unpacked, "
            "from https://image-net.org/challenges/LSVRC/2012/2012-downloads.php\n"
            f"  - {KAGGLE_IMAGES}/ and {KAGGLE_LABELS}, unzipped "
            "from `kaggle competitions download -c imagenet-object-localization-challenge`\n"
            "  - train/<wnid>/*.JPEG and val/<wnid>/*.JPEG"
        )

    def fingerprint(self, cache: Path) -> str:
        if all(self._place(split).is_dir() for split in TARS):
            return self.fingerprint_samples(self._samples(cache), cache)
        # Listing the tars takes minutes, so they are hashed whole.
        return fingerprint(self.path, self._files(), cache)

    def raw_files(self) -> list[str]:
        return list(self._files().values())

    def _files(self) -> dict[str, str]:
        """The path of each file, by a name that is the same on every machine."""
        places = {split: self._place(split) for split in TARS}
        if not has_folders(places["val"]):
            places["labels"] = self._label_file()
        files: dict[str, str] = {}
        for role, place in places.items():
            if place.name == DEVKIT:
                files |= {name: str(place / name) for name in DEVKIT_FILES}
            elif place.is_dir():
                files |= {f"{role}/{name}": path for name, path in walk(place)}
            else:
                files[role] = str(place)
        return files

    def contents(self, notes: Path) -> Contents:
        return self.file_contents(self._samples(notes), notes, _image_file)

    def _samples(self, notes: Path) -> list[Sample]:
        samples = self.select_classes(self._train(notes) + self._val())
        trained = {sample.label for sample in samples if sample.split == "train"}
        if lacking := sorted({sample.label for sample in samples} - trained):
            raise AugworthError(
                f"{self.path} has no training images of {listed(lacking)}. "
                "Finish copying or unpacking it, or list the `classes` that it has."
            )
        return samples

    def _images(self, split: str) -> Path | None:
        if (self.path / TARS[split]).is_file():
            return self.path / TARS[split]
        roots = [root for root in (self.path / KAGGLE_IMAGES, self.path) if root.is_dir()]
        return split_folders(roots[0]).get(split) if roots else None

    def _place(self, split: str) -> Path:
        if place := self._images(split):
            return place
        raise AugworthError(self.missing())

    def _label_file(self) -> Path:
        for name in (f"{DEVKIT}.tar.gz", DEVKIT, KAGGLE_LABELS):
            if (self.path / name).exists():
                return self.path / name
        raise AugworthError(
            f"The images of {self._place('val')} have no labels. "
            f"Put {DEVKIT}.tar.gz or {KAGGLE_LABELS} in {self.path}."
        )

    def _train(self, notes: Path) -> list[Sample]:
        place = self._place("train")
        if place.is_dir():
            return class_folder_samples(place, "train", "train/")
        index, tar = memo(notes / "train-tar.memo", lambda: _index_classes(place)), str(place)
        return [
            Sample("train", wnid, f"train/{wnid}/{name}", (tar, offset, size))
            for wnid, files in index.items()
            for name, offset, size in files
        ]

    def _val(self) -> list[Sample]:
        place = self._place("val")
        if has_folders(place):
            return class_folder_samples(place, "test", "val/")
        found: dict[str, object]
        if place.is_dir():
            found = dict(walk(place))
        else:
            with _open_tar(place, "r:") as tar:
                found = {name: (str(place), offset, size) for name, offset, size in _index(tar, 0)}
        file = self._label_file()
        wnids = kaggle_labels(file) if file.name == KAGGLE_LABELS else devkit_labels(file)
        labels = {name: wnids.get(name.partition(".")[0], "") for name in found}
        if unlabelled := [name for name, wnid in labels.items() if not wnid]:
            raise AugworthError(f"{file} has no label for {listed(unlabelled)}. Remove them from {place}.")
        return [Sample("test", wnid, f"val/{wnid}/{name}", found[name]) for name, wnid in labels.items()]


def _image_file(location: str | Entry) -> str | BinaryIO:
    if isinstance(location, str):
        return location
    path, offset, size = location
    with Path(path).open("rb") as tar:
        tar.seek(offset)
        return io.BytesIO(tar.read(size))


def kaggle_labels(file: Path) -> dict[str, str]:
    """The wnid of each validation image, by its name without the extension."""
    rows = read_columns(file.read_bytes(), str(file), KAGGLE_COLUMNS)
    return {image: boxes.partition(" ")[0] for image, boxes in rows}


def devkit_labels(devkit: Path) -> dict[str, str]:
    """The same from the devkit, packed or not. Its class numbers are not in the order of the wnids."""
    from scipy.io import loadmat

    if devkit.is_dir():
        found = {name: (devkit / name).read_bytes() for name in DEVKIT_FILES if (devkit / name).exists()}
    else:
        with _open_tar(devkit, "r:gz") as tar:
            files = ((m.name.partition(f"{DEVKIT}/")[2], tar.extractfile(m)) for m in tar if m.isfile())
            found = {name: file.read() for name, file in files if file and name in DEVKIT_FILES}
    if absent := [name for name in DEVKIT_FILES if name not in found]:
        raise AugworthError(f"{devkit} lacks {listed(absent)}. Download the devkit for tasks 1 and 2 again.")
    meta, truth = (found[name] for name in DEVKIT_FILES)
    synsets = loadmat(io.BytesIO(meta), squeeze_me=True)["synsets"]
    wnids = {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
    return {f"ILSVRC2012_val_{line:08}": wnids[int(number)] for line, number in enumerate(truth.split(), 1)}


@contextmanager
def _open_tar(path: Path, mode: Literal["r:", "r:gz"]) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path, mode) as tar:
            yield tar
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise AugworthError(f"{path} is damaged or incomplete ({error}). Download it again.") from None


def _index(tar: tarfile.TarFile, start: int) -> list[Entry]:
    files = ((PurePosixPath(member.name).name, member) for member in tar if member.isfile())
    return [(name, start + m.offset_data, m.size) for name, m in files if not is_clutter(name)]


def _index_classes(path: Path) -> dict[str, list[Entry]]:
    """The images in the training tar, which holds one tar for each class."""
    index = {}
    with _open_tar(path, "r:") as outer:
        for member in outer:
            name = PurePosixPath(member.name)
            if member.isfile() and name.suffix == ".tar" and not name.name.startswith("."):
                with tarfile.open(fileobj=outer.extractfile(member), mode="r:") as inner:
                    index[name.stem] = _index(inner, member.offset_data)
    if not index:
        raise AugworthError(f"{path} does not hold a tar for each class, as the official file does.")
    return index
