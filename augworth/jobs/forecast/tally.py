"""What pools and runs take, each less what earlier ones have already made."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from augworth.evaluate.sizes import EXAMPLE_VARIANTS, example_samples
from augworth.jobs.forecast import disk
from augworth.jobs.forecast.disk import Cost
from augworth.jobs.forecast.embeddings import EmbeddingCount
from augworth.jobs.forecast.paces import Paces
from augworth.plan import cost
from augworth.plan.arms import Arm
from augworth.plan.cost import Pace
from augworth.plan.planned import PendingRun
from augworth.plan.pools import PoolSize
from augworth.pool.layout import PoolTask, pixel_bytes
from augworth.prepare.variants.pixels import decoded_folder
from augworth.render.spec import AugmentationSpec


class TransformCost(NamedTuple):
    """An augmentation that calls the user's code: how many variants it is to make, and the seconds for each."""

    name: str
    variants: int
    seconds: float


class Tally:
    """Gives the cost of one pool or run after another. `pools` are those on disk."""

    def __init__(self, paces: Paces, pools: dict[Path, PoolSize]) -> None:
        self._paces, self._pools = paces, dict(pools)
        self._embeddings = EmbeddingCount(lambda spec, arm: paces.augmentation(spec, arm).variety)
        self._called: Counter[tuple[str, float]] = Counter()
        self._decoded: dict[Path, int] = {}

    def note_finished(self, run: PendingRun) -> None:
        """A frozen model's finished run has left its embeddings."""
        self._embeddings.add(run, 0)

    def transforms(self) -> list[TransformCost]:
        """Of all that has been counted so far."""
        return [
            TransformCost(name, count, seconds) for (name, seconds), count in self._called.items() if count
        ]

    def pool(self, arm: Arm, task: PoolTask) -> Cost:
        before = self._pools.get(task.path, PoolSize())
        variants, stored = max(task.variants - before.variants, 0), max(task.stored - before.stored, 0)
        self._pools[task.path] = PoolSize(before.variants + variants, before.stored + stored)
        self._note_calls(arm.augmentation, task.spec.augmentation, arm, stored * arm.samples)
        added = task.model_copy(update={"variants": variants, "stored": stored})
        seconds = cost.pool_seconds(arm, added, self._paces.pace(arm))
        return disk.pool(task, arm.data, before) + Cost(seconds=seconds) + self._decoding_files(arm)

    def _decoding_files(self, arm: Arm) -> Cost:
        """Ready-made variants are decoded once for all seeds and folds, about as fast as the dataset's own files."""
        ties, data = arm.pool.augmentation.ties, arm.data
        if not ties:
            return Cost()
        if ties not in self._decoded:
            kept = decoded_folder(ties, data.info.spec).glob("*.bin")
            self._decoded[ties] = sum(file.stat().st_size for file in kept) // data.info.form.nbytes
        new = max(disk.decoded_files(ties, data, arm.spec.k) - self._decoded[ties], 0)
        self._decoded[ties] += new
        seconds = self._paces.decoding(data) / sum(data.info.sizes.values())
        return Cost(bytes=new * data.info.form.nbytes, seconds=new * seconds)

    def run(self, run: PendingRun, unstored: float = 0) -> Cost:
        """`unstored` is the share of its pool's variants that it renders again."""
        arm, spec, model = run.arm, run.arm.spec, self._paces.model(run.arm)
        pace = self._paces.pace(arm)._replace(embed=0)
        total = disk.records(run, model.weight_bytes)
        if run.trains:
            again = unstored * cost.variant_visits(arm)
            total += Cost(seconds=cost.run_seconds(arm, pace) + again * pace.render)
            self._note_training_calls(arm, again)
        total = sum(self._probes(run, pace), total)
        if spec.model.is_frozen:
            passes, kept = self._embeddings.add(run, model.embedding_batch)
            total += Cost(seconds=passes * model.pace.embed, bytes=kept * model.embedding_bytes)
        return total

    def _probes(self, run: PendingRun, pace: Pace) -> Iterable[Cost]:
        arm, form = run.arm, run.arm.data.info.form
        for probe in run.probes:
            spec = probe.augmentation
            render, variants = self._paces.augmentation(spec, arm).seconds, cost.air_variants(arm, spec)
            examples = EXAMPLE_VARIANTS * example_samples(form) if run.seed == 0 and not spec.kept else 0
            self._note_calls(probe.name, spec, arm, variants + examples)
            yield Cost(
                seconds=cost.probe_seconds(arm, pace._replace(render=render), spec) + examples * render
            )
            if spec.kept:
                # A file and its lock for each split.
                yield Cost(files=4, bytes=pixel_bytes(form, arm.spec.variant_shape(form), variants))

    def _note_training_calls(self, arm: Arm, again: float) -> None:
        spec = arm.spec
        if own := spec.augmentation:
            trained_on = cost.variant_visits(arm) if spec.regime == "mrr" else again
            measured = 0 if own.kept else cost.air_variants(arm, own)
            self._note_calls(arm.augmentation, own, arm, trained_on + measured)
        if spec.base_augmentation:
            visits = spec.recipe.epochs * spec.visits(arm.samples)
            self._note_calls("The base augmentation", spec.base_augmentation, arm, visits)

    def _note_calls(self, name: str, spec: AugmentationSpec, arm: Arm, variants: float) -> None:
        if spec.code:
            self._called[name, self._paces.augmentation(spec, arm).seconds] += round(variants)
