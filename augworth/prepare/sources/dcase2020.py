"""DCASE2020 task 1A: TAU Urban Acoustic Scenes 2020 Mobile, development set, with its official split."""

import io
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from pydantic import Field, PositiveInt

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, DatasetSummary, Sample, UnreadableError
from augworth.prepare.decode import audio
from augworth.prepare.download import Download
from augworth.prepare.files import FileDataset
from augworth.prepare.fingerprint import release_fingerprint
from augworth.prepare.listing.tables import read_columns
from augworth.text import listed

RELEASE = "TAU-urban-acoustic-scenes-2020-mobile-development"
PARTS = {
    "meta": "6eae9db553ce48e4ea246e34e50a3cf5",
    "audio.1": "b1e85b8a908d3d6a6ab73268f385d5c8",
    "audio.2": "4310a13cc2943d6ce3f70eba7ba4c784",
    "audio.3": "ed38956c4246abb56190c1e9b602b7b8",
    "audio.4": "97ab8560056b6816808dedc044dcc023",
    "audio.5": "b50f5e0bfed33cd8e52cb3e7f815c6cb",
    "audio.6": "fbf856a3a86fff7520549c899dc94372",
    "audio.7": "0dbffe7b6e45564da649378723284062",
    "audio.8": "bb6f77832bf0bd9f786f965beb251b2e",
    "audio.9": "a65596a5372eab10c78e08a0de797c9e",
    "audio.10": "2ad595819ffa1d56d2de4c7ed43205a6",
    "audio.11": "0ad29f7040a4e6a22cfd639b3a6738e5",
    "audio.12": "e5f4400c6b9697295fab4cf507155a2f",
    "audio.13": "8855ab9f9896422746ab4c5d89d8da2f",
    "audio.14": "092ad744452cd3e7de78f988a3d13020",
    "audio.15": "4b5eb85f6592aebf846088d9df76b420",
    "audio.16": "2e0a89723e58a3836be019e6996ae460",
}
# The release's `fold1_test.csv` has no labels, and the clips in neither list belong to no split.
LISTS = {"train": "evaluation_setup/fold1_train.csv", "test": "evaluation_setup/fold1_evaluate.csv"}
COLUMNS = ("filename", "scene_label")
SIZES = {"train": 13_962, "test": 2968}
SCENES = 10

Member = tuple[zipfile.ZipFile, zipfile.ZipInfo]


class Dcase2020(audio.AudioKeys, FileDataset):
    """The DCASE2020 acoustic scenes with their official split."""

    type: Literal["dcase2020"] = Field("dcase2020", description="Ten acoustic scenes, zipped or unpacked.")
    sample_rate: int = Field(22_050, ge=1000, le=384_000, description=audio.SAMPLE_RATE)
    seconds: float = Field(10.0, gt=0, le=audio.MAX_SECONDS, description=audio.SECONDS)
    n_fft: int = Field(2048, ge=8, description=audio.N_FFT)
    hop: PositiveInt = Field(512, description=audio.HOP)
    mels: PositiveInt = Field(256, description=audio.MELS)
    url: str = Field("https://zenodo.org/record/3819968/files", description="The folder to download from.")
    checksums: dict[str, str] | None = Field(
        None, min_length=1, description="For a repacked copy: the name and md5 sum of each of its zips."
    )

    def missing(self) -> str | None:
        if absent := self.downloads():
            return (
                f"{self.path} holds neither the unpacked DCASE2020 data nor all of its zips "
                f"({len(absent)} missing, such as {absent[0].path.name}). "
                f"Download them (27 GB) with `snakemake --cores all paper`, or from {self.url}."
            )
        return None

    def downloads(self) -> list[Download]:
        return [] if self._unpacked() else [item for item in self._release() if not item.path.exists()]

    def fingerprint(self, cache: Path) -> str:
        if root := self._unpacked():
            return self.fingerprint_samples(self._unpacked_samples(root), cache)
        return release_fingerprint(self._release(), cache)

    def raw_files(self) -> list[str]:
        if root := self._unpacked():
            lists = [str(root / name) for name in LISTS.values()]
            return lists + [sample.location for sample in self._unpacked_samples(root)]
        return [str(item.path) for item in self._release()]

    def groups(self, sources: list[str]) -> dict[str, str]:
        """Clips are named scene-city-location-segment-device. One location was recorded once, on all devices."""
        return {source: source.rsplit("-", 2)[0] for source in sources}

    def summary(self, notes: Path) -> DatasetSummary:
        if self.downloads():
            return self.estimate(self.form(self.seconds), SIZES, SCENES)
        return super().summary(notes)

    def contents(self, notes: Path) -> Contents:
        form, sound = self.form(self.seconds), self.sound(self.seconds)
        decode = partial(self.decode, seconds=self.seconds)
        if root := self._unpacked():
            return Contents(form, self._unpacked_samples(root), decode, sound=sound)
        members: dict[str, Member] = {}
        for item in self._release():
            try:
                archive = zipfile.ZipFile(item.path)
            except zipfile.BadZipFile:
                raise AugworthError(f"{item.path} is damaged. Delete it, and download it again.") from None
            for info in archive.infolist():
                members[info.filename.removeprefix(f"{RELEASE}/")] = archive, info
        self._require([name for name in LISTS.values() if name not in members])
        samples = self._listed({name: _read(members[name]) for name in LISTS.values()})
        self._require([sample.source for sample in samples if sample.source not in members])
        located = [sample._replace(location=members[sample.source]) for sample in samples]
        zipped = sound._replace(read=partial(_from_zip, sound.read))
        return Contents(form, located, partial(_from_zip, decode), sound=zipped)

    def _release(self) -> list[Download]:
        sums = self.checksums or {f"{RELEASE}.{part}.zip": md5 for part, md5 in PARTS.items()}
        return [
            Download(f"{self.url.rstrip('/')}/{name}", md5, self.path / name) for name, md5 in sums.items()
        ]

    def _unpacked(self) -> Path | None:
        # The zips go first, so that unpacking them later renames no result.
        if all(item.path.exists() for item in self._release()):
            return None
        for root in (self.path / RELEASE, self.path):
            if (root / "audio").is_dir() and (root / "evaluation_setup").is_dir():
                return root
        return None

    def _unpacked_samples(self, root: Path) -> list[Sample]:
        self._require([name for name in LISTS.values() if not (root / name).exists()])
        samples = self._listed({name: (root / name).read_bytes() for name in LISTS.values()})
        self._require([sample.source for sample in samples if not (root / sample.source).exists()])
        return [sample._replace(location=str(root / sample.source)) for sample in samples]

    def _listed(self, lists: dict[str, bytes]) -> list[Sample]:
        samples = [
            Sample(split, label, source, None)
            for split, name in LISTS.items()
            for source, label in read_columns(lists[name], f"{name} of {self.path}", COLUMNS)
        ]
        return self.select_classes(samples)

    def _require(self, absent: list[str]) -> None:
        if absent:
            raise AugworthError(
                f"{self.path} lacks {listed(absent)}. It needs the meta zip and every audio zip."
            )


def _from_zip(decode: Callable[[BinaryIO], np.ndarray], member: Member) -> np.ndarray:
    try:
        return decode(io.BytesIO(_read(member)))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UnreadableError(f"{member[0].filename} is damaged ({error})") from None


def _read(member: Member) -> bytes:
    archive, info = member
    return archive.read(info)
