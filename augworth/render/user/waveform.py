"""A user's transform of a clip's waveform."""

from typing import Any

import numpy as np
import torch

from augworth.draw.ops.custom import Call
from augworth.errors import AugworthError
from augworth.render.user.transform import Transform


class WaveformTransform(Transform):
    """Hands over float32 samples as (step,), or as a tensor (1, step) to a torch module.

    What comes back is cut, or padded with silence, at its end to the clip's length.
    """

    def __init__(self, op: Call, sample_rate: int) -> None:
        super().__init__(op, image=False, sample_rate=sample_rate)
        self._form, self._forms, self._normalisations = "waveform", (), []
        self._as_tensor = isinstance(self._target, torch.nn.Module)

    def _hand_over(self, sample: np.ndarray, form: str) -> Any:
        return torch.tensor(sample[None], device=self._device) if self._as_tensor else sample.copy()

    def _variant_in(self, result: Any) -> Any:
        # torchaudio's changes of speed also return the lengths.
        return result[0] if self._as_tensor and isinstance(result, tuple) else result

    def _as_array(self, result: Any, sample: np.ndarray, form: str) -> np.ndarray:
        wave = self._numbers(result, sample).squeeze()
        if wave.ndim != 1 or wave.dtype.kind != "f":
            raise AugworthError(
                f"{self.path} turned a waveform into {wave.dtype} of shape {wave.shape}. It must return one "
                "channel of floats; augworth takes the spectrogram afterwards."
            )
        return np.pad(wave[: len(sample)], (0, max(len(sample) - len(wave), 0)))
