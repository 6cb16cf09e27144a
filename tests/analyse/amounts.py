"""Simulated choices, sweeps and studies of k, drawn from a known truth.

`python -m tests.analyse.amounts` prints their figures in docs/statistics.md.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from augworth.analyse.answers.how_many import how_many
from augworth.analyse.answers.sweeps import sweeps_of
from augworth.analyse.findings import Findings, verdict_columns
from augworth.analyse.study import Sweep
from tests.analyse.simulation import Population, studies
from tests.analyse.synthetic import World, outline_of


def sweep_population(gains, **changes):
    return Population(
        gains={f"turn (size={at})": (0, gain) for at, gain in enumerate(gains)}, ks=(), **changes
    )


def sweep_of(population):
    values = {name: [str(at)] for at, name in enumerate(population.gains)}
    return Sweep(name="turn", parameters=["size"], values=values)


def drawn(population, count):
    """Findings whose summary has only the verdicts."""
    max_seeds = population.seeds if population.auto else None
    outline = outline_of(
        World(), ".", margin=population.margin, max_seeds=max_seeds, sweeps=[sweep_of(population)]
    )
    for found, levels in studies(population, count):
        summary = {
            arm: verdict_columns(
                gain, levels.of_gain(found.experiment, arm), population.margin, population.folds
            )
            for arm, gain in found.gains.items()
        }
        yield Findings(outline, "", found, levels, summary, None, {})


def sweep_rates(population, count):
    rows, truth = [], population.truth
    for findings in drawn(population, count):
        (found,) = sweeps_of(findings)
        leader, row = findings.comparisons.gains[found.leader], findings.summary[found.leader]
        rows.append(
            {
                "helps": found.verdict == "helps",
                "holds the best": max(found.arms, key=truth) in found.contenders,
                "values left": len(found.contenders),
                "holds the leader's gain": row["corrected_low"]
                <= truth(found.leader)
                <= row["corrected_high"],
                "would, uncorrected": abs(leader.value - truth(found.leader)) <= leader.half_width(),
            }
        )
    return pd.DataFrame(rows).mean()


def how_many_rates(population, count):
    rows, truth = [], population.truth
    for findings in drawn(population, count):
        (found,) = how_many(findings)
        short = {step.end.k: truth(found.reference) - truth(step.end) for step in found.steps}
        held = [
            abs(each.value - (truth(end) - truth(start)) / (end.k - start.k)) <= each.half_width()
            for start, end, each in found.steps
        ]
        rows.append(
            {
                "false": short.get(found.enough, 0) >= population.margin or short.get(found.too_few, 1) <= 0,
                "names a k": bool(found.enough),
                "holds the steps": np.mean(held),
            }
        )
    return pd.DataFrame(rows).mean()


def choice_rates(population, count):
    """How often the corrected interval holds the gain, and its width over the least that would as often as stated."""
    rows = [row for findings in drawn(population, count) for row in findings.summary.values()]
    low, high = (np.array([row[f"corrected_{end}"] for row in rows]) for end in ("low", "high"))
    error, half = abs((low + high) / 2 - population.truth(population.arms[-1])), (high - low) / 2
    return pd.Series(
        {"holds": np.mean(error <= half), "±": half.mean(), "×": half.mean() / np.quantile(error, 0.958)}
    )


SWEEPS = {
    "8 values, none with an effect": sweep_population([0] * 8, seed_noise=0.15),
    "the same, `auto`, 5 folds": sweep_population([0] * 8, seed_noise=0.15, auto=True, seeds=20, folds=5),
    "gains of 2, 5, 6, 3 and −4, 10 seeds": sweep_population([2, 5, 6, 3, -4], seeds=10, samples=2000),
}
_LEVELLING = Population(
    gains={"a": ({1: 2, 2: 4, 4: 6, 8: 6}, 6)}, ks=(1, 2, 4, 8), samples=3000, margin=2, alike=0.9
)
HOW_MANY = {
    "every k short by just `margin`": replace(_LEVELLING, gains={"a": (4, 6)}),
    "every k short by just `margin`, no MRR": replace(
        _LEVELLING, gains={"a": ({1: 4, 2: 4, 4: 4, 8: 6}, 0)}, mrr=False
    ),
    "no k short at all": replace(_LEVELLING, gains={"a": (6, 6)}),
    "level from k=4, 5 seeds": _LEVELLING,
    "level from k=4, 10 seeds": replace(_LEVELLING, seeds=10),
}
CHOICES = {
    f"{seeds} seeds, {samples} samples": sweep_population(
        [5], seeds=seeds, samples=samples, seed_noise=0.15, recalls=(70, 70, 70)
    )
    for seeds in (3, 5)
    for samples in (50, 300)
}

if __name__ == "__main__":
    for rates, populations in ((choice_rates, CHOICES), (sweep_rates, SWEEPS), (how_many_rates, HOW_MANY)):
        print(
            pd.DataFrame({name: rates(each, 500) for name, each in populations.items()})
            .T.round(3)
            .to_string()
        )
