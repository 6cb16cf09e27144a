"""How many images frozen models will embed. Runs share embeddings, so each is counted for the first that needs it."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from augworth.plan import cost
from augworth.plan.arms import Arm
from augworth.plan.planned import PendingRun
from augworth.render.spec import AugmentationSpec


class Variety(NamedTuple):
    """How much an augmentation's variants differ. A flip has only one, whatever the seed and k."""

    fresh_share: float = 1
    """Of variants that are drawn only once."""
    recurring: float = 0
    """How many others a sample has, its original aside."""


class Embedded(NamedTuple):
    """Images that go through a backbone, and how many of those its cache keeps."""

    passes: float
    kept: float


class EmbeddingCount:
    """Goes through runs, and remembers what they embed."""

    def __init__(self, variety_of: Callable[[AugmentationSpec, Arm], Variety]) -> None:
        self._variety_of = variety_of
        self._seen: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._recurring: dict[Hashable, float] = defaultdict(float)

    def add(self, run: PendingRun, batch_size: int) -> Embedded:
        arm, spec = run.arm, run.arm.spec
        measured = [probe.augmentation for probe in run.probes]
        measured += filter(None, [spec.augmentation])
        kept = self._originals(run)
        for augmentation in measured:
            if self._is_new(run, "air", run.seed, _name(augmentation)):
                kept += self._distinct(arm, augmentation, cost.air_variants(arm, augmentation))
        if not run.trains:
            return Embedded(kept, kept)
        kept += cost.blends(arm) if self._is_new(run, "blends", run.seed) else 0
        epochs = [self._in_epoch(run, epoch) for epoch in range(spec.recipe.epochs)]
        # Training and the loss curve each fill up their last batch.
        padding = sum(min(images, batch_size) for images in epochs)
        cached = sum(epochs) if spec.keeps_embeddings(arm.samples) else 0
        return Embedded(kept + sum(epochs) + padding, kept + cached)

    def _originals(self, run: PendingRun) -> float:
        arm, sizes = run.arm, run.arm.data.info.sizes
        seeds = self._seen[self._images_of(arm)]
        if run.seed in seeds:
            return 0
        # Each seed's subset overlaps those of the earlier ones.
        new = arm.samples * (1 - arm.samples / sizes["train"]) ** len(seeds) + (
            0 if seeds else cost.held_out(arm)
        )
        seeds.add(run.seed)
        return new

    def _in_epoch(self, run: PendingRun, epoch: int) -> float:
        arm, spec, new = run.arm, run.arm.spec, 0.0
        share = cost.variant_share(arm)
        if spec.base_augmentation:
            # Arms share the draws on top of originals, and those on top of the same variant.
            ops = spec.augmentation and _name(spec.augmentation)
            new += 1 if self._is_new(run, "on top", run.seed, epoch) else 0
            new += (
                share if spec.k and self._is_new(run, "on top", run.seed, epoch, ops, epoch % spec.k) else 0
            )
            new = self._distinct(arm, spec.base_augmentation, new * arm.samples)
            share = 0
        if not spec.augmentation:
            return new
        # The coin flips of an epoch are the same in every arm, and the loss curve takes all its samples' variants.
        uses = self._seen[self._key(run, run.seed, _name(spec.augmentation), epoch % spec.k)]
        if epoch in uses:
            return new
        on_curve = cost.curve_samples(arm)
        drawn = (arm.samples - on_curve) * share * (1 - share) ** len(uses) + (0 if uses else on_curve)
        uses.add(epoch)
        return new + self._distinct(arm, spec.augmentation, drawn)

    def _distinct(self, arm: Arm, augmentation: AugmentationSpec, variants: float) -> float:
        """How many of so many variants are images that no earlier one was."""
        variety, key = self._variety_of(augmentation, arm), (self._images_of(arm), _name(augmentation))
        total = variety.recurring * (arm.samples + cost.held_out(arm))
        if augmentation.ties and not augmentation.ops:
            # Every seed gets the same files.
            variety, total = Variety(0), (arm.spec.k + 1) * arm.samples + cost.held_out(arm)
        recurring = min((1 - variety.fresh_share) * variants, max(total - self._recurring[key], 0))
        self._recurring[key] += recurring
        return variety.fresh_share * variants + recurring

    def _is_new(self, run: PendingRun, *what: Hashable) -> bool:
        seen = self._seen[self._key(run)]
        is_new = what not in seen
        seen.add(what)
        return is_new

    def _key(self, run: PendingRun, *what: Hashable) -> Hashable:
        return self._images_of(run.arm), run.arm.spec.data, run.arm.samples, what

    def _images_of(self, arm: Arm) -> Hashable:
        """Folds share their originals' embeddings, unless each normalises them in its own way."""
        model, form = arm.spec.model.spec(), arm.data.info.form
        is_shared = form.kind == "image" and (model["pretrained"] or "mean" in model)
        return str(model), form.view, arm.data.name if is_shared else arm.data.id


def _name(augmentation: AugmentationSpec) -> str:
    """The same for all of an augmentation's arms and probes."""
    return str((augmentation.ops, augmentation.ties))
