"""Finds an account's pile: what it still held when the work was over, by when that was born.

An account that only ever held a working set has no pile. Shapes are judged by counts, not bytes,
so that one buffer replaced by a larger one is no change, and handles are judged as blocks are.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import astuple

from ...model.records import Account, Moment, Period

BRIEF = 1 / 20
"""A stretch of less than this share of the work is a moment, not a phase."""
TURNOVER = 1 / 10
"""A pile may be bounded once this share of it has been replaced."""
LAST_STRETCH = 1 / 8
"""The share of an account's life in which a bounded pile is seen to stand still."""
SEVERAL_OUTLIVERS = 3
"""So many old cohorts are a pile, however large the working set that shares their line."""


class Cohort(NamedTuple):
    born: Moment
    objects: int
    bytes: int
    kept_objects: int
    kept_bytes: int
    """The part that was never released."""


def _work_went_on(account: Account, released: Moment, end: Moment) -> bool:
    """Any kernel after the release is work. A last few copies, which only fetch results, are not."""
    ran_kernels = end.launches > account.periods[0].began.launches
    if ran_kernels:
        return end.launches > released.launches
    return end.copies - released.copies > BRIEF * end.copies


def _released_unused(account: Account, end: Moment) -> bool:
    """Whether the account's last releases were tidying up: all at once, unread, and with the work over."""
    if account.release is None:
        return False
    let_go = sum(period.let_go_count for period in account.periods)
    at_once = 2 * account.release.count >= let_go
    copied_back = 2 * account.read >= let_go
    return at_once and not copied_back and not _work_went_on(account, account.release.at, end)


def _was_emptied(periods: Sequence[Period], size: int) -> bool:
    """Half as many were released once before, while the work went on: this is one more tooth of a saw."""
    lows = [period.low_count for period in periods]
    deepest_fall = max(highest - low for highest, low in zip(accumulate(lows, max), lows, strict=True))
    return 2 * deepest_fall >= size


def _is_bounded(periods: Sequence[Period], replaced: int, size: int) -> bool:
    """Old entries have left, and births go on while the level rises at less than a quarter of its pace."""
    first, last = periods[0].began.calls, periods[-1].began.calls
    earlier = [period for period in periods if period.began.calls <= last - LAST_STRETCH * (last - first)]
    late_rise = periods[-1].low_count - max(period.low_count for period in earlier or periods)
    stands_still = late_rise < size * LAST_STRETCH / 4
    return replaced > 1 and replaced >= TURNOVER * size and stands_still


def _cohort(period: Period, with_released: bool) -> Cohort:
    objects = period.kept_count + period.let_go_count * with_released
    size = period.kept_bytes + period.let_go_bytes * with_released
    return Cohort(period.began, objects, size, period.kept_count, period.kept_bytes)


def _capped(cohorts: list[Cohort], young: int) -> list[Cohort]:
    """The youngest cohorts also hold what the last steps were using, so they count as no more than any other."""
    old = cohorts[: len(cohorts) - young]
    usual = max(old or cohorts, key=lambda cohort: cohort.bytes)

    def cap(cohort: Cohort) -> Cohort:
        objects, size = min(cohort.objects, usual.objects), min(cohort.bytes, usual.bytes)
        return Cohort(cohort.born, objects, size, min(cohort.kept_objects, objects), min(cohort.kept_bytes, size))

    return [*old, *map(cap, cohorts[len(old) :])]


def _outlivers(account: Account, cohorts: Sequence[Cohort]) -> int:
    """How many cohorts have outlived all that came and went at the same line. They are no part of its working set."""
    since = account.young_since
    return sum(astuple(cohort.born) < astuple(since) for cohort in cohorts) if since else 0


def pile_of(account: Account, end: Moment) -> list[Cohort]:
    """Oldest first. `end` is when the work was over."""
    periods, with_released = account.periods, _released_unused(account, end)
    by_period = [_cohort(period, with_released) for period in periods]
    cohorts = [cohort for cohort in by_period if cohort.objects]
    if account.kind == "tensor":  # a deleted array, or a second name for one, has no bytes
        cohorts = [cohort for cohort in cohorts if cohort.bytes]
    if not cohorts or not account.freed:
        return cohorts
    if (old := _outlivers(account, cohorts)) >= SEVERAL_OUTLIVERS:
        return _capped(cohorts, young=len(cohorts) - old)

    survivors = list(accumulate(cohort.objects for cohort in by_period))
    size = survivors[-1]
    most_that_left = max(period.high_count - born for period, born in zip(periods, survivors, strict=True))
    replaced = max(period.low_count - born for period, born in zip(periods, survivors, strict=True))
    adds_nothing = size - sum(cohort.objects for cohort in cohorts[:old]) <= most_that_left
    if adds_nothing or _was_emptied(periods, size) or _is_bounded(periods, replaced, size):
        return []
    return _capped(cohorts, young=1) if most_that_left > 0 else cohorts
