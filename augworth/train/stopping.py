"""When a training job has to save its state, and when it has to stop."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


class Interrupted(Exception):
    """The job stopped early, with its state saved."""

    def __init__(self, *, out_of_time: bool) -> None:
        super().__init__(
            "Stopped early. Finished runs and the checkpoint are kept: run the same command to go on."
        )
        self.out_of_time = out_of_time


@dataclass
class StopPolicy:
    """When a job saves its state, when it has to stop, and whom it tells of its progress."""

    checkpoint_seconds: float = 300
    deadline: float = math.inf
    """As `time.time()`."""
    advance: Callable[[float], None] = lambda fraction: None
    terminated: bool = False
    _saved: float = field(default_factory=time.monotonic)

    def must_stop(self) -> bool:
        return self.terminated or time.time() > self.deadline

    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._saved >= self.checkpoint_seconds

    def saved(self) -> None:
        """Start the time to the next checkpoint anew."""
        self._saved = time.monotonic()

    def interruption(self) -> Interrupted:
        return Interrupted(out_of_time=not self.terminated)

    @contextmanager
    def deferring_signals(self, notify: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Within it, SIGTERM and Ctrl-C only ask the loop to stop at its next step. A second Ctrl-C does not wait."""
        received: set[int] = set()

        def handle(number: int, _frame: object) -> None:
            if number == signal.SIGINT and number in received:
                raise KeyboardInterrupt
            received.add(number)
            self.terminated = True
            notify()

        previous = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
