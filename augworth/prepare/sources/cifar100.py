"""CIFAR-100 (Krizhevsky): the official archive, its unpacked folder, class folders, or parquet."""

import io
import json
import pickle
import tarfile
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, DatasetSummary, Sample
from augworth.prepare.decode.images import SIZE, ImageKeys, Size
from augworth.prepare.download import Download
from augworth.prepare.files import FileDataset
from augworth.prepare.fingerprint import fingerprint, new_md5, release_fingerprint
from augworth.prepare.listing.folders import class_folder_samples, split_folders

FOLDER = "cifar-100-python"
ARCHIVE = f"{FOLDER}.tar.gz"
PICKLES = ("meta", "train", "test")
CHECKSUMS = {
    ARCHIVE: "eb9058c3a382ffc7106e4002c42a8d85",
    "meta": "7973b15100ade9c7d40fb424638fde48",
    "train": "16019d7e3df5f24257cddd939b257f8d",
    "test": "f0ef6b0ae62326f3e7ffdfab6717acfc",
}
SIZES = {"train": 50_000, "test": 10_000}
CLASSES = 100
SIDE = 32


class Cifar100(ImageKeys, FileDataset):
    """CIFAR-100 with its official split."""

    type: Literal["cifar100"] = Field("cifar100", description="60,000 images of 32×32 in 100 classes.")
    size: Size = Field(SIDE, description=SIZE)
    url: str = Field("https://www.cs.toronto.edu/~kriz", description="The folder to download from.")
    checksums: dict[str, str] = Field(
        {}, description="For a repacked copy that you trust to run code: md5 sums by file name."
    )

    def missing(self) -> str | None:
        if self._layout():
            return None
        return (
            f"{self.path} holds no CIFAR-100: no {ARCHIVE}, {FOLDER}/, train and test folders or parquet "
            f"files. Download it (169 MB) with `snakemake --cores all paper`, or from {self._archive().url}."
        )

    def downloads(self) -> list[Download]:
        return [] if self._layout() else [self._archive()]

    def fingerprint(self, cache: Path) -> str:
        match self._layout():
            case "folders":
                return self.fingerprint_samples(self._from_folders(), cache)
            case "parquet":
                return fingerprint(self.path, {file.name: str(file) for file in self._parquet_files()}, cache)
            case "pickles":
                return release_fingerprint(self._pickles(), cache)
        return release_fingerprint([self._archive()], cache)

    def raw_files(self) -> list[str]:
        match self._layout():
            case "folders":
                return [sample.location for sample in self._from_folders()]
            case "parquet":
                return [str(file) for file in self._parquet_files()]
        # The release's files are checked against their sums as they are read.
        return []

    def summary(self, notes: Path) -> DatasetSummary:
        return super().summary(notes) if self._layout() else self.estimate(self.form(), SIZES, CLASSES)

    def contents(self, notes: Path) -> Contents:
        match self._layout():
            case "folders":
                return self.file_contents(self._from_folders(), notes)
            case "parquet":
                samples = [sample for file in self._parquet_files() for sample in _from_parquet(file)]
                return self.file_contents(self.select_classes(samples), notes, io.BytesIO)
            case "pickles":
                batches = {item.path.name: _unpickle(io.BytesIO(_verified(item))) for item in self._pickles()}
            case _:
                batches = _from_archive(self._archive())
        return Contents(self.form(), self.select_classes(_from_batches(batches)), self.decode_array)

    def _layout(self) -> Literal["archive", "pickles", "folders", "parquet"] | None:
        if self._archive().path.is_file():
            return "archive"
        if not self.path.is_dir():
            return None
        if all(item.path.is_file() for item in self._pickles()):
            return "pickles"
        if SIZES.keys() <= split_folders(self.path).keys():
            return "folders"
        return "parquet" if {_split_of(file) for file in self._parquet_files()} == set(SIZES) else None

    def _archive(self) -> Download:
        path = self.path if self.path.name.endswith((".gz", ".tgz")) else self.path / ARCHIVE
        return Download(f"{self.url.rstrip('/')}/{ARCHIVE}", (CHECKSUMS | self.checksums)[ARCHIVE], path)

    def _pickles(self) -> list[Download]:
        folder = self.path / FOLDER if (self.path / FOLDER).is_dir() else self.path
        url = self._archive().url
        return [Download(url, (CHECKSUMS | self.checksums)[name], folder / name) for name in PICKLES]

    def _parquet_files(self) -> list[Path]:
        found = (file for pattern in ("*.parquet", "*/*.parquet") for file in self.path.glob(pattern))
        return sorted(file for file in found if _split_of(file) in SIZES)

    def _from_folders(self) -> list[Sample]:
        folders = split_folders(self.path)
        found = (class_folder_samples(folders[split], split, f"{split}/") for split in SIZES)
        return self.select_classes([sample for samples in found for sample in samples])


def _verified(item: Download) -> bytes:
    """A file's bytes, checked against its sum, because unpickling them runs code."""
    content = item.path.read_bytes()
    item.check(new_md5(content).hexdigest())
    return content


def _unpickle(file: Any) -> dict[str, Any]:
    with warnings.catch_warnings():
        # The release was pickled by a NumPy of 2009.
        warnings.simplefilter("ignore")
        batch: dict[str, Any] = pickle.load(file, encoding="latin1")
    return batch


def _from_archive(item: Download) -> dict[str, dict[str, Any]]:
    wanted = {f"{FOLDER}/{name}": name for name in PICKLES}
    with tarfile.open(fileobj=io.BytesIO(_verified(item))) as archive:
        return {wanted[m.name]: _unpickle(archive.extractfile(m)) for m in archive if m.name in wanted}


def _from_batches(batches: dict[str, dict[str, Any]]) -> list[Sample]:
    names = batches["meta"]["fine_label_names"]
    samples = []
    for split in SIZES:
        batch = batches[split]
        images = np.asarray(batch["data"]).reshape(-1, 3, SIDE, SIDE).transpose(0, 2, 3, 1)
        for image, label, file in zip(images, batch["fine_labels"], batch["filenames"], strict=True):
            samples.append(Sample(split, names[label], f"{split}/{names[label]}/{file}", image))
    return samples


def _split_of(parquet: Path) -> str:
    return parquet.stem.removeprefix("cifar100-").partition("-")[0]


def _from_parquet(file: Path) -> list[Sample]:
    import pyarrow
    from pyarrow.parquet import read_table

    try:
        table = read_table(file, columns=["img", "fine_label"], use_threads=False)
    except (pyarrow.ArrowException, OSError):
        raise AugworthError(
            f"{file} is not a parquet file with the columns `img` and `fine_label`. Download it again."
        ) from None
    about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    names = about.get("info", {}).get("features", {}).get("fine_label", {}).get("names")
    return [
        Sample(_split_of(file), names[label] if names else str(label), f"{file.name}[{row}]", image["bytes"])
        for row, (image, label) in enumerate(zip(*table.to_pydict().values(), strict=True))
    ]
