"""Reading a sound file's samples, whatever its format.

libsndfile goes first, as it is many times faster on WAV. FFmpeg takes what libsndfile cannot read
whole: other containers and codecs, and files whose header does not give their length.
"""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from augworth.prepare.contents import UnreadableError

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet
    from soundfile import SoundFile

MAX_SECONDS = 600
# An MP3's packets hold its length and the encoder's padding, which is less than three of them.
MP3_PADDING_SAMPLES = 3 * 1152
# Likewise an Ogg file's, whose packets last up to 0.12 s.
OGG_PADDING_SECONDS = 0.25


class Waveform(NamedTuple):
    """Sound as a file holds it."""

    samples: np.ndarray
    """float32, (time, channel)"""
    rate: int


class ClipLength(NamedTuple):
    """A clip's length in seconds."""

    seconds: float
    stated: float | None
    """What libsndfile takes from the header, or guesses; None if it has no usable figure."""


def read_waveform(file: str | BinaryIO, seconds: float) -> Waveform:
    """The first `seconds` of the file, or all of it if it is shorter."""
    waveform = _libsndfile_waveform(file, seconds) or _ffmpeg_waveform(file, seconds)
    if not len(waveform.samples):
        raise UnreadableError("it holds no sound")
    return waveform


def clip_length(file: str | BinaryIO) -> ClipLength:
    """The clip's length, found without decoding it."""
    import soundfile

    stated = None
    with suppress(soundfile.LibsndfileError, TypeError), _sound_file(file) as sound:
        if sound.frames <= MAX_SECONDS * sound.samplerate:
            stated = sound.frames / sound.samplerate
            if padding := _padding_seconds(sound):
                counted = _counted_seconds(file)
                wrong = abs(counted - stated) > padding
                return ClipLength(counted if wrong else stated, stated)
    return ClipLength(stated or _counted_seconds(file), stated)


def _sound_file(file: str | BinaryIO) -> "SoundFile":
    import soundfile

    if isinstance(file, str):
        # As bytes, because soundfile cannot encode a name that is not valid UTF-8.
        return soundfile.SoundFile(os.fsencode(file))
    file.seek(0)
    return soundfile.SoundFile(file)


def _padding_seconds(sound: "SoundFile") -> float | None:
    """How far the packets' length may lie from libsndfile's. None for formats whose header it can trust.

    MPEG audio need not say its length, which libsndfile then guesses from the first packet. Of Ogg files that
    were joined into a chain, it sees only the first.
    """
    if sound.subtype.startswith("MPEG"):
        return float(MP3_PADDING_SAMPLES / sound.samplerate)
    return OGG_PADDING_SECONDS if sound.format == "OGG" else None


def _libsndfile_waveform(file: str | BinaryIO, seconds: float) -> Waveform | None:
    """None where libsndfile fails, or stops before the sound does."""
    import soundfile

    try:
        with _sound_file(file) as sound:
            rate, padding = sound.samplerate, _padding_seconds(sound)
            # A header without a length reads as none at all, or as an endless one.
            if not 0 < sound.frames <= MAX_SECONDS * rate:
                return None
            wanted = math.ceil(seconds * rate)
            samples = sound.read(wanted, "float32", always_2d=True)
    except soundfile.LibsndfileError:
        return None
    except TypeError:
        raise UnreadableError("raw audio does not say its sample rate; export it as WAV") from None
    if padding and len(samples) < wanted and _counted_seconds(file) - len(samples) / rate > padding:
        return None
    return Waveform(samples, rate)


@contextmanager
def _ffmpeg_packets(file: str | BinaryIO) -> Iterator[Iterator["Packet[AudioStream]"]]:
    """The packets of the file's first sound track. Any failure means an unreadable file."""
    import av

    try:
        with Path(file).open("rb") if isinstance(file, str) else nullcontext(file) as stream:
            if not stream.seek(0, os.SEEK_END):
                raise UnreadableError("it is empty")
            stream.seek(0)
            # With no protocol allowed, a playlist cannot bring in other files or addresses.
            with av.open(stream, "r", options={"protocol_whitelist": "none"}) as container:
                if not container.streams.audio:
                    raise UnreadableError("it holds no sound")
                yield container.demux(container.streams.audio[0])
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UnreadableError(f"FFmpeg cannot read it ({reason}); if it plays, export it as WAV") from None


def _counted_seconds(file: str | BinaryIO) -> float:
    """The length of all the file's packets together."""
    seconds = 0.0
    with _ffmpeg_packets(file) as packets:
        for packet in packets:
            if packet.duration:
                seconds += packet.duration * float(packet.time_base)
            if seconds > MAX_SECONDS:
                raise UnreadableError(
                    f"it is over the limit of {MAX_SECONDS // 60} minutes; cut it into clips"
                )
    return seconds


def _ffmpeg_waveform(file: str | BinaryIO, seconds: float) -> Waveform:
    import av

    # For the limit on length, which holds for every format.
    _counted_seconds(file)
    to_float = av.AudioResampler("flt")
    parts, length, rate = [], 0, 0
    with _ffmpeg_packets(file) as packets:
        for decoded in _frames(packets):
            for frame in to_float.resample(decoded):
                parts.append(frame.to_ndarray().reshape(frame.samples, -1))
                length, rate = length + frame.samples, frame.sample_rate
            if rate and length >= seconds * rate:
                break
    if not parts:
        raise UnreadableError("it holds no sound")
    return Waveform(np.concatenate(parts)[: math.ceil(seconds * rate)], rate)


def _frames(packets: Iterator["Packet[AudioStream]"]) -> Iterator["AudioFrame"]:
    import av

    for packet in packets:
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            # Tags may stand between an MP3's packets, as where two files were joined.
            if not (packet.stream and packet.stream.codec_context.name.startswith("mp3")):
                raise
