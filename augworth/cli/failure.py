from augworth.jobs.failure import explain

__all__ = ["explain"]
