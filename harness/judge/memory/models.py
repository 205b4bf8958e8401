"""Tells a model's tensors from a pile. Both are many, and come from one line with kernels in between.

But a model's come one for each layer, and a pile's one for each step of the work.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from ...model.records import Account
from .growth import FEW_STEPS, Run
from .libraries import Library
from .paths import Member
from .piles import pile_of

LAUNCHES_TO_FILL = 32
"""The most kernels that it takes to give one weight its first values."""
SET_UP_SHARE = 1 / 2
"""Set-up takes less than this share of the work."""


@lru_cache(maxsize=1 << 14)
def _matches(pattern: str, file: str, function: str) -> bool:
    return bool(re.search(pattern, f"{file}:{function}"))


def _is_made_in(pattern: str, member: Member) -> bool:
    return any(_matches(pattern, frame.file, frame.function) for frame in member.origin.frames)


def _is_one_set_up(members: Sequence[Member], run: Run) -> bool:
    pile = [cohort for member in members for cohort in pile_of(member.account, run.end)]
    births = [cohort.born.launches for cohort in pile]
    span = max(births, default=0) - min(births, default=0)
    is_dense = span <= LAUNCHES_TO_FILL * sum(cohort.objects for cohort in pile)
    return is_dense and span < SET_UP_SHARE * run.end.launches


def _turns_over(account: Account) -> bool:
    return account.made >= max(FEW_STEPS, 2 * account.most_at_once)


def _ran_repeatedly(in_passes: Sequence[Account], outside: Sequence[Account]) -> bool:
    """No line of one pass makes more tensors than the model has weights. Or else a loop shows outside the model."""
    weights = sum(account.most_at_once for account in outside)
    return any(account.made > weights for account in in_passes) or any(map(_turns_over, outside))


def _straddles(account: Account, launches: int, run: Run) -> bool:
    births = [cohort.born.launches for cohort in pile_of(account, run.end)]
    return bool(births) and min(births) <= launches < max(births)


def _of_one_pass(members: Sequence[Member], set_up: Sequence[Member], library: Library, run: Run) -> list[Member]:
    """If the model ran once: the tensors of that pass, and what was set up wholly before its start or after it."""
    inside = [member for member in members if member.account.periods and _is_made_in(library.pass_frame, member)]
    outside = [member.account for member in members if not _is_made_in(library.pass_frame, member)]
    if not inside or _ran_repeatedly([member.account for member in inside], outside):
        return []
    start = min(member.account.periods[0].began.launches for member in inside)
    return [*inside, *(member for member in set_up if not _straddles(member.account, start, run))]


def without_models(members: Sequence[Member], library: Library, run: Run) -> list[Member]:
    """Leaves out weights and optimiser state that were made once, and the tensors of a model's only pass."""
    set_up = [member for member in members if _is_made_in(library.set_up_frame, member)]
    excused = [*_of_one_pass(members, set_up, library, run), *(set_up if _is_one_set_up(set_up, run) else ())]
    left_out = set(map(id, excused))
    return [member for member in members if id(member) not in left_out]
