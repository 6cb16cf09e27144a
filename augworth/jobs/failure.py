"""Turning a failure into a message that says what to change."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from augworth.errors import AugworthError

# Only torch's allocator has an exception type for this, and none survives the way from a rank or a worker.
_GPU_FULL = re.compile(
    r"CUDA out of memory|CUDA error: out of memory|CU(BLAS|DNN)_STATUS_\w*ALLOC\w*_FAILED"  # torch
    r"|CUDA allocation failed|Can't allocate \d+ bytes on device|cudaErrorMemoryAllocation"  # DALI
)
_HOST_FULL = re.compile(r"can't allocate memory|Can't allocate \d+ bytes on host|std::bad_alloc")


def explain(error: BaseException) -> str | None:
    """The message for the user, or None for a bug, whose traceback is the useful part."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            "The disk is full. Free some space (results/pools can be deleted without losing a result), lower "
            "disk_budget_gb, or point `results` at a larger disk. Then run the same command again."
        )
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
        return f"{error.filename}: {error.strerror}. Change its permissions, or point the config at another folder."
    if _GPU_FULL.search(str(error)):
        return (
            "The GPU ran out of memory. Lower train.batch_size or the dataset's size, raise train.gpus, "
            "or run fewer jobs at once with --cores: up to four share a GPU."
        )
    if isinstance(error, MemoryError) or _HOST_FULL.search(str(error)):
        return "Out of memory. Lower memory_gb or train.batch_size, or run fewer jobs at once with --cores."
    return str(error) if isinstance(error, AugworthError) else None


@contextmanager
def noting_failure(results: Path, study: str) -> Iterator[None]:
    """Puts the cause of a failure into the report."""
    try:
        yield
    except Exception as error:
        from augworth.jobs.tables import note_failure

        # A full disk must stay the error that is shown.
        with suppress(OSError, AugworthError):
            note_failure(results, study, explain(error) or repr(error))
        raise
