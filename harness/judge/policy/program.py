"""The verdict on the program itself, which no tool's silence can change."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from ...model.analysis import Item, PoolState
from ...model.manifest import FAIL_ON
from ...model.reasons import Reason, Why
from ...model.results import ItemClass, ProgramVerdict
from ..ground_truth import GroundTruth

MAX_NAMED = 3
_OVER_THRESHOLD = (ItemClass.HANDLE, ItemClass.RETAINED)


def _is_counted(item: Item, fail_on: Collection[str]) -> bool:
    words = {"growth", "host-growth" if item.space == "host" else "device-growth"} if item.grows else set()
    return any(word in fail_on for word in (item.item_class, *words))


def faults(items: Iterable[Item], fail_on: Collection[str], threshold: int) -> list[Item]:
    """Any leak counts, a library's forgotten object too, and all that grows. Other handles and retained memory
    count once their class passes the threshold. An item whose class is unsure is a warning, and never a fault.
    """
    counted = [item for item in items if _is_counted(item, fail_on) and not item.origin.unsure]
    totals = {each: sum(item.bytes for item in counted if item.item_class is each) for each in _OVER_THRESHOLD}
    too_small = {each for each, total in totals.items() if total <= threshold}
    return [item for item in counted if item.grows or item.destroyer or item.item_class not in too_small]


def with_accumulation(reason: Reason, items: Iterable[Item]) -> Reason:
    """A verdict that passes names what rose all the same."""
    rising = [item for item in items if item.item_class is ItemClass.ACCUMULATION]
    return Why.BUT_ACCUMULATES(reason=reason, items=rising) if rising else reason


def _live(items: Iterable[Item], *classes: ItemClass) -> int:
    """On the GPU, with what is in use inside pools."""
    on_gpu = (item for item in items if item.space != "host")
    return sum(item.bytes if item.item_class in classes else item.in_use or 0 for item in on_gpu)


def all_clear(truth: GroundTruth) -> Reason:
    """It is said only of memory that the capture saw, so it names each pool whose contents are hidden."""
    reason = Why.NOTHING_LOST_YET(live=_live(truth.items, ItemClass.LIVE)) if truth.stopped else Why.NOTHING_LEAKED()
    pools: Counter[PoolState] = Counter()
    for pool in truth.pools:
        if pool.opacity:
            pools[replace(pool, reserved=0, process=None)] += pool.reserved
    hidden = [Why.OPAQUE_POOL(pool=replace(pool, reserved=held)) for pool, held in pools.most_common()]
    rising = {item.source for item in truth.items if item.rate}
    carved = (share for process in truth.processes for share in process.analysis.carved)
    hidden += [Why.CARVED_UP(origin=share.origin) for share in carved if share.origin.source not in rising][:1]
    return with_accumulation(Why.OUTSIDE_POOLS(reason=reason, pools=hidden) if hidden else reason, truth.items)


def judge_program(
    truth: GroundTruth, items: Sequence[Item], warnings: Sequence[Reason], threshold: int, last_words: str | None
) -> tuple[ProgramVerdict, Reason]:
    run = truth.run
    if run.failure and not run.problem and run.record and run.record.ending != "duration":
        live = _live(items, ItemClass.LEAK, ItemClass.LIVE)
        why = Why.FAILED_HOLDING if live else Why.PROGRAM_FAILED
        return ProgramVerdict.FAILED, why(failure=run.failure, live=live, last_words=last_words, problem=truth.problem)
    if found := faults((item for item in items if item.grows or not truth.had_no_chance(item)), FAIL_ON, threshold):
        return ProgramVerdict.LEAKS, Why.FAULTS(items=found)
    if truth.failures_of_children and not truth.problem:
        return ProgramVerdict.FAILED, Why.ALL_OF(reasons=truth.failures_of_children[:MAX_NAMED])
    if warnings:
        return ProgramVerdict.UNKNOWN, Why.ALL_OF(reasons=list(warnings))
    return ProgramVerdict.OK, all_clear(truth)
