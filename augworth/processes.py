"""What every worker process needs: one thread, and an end together with the process that started it."""

import os
import threading
import time

# The workers already fill the cores.
_LIBRARIES = ("OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "GOTO_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")
ONE_THREAD = {f"{name}_THREADS": "1" for name in _LIBRARIES}


def end_with_parent(parent: int) -> None:
    """Ends this process once `parent` is gone, which a parent that was killed cannot see to."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
