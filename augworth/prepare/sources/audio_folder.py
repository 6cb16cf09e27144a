"""A user's own sound clips."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import Field

from augworth.prepare.contents import Contents, Sample, UnreadableError, notify
from augworth.prepare.decode.audio import MAX_SECONDS, SECONDS, AudioKeys, duration
from augworth.prepare.files import FolderDataset
from augworth.prepare.memo import memo

# The default length holds this share of the training clips whole; one outlier must not pad all others.
WHOLE_SHARE = 0.95


class AudioFolder(AudioKeys, FolderDataset):
    """A dataset of sound files, in class folders or in a label list."""

    type: Literal["audio_folder"] = Field("audio_folder", description="Clips in folders or a label list.")
    seconds: float | None = Field(
        None, gt=0, le=MAX_SECONDS, description=f"{SECONDS} By default 95% of the training clips fit."
    )

    def contents(self, notes: Path) -> Contents:
        samples = self.samples()
        seconds = self.seconds or memo(notes / "seconds.memo", lambda: self._usual_length(samples))
        return Contents(self.form(seconds), samples, partial(self.decode, seconds=seconds))

    def _usual_length(self, samples: list[Sample]) -> float:
        lengths = []
        for sample in samples:
            if sample.split == "train":
                # Decoding reports it.
                with suppress(UnreadableError):
                    lengths.append(duration(sample.location))
        usual = sorted(lengths)[math.ceil(WHOLE_SHARE * len(lengths)) - 1] if lengths else 0
        seconds = max(usual, self.n_fft / self.sample_rate)
        notify(f"Clips of {self.path} are cut or padded to {seconds:.3g} s. Set `seconds` to choose.")
        return seconds
