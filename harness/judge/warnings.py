"""What stands between a program with no fault found and "nothing leaked"."""

from collections.abc import Collection, Iterable, Iterator
from posixpath import basename

from ..model.analysis import Item
from ..model.reasons import Reason, Why
from ..model.records import ALLOCATIONS, DEVICE_METER
from ..model.results import ItemClass
from .ground_truth import GroundTruth, Process, largest_first
from .memory.trends import busiest_site


def unexplained_bytes(truth: GroundTruth) -> int:
    """One process's shortfall cannot excuse another's excess."""
    return sum(max(process.analysis.unexplained or 0, 0) for process in truth.processes)


def _unknown_calls(processes: Iterable[Process]) -> str:
    sites = (site for process in processes for site in process.capture.sites)
    return ", ".join(sorted({site.api for site in sites if site.cause == "unknown"}))


def _likely_cause(process: Process) -> Reason:
    capture, origins = process.capture, process.analysis.origins
    if calls := _unknown_calls([process]):
        return Why.LIKELY_UNKNOWN_CALL(calls=calls)
    if process.meter == DEVICE_METER:
        return Why.LIKELY_NEIGHBOUR()
    unpriced = [holding.site for holding in capture.holdings if holding.unpriced]
    if disturbed := [index for index, site in enumerate(capture.sites) if site.disturbed]:
        return Why.LIKELY_CONTENTION(origin=origins[max(disturbed, key=unpriced.__contains__)])
    running = busiest_site(capture)
    return Why.LIKELY_UNSEEN_CALL(origin=None if running is None else origins[running])


def unexplained(truth: GroundTruth, threshold: int) -> Reason | None:
    if (amount := unexplained_bytes(truth)) <= threshold:
        return None
    worst = max(truth.processes, key=lambda process: process.analysis.unexplained or 0)
    return Why.UNEXPLAINED(bytes=amount, likely=_likely_cause(worst))


def _out_of_memory(truth: GroundTruth, got_over_it: bool) -> list[Reason]:
    ooms = filter(None, (process.analysis.oom for process in truth.processes))
    return [Why.RAN_OUT_OF_MEMORY(oom=each) for each in ooms if each.got_over_it == got_over_it][:1]


def _missing_names(truth: GroundTruth) -> Reason | None:
    modules = sorted({basename(module) for process in truth.processes for module in process.capture.unnamed})
    return Why.NO_NAMES(modules=", ".join(modules[:4])) if modules else None


def _unclassed(truth: GroundTruth, threshold: int) -> Iterator[Reason]:
    unsure = [item for item in truth.items if item.origin.unsure]
    amount = sum(max(item.bytes, 0) for item in unsure)
    if any(process.capture.sites_full for process in truth.processes):
        yield Why.SITES_FULL(bytes=amount)
    elif amount > threshold or any(item.cause in ALLOCATIONS or item.item_class is ItemClass.GROWTH for item in unsure):
        yield Why.NEEDS_NAMES(bytes=amount, names=_missing_names(truth))


def _unseen_pools(truth: GroundTruth, threshold: int, waived: Collection[Item]) -> Iterator[Reason]:
    """A pile can hide in such a pool's reserve. A suppression of that reserve accepts this."""
    accepted = {(item.origin.owner, item.process) for item in waived if item.item_class is ItemClass.RETAINED}
    for pool in truth.pools:
        is_hidden = pool.opacity and not pool.on_host and pool.reserved > threshold
        if is_hidden and (pool.name, pool.process) not in accepted:
            yield Why.POOL_UNCHECKED(pool=pool)


def _unrecorded_use(truth: GroundTruth, waived: Collection[Item]) -> Reason | None:
    """What was never freed is a leak whatever its use. Any other pile in such a record may be growth."""
    old = (process for process in truth.processes if not process.capture.use_recorded)
    items = [item for process in old for item in process.analysis.items]
    leaks = {item.source for item in items if item.item_class is ItemClass.LEAK}
    piles = (item for item in items if item.item_class is ItemClass.ACCUMULATION and item not in waived)
    open_piles = [item for item in piles if item.released or item.source not in leaks]
    return Why.USE_UNRECORDED(items=largest_first(open_piles)) if open_piles else None


def _unjudged_suite(truth: GroundTruth) -> Iterator[Reason]:
    endings = {scope.record.ending for scope in truth.scopes if scope.record.kind == "test"}
    if "failed" in endings and "passed" not in endings:
        yield Why.NO_TEST_PASSED()


def _unknown_allocators(truth: GroundTruth) -> Iterator[Reason]:
    """The meter shows neither a small block nor one on the host."""
    if calls := _unknown_calls(truth.processes):
        yield Why.UNKNOWN_CALLS(calls=calls)


def find_warnings(truth: GroundTruth, threshold: int, waived: Collection[Item]) -> list[Reason]:
    record = truth.run.record
    unseen = [Why.STILL_RUNNING(seconds=round(record.seconds))] if record and record.snapshot else []
    if record:
        unseen += [Why.QUOTED(text=text) for text in record.unseen]
    if truth.problem or truth.lacks_a_meter:
        return [*unseen, truth.problem or Why.NO_METER()]
    gone = unexplained(truth, threshold)
    return [
        *unseen,
        *_unjudged_suite(truth),
        *_out_of_memory(truth, got_over_it=False),
        *([gone] if gone else _unknown_allocators(truth)),
        *_unseen_pools(truth, threshold, waived),
        *_unclassed(truth, threshold),
        *filter(None, [_unrecorded_use(truth, waived)]),
    ]


def warning_about_tests(truth: GroundTruth) -> Reason | None:
    """Why a test may have left more than the capture shows."""
    if truth.problem:
        return None if truth.problem.why is Why.NO_GPU_USE else truth.problem
    seen = {(pool.name, pool.process) for pool in truth.pools if not pool.opacity}
    lost_sight = (pool for pool in truth.pools if not pool.on_host and (pool.name, pool.process) not in seen)
    return next((Why.OPAQUE_POOL(pool=pool) for pool in lost_sight), None)


def find_notes(truth: GroundTruth) -> list[Reason]:
    """What is worth saying, and changes no verdict."""
    notes = _out_of_memory(truth, got_over_it=True)
    notes += [Why.FRAGMENTED(pool=pool) for pool in truth.pools if pool.fragmented]
    if truth.is_integrated and truth.meter is None:
        notes.append(Why.LIVE_TABLE_ALONE())
    if deaths := sum(process.is_death_test for process in truth.processes):
        notes.append(Why.DEATH_TESTS(count=deaths))
    versions = {process.capture.python_unread for process in truth.processes if process.capture.python_unread}
    notes += [Why.PYTHON_UNREAD(minor=minor) for minor in sorted(versions)]
    return [*notes, *filter(None, [_missing_names(truth)])]
