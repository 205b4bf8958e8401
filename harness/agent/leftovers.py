"""At the end of a test or a fixture: lets go of what only seems to be left, and finds who holds the rest."""

from __future__ import annotations

import ctypes
import gc
import sys
from collections.abc import Mapping, Sequence

from . import probe

SECONDS = 2.0
"""For one test's search for holders."""
SECONDS_IN_FIXTURE = 0.5


def _holding_scope(library: ctypes.PyDLL) -> int:
    if jax_pool := sys.modules.get(f"{__package__}.jax_pool"):
        jax_pool.survey()
    return int(library.leakcov_holding_scope())


def _hand_to_fixtures(
    library: ctypes.PyDLL, scope: int, fixtures: Mapping[int, object], runner: Sequence[object]
) -> None:
    """What a wider fixture's value holds is that fixture's, as the gradients of a shared model are."""
    from . import holders

    for line, value in reversed(list(fixtures.items())):
        for key in holders.held_through(value, probe.suspects(library, scope), SECONDS_IN_FIXTURE, runner):
            library.leakcov_hand_over(key, line)


def _forget_last_failure() -> None:
    """pytest keeps it for a debugger, and would drop it when the next test begins."""
    for name in ("last_type", "last_value", "last_traceback", "last_exc"):
        vars(sys).pop(name, None)


def settle(fixtures: Mapping[int, object], runner: Sequence[object], case: object) -> bool:
    """Returns whether the running scope still holds memory. Each step is taken only if it does, the cheapest first.

    `fixtures` has the value of each wider fixture by its line in the journal. No search passes through `runner`.
    `case` is a test method's `self`, which pytest may keep.
    """
    library = probe.library()
    if library is None or not (scope := _holding_scope(library)):
        return False
    _hand_to_fixtures(library, scope, fixtures, runner)
    for generation in (1, 2):
        if _holding_scope(library):
            _forget_last_failure()
            gc.collect(generation)
    if not _holding_scope(library):
        return False
    from . import holders

    found = holders.find(probe.suspects(library, scope), SECONDS, "end", piles=False, case=case)
    probe.note_holders(library, found, scope)
    return True


def peak_bound() -> int:
    library = probe.library()
    return int(library.leakcov_scope_peak()) if library else 0
