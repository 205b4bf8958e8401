"""Books the tensors' events that a process left waiting when it died or was looked at, in a copy of its scratch file.

The rules are those of the probe's booking.c and periods.c. tests/pools/test_backlog.py holds the two together.
Only the chart's samples are left out.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

from .chunks import Chunks
from .layout import CONSTANTS, STRUCTURES

_BIRTH, _RELEASE, _READ = (CONSTANTS[name] for name in ("EVENT_BIRTH", "EVENT_RELEASE", "EVENT_READ"))
_MAX_PERIODS, _KEYS = CONSTANTS["MAX_PERIODS"], CONSTANTS["KEYS_TENSORS"]
_ENTRY_BYTES, _PERIOD_BYTES = (ctypes.sizeof(STRUCTURES[name]) for name in ("entry", "period"))


def _add(tally: Any, count: int, size: int) -> None:
    tally.count += count
    tally.bytes += size


def _halve(account: Any, periods: Any) -> None:
    for index in range(_MAX_PERIODS // 2):
        first, second = periods[2 * index], periods[2 * index + 1]
        if second.low.count < first.low.count:
            first.low = second.low
        first.high = max(first.high, second.high)
        _add(first.kept, second.kept.count, second.kept.bytes)
        periods[index] = first
    account.shift += 1


def _is_new_step(last: Any, now: Any) -> bool:
    worked = (now.launches, now.copies, now.waits) != (last.launches, last.copies, last.waits)
    return bool(worked or now.ns - last.ns >= CONSTANTS["PAUSE_NS"])


def _begin_step(account: Any, periods: Any, now: Any) -> None:
    opens_period = account.steps >> account.shift != (account.steps - 1) >> account.shift
    if opens_period:
        if account.steps >> account.shift == _MAX_PERIODS:
            _halve(account, periods)
        periods[account.steps >> account.shift] = STRUCTURES["period"](began=now, low=account.live)
    account.last_step = now
    account.steps += 1


def _forget_releases(account: Any, periods: Any) -> None:
    for period in periods:
        period.let_go.count = period.let_go.bytes = 0
    account.longest_life = max(account.longest_life, account.longest_let_go)
    account.longest_let_go = account.read = account.burst = account.largest_burst = 0


def _count_birth(account: Any, periods: Any, entry: Any, now: Any) -> None:
    _forget_releases(account, periods)
    if _is_new_step(account.last_step, now):
        _begin_step(account, periods, now)
    entry.step = account.steps - 1
    period = periods[entry.step >> account.shift]
    if account.live.count < period.low.count:
        period.low = account.live
    _add(account.live, 1, entry.bytes)
    _add(period.kept, 1, entry.bytes)
    period.high = max(period.high, account.live.count)
    account.smallest, account.largest = min(account.smallest, entry.bytes), max(account.largest, entry.bytes)
    account.range = 0  # this birth was in none
    account.made += 1


def _extend_burst(account: Any, now: Any) -> None:
    work = now.launches + now.copies
    account.burst = account.burst + 1 if work == account.burst_work else 1
    account.burst_work = work
    if account.burst >= account.largest_burst:
        account.largest_burst = account.burst
        account.largest_burst_at = STRUCTURES["moment"](0, now.launches, now.copies, now.waits)


def _count_release(account: Any, periods: Any, entry: Any, now: Any) -> None:
    period = periods[entry.step >> account.shift]
    _add(account.live, -1, -entry.bytes)
    _add(period.kept, -1, -entry.bytes)
    _add(period.let_go, 1, entry.bytes)
    account.longest_let_go = max(account.longest_let_go, account.steps - entry.step)
    _extend_burst(account, now)
    account.freed += 1


class _Ledger:
    def __init__(self, chunks: Chunks, events: Sequence[Any], started_ns: int) -> None:
        self._chunks, self._started_ns = chunks, started_ns
        births = [event.owner for event in events if event.type == _BIRTH]
        for account in set(births):
            self._make_room_for_periods(account)
        self._unused = iter(self._new_entries(len(births)))
        wanted = {event.key for event in events}
        live = (entry for entry in chunks.entries() if entry.state == CONSTANTS["LIVE"])
        self._live = {entry.key: entry for entry in live if entry.keys == _KEYS and entry.key in wanted}

    def _make_room_for_periods(self, position: int) -> None:
        room = self._chunks.extend(_MAX_PERIODS * _PERIOD_BYTES)
        account = self._chunks.at("account", position)
        old = self._chunks.array("period", account.periods, account.period_room)
        self._chunks.array("period", room, _MAX_PERIODS)[: len(old)] = old
        account.periods, account.period_room = room, _MAX_PERIODS

    def _new_entries(self, count: int) -> Any:
        start = self._chunks.extend(count * _ENTRY_BYTES)
        self._chunks.spans["entries"].append((start, start + count * _ENTRY_BYTES))
        return self._chunks.array("entry", start, count)

    def _account_of(self, entry: Any) -> tuple[Any, Any]:
        account = self._chunks.at("account", entry.account)
        return account, self._chunks.array("period", account.periods, account.period_room)

    def _hold(self, account: Any, count: int, size: int, now: Any) -> None:
        pool = self._chunks.at("pool", account.pool)
        if account.peak_serial != pool.peak_serial:
            account.at_peak, account.peak_serial = account.held, pool.peak_serial
        _add(account.held, count, size)
        pool.held_bytes += size
        if pool.held_bytes > pool.peak_bytes:
            pool.peak_bytes, pool.peak_ns = pool.held_bytes, self._started_ns + now.ns
            pool.peak_serial += 1

    def _birth(self, event: Any) -> None:
        entry = self._live[event.key] = next(self._unused)
        entry.key, entry.bytes, entry.account, entry.keys = event.key, event.bytes, event.owner, _KEYS
        account, periods = self._account_of(entry)
        entry.traits, entry.state = account.traits, CONSTANTS["LIVE"]
        _count_birth(account, periods, entry, event.at)
        self._hold(account, 1, entry.bytes, event.at)

    def _release(self, event: Any) -> None:
        entry = self._live.pop(event.key)
        entry.state = CONSTANTS["UNUSED"]
        account, periods = self._account_of(entry)
        _count_release(account, periods, entry, event.at)
        self._hold(account, -1, -entry.bytes, event.at)

    def _read(self, entry: Any) -> None:
        account, _ = self._account_of(entry)
        read_before, entry.read_at = entry.read_at, account.made
        account.read += entry.read_at != read_before

    def book(self, event: Any) -> None:
        """An event that does not fit was booked just as the process died, or while its file was being read.

        Had the probe missed one, the framework's own counter would have shown that at once.
        """
        is_live = event.key in self._live
        if event.type == _BIRTH and not is_live:
            self._birth(event)
        elif event.type == _RELEASE and is_live:
            self._release(event)
        elif event.type == _READ and is_live:
            self._read(self._live[event.key])


def book_backlog(chunks: Chunks, started_ns: int) -> None:
    if not chunks.spans["backlog"]:
        return
    start, _ = chunks.spans["backlog"][0]
    backlog = STRUCTURES["backlog"].from_buffer_copy(chunks.data, start)
    if events := backlog.events[backlog.booked : backlog.count]:
        ledger = _Ledger(chunks, events, started_ns)
        for event in events:
            ledger.book(event)
