"""When the program's work is over: checks the pools, closes their record, and looks for the holders of piles."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from . import probe, returns

SECONDS = 1.8
"""For all searches together."""
SECONDS_AT_RETURNS = 0.6

last_checks: list[Callable[[], None]] = []


class _Searches:
    def __init__(self) -> None:
        self._spent = 0.0
        self._searched: Counter[int] = Counter()

    def _search(self, seconds: float, is_last: bool) -> None:
        library = probe.library()
        suspects = probe.suspects(library) if library and seconds > 0 else {}
        counts = Counter(suspect.account for suspect in suspects.values())
        # A hook may return in the middle of a step, when all that is live is the step's working set.
        may_hold_a_new_pile = counts - self._searched and not all(suspect.is_young for suspect in suspects.values())
        if library and (suspects if is_last else may_hold_a_new_pile):
            from . import holders

            began = time.monotonic()
            self._searched |= counts
            probe.note_holders(library, holders.find(suspects, seconds, everywhere=is_last))
            self._spent += time.monotonic() - began

    def at_return(self) -> None:
        self._search(SECONDS_AT_RETURNS - self._spent, is_last=False)

    def at_end(self) -> None:
        if library := probe.library():
            while last_checks:
                last_checks.pop()()
            library.leakcov_close_pools()
            self._search(SECONDS - min(self._spent, SECONDS_AT_RETURNS), is_last=True)


_searches = _Searches()
_join_threads = threading._shutdown  # type: ignore[attr-defined]


def _shutdown() -> None:
    """The work is over when the program's threads have ended. `atexit` is too late: frameworks tidy up there."""
    threading._shutdown = _join_threads  # type: ignore[attr-defined]
    _join_threads()
    with suppress(Exception):
        _searches.at_end()


def arm() -> None:
    if threading._shutdown is _join_threads:  # type: ignore[attr-defined]
        threading._shutdown = _shutdown  # type: ignore[attr-defined]
    returns.watch(_searches.at_return)
