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


def without_models(members: Sequence[Member], library: Library, run: Run) -> list[Member]:
    """Leaves out weights and optimiser state that were made once, and the tensors of a model's only pass."""
    in_pass = [_is_made_in(library.pass_frame, member) for member in members]
    in_set_up = [_is_made_in(library.set_up_frame, member) for member in members]
    in_passes = [member.account for member, inside in zip(members, in_pass, strict=True) if inside]
    outside = [member.account for member, inside in zip(members, in_pass, strict=True) if not inside]
    ran_once = not _ran_repeatedly(in_passes, outside)
    set_up_once = _is_one_set_up([member for member, inside in zip(members, in_set_up, strict=True) if inside], run)
    return [
        member
        for member, of_pass, of_set_up in zip(members, in_pass, in_set_up, strict=True)
        if not (of_pass and ran_once) and not (of_set_up and set_up_once)
    ]
