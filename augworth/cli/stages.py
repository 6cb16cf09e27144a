"""The commands that do one stage's jobs without Snakemake."""

import sys
from pathlib import Path

from augworth.config.load import load_config
from augworth.jobs import local
from augworth.plan.plan import Plan
from augworth.report import answer


def load_plan(studies: list[str] | None, files: list[Path] | None) -> Plan:
    return Plan(load_config(files or ()), studies or ["all"])


def run_stage(stage: str, plan: Plan, cores: int | None = 1) -> None:
    if not local.run(plan, cores=cores, stage=stage):
        print("Nothing to be done.", file=sys.stderr)
    if stage == "train":
        for study in plan.studies:
            print(study.name, *answer.lines(study.outline.folder), sep="\n  ")
        print(f"The report is {plan.results.report}.")
