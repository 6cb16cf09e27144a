"""Run records: a JSON file, written last, beside an `.npz` of per-sample arrays."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from augworth.errors import DamagedError
from augworth.store.files import atomic_write, check_version, write_text

FORMAT_VERSION = 1

Kind = Literal["image", "spectrogram", "series", "points"]
Regime = Literal["none", "lrr", "mrr"]


class Frozen(BaseModel):
    """An immutable record that turns into JSON and back."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class DataFacts(Frozen):
    """What a reader of the results must know about the prepared data."""

    kind: Kind
    classes: list[str]
    sizes: dict[str, int]
    """Samples in `train`, `test` and, where there is one, `val`."""
    duplicates: dict[str, int] = {}
    """For each held-out split, how many of its samples equal a sample of an earlier split."""
    skipped: list[str] = []
    """Unreadable files that `skip_unreadable` left out."""


class Provenance(Frozen):
    """Where, with what and how fast a run was trained."""

    device: str
    renderer: str | None
    precision: str
    threads: int
    side_by_side: int
    versions: dict[str, str]
    seconds: float
    """This run's share of the wall time of the runs trained beside it."""
    finished: str


class Scores(Frozen):
    """How well a model did on one held-out split, in percent.

    AUROC is the mean over the classes present, one against the rest.
    """

    accuracy: float
    balanced_accuracy: float
    auroc: float | None


class Invariance(Frozen):
    """How a model's predictions hold up on freshly augmented samples of one split."""

    air: float
    neither: float | None
    """For mixing ops: the share of predictions that match neither parent's."""
    accuracy: float
    """On the augmented samples, against their own labels, in percent."""
    samples: int | None = None
    clean_accuracy: float | None = None
    """How many samples were measured, and the accuracy on their originals. Without these, it was all of them."""


class Linearity(Frozen):
    """How far a model's output on a blend of two samples is from the blend of its outputs on them."""

    gap: float
    confidence: float
    """The mean top probability on the test samples."""
    matched_gap: float | None
    """The gap once a temperature has brought that mean to `matched_confidence`."""
    matched_confidence: float


class Record(Frozen):
    """What run records and probe records share: their identity and their names."""

    format_version: int = FORMAT_VERSION
    id: str
    spec: dict[str, Any]
    """All that `id` is the hash of."""
    dataset: str
    model: str
    augmentation: str
    """These three are the names at the time of training; a later config may use others."""
    seed: int


class RunRecord(Record):
    """One trained model. A diverged run has no scores and no arrays.

    Arrays, for `<split>` in `test` and `val`: `<split>_label`, `<split>_prediction`, and
    `<split>_auroc`, each sample's contribution, whose mean is the AUROC as a fraction.
    For points in the plane also `plane` (y, x, class: probabilities), `plane_extent` (left, right,
    bottom, top), and the first training samples as `train_x` and `train_label`.
    """

    regime: Regime
    k: int
    epochs: int
    steps: int
    train_samples: int
    distinct_variants: float
    diverged: bool
    train_acc: float | None = None
    scores: dict[str, Scores] = {}
    """By held-out split."""
    invariance: dict[str, Invariance] = {}
    """For `train` and `test`, under the run's own augmentation. A baseline has neither, and ready-made variants
    leave out a split that has no file to spare."""
    linearity: Linearity | None = None
    loss_train: list[float | None]
    """Per epoch, the mean over the batches as they were trained on; None where not finite."""
    loss_original: list[float | None]
    loss_augmented: list[float | None]
    """These two are per epoch, in eval mode, on a fixed subset; the last is empty for a baseline."""
    data: DataFacts
    provenance: Provenance


class ProbeRecord(Record):
    """A baseline model under one augmentation. `invariance` is empty if the baseline diverged.

    Seed 0 also has arrays, of a few training samples: `original` (sample, ...), `variant`
    (variant, sample, ...), `label` (sample), and `partner_label` and `weight` (variant, sample).
    """

    invariance: dict[str, Invariance]


AnyRecord = TypeVar("AnyRecord", bound=Record)


def write_record(path: Path, record: Record, arrays: Mapping[str, Any]) -> None:
    if arrays:
        with atomic_write(path.with_suffix(".npz"), durable=True) as file:
            np.savez(file, **arrays)
    write_text(path, record.model_dump_json(), durable=True)


def read_record(path: Path, kind: type[AnyRecord]) -> AnyRecord:
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format_version"], FORMAT_VERSION)
        return kind.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise DamagedError(
            f"{path} is not a whole run record. Delete it, and it is computed again."
        ) from None


def read_arrays(path: Path, *names: str) -> dict[str, np.ndarray]:
    """Those of the named arrays that the record at `path` has; all of them if none is named."""
    file = path.with_suffix(".npz")
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return {name: arrays[name] for name in names or arrays.files if name in arrays.files}
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile):
        raise DamagedError(
            f"{file} is missing or damaged. Delete {path}, and it is computed again."
        ) from None
