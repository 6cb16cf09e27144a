"""Doing a plan's jobs on this machine, without Snakemake."""

from augworth.jobs.local.runner import run

__all__ = ["run"]
