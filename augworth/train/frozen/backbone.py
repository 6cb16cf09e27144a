"""A frozen backbone as a function from a sample to its embedding, which it computes once."""

import math
import random
import threading
from pathlib import Path

import numpy as np
import torch
import xxhash

from augworth.errors import AugworthError
from augworth.models.linear_probe import LinearProbe
from augworth.store.base import BaseAttributes, BaseStore
from augworth.store.block_cache import DeviceArray
from augworth.train.frozen.cache import EmbeddingCache
from augworth.train.network import Network
from augworth.train.spec import ArmSpec
from augworth.train.stopping import StopPolicy

_BATCH_PIXELS = {"cpu": 160_000, "cuda": 4_000_000}
"""A CPU is near full speed with that many, and a larger batch would need more padding."""
_LARGEST_BATCH = {"cpu": 64, "cuda": 512}
_ROUNDING = 0.05
"""The most that rounding changes an embedding by, as a share of its length. It allows for bfloat16."""


class Backbone:
    """All of a frozen model but its head.

    A sample's embedding has the same bits whichever samples it is embedded with: all batches have one size.
    """

    def __init__(self, spec: ArmSpec, data: BaseAttributes, device: torch.device) -> None:
        self._network = Network(spec, data, seed=0).to(device).eval()
        self.form, self.classes, self.device = data.form, self._network.classes, device
        probe = self._network.body
        assert isinstance(probe, LinearProbe)
        self._head, self.width = probe.head, probe.head.in_features
        fitting = _BATCH_PIXELS[device.type] / math.prod(self.form.view[:-1])
        self.batch_size = 2 ** round(math.log2(np.clip(fitting, 2, _LARGEST_BATCH[device.type])))

        noise = np.random.default_rng(0).integers(0, 256, (self.batch_size, *self.form.view))
        noise = noise.astype(self.form.dtype)
        together, alone = self._forward(noise), self._forward(noise[:1])
        if np.linalg.norm(together[0] - alone[0]) > _ROUNDING * np.linalg.norm(alone):
            raise AugworthError(
                "This model cannot be frozen: even in eval mode, its output is random or depends on the rest of "
                "the batch. Look for dropout that is always on, or batch norm without running statistics."
            )
        if not np.array_equal(self._forward(np.roll(noise, 1, 0)), np.roll(together, 1, 0)):
            # Some kernel rounds the end of a batch differently.
            self.batch_size, together = 1, alone
        self.fingerprint = xxhash.xxh3_64_hexdigest(together.tobytes())
        """It changes with the weights, the size, the normalisation, and how this machine rounds."""

    def embed(self, x: np.ndarray) -> np.ndarray:
        """The embeddings of at most `batch_size` samples."""
        return self._forward(x[np.arange(self.batch_size) % len(x)])[: len(x)]

    @torch.no_grad()
    def _forward(self, x: np.ndarray) -> np.ndarray:
        seen: list[torch.Tensor] = []
        with self._head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            self._network(torch.from_numpy(x).to(self.device)[None])
        return seen[0].float().cpu().numpy()


class Embedder:
    """A backbone behind its cache in `folder`."""

    def __init__(self, backbone: Backbone, folder: Path, stop_policy: StopPolicy) -> None:
        self.backbone, self._stop_policy = backbone, stop_policy
        self._cache = EmbeddingCache(folder / f"{backbone.fingerprint}.sqlite")
        # Training may load its batches on one thread, and its curves' samples on another.
        self._lock = threading.Lock()

    def embeddings(self, samples: DeviceArray, *, keep: bool = True) -> np.ndarray:
        """(sample, feature). With `keep`, the new ones are added to the cache."""
        x = self._as_stored(np.ascontiguousarray(torch.as_tensor(samples).cpu().numpy()))
        keys = [xxhash.xxh3_128_digest(sample.data) for sample in x]
        found = self._cache.read(set(keys))
        missing = {key: row for row, key in enumerate(keys) if key not in found}
        # In an order of this call's own, so that jobs which need the same images share the work.
        queue = random.Random().sample(list(missing), len(missing))
        while batch := self._next_batch(queue, found):
            with self._lock:
                embedded = self.backbone.embed(x[[missing[key] for key in batch]])
            new = {key: embedding.tobytes() for key, embedding in zip(batch, embedded, strict=True)}
            found |= new
            if keep:
                self._cache.write(new)
                if self._stop_policy.must_stop():
                    raise self._stop_policy.interruption()
        joined = bytearray().join(found[key] for key in keys)
        return np.frombuffer(joined, np.float32).reshape(len(keys), self.backbone.width)

    def _next_batch(self, queue: list[bytes], found: dict[bytes, bytes]) -> list[bytes]:
        """Takes keys off `queue`. Those that another job has embedded by now go into `found` instead."""
        batch: list[bytes] = []
        while room := min(self.backbone.batch_size - len(batch), len(queue)):
            candidates = [queue.pop() for _ in range(room)]
            found |= self._cache.read(candidates)
            batch += [key for key in candidates if key not in found]
        return batch

    def _as_stored(self, x: np.ndarray) -> np.ndarray:
        """Whole pixels are the same image, also where they come as floats."""
        stored = x.astype(self.backbone.form.dtype, copy=False)
        return stored if stored is x or np.array_equal(stored, x) else x


class Embedders:
    """A job's embedders. One is in memory at a time, and none is built before a run needs it."""

    def __init__(self, stop_policy: StopPolicy) -> None:
        self._stop_policy = stop_policy
        self._last: dict[tuple[Path, Path], Embedder] = {}

    def get(self, spec: ArmSpec, base: BaseStore, device: torch.device) -> Embedder:
        """With its cache in the results folder that the base store is in."""
        folder = base.path.parent.parent / spec.embeddings(base.attributes.form)
        # Each base store has its own, as its statistics may be what the samples are normalised with.
        if (key := (folder, base.path)) not in self._last:
            self._last.clear()
            self._last[key] = Embedder(Backbone(spec, base.attributes, device), folder, self._stop_policy)
        return self._last[key]
