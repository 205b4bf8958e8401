"""Lets runs that are to be compared take short turns on one core, and times each one's own turns.

A shared machine's speed drifts by a fifth within seconds. Between runs that follow one another, that would
hide a difference of a few percent.
"""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class Turns:
    def __init__(self, lock: IO[str]) -> None:
        """From here on the others wait for this run, so make it before importing and warming up."""
        self._lock = lock
        self._began = self.seconds = 0.0
        fcntl.flock(lock, fcntl.LOCK_SH)

    def _take(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._began = time.perf_counter()

    def _end(self) -> None:
        self.seconds += time.perf_counter() - self._began
        fcntl.flock(self._lock, fcntl.LOCK_UN)

    def give_way(self) -> None:
        self._end()
        time.sleep(0.001)  # or else this run would get the lock again
        self._take()

    @contextmanager
    def timed(self) -> Iterator[None]:
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cores)})
        self._take()
        yield
        os.sched_setaffinity(0, cores)
        self._end()


@contextmanager
def sharing(file: str | None) -> Iterator[Turns]:
    """Turns with the other runs that name this file. With no file, every turn is this run's."""
    with Path(file).open("a+") if file else tempfile.TemporaryFile("w+") as lock:
        yield Turns(lock)
