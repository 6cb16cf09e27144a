"""What a sweep shows as a whole: whether any value helps, and which values could be the best."""

from dataclasses import dataclass

from augworth.analyse.contrasts import Contrasts
from augworth.analyse.findings import Findings
from augworth.analyse.intervals import LEVEL, Estimate
from augworth.analyse.load import ArmKey
from augworth.analyse.study import Sweep


@dataclass(frozen=True)
class SweepFinding:
    """One sweep in one experiment. Each value stands for its augmentation's primary arm."""

    sweep: Sweep
    arms: list[ArmKey]
    verdict: str | None
    """`helps` if some value does, `harms` if all do, `negligible` if none can gain as much as the margin."""
    leader: ArmKey | None
    """The arm with the largest gain. Being picked flatters that gain, so quote its corrected interval."""
    behind: dict[ArmKey, Estimate]
    """The leader less each other arm."""
    contenders: list[ArmKey]
    """The arms that cannot be told from the best. The truly best is among them with 95% confidence."""

    @property
    def at_edge(self) -> list[str]:
        """The numeric parameters whose leading value is the least or the greatest, and is no natural limit."""
        if self.leader is None:
            return []
        found = []
        for position, parameter in enumerate(self.sweep.parameters):
            numbers = self.sweep.numbers(position)
            best = numbers.get(self.leader.augmentation)
            certain = best == 1 and parameter.split(".")[-1] == "p"
            if best and not certain and best in (min(numbers.values()), max(numbers.values())):
                found.append(parameter)
        return found


def sweeps_of(findings: Findings) -> list[SweepFinding]:
    return [_finding(findings, sweep) for sweep in findings.outline.sweeps]


def _finding(findings: Findings, sweep: Sweep) -> SweepFinding:
    experiment, gains = findings.experiment, findings.comparisons.gains
    arms = [arm for arm in experiment.primary_arms if arm.augmentation in sweep.values]
    leader = max((arm for arm in arms if gains[arm].seeds), key=lambda arm: gains[arm].value, default=None)
    if leader is None:
        return SweepFinding(sweep, arms, None, None, {}, arms)
    contrasts = Contrasts(experiment, sequential=findings.outline.max_seeds is not None)
    behind = {arm: contrasts.estimate({leader: 1, arm: -1}) for arm in arms if arm != leader}
    # The best is lost only if one of the others beats it: so many one-sided tests (Gupta's subset selection).
    level = 2 * LEVEL / max(len(behind), 1)
    beaten = [
        arm for arm, gap in behind.items() if gap.sign(level) > 0 and not findings.comparisons.at_chance
    ]
    contenders = [arm for arm in arms if arm not in beaten]
    return SweepFinding(sweep, arms, _verdict(findings, arms), leader, behind, contenders)


def _verdict(findings: Findings, arms: list[ArmKey]) -> str | None:
    """It follows from the values' own verdicts, which are corrected together, so it spends no further error."""
    rows = [findings.summary[arm] for arm in arms]
    verdicts = {row["verdict"] for row in rows}
    if "helps" in verdicts:
        return "helps"
    if verdicts in ({None}, {"harms"}):
        return verdicts.pop()
    return (
        "negligible"
        if all(row["corrected_high"] < findings.outline.margin for row in rows)
        else "inconclusive"
    )
