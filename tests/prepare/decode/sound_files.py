"""Sound in the containers and codecs that recorders, phones and converters write."""

import io
from types import SimpleNamespace

import av
import numpy as np

RATE = 48_000


def tone(hertz, seconds, rate=RATE):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def noise(seconds):
    return np.random.default_rng(0).uniform(-0.6, 0.6, round(seconds * RATE))


def encode(wave, container, codec, *, piped=False):
    """`wave` is (time,) or (time, 2). Written to a pipe, a header cannot be given the length."""
    file = io.BytesIO()
    layout = "mono" if wave.ndim == 1 else "stereo"
    with av.open(SimpleNamespace(write=file.write) if piped else file, "w", container) as output:
        stream = output.add_stream(codec, RATE, layout=layout)
        if codec == "libmp3lame":
            # A variable bit rate, so that the first packet says nothing of the length.
            stream.codec_context.options = {"flags": "+qscale", "global_quality": "236"}
        frame = av.AudioFrame.from_ndarray(wave.astype(np.float32).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
