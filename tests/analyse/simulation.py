"""Whole studies, drawn many times from a known truth and put through the product's own statistics.

`python -m tests.analyse.simulation [ROW...]` prints the tables of docs/statistics.md. A row is a number, or `power`.
"""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from augworth.analyse.compare import compare, corrected_levels
from augworth.analyse.load import BASELINE, ArmKey, Experiment, Run
from augworth.analyse.samples import HeldOutSamples
from augworth.analyse.sequential import replay
from augworth.store.held_out import HeldOut, HeldOutSplit
from tests.analyse.synthetic import World, outline_of

EPOCHS = 16
FEATURES = 8


@dataclass(frozen=True)
class Population:
    """Data and a recipe. A run is right on a sample where its skill there exceeds the sample's difficulty."""

    gains: dict = field(default_factory=lambda: dict.fromkeys("abc", (0, 0)))
    """By augmentation, the true gain in points under LRR (or at each k) and under MRR, in every class."""
    ks: tuple = (1,)
    mrr: bool = True
    seeds: int = 5
    auto: bool = False
    """Then `seeds` is the most."""
    peeks: int = 0
    """The study is first read with so many fixed seeds, and a false verdict then counts too."""
    folds: int = 1
    samples: int = 500
    groups: int = 0
    """Their sizes are log-normal, and each has one class."""
    shares: tuple = (0.4, 0.3, 0.3)
    recalls: tuple = (80, 80, 80)
    metric: str = "accuracy"
    margin: float = 1.0
    seed_noise: float = 0.05
    """How much a run's skill varies."""
    affinity_noise: float = 0.3
    """How much an arm suits one unit more than another, whatever the seed."""
    residual_noise: float = 0.3
    training_noise: float = 0.3
    """With folds: how much an arm's skill on a unit depends on the like units that it trained on."""
    alike: float = 0.5
    """The share of the noise that the arms of an augmentation have in common."""

    @property
    def arms(self):
        regimes = [("lrr", k) for k in self.ks] + [("mrr", EPOCHS)] * self.mrr
        return [BASELINE, *(ArmKey(name, *regime) for name in self.gains for regime in regimes)]

    def truth(self, arm):
        if arm == BASELINE:
            return 0
        gain = self.gains[arm.augmentation][arm.regime == "mrr"]
        return gain[arm.k] if isinstance(gain, dict) else gain

    def draw(self, rng):
        """One study's experiment, with every arm's runs up to `seeds`."""
        units = self.groups or self.samples
        sizes = rng.lognormal(0, 1, units) if self.groups else np.ones(units)
        unit = np.repeat(
            np.arange(units), np.maximum(np.round(sizes * self.samples / sizes.sum()), 1).astype(int)
        )
        label = np.cumsum(self.shares).searchsorted((unit + 0.5) / units)
        unit_fold = np.arange(units) % self.folds
        rows = [np.flatnonzero(unit_fold[unit] == fold) for fold in range(self.folds)]
        difficulty = np.sqrt(0.7) * rng.standard_normal(units)[unit] + np.sqrt(0.3) * rng.standard_normal(
            len(unit)
        )

        fold_of = {seed: seed % self.folds for seed in range(self.seeds)}
        files = {
            fold: HeldOut(
                {"test": HeldOutSplit(label[each], unit[each], np.zeros(len(each), bool))},
                np.bincount(label) - np.bincount(label[each], minlength=label.max() + 1) * (self.folds > 1),
                official=False,
            )
            for fold, each in enumerate(rows)
        }
        experiment = Experiment("data", "net", EPOCHS, HeldOutSamples(files, fold_of, self.metric))
        common = {name: self._noise(rng, unit_fold) for name in ("none", *self.gains)}
        noises = [self.seed_noise, self.affinity_noise, self.residual_noise]
        spread = np.linalg.norm([1, *noises, self.training_noise if self.folds > 1 else 0])
        for arm in self.arms:
            noise = np.sqrt(self.alike) * common[arm.augmentation]
            noise += np.sqrt(1 - self.alike) * self._noise(rng, unit_fold)
            skill = spread * ndtri((np.array(self.recalls) + self.truth(arm)) / 100)
            right = skill[label] + noise[:, unit] > difficulty
            predicted = np.where(right, label, (label + 1) % len(self.shares))
            gaps = rng.normal(0.2, 0.003, self.seeds)
            experiment.runs[arm] = {
                seed: Run(Path(), {"matched_gap": gaps[seed]}, {}, {"test": predicted[seed, rows[fold]]}, {})
                for seed, fold in fold_of.items()
            }
        return experiment

    def _noise(self, rng, unit_fold):
        """In skill, as (seed, unit)."""
        units = len(unit_fold)
        noise = self.residual_noise * rng.standard_normal((self.seeds, units))
        noise += self.seed_noise * rng.standard_normal((self.seeds, 1))
        noise += self.affinity_noise * rng.standard_normal(units)
        if self.folds > 1:
            # As in a linear model, two units in different folds help or hinder each other alike.
            features = rng.standard_normal((units, FEATURES))
            trains = unit_fold != np.arange(self.folds)[:, None]
            learned = trains @ features / np.sqrt(trains.sum(axis=1, keepdims=True) * FEATURES)
            noise += self.training_noise * (features * learned[unit_fold]).sum(axis=1)
        return noise


def with_seeds(experiment, seeds):
    """The experiment with only so many runs, by augmentation."""
    runs = {
        arm: {seed: run for seed, run in each.items() if seed < seeds[arm.augmentation]}
        for arm, each in experiment.runs.items()
    }
    return replace(experiment, runs=runs)


def analysed(experiment, max_seeds=None, margin=1.0):
    """The comparisons and their levels. With `max_seeds`, of the runs that `seeds: auto` would have trained."""
    if max_seeds:
        wanted = replay([experiment], max_seeds, margin)
        experiment = with_seeds(experiment, {name: seeds for (_, _, name), seeds in wanted.items()})
    outline = outline_of(World(), ".", max_seeds=max_seeds, margin=margin, mixing={"data": ["a"]})
    found = compare(experiment, outline)
    return found, corrected_levels([found])[0]


def study(population, index):
    max_seeds = population.seeds if population.auto else None
    return analysed(population.draw(np.random.default_rng(index)), max_seeds, population.margin)


def studies(population, count):
    return (study(population, index) for index in range(count))


def gain_verdict(population, found, levels, arm):
    return levels.of_gain(found.experiment, arm).verdict(found.gains[arm], population.margin)


def any_false_verdict(population, found, levels):
    """In any of the study's families of tests."""
    truth, margin = population.truth, population.margin
    mrr = {arm: found.experiment.arms_of(arm.augmentation)[-1] for arm in found.gains}
    for arm in found.gains:
        holds = {"helps": truth(arm) > 0, "harms": truth(arm) < 0, "negligible": abs(truth(arm)) < margin}
        if not holds.get(gain_verdict(population, found, levels, arm), True):
            return True
    for arm in found.limited_arms:
        if (
            found.sufficient_k(arm.augmentation, margin, levels.contrasts)
            and truth(mrr[arm]) - truth(arm) >= margin
        ):
            return True
    signs = [
        *(
            (found.randomness[arm].sign(levels.contrasts), truth(mrr[arm]) - truth(arm))
            for arm in found.limited_arms
        ),
        *((found.linearity[arm].sign(levels.contrasts), 0) for arm in found.mixing_arms),
        *((each.estimate.sign(levels.classes), truth(arm)) for arm, each in found.class_gains.items()),
        *(
            (each.sign(levels.pairs), abs(truth(a) - truth(b)) - abs(truth(mrr[a]) - truth(mrr[b])))
            for (a, b), each in found.separations.items()
        ),
    ]
    return any(np.any((sign != 0) & (sign != np.sign(true))) for sign, true in signs)


def outcome(population, index):
    """Whether a study gave a false verdict, the share of its 95% intervals that hold the truth, and if at chance."""
    found, levels = study(population, index)
    false = any_false_verdict(population, found, levels)
    if population.peeks:
        first = with_seeds(found.experiment, dict.fromkeys(["none", *population.gains], population.peeks))
        false |= any_false_verdict(population, *analysed(first, margin=population.margin))
    held = [abs(gain.value - population.truth(arm)) <= gain.half_width() for arm, gain in found.gains.items()]
    return false, np.mean(held), found.at_chance


def rates(population, count):
    return np.mean([outcome(population, index) for index in range(count)], axis=0)


NULL = Population()
GROUPED = replace(NULL, samples=1000, affinity_noise=0.5, recalls=(90, 90, 90))
RARE = replace(NULL, shares=(0.97, 0.03), recalls=(97, 50), samples=1000, metric="balanced_accuracy")
AUTO = replace(NULL, auto=True, seeds=20)
AT_MARGIN = replace(
    NULL, gains={"a": (4, 4), "b": (-4, -4), "c": (0, 4)}, margin=4, samples=1000, affinity_noise=0.1
)
ROWS = {
    "3 seeds, mostly seed noise": replace(NULL, seeds=3, seed_noise=0.3),
    "20 seeds, mostly sample noise": replace(NULL, seeds=20, seed_noise=0, affinity_noise=0.6),
    "five arms an augmentation, nearly alike": replace(
        NULL, ks=(1, 2, 4, 8), gains={"a": (0, 0), "b": (0, 0)}, alike=0.95, seed_noise=0.3
    ),
    "10 unequal groups": replace(GROUPED, groups=10),
    "30 unequal groups": replace(GROUPED, groups=30),
    "200 unequal groups": replace(GROUPED, groups=200),
    "classes of 97 to 3": RARE,
    "5 folds, mostly noise from the training sets": replace(
        NULL, folds=5, seed_noise=0, affinity_noise=0, residual_noise=0.1, training_noise=3
    ),
    "5 folds, 7 seeds, 10 unequal groups": replace(GROUPED, folds=5, seeds=7, groups=10),
    "`auto`, mostly seed noise": replace(AUTO, seed_noise=0.3, affinity_noise=0),
    "the same, after reading it with 5 fixed seeds": replace(AUTO, seed_noise=0.3, affinity_noise=0, peeks=5),
    "`auto`, 5 folds, mostly noise from the training sets": replace(
        AUTO, folds=5, seed_noise=0, affinity_noise=0, training_noise=3
    ),
    "`auto`, 5 folds, 50 unequal groups, classes of 80 to 20": replace(
        GROUPED,
        auto=True,
        seeds=20,
        folds=5,
        groups=50,
        shares=(0.8, 0.2),
        recalls=(95, 75),
        metric="balanced_accuracy",
    ),
    "true gains at ±`margin`, 10 seeds": replace(AT_MARGIN, seeds=10),
    "true gains at ±`margin`, `auto`, 5 folds": replace(
        AT_MARGIN, auto=True, seeds=20, folds=5, training_noise=0.1
    ),
}
PLANTED = Population(
    gains={"a": (3, 3), "b": (0, 0), "c": (-6, 0)},
    samples=1500,
    margin=3,
    affinity_noise=0.2,
    residual_noise=0.2,
    seed_noise=0.03,
)
POWER_ROWS = {
    "5 seeds": PLANTED,
    "10 seeds": replace(PLANTED, seeds=10),
    "`auto`": replace(PLANTED, seeds=20, auto=True),
}


def power(population, count):
    """How often each planted effect is found, and the mean seeds of an arm."""
    helping, null, harming = ArmKey("a", "mrr", EPOCHS), ArmKey("b", "mrr", EPOCHS), ArmKey("c", "lrr", 1)
    outcomes = [
        {
            "+3 helps": gain_verdict(population, found, levels, helping) == "helps",
            "0 is negligible": gain_verdict(population, found, levels, null) == "negligible",
            "−6 at k=1 harms": gain_verdict(population, found, levels, harming) == "harms",
            "seeds": np.mean([gain.seeds for gain in found.gains.values()]),
        }
        for found, levels in studies(population, count)
    ]
    return {name: np.mean([each[name] for each in outcomes]) for name in outcomes[0]}


if __name__ == "__main__":
    for row in sys.argv[1:] or [*map(str, range(len(ROWS))), "power"]:
        if row == "power":
            for name, population in POWER_ROWS.items():
                print(name, {what: round(float(mean), 3) for what, mean in power(population, 500).items()})
        else:
            name = list(ROWS)[int(row)]
            print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(name, *rates(ROWS[name], 2000)), flush=True)
