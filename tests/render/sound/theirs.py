"""A user's transforms of waveforms, beside some of spectrograms."""

import audiomentations as M
import numpy as np
from audiomentations import Compose

six_decibels = M.Gain(min_gain_db=6, max_gain_db=6, p=1)
chain = Compose([M.OneOf([M.AddGaussianNoise(p=1), M.Shift(p=1)]), M.Gain(p=0.5)])


def wrapped(samples, sample_rate):
    return chain(samples, sample_rate)


def imports_late(samples):
    from audiomentations import Reverse

    return Reverse(p=1)(samples, 16_000)


def mask(spectrogram):
    chain = np.arange(3)
    spectrogram[chain] = 0
    return spectrogram


def first_tenth_second(samples, sr):
    return samples[: sr // 10]


def stereo(samples):
    return np.stack([samples, samples])


def noisy_batch(waves, seeds):
    return waves + np.stack([np.random.default_rng(seed).normal(0, 0.01, waves.shape[1]) for seed in seeds])
