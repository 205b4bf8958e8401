"""Finds an account's pile: what it still held when the work was over, by when that was born.

An account that only ever held a working set has no pile. Shapes are judged by counts, not bytes,
so that one buffer replaced by a larger one is no change, and handles are judged as blocks are.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ...model.records import Account, Moment, Period

BRIEF = 1 / 20
"""A stretch of less than this share of the work is a moment, not a phase."""
TURNOVER = 1 / 10
"""A pile may be bounded once this share of it has been replaced."""
LAST_STRETCH = 1 / 8
"""The share of an account's life in which a bounded pile is seen to stand still."""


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


def _without_temporaries(cohorts: list[Cohort]) -> list[Cohort]:
    """The youngest cohort also holds what the last step was using, so it counts as no more than any other."""
    *others, last = cohorts
    usual = max(others, key=lambda cohort: cohort.bytes, default=last)
    objects, size = min(last.objects, usual.objects), min(last.bytes, usual.bytes)
    return [*others, Cohort(last.born, objects, size, min(last.kept_objects, objects), min(last.kept_bytes, size))]


def pile_of(account: Account, end: Moment) -> list[Cohort]:
    """Oldest first. `end` is when the work was over."""
    periods, with_released = account.periods, _released_unused(account, end)
    by_period = [_cohort(period, with_released) for period in periods]
    cohorts = [cohort for cohort in by_period if cohort.objects]
    if not cohorts or not account.freed:
        return cohorts

    survivors = list(accumulate(cohort.objects for cohort in by_period))
    size = survivors[-1]
    most_that_left = max(period.high_count - born for period, born in zip(periods, survivors, strict=True))
    replaced = max(period.low_count - born for period, born in zip(periods, survivors, strict=True))
    adds_nothing = size <= most_that_left
    if adds_nothing or _was_emptied(periods, size) or _is_bounded(periods, replaced, size):
        return []
    return _without_temporaries(cohorts) if most_that_left > 0 else cohorts
