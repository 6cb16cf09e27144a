"""What the jobs of a call will take: steps, disk, files and, from a short trial, time."""

from augworth.jobs.forecast.disk import Cost
from augworth.jobs.forecast.forecaster import Forecaster

__all__ = ["Cost", "Forecaster"]
