"""Decides when to look for the holders of piles. At the program's end it also checks the pools, and closes them."""

from __future__ import annotations

import _thread
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from . import probe, returns
from .returns import When

SECONDS = 1.8
"""For all searches together."""
SECONDS_AT_RETURNS = 0.6
SECONDS_WHILE_RUNNING = 0.2
"""For each of those."""

last_checks: list[Callable[[], None]] = []


class _Searches:
    def __init__(self) -> None:
        self._spent = 0.0
        self._searched: Counter[int] = Counter()

    def _search(self, seconds: float, when: When) -> None:
        library = probe.library()
        suspects = probe.suspects(library) if library and seconds > 0 else {}
        counts = Counter(suspect.site for suspect in suspects.values())
        # A hook may return in the middle of a step, when all that is live is the step's working set.
        may_hold_a_new_pile = counts - self._searched and not all(suspect.is_young for suspect in suspects.values())
        if library and (suspects if when == "end" else may_hold_a_new_pile):
            from . import holders

            began = time.monotonic()
            self._searched |= counts
            probe.note_holders(library, holders.find(suspects, seconds, when))
            self._spent += 0 if when == "running" else time.monotonic() - began

    def _look_for_a_sum(self, when: When) -> None:
        library = probe.library()
        if library and "torch" in sys.modules:
            from . import holders

            if total := holders.running_sum(when):
                probe.note_holders(library, {probe.WHOLE_PROCESS: total})

    def while_running(self) -> None:
        with suppress(Exception):
            self._search(SECONDS_WHILE_RUNNING, "running")

    def at_return(self) -> None:
        self._search(SECONDS_AT_RETURNS - self._spent, "return")
        self._look_for_a_sum("return")

    def at_end(self) -> None:
        if library := probe.library():
            while last_checks:
                last_checks.pop()()
            library.leakcov_close_pools()
            self._search(SECONDS - min(self._spent, SECONDS_AT_RETURNS), "end")
            self._look_for_a_sum("running")


_searches = _Searches()
_join_threads = threading._shutdown  # type: ignore[attr-defined]


def _shutdown() -> None:
    """The work is over when the program's threads have ended. `atexit` is too late: frameworks tidy up there."""
    threading._shutdown = _join_threads  # type: ignore[attr-defined]
    _join_threads()
    with suppress(Exception):
        _searches.at_end()


def look_while_running() -> None:
    """The probe has the main thread call this. It only waits, so that no exception of a signal handler's is lost."""
    done = _thread.allocate_lock()
    done.acquire()

    def look() -> None:
        _searches.while_running()
        done.release()

    try:
        _thread.start_new_thread(look, ())
    except RuntimeError:  # no more threads are allowed
        return
    done.acquire(timeout=2 * SECONDS_WHILE_RUNNING)


def arm() -> None:
    if threading._shutdown is _join_threads:  # type: ignore[attr-defined]
        threading._shutdown = _shutdown  # type: ignore[attr-defined]
    returns.watch(_searches.at_return)
