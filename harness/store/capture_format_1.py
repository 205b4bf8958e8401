"""Turns a process's record of format 1 into format 2.

Format 1 kept a site's live bytes over time, but not when its survivors were born, what each handle
cost, or the peak. Births are inferred from the bytes; the other two stay unknown.
"""

from itertools import accumulate, pairwise
from typing import Any

import msgspec
from msgspec import Struct

from ..model.records import ALLOCATIONS, MAPPINGS, Checkpoint, Count, Holding, Kind, Mark, Moment, Pair, Signed
from .capture_format_2 import Period

_MULTIPLE_SUBSCRIBERS = 39


class _Step(Struct, array_like=True):
    work: Count
    launches: Count
    bytes: Signed


class _Site(Struct):
    api: str
    cause: str = ""
    kind: Kind = "none"
    stack: list[Count] = []
    python_stack: list[Count] = []
    detail: str = ""
    made: Count = 0
    freed: Count = 0
    smallest: Count = 0
    largest: Count = 0
    peak: _Step | None = None
    history: list[_Step] = []
    """The least live bytes just after a birth, for equal runs of births."""
    booked: Pair = (0, 0)
    local_bytes: Signed = 0
    stack_bytes: Count = 0
    heap_bytes: Count = 0


class _Holding(Struct):
    site: Count
    kind: Kind
    bytes: Count
    count: Count
    device: int = 0
    on_host: bool = False
    torn_down: bool = False


class _Point(Struct, array_like=True):
    microseconds: Count
    work: Count
    measured: Pair
    ledger_bytes: Signed
    host_private: Signed
    host_data: Signed
    site: Count | None


class _Record(Struct):
    """The keys that changed. The others mean what they did."""

    work: Count = 0
    launches: Count = 0
    sites: list[_Site] = []
    holdings: list[_Holding] = []
    timeline: list[_Point] = []


def _moment(work: int, launches: int, microseconds: int = 0) -> Moment:
    """The old clock of work counted launches, copies and waits together."""
    others = max(work - launches, 0)
    return Moment(microseconds, launches, others - others // 2, others // 2)


def _shares(total: int, weights: list[int]) -> list[int]:
    whole = sum(weights) or 1
    return [after - before for before, after in pairwise([0, *(total * w // whole for w in accumulate(weights))])]


def _births(site: _Site, levels: list[int]) -> list[int]:
    """Bytes of the last pile, by the run of births that added them.

    A level that stopped rising while births went on is a bounded pile, whose survivors are the youngest.
    """
    floors = [*accumulate(reversed(levels), min)][::-1]
    has_levelled_off = site.freed > 0 and floors[-1] == floors[3 * len(floors) // 4 - 1]
    if has_levelled_off:
        return [0] * (len(floors) - 1) + floors[-1:]
    return [after - before for before, after in pairwise([0, *floors])]


def _periods(site: _Site, kept_count: int, kept_bytes: int) -> list[Period]:
    if not site.history or not site.peak:
        return [Period(Moment(), kept_count=kept_count, kept_bytes=kept_bytes)] if site.made else []
    steps = [*site.history, *([site.peak] if site.peak.work >= site.history[-1].work else [])]
    levels = [max(step.bytes, 0) for step in steps]
    births, block = _births(site, levels), max(site.largest, 1)
    let_go_bytes = max(levels[-1] - kept_bytes, 0)
    let_go_count = min(-(-let_go_bytes // block), site.freed)
    columns = [_shares(total, births) for total in (kept_count, kept_bytes, let_go_count, let_go_bytes)]
    return [
        Period(_moment(step.work, step.launches), max(level // block - 1, 0), level, level // block, *born)
        for step, level, *born in zip(steps, levels, *columns, strict=True)
    ]


def _account(site: _Site, held: list[_Holding]) -> dict[str, Any]:
    """Only the last period may hold a working set, since its level was the least of each run of births."""
    periods = _periods(site, sum(h.count for h in held), sum(h.count * h.bytes for h in held))
    same = ("api", "cause", "kind", "stack", "python_stack", "made", "freed", "smallest", "largest", "booked")
    return {
        **{name: getattr(site, name) for name in (*same, "local_bytes", "stack_bytes", "heap_bytes")},
        "on_host": site.kind in ("pinned", "registered") or any(holding.on_host for holding in held),
        "stackless": not site.stack and not site.python_stack,
        "label": site.detail,
        "periods": periods,
        "young_since": periods[-1].began if periods else None,
    }


def _holding(old: _Holding) -> Holding:
    is_handle = old.kind not in (*ALLOCATIONS, *MAPPINGS, "acc-mapping", "event")
    return Holding(old.site, old.kind, old.bytes, old.count, old.device, old.on_host, old.torn_down, unpriced=is_handle)


def _checkpoint(point: _Point, record: _Record) -> Checkpoint:
    at = _moment(point.work, point.work * record.launches // max(record.work, 1), point.microseconds)
    return Checkpoint(at, point.measured, point.ledger_bytes, point.host_private, point.host_data, point.site)


def _status(fields: dict[str, Any]) -> dict[str, str]:
    """That probe was a subscriber of CUPTI, and had three more ways to fail."""
    status, error = str(fields.get("status")), fields.get("error")
    problems = {
        "no-cupti": "the probe could not load CUPTI",
        "refused": f"the probe could not attach: CUPTI gave error {error}",
        "displaced": "the probe stood aside, because the program uses CUPTI itself and CUPTI takes one subscriber",
    }
    if error == _MULTIPLE_SUBSCRIBERS:
        problems["refused"] = "the probe could not attach: the program already uses CUPTI, which takes one subscriber"
    return {"status": "starting", "problem": problems[status]} if status in problems else {}


def to_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    record = msgspec.convert(fields, _Record)
    held: dict[int, list[_Holding]] = {}
    for holding in record.holdings:
        held.setdefault(holding.site, []).append(holding)
    accounts = [_account(site, held.get(index, [])) for index, site in enumerate(record.sites)]
    end = _moment(record.work, record.launches, record.timeline[-1].microseconds if record.timeline else 0)
    changed = {
        **_status(fields),
        "end": end,
        "marks": [Mark("exit", end)],  # it was not recorded whether the exit handlers ran
        "accounts_full": any(account["stackless"] for account in accounts),
        "accounts": accounts,
        "holdings": [_holding(holding) for holding in record.holdings],
        "checkpoints": [_checkpoint(point, record) for point in record.timeline],
    }
    return {**fields, **msgspec.to_builtins(changed)}
