"""Progress with an ETA, as whole lines: jobs share a terminal, and on a cluster write to a file."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from augworth.text import duration

_FIRST_SECONDS, _LONGEST_SILENCE_SECONDS, _BAR = 10.0, 300.0, 20
_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Callable[[float], None] | None) -> Iterator[None]:
    """Jobs that start within it tell `listener` how far they are, and print nothing."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def share(advance: Callable[[float], None], done: int, items: int) -> Callable[[float], None]:
    """Turns the progress of the item after `done` others into that of all `items`."""
    return lambda fraction: advance((done + fraction) / items)


class Progress:
    """A job's progress lines. A short job prints none, and a long one's thin out to one in five minutes."""

    def __init__(self, label: str) -> None:
        self._label, self._next = label, _FIRST_SECONDS
        self._start: tuple[float, float] | None = None
        self._listener = _listener.get()

    def advance(self, fraction: float) -> None:
        if self._listener:
            self._listener(fraction)
            return
        # The pace is taken from the first report on, as a resumed job does not start at zero.
        self._start = self._start or (time.monotonic(), fraction)
        elapsed, gained = time.monotonic() - self._start[0], fraction - self._start[1]
        if elapsed >= self._next and gained > 0 and fraction < 1:
            self._next = elapsed + min(max(elapsed / 4, _FIRST_SECONDS), _LONGEST_SILENCE_SECONDS)
            bar = ("#" * round(fraction * _BAR)).ljust(_BAR, ".")
            left = duration(elapsed / gained * (1 - fraction))
            print(f"{self._label} [{bar}] {fraction:4.0%}, ETA {left}", file=sys.stderr, flush=True)
