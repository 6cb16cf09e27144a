"""Sets the intervals of the runs that `cifar_subsets` saved against the gain on fresh images.

python -m tests.analyse.cifar_coverage OUT_FOLDER TASK...
"""

import sys
from pathlib import Path

import numpy as np

from augworth.analyse.load import BASELINE, ArmKey, Experiment, Run
from augworth.analyse.samples import HeldOutSamples
from augworth.store.held_out import HeldOut, HeldOutSplit
from tests.analyse.cifar_subsets import ARMS, EPOCHS, FOLDS, SEEDS, SUBSETS
from tests.analyse.simulation import analysed

KEYS = [BASELINE, *(ArmKey(name, "mrr", EPOCHS) for name in list(ARMS)[1:])]
# The saved runs that each design uses, its folds, and its `max_seeds`.
DESIGNS = {
    "a single 20% split, 5 seeds": (range(0, SEEDS, FOLDS), 1, None),
    "folds, 5 seeds": (range(5), FOLDS, None),
    "folds, 20 seeds": (range(20), FOLDS, None),
    "folds, `seeds: auto` up to 20": (range(20), FOLDS, 20),
}


def experiment_of(saved, seeds, folds):
    label = saved["label"]
    split = HeldOutSplit(label, np.arange(len(label)), np.zeros(len(label), bool))
    files = dict.fromkeys(range(folds), HeldOut({"test": split}, np.bincount(label), official=False))
    fold_of = {seed: seed % folds for seed in range(len(seeds))}
    experiment = Experiment("cifar", "net", EPOCHS, HeldOutSamples(files, fold_of, "accuracy"))
    for arm, hits in zip(KEYS, saved["hits"][:, seeds], strict=True):
        predicted = np.where(hits, label, (label + 1) % (label.max() + 1))
        experiment.runs[arm] = {
            seed: Run(Path(), {}, {}, {"test": each}, {}) for seed, each in enumerate(predicted)
        }
    return experiment


def outcomes(folder, task, seeds, folds, max_seeds):
    subsets = [dict(np.load(folder / f"{task}-{subset}.npz")) for subset in range(SUBSETS)]
    fresh = np.array([each["fresh"][1:] - each["fresh"][0] for each in subsets])
    for index, saved in enumerate(subsets):
        found, levels = analysed(experiment_of(saved, seeds, folds), max_seeds)
        # The recipe's gain is taken from the other subsets, which share no training image with this one.
        of_recipe = np.delete(fresh, index, axis=0).mean(axis=(0, 2))
        for position, gain in enumerate(found.gains.values()):
            of_these_models = fresh[index, position, seeds[: gain.seeds]].mean()
            half, sign = gain.half_width(), gain.sign(levels.primary.level(gain))
            held = [abs(gain.value - truth) <= half for truth in (of_recipe[position], of_these_models)]
            yield *held, half, gain.seeds, sign != 0, sign * of_recipe[position] < 0


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        table = np.array(
            [row for task in sys.argv[2:] for row in outcomes(Path(sys.argv[1]), task, *design)], float
        )
        recipe, models, half, seeds = table[:, :4].mean(axis=0)
        verdicts, wrong = table[:, 4:].sum(axis=0)
        print(
            f"| {name} | {recipe:.1%} | {models:.1%} | ±{half:.1f} | {seeds:.1f} "
            f"| {verdicts:.0f} of {len(table)} | {wrong:.0f} |"
        )
