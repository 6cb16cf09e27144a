"""What the stores of one job share: a cache folder, threads, and the samples decoded so far."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from augworth.prepare.blocks import ProgressCallback
from augworth.prepare.contents import Contents, Sample


class DecodedSamples:
    """Keeps decoded samples in a nameless file in `folder`, so that several folds decode each only once."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `close`)
        self._offsets: dict[str, int] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        self._file.close()

    def serve(self, contents: Contents) -> Contents:
        """The same contents, which decode only what has not been kept."""
        form, thumbnail = contents.form, contents.thumbnail

        def decode(sample: Sample) -> np.ndarray:
            if sample.source in self._offsets:
                kept = os.pread(self._file.fileno(), form.nbytes, self._offsets[sample.source])
                return np.frombuffer(kept, form.dtype).reshape(form.shape)
            values = np.asarray(contents.decode(sample.location), form.dtype)
            if not contents.follows_split():
                self._keep(sample.source, values)
            return values

        def thumbnail_of(sample: Any, side: int) -> np.ndarray:
            assert thumbnail
            return thumbnail(sample.location, side)

        samples = [sample._replace(location=sample) for sample in contents.samples]
        return replace(
            contents, samples=samples, decode=decode, thumbnail=thumbnail_of if thumbnail else None
        )

    def _keep(self, source: str, values: np.ndarray) -> None:
        with self._lock:
            offset = self._file.tell()
            self._file.write(values.tobytes())
            self._file.flush()
            self._offsets[source] = offset


@dataclass(frozen=True)
class Workspace:
    """What a dataset may use while it reads its raw data."""

    cache: Path
    workers: int
    progress: ProgressCallback | None = None
    decoded: DecodedSamples | None = None

    def reusing(self, contents: Contents) -> Contents:
        """`contents`, without decoding again what this job has decoded."""
        return self.decoded.serve(contents) if self.decoded else contents


@contextmanager
def shared_workspace(
    stores: int, cache: Path, workers: int, progress: ProgressCallback | None
) -> Iterator[Workspace]:
    """For so many stores of one dataset. If there are several, each sample is decoded once for all."""
    with closing(DecodedSamples(cache)) if stores > 1 else nullcontext() as decoded:
        yield Workspace(cache, workers, progress, decoded)
