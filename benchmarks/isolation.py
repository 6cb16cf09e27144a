"""Running each part in a process of its own, so that one that fails or hangs costs only itself."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.timing import line, table

DONE = "done"


def run_parts(commands: Mapping[str, Sequence[str]], out: Path, minutes: float | None, heading: str) -> bool:
    """Whether every part ran to its end. Each prints, and writes `<part>.md` in `out`, line by line."""
    out.mkdir(parents=True, exist_ok=True)
    rows, all_done = [], True
    for part, command in commands.items():
        started, file = time.monotonic(), out / f"{part}.md"
        file.write_text(f"{heading}\n", "utf-8")
        outcome = _run(command, file, minutes)
        rows.append((part, outcome, f"{(time.monotonic() - started) / 60:.1f}"))
        all_done &= outcome == DONE
    table(f"Parts, with their figures in {out}", "part", "outcome", "minutes")
    for row in rows:
        line(*row)
    return all_done


def _run(command: Sequence[str], file: Path, minutes: float | None) -> str:
    process = subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
        start_new_session=True,
    )
    copying = threading.Thread(target=_copy_output, args=(process, file))
    copying.start()
    try:
        outcome = "FAILED" if process.wait(None if minutes is None else 60 * minutes) else DONE
    except subprocess.TimeoutExpired:
        outcome = f"STOPPED after {minutes:g} minutes"
    finally:
        # With all that it started, which would otherwise hold the GPU while the next part is timed.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        copying.join()
    if outcome != DONE:
        with file.open("a", encoding="utf-8") as figures:
            print(f"\n{outcome}", file=figures)
    return outcome


def _copy_output(process: subprocess.Popen, file: Path) -> None:
    with process.stdout as output, file.open("a", encoding="utf-8") as figures:
        for text in output:
            print(text, end="", flush=True)
            print(text, end="", file=figures, flush=True)
