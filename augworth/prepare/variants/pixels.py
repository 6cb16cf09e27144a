"""Ready-made variants as one base store would hold them. Each file is decoded once, for all folds and seeds."""

import functools
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, UnreadableError, notify
from augworth.prepare.dataset import Dataset
from augworth.prepare.decode.audio import AudioKeys
from augworth.prepare.decode.image_files import is_high_depth
from augworth.prepare.decode.images import ImageKeys
from augworth.prepare.decode.levels import LevelKeys
from augworth.prepare.files import FolderDataset
from augworth.prepare.fingerprint import new_md5
from augworth.prepare.guard import notes_folder
from augworth.prepare.held_out import stored_signatures
from augworth.prepare.memo import memo, recall
from augworth.prepare.sources import dataset_types
from augworth.prepare.splits.copies import Signature, find_copies, signature_of
from augworth.prepare.variants.ties import VariantFile, read_ties
from augworth.prepare.workspace import Workspace
from augworth.store.base import BaseStore, SampleFormat
from augworth.store.identity import digest
from augworth.store.kept import KeptSamples, kept_folder
from augworth.text import counted, listed

_GREY, _COLOUR = 1, 3
_DECODED_AT_ONCE, _CHECKED_AT_ONCE = 16, 256
_NOT_A_SAMPLE = "variant:/"
"""Keeps a file's name apart from the sources that it is compared with."""


def can_decode(dataset: Dataset, form: SampleFormat) -> bool:
    """Whether files can be brought to the form of this dataset's samples."""
    return isinstance(dataset, AudioKeys) or (form.kind == "image" and form.shape[-1] in (_GREY, _COLOUR))


def decoded_folder(ties: Path, base_spec: dict[str, Any]) -> Path:
    """Where the decoded files of all folds of a dataset are kept. `ties` is in the results folder's cache."""
    whole = {key: value for key, value in base_spec.items() if key not in ("split", "inner")}
    return kept_folder(ties.parent.parent, digest(whole))


class VariantPixels:
    """The files of a base store's samples."""

    def __init__(self, ties: Path, base: Path, workers: int) -> None:
        self._ties, self._base, self._workers = read_ties(ties), BaseStore(base), workers
        self._cache, attributes = ties.parent, self._base.attributes
        self._form, self._base_id = attributes.form, digest(attributes.spec)
        self._folder = decoded_folder(ties, attributes.spec)
        self._for_any_fold, self._for_this_fold = (
            KeptSamples(self._folder / f"{name}.bin", self._form.shape, self._form.dtype)
            for name in ("decoded", f"decoded-{self._base_id}")
        )
        self._copies = functools.cache(self._copies_of_held_out)

    @property
    def have_sources(self) -> bool:
        """False where the files were only dealt to the samples of their class."""
        return not self._ties.by_class

    def count(self, source: str) -> int:
        return len(self._ties.files.get(source, ()))

    def file(self, source: str, variant: int, *, training: bool) -> VariantFile | None:
        """A sample with fewer files repeats them. None where it has none, or the file may not be trained on."""
        if not (count := self.count(source)):
            return None
        if training and self._ties.by_class and source in self._copies(variant % count):
            return None
        return self._ties.files[source][variant % count]

    def pixels(self, files: Sequence[VariantFile]) -> np.ndarray:
        """As stored: at the same size and levels, or with the same features and normalisation."""
        out = np.empty((len(files), *self._form.shape), self._form.dtype)
        keys = [file.md5 for file in files]
        missing = np.intersect1d(
            self._for_any_fold.read_into(out, keys), self._for_this_fold.read_into(out, keys)
        )
        # Files of more than 8 bits take their white level from the fold's training split.
        is_image = self._form.kind == "image"
        follows_fold = np.array([is_image and is_high_depth(files[at].path) for at in missing], bool)
        for kept, at in (
            (self._for_this_fold, missing[follows_fold]),
            (self._for_any_fold, missing[~follows_fold]),
        ):
            out[at] = self._decode_into(kept, [files[position] for position in at])
        if self._form.kind == "spectrogram":
            mean, scale = self._bands
            out -= mean
            out /= scale
        return out

    def _decode_into(self, kept: KeptSamples, files: list[VariantFile]) -> np.ndarray:
        def decode(positions: np.ndarray) -> np.ndarray:
            return self._decode([files[position] for position in positions])

        return kept.get([file.md5 for file in files], decode, multiple=_DECODED_AT_ONCE * self._workers)

    @functools.cached_property
    def _bands(self) -> np.ndarray:
        bands = recall(notes_folder(self._base.path) / "bands.memo")
        if bands is None:
            raise AugworthError(f"{self._base.path} has lost its notes. Delete it, and it is prepared again.")
        return np.array(bands, np.float32)[:, :, None, None]

    @functools.cached_property
    def _contents(self) -> Contents:
        """Its `decode` takes a file's path."""
        dataset = dataset_types()[self._ties.dataset["type"]].parse(self._ties.dataset)
        spec, notes = self._base.attributes.spec, notes_folder(self._base.path)
        if isinstance(dataset, FolderDataset):
            return dataset.store_contents(spec, notes, Workspace(self._cache, self._workers))
        if isinstance(dataset, AudioKeys):
            return Contents(self._form, [], functools.partial(dataset.decode, seconds=spec["seconds"]))
        if isinstance(dataset, ImageKeys):
            return dataset.file_contents([], notes)
        height, width, channels = self._form.shape
        levels = dataset.model_dump(include=set(LevelKeys.model_fields))
        return ImageKeys(size=(height, width), grey=channels == _GREY, **levels).file_contents([], notes)

    def _decode(self, files: list[VariantFile]) -> np.ndarray:
        decode = self._contents.decode

        def attempt(file: VariantFile) -> np.ndarray | str:
            try:
                values = decode(file.path)
            except UnreadableError as error:
                fix = "; if only variants have more than 8 bits, set the dataset's `white_level`"
                return f"{file.path}: {error}{fix if is_high_depth(file.path) else ''}"
            if new_md5(Path(file.path).read_bytes()).hexdigest() != file.md5:
                return f"{file.path}: it has changed since this call began"
            return values

        def failure(result: np.ndarray | str) -> str:
            return result if isinstance(result, str) else ""

        with ThreadPoolExecutor(self._workers) as pool:
            results = list(pool.map(attempt, files))
            if failures := set(map(failure, results)) - {""}:
                # All of them, so that one correction will do.
                every_file = itertools.chain(*self._ties.files.values())
                failures |= set(pool.map(lambda file: failure(attempt(file)), every_file)) - {""}
                heading = "These variants cannot be read. Replace or remove them, and run this again:"
                raise AugworthError("\n  ".join([heading, *sorted(failures)]))
        return np.stack(results)

    def _copies_of_held_out(self, number: int) -> set[str]:
        """The training samples whose file of this number is a copy of a held-out sample.

        Each number is searched apart, so that later files change nothing for a run that does not use them.
        """
        base = self._base
        training = zip(base.sources("train").tolist(), base.labels("train").tolist(), strict=True)
        layer = [(s, label, self._ties.files[s][number]) for s, label in training if number < self.count(s)]

        def search() -> list[str]:
            sources, labels, signatures = self._stored
            held_out, is_image = set(sources) - set(base.sources("train")), self._form.kind == "image"
            files = [file for _, _, file in layer]
            for start in range(0, len(files), _CHECKED_AT_ONCE):
                pixels = self.pixels(files[start : start + _CHECKED_AT_ONCE])
                signatures = signatures + [signature_of(values, image=is_image) for values in pixels]
            names = [_NOT_A_SAMPLE + file.name for file in files]
            families = find_copies(
                sources + names, labels + [str(label) for _, label, _ in layer], signatures
            )
            barred = {families[source] for source in held_out if source in families}
            found = {
                s: file.name for s, _, file in layer if families.get(_NOT_A_SAMPLE + file.name) in barred
            }
            if found:
                notify(
                    f"{base.path.name}: {counted(len(found), 'variant')} left out of training, as copies of "
                    f"held-out samples: {listed(sorted(found.values()), 3)}. If others too were made from "
                    "samples, tie them to their sources with a pattern or a `list`: only near copies can be found."
                )
            return list(found)

        name = digest([self._base_id, [(source, file.name, file.md5) for source, _, file in layer]])
        return set(memo(self._folder / f"copies-{name}.memo", search))

    @functools.cached_property
    def _stored(self) -> tuple[list[str], list[str], list[Signature]]:
        return stored_signatures(self._base)
