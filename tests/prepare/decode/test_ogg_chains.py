import io

import numpy as np
import pytest
import soundfile

from augworth.prepare.decode.waveform import clip_length, read_waveform

RATE = 16_000


def second_of(hz, codec):
    file = io.BytesIO()
    soundfile.write(file, 0.3 * np.sin(2 * np.pi * hz * np.arange(RATE) / RATE), RATE, codec, format="OGG")
    return file.getvalue()


@pytest.mark.parametrize("codec", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("tones", [[400], [400, 900, 500]])
def test_every_link_is_read(codec, tones):
    file = io.BytesIO(b"".join(second_of(hz, codec) for hz in tones))
    assert clip_length(file).seconds == pytest.approx(len(tones), rel=0.04)
    samples, rate = read_waveform(file, 10)
    assert [np.abs(np.fft.rfft(second)).argmax() for second in samples.reshape(-1, rate)] == tones
