"""Turning a failure into a message that says what to change."""

import errno

from augworth.errors import AugworthError


def explain(error: BaseException) -> str | None:
    """The message for the user, or None for a bug, whose traceback is the useful part."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            "The disk is full. Free some space (results/pools can be deleted without losing a result), lower "
            "disk_budget_gb, or point `results` at a larger disk. Then run the same command again."
        )
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
        return f"{error.filename}: {error.strerror}. Change its permissions, or point the config at another folder."
    # Torch raises its own types for a GPU and a plain RuntimeError for the host.
    if type(error).__name__ == "OutOfMemoryError":
        return "The GPU ran out of memory. Lower train.batch_size or the dataset's size, or raise train.gpus."
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "Out of memory. Lower memory_gb or train.batch_size, or run fewer jobs at once with --cores."
    return str(error) if isinstance(error, AugworthError) else None
