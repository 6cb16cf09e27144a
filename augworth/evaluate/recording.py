"""From a trained network to its records on disk."""

import functools
import importlib.metadata
import math
import platform
from datetime import UTC, datetime
from typing import Any

import numpy as np
import torch

from augworth.evaluate.evaluator import Diverged, Evaluator
from augworth.evaluate.sizes import linearity_pairs
from augworth.pool.files import SampleFiles
from augworth.store.records import ProbeRecord, Provenance, RunRecord, read_record, write_record
from augworth.train.data import RunData
from augworth.train.device import precision_of
from augworth.train.loop import AUGMENTED, ORIGINAL, TRAIN
from augworth.train.spec import ArmSpec, ArmTask, RunTask, probe_spec

_COUNTED_SAMPLES = 4096


def record_run(
    arm: ArmTask, run: RunTask, data: RunData, evaluator: Evaluator, curves: torch.Tensor, seconds: float
) -> None:
    """Measure a trained run, and write its record. `curves` is (curve, epoch)."""
    spec = arm.spec
    loss = _as_recorded(curves)
    try:
        if None in loss[TRAIN]:
            raise Diverged
        scores, arrays = evaluator.held_out()
        arrays |= evaluator.decision_surface()
        results: dict[str, Any] = {
            "scores": scores,
            "train_acc": evaluator.train_accuracy(),
            "invariance": evaluator.invariance(spec.augmentation, spec.k) if spec.augmentation else {},
            "linearity": evaluator.linearity(linearity_pairs(frozen=spec.model.is_frozen)),
        }
    except Diverged:
        results, arrays = {}, {}
    record = RunRecord(
        id=run.id,
        spec=spec.identity() | {"seed": run.seed},
        dataset=arm.dataset,
        model=arm.model,
        augmentation=arm.augmentation,
        seed=run.seed,
        regime=spec.regime,
        k=spec.k,
        epochs=spec.recipe.epochs,
        steps=spec.steps(len(data.samples)),
        train_samples=len(data.samples),
        distinct_variants=_distinct_variants(data),
        diverged=not results,
        loss_train=loss[TRAIN],
        loss_original=loss[ORIGINAL],
        loss_augmented=loss[AUGMENTED] if spec.augmentation else [],
        data=data.samples.base.attributes.facts,
        provenance=_provenance(spec, seconds),
        **results,
    )
    write_record(run.path, record, arrays)


def _distinct_variants(data: RunData) -> float:
    """With ready-made variants it counts files, of which a sample may have fewer than k."""
    spec = data.spec
    if not (spec.augmentation and spec.augmentation.ties):
        return data.distinct_variants()
    files = SampleFiles(spec.augmentation.ties, data.samples, workers=1)
    rows = np.arange(min(len(data.samples), _COUNTED_SAMPLES))
    visits = data.schedule(np.arange(spec.recipe.epochs), rows)
    visits = visits[visits.augmented & (files.counts[visits.row] > 0)]
    met = np.unique([visits.epoch % spec.k % files.counts[visits.row], visits.row], axis=1)
    return float(files.are_usable(*met).sum() / len(rows))


def _as_recorded(curves: torch.Tensor) -> list[list[float | None]]:
    """None where a loss is not finite, and in every epoch after the training loss was not.

    Alone, a run stops there. Beside others it is carried on, and that must not show.
    """
    values = curves.cpu().numpy().copy()
    diverged = np.flatnonzero(~np.isfinite(values[TRAIN]))
    if len(diverged):
        values[:, diverged[0] + 1 :] = np.nan
    return [[value if math.isfinite(value) else None for value in curve] for curve in values.tolist()]


def record_probes(arm: ArmTask, run: RunTask, evaluator: Evaluator) -> None:
    """Measure a recorded baseline under each augmentation that it has no probe record for."""
    missing = [probe for probe in run.probes if not probe.path.exists()]
    diverged = bool(missing) and read_record(run.path, RunRecord).diverged
    for probe in missing:
        try:
            invariance = {} if diverged else evaluator.invariance(probe.augmentation)
        except Diverged:
            invariance = {}
        record = ProbeRecord(
            id=probe.id,
            spec=probe_spec(run.id, probe.augmentation.spec()),
            dataset=arm.dataset,
            model=arm.model,
            augmentation=probe.name,
            seed=run.seed,
            invariance=invariance,
        )
        write_record(probe.path, record, evaluator.examples(probe.augmentation) if run.seed == 0 else {})


def _provenance(spec: ArmSpec, seconds: float) -> Provenance:
    rendering = spec.augmentation or spec.base_augmentation
    return Provenance(
        device=torch.cuda.get_device_name() if spec.device == "cuda" else _processor(),
        renderer=rendering.renderer if rendering else None,
        precision=precision_of(spec),
        threads=spec.recipe.threads,
        side_by_side=spec.side_by_side,
        versions=_versions(),
        seconds=seconds,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )


@functools.cache
def _processor() -> str:
    return f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"


@functools.cache
def _versions() -> dict[str, str]:
    names = ("augworth", "torch", "torchvision", "numpy", "opencv-python-headless", "nvidia-dali-cuda130")
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in names}
    return {"python": platform.python_version()} | {
        name: each.version for name, each in found.items() if each
    }
