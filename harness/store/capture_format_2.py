"""Turns a process's record of format 2 into format 3.

Format 2 kept when an account's survivors were born, in periods, and nothing of their use. Each period with
survivors becomes a cohort whose use is unknown. Ages are not known either, only which blocks were old.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from ..model.records import Cohort, Count, High, Moment, Signed

_SITE = ("api", "kind", "on_host", "pool", "label", "stack", "python_stack")
_LIFE, _YOUNG, _OLD = 1, 1, 1 << 40


class Period(Struct, frozen=True, array_like=True):
    """Some consecutive steps of one account."""

    began: Moment
    low_count: Count = 0
    low_bytes: Signed = 0
    high_count: Count = 0
    kept_count: Count = 0
    kept_bytes: Signed = 0
    """Born in this period, and never released."""
    let_go_count: Count = 0
    let_go_bytes: Signed = 0
    """Born in this period, and released after the account's last birth."""


class _Account(Struct):
    """The keys that are needed. The others mean what they did."""

    kind: str = "none"
    made: Count = 0
    freed: Count = 0
    largest: Count = 0
    periods: list[Period] = []
    young_since: Moment | None = None

    @property
    def released_and_went_on(self) -> bool:
        return self.freed > sum(period.let_go_count for period in self.periods)

    def is_old(self, period: Period) -> bool:
        if not self.released_and_went_on:
            return True
        return self.young_since is not None and astuple(period.began) < astuple(self.young_since)


class _Record(Struct):
    end: Moment = Moment()
    accounts: list[_Account] = []


def _cohorts(accounts: Sequence[_Account], end: Moment) -> Iterator[Cohort]:
    """Copies are the work of a site that began after the program's last kernel."""
    periods = [(period, account) for account in accounts for period in account.periods]
    ran_kernels = any(period.began.launches < end.launches for period, _ in periods)
    last_work = None
    for period, account in sorted(periods, key=lambda pair: astuple(pair[0].began)):
        objects, size = period.kept_count + period.let_go_count, period.kept_bytes + period.let_go_bytes
        if objects and (size or account.kind != "tensor"):
            work = period.began.launches if ran_kernels else period.began.copies
            age, steps = _OLD if account.is_old(period) else _YOUNG, int(work != last_work)
            yield Cohort("unknown", age, 1, steps, objects, size, period.kept_count, period.kept_bytes)
            last_work = work


def _history(account: _Account) -> dict[str, object]:
    highs: list[High] = []
    for period in account.periods:
        if period.low_bytes > (highs[-1].bytes if highs else 0):
            highs.append(High(period.began, period.low_bytes))
    held = sum(period.kept_bytes + period.let_go_bytes for period in account.periods)
    return {
        "steps": account.made,
        "first": account.periods[0].began,
        "last": account.periods[-1].began,
        "most_at_once": max(period.high_count for period in account.periods),
        "most_bytes": max(held, account.largest, *(high.bytes for high in highs)),
        "longest_life": _LIFE if account.released_and_went_on else 0,
        "highs": highs,
    }


def to_format_3(fields: dict[str, Any]) -> dict[str, Any]:
    """Each thread had its own copy of an account. The first copy gets the cohorts of all."""
    record = msgspec.convert(fields, _Record)
    accounts = [dict(account) for account in fields.get("accounts", [])]
    copies: dict[str, list[int]] = defaultdict(list)
    for index, account in enumerate(record.accounts):
        if account.periods:
            accounts[index] |= _history(account)
            copies[repr([accounts[index].get(key) for key in _SITE])].append(index)
    for indices in copies.values():
        theirs = [record.accounts[index] for index in indices]
        accounts[indices[0]]["cohorts"] = list(_cohorts(theirs, record.end))
    return {**fields, "accounts": msgspec.to_builtins(accounts), "use_recorded": False}
