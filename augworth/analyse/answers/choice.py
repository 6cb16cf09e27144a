"""From a search's pick and its confirmation runs to the gain that `choice.json` claims."""

import math

from augworth.analyse.findings import Findings
from augworth.store.choice import Choice


def choice_of(findings: Findings) -> Choice:
    """The pick of a study that chooses, with the interval and the verdict of its row in the summary.

    The confirmation never changes the pick, since it could then no longer vouch for it.
    """
    search, experiment = findings.outline.search, findings.experiment
    assert search, "Only a study that chooses has a choice."
    row = findings.summary[experiment.arms_of(search.confirmed)[-1]]
    figures = [row[name] for name in ("gain", "corrected_low", "corrected_high")]
    verdict = row["verdict"] or "inconclusive"
    if not search.ops:
        # The runs tested the best of the losers. Going without is settled once that is shown not to help.
        figures = [0, 0, 0]
        verdict = "negligible" if verdict in ("harms", "negligible") else "inconclusive"
    gain, low, high = (None if math.isnan(each) else float(each) for each in figures)
    return Choice(
        ops=search.ops,
        gain=gain,
        gain_low=low,
        gain_high=high,
        verdict=verdict,
        metric=experiment.metric,
        runs=search.runs + len(experiment.rows),
        avoid=[each.op for each in search.findings if each.destroys_label],
    )
