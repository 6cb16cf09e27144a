"""A user's transform as a function from a stored sample and a key to a variant of the same type."""

from collections.abc import Iterator, Mapping, Sized
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from augworth.draw.ops.custom import Call
from augworth.errors import AugworthError
from augworth.render.user.build import build
from augworth.render.user.seeding import PythonWatch, seeded
from augworth.store import code

# No normalised image reaches this, and nearly every one in grey levels does.
_LARGEST_NORMALISED = 10
# Every library takes a seed below this.
_SEEDS = 2**32
# Starting a watch costs as much as seeding this many samples.
_FEWEST_WATCHED = 2


class Transform:
    """Hands samples over as the transform's library expects them, and undoes its ToTensor and Normalize.

    Training normalises later, so a pipeline can be pasted whole from a script.
    """

    def __init__(self, op: Call, image: bool, sample_rate: int | None = None) -> None:
        self.path, self.batch, self.gpu, self._image = op.path, op.batch, bool(op.gpu), image
        self._steps_alike = bool(op.seed_steps_alike)
        self._device = _gpu(op.path) if op.gpu else "cpu"
        pipeline, self._args, _ = build(op, sample_rate)
        self.pipeline, self._needs_rgb = pipeline, image and pipeline.needs_rgb()
        self._target, self._by_keyword = pipeline.target, pipeline.takes_keywords
        if op.gpu and isinstance(self._target, torch.nn.Module):
            self._target.to(self._device)
        self.watch: PythonWatch | None = None
        """Set it where the transform may be called once more than is needed."""
        self._takes_seeds = pipeline.takes("seeds")
        self._is_torchvision = pipeline.is_torchvision_v2 and not (op.batch or op.gpu)
        self._white, self._normalisations = pipeline.white(), pipeline.normalisations()
        self._forms, self._form = pipeline.forms, pipeline.handed(op.input, image)

    def unrounded_each(self, samples: list[np.ndarray], keys: list[int]) -> list[np.ndarray]:
        """The variants in the samples' units and layout, before they are clipped to what can be stored."""
        try:
            return self._run(samples, keys, self._form)
        except code.UserCodeError as failure:
            for form in self._forms:
                if form != self._form and self._works(samples, keys, form):
                    raise code.UserCodeError(f"{failure} It works with `input: {form}`.") from failure
            raise

    def unrounded(self, sample: np.ndarray, key: int) -> np.ndarray:
        return self.unrounded_each([sample], [key])[0]

    def stored(self, result: np.ndarray, sample: np.ndarray, smallest: tuple[int, ...]) -> np.ndarray:
        """An unrounded variant in its sample's type. It may have been cropped down to `smallest`."""
        self._check_shape(sample.shape, result.shape, smallest)
        if self._image and result.dtype != np.uint8:
            result = np.rint(result).clip(0, 255)
        return result.astype(sample.dtype, copy=False)

    def _works(self, samples: list[np.ndarray], keys: list[int], form: str) -> bool:
        with suppress(AugworthError):
            return self._run(samples, keys, form)[0].ndim == samples[0].ndim
        return False

    def _run(self, samples: list[np.ndarray], keys: list[int], form: str) -> list[np.ndarray]:
        variants, results = [], self._results_of_torchvision if self._is_torchvision else self._results
        with code.blaming(f"The transform {self.path} failed"):
            for sample, result in zip(samples, results(samples, keys, form), strict=True):
                array = self._in_stored_units(self._as_array(result, sample, form), sample, form)
                array = _with_channels(array, sample.shape[-1]) if self._image else array
                # A transform may write its next result to the same memory.
                variants.append(array.copy("K"))
        return variants

    def _results(self, samples: list[np.ndarray], keys: list[int], form: str) -> Iterator[Any]:
        size, watch = self.batch or 1, self.watch if len(samples) > _FEWEST_WATCHED else None
        if watch:
            watch.start()
        for start in range(0, len(samples), size):
            work = partial(self._apply, samples[start : start + size], keys[start : start + size], form)
            yield from seeded(keys[start], work, steps_alike=self._steps_alike, watch=watch)

    def _results_of_torchvision(self, samples: list[np.ndarray], keys: list[int], form: str) -> list[Any]:
        """The same results a fifth sooner on small images, as it needs no gradients and no generator but torch's."""
        results = []
        with torch.inference_mode():
            for given, key in zip([self._hand_over(sample, form) for sample in samples], keys, strict=True):
                torch.default_generator.manual_seed(key)
                results.append(self._target(given, **self._args))
        return results

    def _apply(self, samples: list[np.ndarray], keys: list[int], form: str) -> Any:
        """One call of the transform, which gives a result for each sample."""
        if not self.batch:
            return [self._call(self._hand_over(samples[0], form))]
        given: Any = [self._hand_over(sample, form) for sample in samples]
        if isinstance(given[0], torch.Tensor):
            given = torch.cat(given) if form == "float_batch" else torch.stack(given)
        elif form != "pil":
            given = np.stack(given)
        seeds = {"seeds": [key % _SEEDS for key in keys]} if self._takes_seeds else {}
        results = self._call(given, **seeds)
        if not isinstance(results, Sized) or len(results) != len(samples):
            raise AugworthError(
                f"{self.path} must return a variant for each of the {len(samples)} samples in its batch, in order."
            )
        return results

    def _call(self, given: Any, **seeds: list[int]) -> Any:
        if self._by_keyword:
            return self._variant_in(self._target(image=given, **self._args))
        return self._variant_in(self._target(given, **self._args, **seeds))

    def _variant_in(self, result: Any) -> Any:
        return result["image"] if isinstance(result, Mapping) and "image" in result else result

    def _hand_over(self, sample: np.ndarray, form: str) -> Any:
        given = sample.copy()
        if self._needs_rgb:
            given = _with_channels(given, 3)
        if self._image and form.startswith("float"):
            given = given / np.float32(255)
        if form == "pil":
            return Image.fromarray(given[..., 0] if given.shape[-1] == 1 else given)
        if form.endswith("numpy"):
            return given
        tensor = torch.from_numpy(given.transpose(-1, *range(given.ndim - 1)))
        tensor = tensor.to(self._device) if self.gpu else tensor
        if form == "tensor":
            return tensor
        return tensor.contiguous()[None] if form == "float_batch" else tensor.contiguous()

    def _numbers(self, result: Any, sample: np.ndarray) -> np.ndarray:
        if isinstance(result, torch.Tensor):
            return result.numpy(force=True)
        if isinstance(result, np.ndarray):
            return np.asarray(result)
        is_numbers = isinstance(result, list | tuple) and sample.ndim == 1 and all(map(np.isscalar, result))
        if not (is_numbers or hasattr(result, "__array__") or isinstance(result, Image.Image)):
            advice = (
                "If it makes the transform, give its arguments under `args`."
                if callable(result)
                else "It must return the variant alone."
            )
            raise AugworthError(f"{self.path} returned a {type(result).__name__}, not a sample. {advice}")
        return np.asarray(result)

    def _as_array(self, result: Any, sample: np.ndarray, form: str) -> np.ndarray:
        """With the channel last."""
        array, from_torch = self._numbers(result, sample), isinstance(result, torch.Tensor)
        if form == "float_batch" and array.ndim > sample.ndim:
            array = array[0]
        if array.ndim == sample.ndim:
            # A tensor made from a NumPy array has its channel first only if a ToTensor put it there.
            if from_torch and (not form.endswith("numpy") or array.shape[-1] != sample.shape[-1]):
                return array.transpose(*range(1, array.ndim), 0)
            return array
        if array.shape == sample.squeeze().shape:
            return array.reshape(sample.shape)
        return array[..., None] if array.ndim == sample.ndim - 1 else array

    def _in_stored_units(self, array: np.ndarray, sample: np.ndarray, form: str) -> np.ndarray:
        if array.dtype == np.uint8:
            if self._image:
                return array
            raise AugworthError(
                f"{self.path} turned {sample.dtype} into uint8, as if the data were an image. It must keep the type."
            )
        if not np.isfinite(array).all():
            raise AugworthError(
                f"{self.path} returned NaN or infinity, for a sample with values from {sample.min():.3g} to "
                f"{sample.max():.3g}. Make it work on that range."
            )
        for mean, std in reversed(self._normalisations):
            array = array * std + mean
        if not self._image:
            return array
        white = 1 if form.startswith("float") else self._white
        if white is not None:
            return array * np.float32(255 / white)
        float_form = "float_tensor" if form == "tensor" else "float_numpy"
        advice = (
            "Drop its ToTensor, Normalize or other scaling, as training normalises later."
            if np.abs(array).max() < _LARGEST_NORMALISED
            else f"Clip and return uint8; or, if it is written for 0 to 1, set `input: {float_form}`."
        )
        raise AugworthError(
            f"{self.path} turned uint8 into {array.dtype}, from {array.min():.3g} to {array.max():.3g}. {advice}"
        )

    def _check_shape(self, given: tuple[int, ...], got: tuple[int, ...], smallest: tuple[int, ...]) -> None:
        if got == given:
            return
        if len(got) == len(given) and all(map(_is_between, smallest, got, given)):
            return
        advice = (
            "It must keep the shape"
            if smallest == given
            else f"It must keep the shape, or crop to {smallest}"
        )
        if self._image:
            advice += ": make the size in its Resize or crop equal to the dataset's `size`"
        raise AugworthError(f"{self.path} turned shape {given} into {got}. {advice}.")


def _gpu(path: str) -> str:
    if not torch.cuda.is_available():
        raise AugworthError(
            f"{path} has `gpu: true`, but this job has no GPU. Remove it, or run where there is one."
        )
    # Now, as only generators that exist are seeded.
    torch.cuda.init()
    return "cuda"


def _is_between(low: int, value: int, high: int) -> bool:
    return low <= value <= high


def _with_channels(image: np.ndarray, channels: int) -> np.ndarray:
    """Grey as RGB, or RGB as grey. Any other shape is left for the check of shapes."""
    if image.ndim != 3 or {image.shape[-1], channels} != {1, 3}:
        return image
    return image.repeat(3, axis=-1) if channels == 3 else image.mean(axis=-1, keepdims=True)
