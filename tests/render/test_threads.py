"""What threads do when they are the first in their process to call a user's transform."""

import subprocess
import sys

# The first thread is held up within joblib's import, after its executors have been defined.
_RACE = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from augworth.draw.ops.custom import Call
from augworth.render import callables

assert "joblib" not in sys.modules
half_imported, begun_early = threading.Event(), []

def hold_up(event, arguments):
    if event == "import" and arguments[0] == "joblib.pool":
        half_imported.set()
        time.sleep(1)
        begun_early.extend(callables._in_use)

sys.addaudithook(hold_up)
samples = np.zeros((2, 4, 4, 3), np.uint8)
arguments = Call(path="numpy.flipud"), samples, samples.shape[1:]
with ThreadPoolExecutor(2) as threads:
    first = threads.submit(callables.try_call, *arguments)
    assert half_imported.wait(60)
    threads.submit(callables.try_call, *arguments).result()
    first.result()
assert not begun_early
"""


def test_no_thread_starts_workers_while_another_still_imports_joblib():
    subprocess.run([sys.executable, "-c", _RACE], check=True, timeout=120)
