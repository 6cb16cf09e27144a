"""Studies with known effects. A model is right where its skill, less a sample's difficulty, is positive."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from augworth.analyse.study import Expected, ExpectedRun, StudyOutline
from augworth.analyse.variance import Fold, Scoring
from augworth.store import records
from augworth.store.held_out import HeldOut, HeldOutSplit, write_held_out

HOSTILE = (
    "<b>&_50%",
    "=1+1",
    r"_$\nope{x^2$ a|b",
    "[../*x*]#~",
    "@é--猫",
    '<img src="missing.png">`x`',
    "-" + "long" * 30,
)


@dataclass(frozen=True)
class World:
    gains: dict = field(default_factory=lambda: {"good": (3, 6), "bad": (-8, -3)})
    """By augmentation, the true gain in points under LRR and under MRR."""
    datasets: tuple = ("shapes",)
    model: str = "net"
    classes: tuple = ("a", "b", "c")
    kind: str = "image"
    ks: tuple = (1,)
    mrr: bool = True
    append: bool = False
    seeds: int = 6
    samples: int = 1500
    splits: tuple = ("test",)
    epochs: int = 8
    accuracy: float = 80.0
    seed_noise: float = 0.02
    """How much a run's skill varies."""
    affinity_noise: float = 0.2
    """How much an arm suits one sample more than another, whatever the seed."""
    residual_noise: float = 0.2
    fractions: tuple = ()
    mixing: tuple = ()
    linearity: float = 0.0

    def arms(self):
        regimes = [("lrr", k) for k in self.ks] + [("mrr", self.epochs)] * self.mrr
        return [("none", "none", 0)] + [(name, *regime) for name in self.gains for regime in regimes]

    def true_accuracy(self, augmentation, regime, fraction=1.0):
        """The error falls as a·n^(−1/2) + 5."""
        gain = 0 if regime == "none" else self.gains[augmentation][regime == "mrr"]
        return 95 - (95 - self.accuracy) / np.sqrt(fraction) + gain

    def correct(self, rng, difficulty, accuracy):
        """One arm's (seed, sample) hits, which are `accuracy` percent on average over everything."""
        shape = self.seeds, self.samples
        spread = np.sqrt(1 + self.seed_noise**2 + self.affinity_noise**2 + self.residual_noise**2)
        skill = ndtri(accuracy / 100) * spread + self.seed_noise * rng.standard_normal((self.seeds, 1))
        skill = skill + self.affinity_noise * rng.standard_normal(self.samples)
        return skill + self.residual_noise * rng.standard_normal(shape) > difficulty


def outline_of(world, folder, runs=(), probes=(), **changes):
    settings = {
        "name": "synthetic",
        "description": "A study with planted effects.",
        "folder": Path(folder) / "study",
        "runs": list(runs),
        "probes": list(probes),
        "augmentations": list(world.gains),
        "mixing": {dataset: list(world.mixing) for dataset in world.datasets},
        "colours": {name: number for number, name in enumerate(world.gains)},
        "augment_prob": 0.5,
        "lrr_originals": "append" if world.append else "mix",
        "base_augmentation": None,
        "metric": "accuracy",
        "margin": 1.0,
        "published": [],
        "config": {"augmentations": list(world.gains), "seeds": world.seeds},
    }
    return StudyOutline(**settings | changes)


def write_study(folder, world, **changes):
    rng = np.random.default_rng(0)
    runs, probes = [], []
    for dataset in world.datasets:
        held_out = Path(folder) / "held_out" / f"{len(runs)}.npz"
        describe(world, held_out)
        difficulty = {split: rng.standard_normal(world.samples) for split in world.splits}
        plan = [(arm, 1.0) for arm in world.arms()] + [(("none", "none", 0), f) for f in world.fractions]
        for (name, regime, k), fraction in plan:
            accuracy = world.true_accuracy(name, regime, fraction)
            correct = {split: world.correct(rng, difficulty[split], accuracy) for split in world.splits}
            for seed in range(world.seeds):
                keys = {"dataset": dataset, "model": world.model, "augmentation": name, "seed": seed}
                path = Path(folder) / "runs" / f"{len(runs)}.json"
                run = ExpectedRun(
                    path=path,
                    regime=regime,
                    k=k,
                    epochs=round(world.epochs / fraction),
                    fraction=fraction,
                    held_out=held_out,
                    **keys,
                )
                runs.append(run)
                write_run(world, run, {split: hits[seed] for split, hits in correct.items()}, rng)
                if regime != "none" and (name, regime, k) == next(a for a in world.arms() if a[0] == name):
                    probes.append(Expected(path=Path(folder) / "probes" / f"{len(probes)}.json", **keys))
                    write_probe(world, probes[-1], rng)
    return outline_of(world, folder, runs, probes, **changes)


def write_population(folder, population, **changes):
    """One draw of a simulated population, as records and held-out files."""
    rng = np.random.default_rng(0)
    experiment = population.draw(rng)
    held_out = experiment.held_out
    world = World(
        gains=population.gains,
        classes=tuple("abcdefghij"[: len(population.shares)]),
        epochs=experiment.epochs,
    )
    for fold, file in held_out.files.items():
        write_held_out(Path(folder) / f"fold{fold}.npz", file)
    runs = []
    for arm, by_seed in experiment.runs.items():
        for seed, drawn in by_seed.items():
            fold, labels = held_out.fold_of[seed], held_out.labels("test", seed)
            run = ExpectedRun(
                path=Path(folder) / "runs" / f"{len(runs)}.json",
                seed=seed,
                epochs=world.epochs,
                fold=fold if population.folds > 1 else None,
                held_out=Path(folder) / f"fold{fold}.npz",
                **experiment.keys | arm._asdict(),
            )
            runs.append(run)
            write_run(world, run, {"test": drawn.predicted["test"] == labels}, rng, labels)
    return outline_of(world, folder, runs, **{"margin": population.margin} | changes)


def crossed(table, unit=None):
    """The estimate from scores (seed, sample) on a single split."""
    seeds, samples = table.shape
    fold = Fold(np.zeros(samples, int), np.arange(samples) if unit is None else unit)
    return Scoring({0: fold}, dict.fromkeys(range(seeds), 0)).estimate(dict(enumerate(table)))


def describe(world, path, unit=None, copy=None, official=False):
    """Write a held-out file: of independent samples and no copies, unless told otherwise."""
    labels = labels_of(world)
    unit = np.arange(len(labels)) if unit is None else unit
    copy = np.zeros(len(labels), bool) if copy is None else copy
    splits = dict.fromkeys(world.splits, HeldOutSplit(labels, unit, copy))
    write_held_out(path, HeldOut(splits, np.bincount(labels), official))


def read_table(outline, name):
    return pd.read_csv(outline.folder / f"{name}.csv")


def labels_of(world):
    """Imbalanced: the first class has about twice the samples of any other."""
    return np.maximum(np.arange(world.samples) % (len(world.classes) + 1) - 1, 0)


def identity(expected):
    """Names in a record are those of training time, which nothing may rely on."""
    stale = dict.fromkeys(("dataset", "model", "augmentation"), "stale")
    return stale | {"id": f"run{expected.path.stem}", "spec": {}, "seed": expected.seed}


def write_run(world, run, correct, rng, labels=None, **changes):
    labels, arrays, scores = labels_of(world) if labels is None else labels, {}, {}
    for split, hits in correct.items():
        arrays[f"{split}_label"] = labels
        arrays[f"{split}_prediction"] = np.where(hits, labels, (labels + 1) % len(world.classes))
        arrays[f"{split}_auroc"] = (0.5 + 0.5 * hits).astype(np.float32)
        counts = np.bincount(labels)
        recalls = np.bincount(labels, hits)[counts > 0] / counts[counts > 0]
        scores[split] = records.Scores(
            accuracy=100 * hits.mean(), balanced_accuracy=100 * recalls.mean(), auroc=50 + 50 * hits.mean()
        )
    if world.kind == "points" and run.seed == 0:
        ramp = np.tile(np.linspace(0, 1, 20), (20, 1))
        plane = np.stack([ramp] + [(1 - ramp) / (len(world.classes) - 1)] * (len(world.classes) - 1), -1)
        arrays |= {"plane": plane, "plane_extent": np.array([-2, 2, -2, 2.0])}
        arrays |= {"train_x": rng.uniform(-2, 2, (12, 2)), "train_label": labels[:12]}

    augmented, mixing = run.regime != "none", run.augmentation in world.mixing
    invariance = records.Invariance(air=0.2 + 0.01 * run.seed, neither=0.1 if mixing else None, accuracy=70)
    gap = 0.2 + world.linearity * mixing + 0.003 * rng.standard_normal()
    loss = (0.1 * (1 + augmented) * 2 ** np.linspace(4, 0, world.epochs)).tolist()
    fields = {
        "regime": run.regime,
        "k": run.k,
        "epochs": run.epochs,
        "steps": 10 * run.epochs * (1 + (world.append and run.regime == "lrr")),
        "train_samples": round(100 * run.fraction),
        "distinct_variants": run.k,
        "diverged": False,
        "train_acc": 99.0,
        "scores": scores,
        "invariance": dict.fromkeys(("train", "test"), invariance) if augmented else {},
        "linearity": records.Linearity(gap=gap, confidence=0.9, matched_gap=gap, matched_confidence=0.8),
        "loss_train": loss,
        "loss_original": loss,
        "loss_augmented": loss if augmented else [],
        "data": records.DataFacts(
            kind=world.kind,
            classes=list(world.classes),
            sizes={"train": 100} | dict.fromkeys(world.splits, world.samples),
        ),
        "provenance": records.Provenance(
            device="cpu",
            renderer="cpu" if augmented else None,
            precision="float32",
            threads=1,
            side_by_side=1,
            versions={"numpy": "2.0"},
            seconds=1.5,
            finished="2027-01-02T10:00:00+00:00",
        ),
    }
    records.write_record(run.path, records.RunRecord(**identity(run), **fields | changes), arrays)


def diverge(world, run):
    run.path.with_suffix(".npz").unlink()
    empty = {"train_acc": None, "invariance": {}, "linearity": None, "loss_train": [None]}
    write_run(world, run, {}, np.random.default_rng(0), diverged=True, **empty)


def sheet_arrays(shape, classes, mixing, rng, dtype=np.uint8):
    original = (255 * rng.random((6, *shape))).astype(dtype)
    label = np.arange(6) % classes
    return {
        "original": original,
        "variant": np.stack([original[::-1], original // 2, original]),
        "label": label,
        "partner_label": np.tile((label + mixing) % classes, (3, 1)),
        "weight": np.full((3, 6), 0.75 if mixing else 1.0),
    }


def write_probe(world, probe, rng):
    shape, dtype = ((2,), np.float32) if world.kind == "points" else ((8, 8, 3), np.uint8)
    arrays = sheet_arrays(shape, len(world.classes), probe.augmentation in world.mixing, rng, dtype)
    invariance = dict.fromkeys(("train", "test"), records.Invariance(air=0.3, neither=None, accuracy=60))
    record = records.ProbeRecord(**identity(probe), invariance=invariance)
    records.write_record(probe.path, record, arrays if probe.seed == 0 else {})
