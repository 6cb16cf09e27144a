"""Noise in place of waveforms and recordings, so that ops can be timed before anything is prepared."""

from collections.abc import Iterable

import numpy as np

from augworth.prepare.decode.audio import mel_filters
from augworth.store.base import BaseStore, split_arrays
from augworth.store.files import write_text
from augworth.store.waveforms import (
    RECORDING_CHUNK,
    RecordingAttributes,
    SoundFormat,
    WaveformAttributes,
    Waveforms,
)


def make_up_waveforms(base: BaseStore, sound: SoundFormat, fingerprints: Iterable[str]) -> None:
    """For the training split of a made-up base store. The recordings go beside it."""
    waveforms, rng = Waveforms(base), np.random.default_rng(0)
    array = split_arrays("train", base.attributes.facts.sizes["train"], sound.form, sound.block_size)[0]
    for index in array.indices():
        waveforms.store.write(array, index, rng.uniform(-0.5, 0.5, array.chunk))
    waveforms.store.write(
        sound.filters, (0,), mel_filters(sound.sample_rate, sound.n_fft, sound.mels).numpy()
    )
    attributes = WaveformAttributes(sound=sound, band_mean=[0] * sound.mels, band_std=[1] * sound.mels)
    waveforms.store.write_attributes(attributes.model_dump())
    write_text(waveforms.marker, "")
    one = RecordingAttributes(lengths=[RECORDING_CHUNK])
    for recordings in map(waveforms.recordings, fingerprints):
        recordings.store.write(one.array, (0, 0), rng.uniform(-0.5, 0.5, one.array.chunk))
        recordings.store.write_attributes(one.model_dump())
