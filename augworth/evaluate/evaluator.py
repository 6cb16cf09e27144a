"""Measuring a trained network, block by block."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from augworth.draw.samples import Samples, centre
from augworth.draw.uniforms import as_unit, keys_for
from augworth.evaluate import scores
from augworth.evaluate.fresh import FreshVariants
from augworth.evaluate.invariance import air
from augworth.evaluate.sizes import (
    EXAMPLE_VARIANTS,
    LINEARITY_PAIRS,
    PLANE_SIDE,
    SHEET_SIDE,
    example_samples,
    has_plane,
)
from augworth.pool.making import VariantMaker
from augworth.render.renderer import Renderer
from augworth.render.spec import AugmentationSpec
from augworth.store.block_cache import DeviceArray
from augworth.store.held_out import read_held_out
from augworth.store.records import Invariance, Linearity, Scores
from augworth.train.network import Network
from augworth.train.spec import ArmSpec

_CACHED_PIXELS = 2**16
"""As many as keep a model's first activations in a CPU's cache."""
_SMALLEST_CPU_BATCH, _LARGEST_BATCH = 8, 4096
_GPU_BYTES_PER_PIXEL = 8192
"""Of a job's share of the GPU. A wide model's activations take up to a quarter of this."""
_MOST_TRAINING_BATCHES = 4
_SURFACE_DEVIATIONS = 3
"""How far from the data's mean the decision surface reaches."""
_SURFACE_SAMPLES = 256


def prediction_batch_size(spec: ArmSpec, view: tuple[int, ...], gpu_bytes: int = 0) -> int:
    """How many samples a network predicts at once. `gpu_bytes` is the job's share of its GPU.

    A training batch always fits, as training also kept its activations. On a GPU it is raised to at most a few
    of those, as far as the share has room.
    """
    pixels, recipe = math.prod(view[:2]), spec.recipe
    cached = min(_CACHED_PIXELS // pixels, _LARGEST_BATCH)
    if spec.device == "cpu":
        return max(cached, _SMALLEST_CPU_BATCH)
    # The batch picks the kernels and so the rounding, which in a deterministic run must not follow the share.
    room = 0 if recipe.deterministic else gpu_bytes // (pixels * _GPU_BYTES_PER_PIXEL)
    training = recipe.batch_size_per_gpu
    return max(training, cached, min(room, _MOST_TRAINING_BATCHES * training))


class Diverged(Exception):
    """The network's outputs are not finite."""


class Evaluator:
    """Measures one trained network: its scores, its invariance and its linearity.

    Variants are rendered at `shape`, as for training, and the network sees their centre. Invariance and linearity
    leave out the test samples that the `held_out` file marks as copies, as the verdicts do.
    """

    def __init__(
        self,
        network: Network,
        train: Samples,
        shape: tuple[int, ...],
        seed: int,
        renderer: Renderer,
        batch_size: int,
        held_out: Path | None = None,
    ) -> None:
        self._shape, self._batch = shape, batch_size
        self._network, self._seed, self._renderer = network.eval(), seed, renderer
        self._device, self._view = network.scale.device, train.form.view
        others = [split for split in train.base.attributes.facts.sizes if split != "train"]
        self._splits = {"train": train} | {
            split: Samples(train.base, split, renderer.block_cache) for split in others
        }
        self._rows = {split: np.arange(len(samples)) for split, samples in self._splits.items()}
        if held_out:
            self._rows["test"] = np.flatnonzero(~read_held_out(held_out).splits["test"].copy)
        self._predictions: dict[str, np.ndarray] = {}

    def train_accuracy(self) -> float:
        return float(100 * np.mean(self._predicted("train") == self._splits["train"].labels))

    def held_out(self) -> tuple[dict[str, Scores], dict[str, np.ndarray]]:
        """The scores of each held-out split, and the per-sample arrays of the record."""
        results, arrays = {}, {}
        for split, samples in list(self._splits.items())[1:]:
            logits = np.concatenate([self._logits(x) for x in self._clean_blocks(samples)])
            results[split], self._predictions[split], auroc = scores.score(logits, samples.labels)
            smallest = np.min_scalar_type(-logits.shape[1])
            arrays[f"{split}_label"] = samples.labels.astype(smallest)
            arrays[f"{split}_prediction"] = self._predictions[split].astype(smallest)
            if auroc is not None:
                arrays[f"{split}_auroc"] = auroc.astype(np.float32)
        return results, arrays

    def invariance(self, spec: AugmentationSpec, k: int = 0) -> dict[str, Invariance]:
        """AIR and accuracy under an augmentation, on variants that training with `k` of them never saw."""
        fresh = {split: self._fresh(spec, split, k) for split in ("train", "test")}
        return {split: self._invariance(split, each) for split, each in fresh.items() if len(each.rows)}

    def linearity(self, pairs: int = LINEARITY_PAIRS) -> Linearity | None:
        """The linearity gap on test pairs. The split is stored shuffled, so neighbours are random pairs."""
        samples, rows = self._splits["test"], self._rows["test"][:pairs]
        if not len(rows):
            return None
        share, other = as_unit(keys_for((self._seed, "linearity"), rows)), np.empty_like(rows)
        clean, mixed = [], []
        for part in np.array_split(np.arange(len(rows)), math.ceil(len(rows) / self._batch)):
            x = torch.as_tensor(samples.take(rows[part], self._view), device=self._device).float()
            weight = torch.from_numpy(share[part]).to(x).reshape(-1, *[1] * len(self._view))
            other[part] = np.roll(part, 1)
            clean.append(self._logits(x))
            mixed.append(self._logits(weight * x + (1 - weight) * x.roll(1, 0)))
        return scores.linearity(np.concatenate(clean), other, share, np.concatenate(mixed))

    def decision_surface(self) -> dict[str, np.ndarray]:
        """Class probabilities around the data, for points in the plane."""
        train = self._splits["train"]
        if not has_plane(train.form, self._network.classes):
            return {}
        mean, reach = (
            np.array(train.base.attributes.mean),
            _SURFACE_DEVIATIONS * np.array(train.base.attributes.std),
        )
        extent = np.stack([mean - reach, mean + reach], axis=1)
        axes = [np.linspace(low, high, PLANE_SIDE, dtype=np.float32) for low, high in extent]
        grid = np.stack(np.meshgrid(*axes), axis=-1)
        probability = np.exp(scores.log_softmax(self._logits(grid.reshape(-1, 2)))).T
        rows = train.block_rows(0)[:_SURFACE_SAMPLES]
        return {
            "plane": probability.reshape(PLANE_SIDE, PLANE_SIDE, -1).astype(np.float16),
            "plane_extent": extent.ravel(),
            "train_x": self._renderer.block_cache.to_host(train.take(rows, self._view)),
            "train_label": train.labels[rows],
        }

    def examples(self, spec: AugmentationSpec) -> dict[str, np.ndarray]:
        """The first variants of the first samples, as training gets them, for the contact sheet.

        Where variants are dear or ready-made, it shows the one of each sample that AIR is measured on.
        """
        train, host = self._splits["train"], self._renderer.block_cache.to_host
        fresh = self._fresh(spec, "train")
        rows = next(fresh.blocks(), train.block_rows(0))[: example_samples(train.form)]
        if (spec.kept or spec.files) and len(fresh.rows):
            count, drawn = 1, fresh.variants(rows)
        else:
            count, maker = (
                EXAMPLE_VARIANTS,
                VariantMaker(spec, train, self._shape, self._seed, self._renderer),
            )
            drawn = maker.variants(np.repeat(np.arange(count), len(rows)), np.tile(rows, count))
        x = np.concatenate([host(train.take(rows, self._view)), host(centre(drawn.x, self._view))])
        x = _thumbnails(x) if train.form.kind in ("image", "spectrogram") else x
        return {
            "original": x[: len(rows)],
            "variant": x[len(rows) :].reshape(count, len(rows), *x.shape[1:]),
            "label": train.labels[rows],
            "partner_label": train.labels[drawn.partner].reshape(count, -1),
            "weight": drawn.weight.reshape(count, -1),
        }

    def _fresh(self, spec: AugmentationSpec, split: str, k: int = 0) -> FreshVariants:
        samples, rows = self._splits[split], self._rows[split]
        return FreshVariants(spec, samples, self._shape, self._seed, self._renderer, k, rows)

    def _invariance(self, split: str, fresh: FreshVariants) -> Invariance:
        predictions, partners = [], []
        for variants in map(fresh.variants, fresh.blocks()):
            predictions.append(self._logits(centre(variants.x, self._view)).argmax(axis=1))
            partners.append(variants.partner)
        predicted, labels = np.concatenate(predictions), self._splits[split].labels[fresh.rows]
        clean, of_partner = (self._predicted(split)[rows] for rows in (fresh.rows, np.concatenate(partners)))
        return Invariance(
            air=air(clean, predicted),
            neither=np.mean((predicted != clean) & (predicted != of_partner)) if fresh.mixes else None,
            accuracy=100 * np.mean(predicted == labels),
            samples=len(labels),
            clean_accuracy=100 * np.mean(clean == labels),
        )

    def _clean_blocks(self, samples: Samples) -> Iterator[DeviceArray]:
        return (samples.take(samples.block_rows(block), self._view) for block in range(samples.blocks))

    def _predicted(self, split: str) -> np.ndarray:
        if split not in self._predictions:
            blocks = self._clean_blocks(self._splits[split])
            self._predictions[split] = np.concatenate([self._logits(x).argmax(axis=1) for x in blocks])
        return self._predictions[split]

    @torch.no_grad()
    def _logits(self, x: DeviceArray) -> np.ndarray:
        batches = torch.as_tensor(x).split(self._batch)
        outputs = [self._network(batch.to(self._device)[None])[0] for batch in batches]
        logits = torch.cat(outputs).cpu().numpy()
        if not np.isfinite(logits).all():
            raise Diverged
        return np.asarray(logits)


def _thumbnails(images: np.ndarray) -> np.ndarray:
    import cv2

    height, width, channels = images.shape[1:]
    scale = SHEET_SIDE / min(height, width)
    if scale >= 1:
        return images
    size = round(width * scale), round(height * scale)
    return np.stack([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images]).reshape(
        len(images), *size[::-1], channels
    )
