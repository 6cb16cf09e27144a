"""A user's own sound clips."""

import functools
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from augworth.prepare.contents import Contents, Sample, UnreadableError, notify
from augworth.prepare.decode.audio import MAX_SECONDS, SECONDS, AudioKeys
from augworth.prepare.decode.clip_lengths import WHOLE_SHARE, length_holding, usual_length
from augworth.prepare.decode.spot_checks import stop_if_usual
from augworth.prepare.decode.waveform import ClipLength, clip_length
from augworth.prepare.files import FolderDataset
from augworth.prepare.memo import memo

# Every fold comes to the same length.
_notify_once = functools.cache(notify)


class AudioFolder(AudioKeys, FolderDataset):
    """A dataset of sound files, in class folders or in a label list."""

    type: Literal["audio_folder"] = Field("audio_folder", description="Clips in folders or a label list.")
    seconds: float | None = Field(
        None, gt=0, le=MAX_SECONDS, description=f"{SECONDS} By default 95% of the training clips fit."
    )

    def contents_of(self, samples: list[Sample], notes: Path) -> Contents:
        seconds = self.seconds or memo(notes / "seconds.memo", lambda: self._announced_length(samples))
        training = [sample for sample in samples if sample.split == "train"]
        lost_sound = functools.partial(self.lost_sound, seconds=seconds)
        return Contents(
            self.form(seconds),
            samples,
            decode=functools.partial(self.decode, seconds=seconds),
            check=lambda: stop_if_usual(str(self.path), training, lost_sound),
            follows_split=lambda: bool(self.test_fraction and not self.seconds),
            sound=self.sound(seconds),
        )

    def amendments(self, samples: list[Sample], notes: Path) -> dict[str, Any]:
        misread = memo(notes / "misread.memo", lambda: self._headers_mislead(samples))
        return {"lengths": "counted"} if misread else {}

    def _announced_length(self, samples: list[Sample]) -> float:
        # Folds must share one shape, so all that any of them trains on decides it.
        deciding = samples if self.test_fraction else self.listing().samples
        seconds = self._usual_length(_lengths([sample for sample in deciding if sample.split == "train"]))
        _notify_once(f"Clips of {self.path} are cut or padded to {seconds:.3g} s. Set `seconds` to choose.")
        return seconds

    def _usual_length(self, lengths: dict[Sample, ClipLength]) -> float:
        training = {sample: length.seconds for sample, length in lengths.items() if sample.split == "train"}
        return max(usual_length(str(self.path), training), self.n_fft / self.sample_rate)

    def _headers_mislead(self, samples: list[Sample]) -> bool:
        """Whether the store differs from that of version 0.1, which went by libsndfile's lengths alone."""
        lengths = _lengths(samples)
        seconds = self.seconds or self._usual_length(lengths)
        if any((length.stated or 0) < min(length.seconds, seconds) for length in lengths.values()):
            return True
        stated = [length.stated or 0 for sample, length in lengths.items() if sample.split == "train"]
        stated_seconds = max(length_holding(WHOLE_SHARE, stated), self.n_fft / self.sample_rate)
        return not self.seconds and stated_seconds != seconds


def _lengths(samples: list[Sample]) -> dict[Sample, ClipLength]:
    """The length of each readable clip. Decoding reports the others."""
    lengths = {}
    for sample in samples:
        with suppress(UnreadableError, OSError):
            status = Path(sample.location).stat()
            lengths[sample] = _known_length(sample.location, status.st_size, status.st_ctime_ns)
    return lengths


@functools.cache
def _known_length(file: str, size: int, changed: int) -> ClipLength:
    """The file's length, measured once for all folds. The other arguments tell an edited file apart."""
    return clip_length(file)
