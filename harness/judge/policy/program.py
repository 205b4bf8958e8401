"""The verdict on the program itself, which no tool's silence can change."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from ...model.manifest import FAIL_ON
from ...model.reasons import Reason, Why
from ...model.results import ItemClass, Verdict
from ...model.statements import Line, PoolState
from ..truth import Truth

MAX_NAMED = 3
_OVER_THRESHOLD = (ItemClass.HANDLE, ItemClass.RETAINED)


def _is_counted(line: Line, fail_on: Collection[str]) -> bool:
    words = {"growth", "host-growth" if line.space == "host" else "device-growth"} if line.grows else set()
    return any(word in fail_on for word in (line.item_class, *words))


def faults(lines: Iterable[Line], fail_on: Collection[str], threshold: int) -> list[Line]:
    """Any leak counts, a library's forgotten object too, and all that grows. Other handles and retained memory
    count once their class passes the threshold. A line whose class is unsure is a doubt, and never a fault.
    """
    counted = [line for line in lines if _is_counted(line, fail_on) and not line.origin.unsure]
    totals = {each: sum(line.bytes for line in counted if line.item_class is each) for each in _OVER_THRESHOLD}
    too_small = {each for each, total in totals.items() if total <= threshold}
    return [line for line in counted if line.grows or line.destroyer or line.item_class not in too_small]


def with_accumulation(reason: Reason, lines: Iterable[Line]) -> Reason:
    """A verdict that passes names what rose all the same."""
    rising = [line for line in lines if line.item_class is ItemClass.ACCUMULATION]
    return Why.BUT_ACCUMULATES(reason=reason, lines=rising) if rising else reason


def _live(lines: Iterable[Line], *classes: ItemClass) -> int:
    """On the GPU, with what is in use inside pools."""
    on_gpu = (line for line in lines if line.space != "host")
    return sum(line.bytes if line.item_class in classes else line.in_use or 0 for line in on_gpu)


def all_clear(truth: Truth) -> Reason:
    """It is said only of memory that the book saw, so it names each pool whose contents are hidden."""
    reason = Why.NOTHING_LOST_YET(live=_live(truth.lines, ItemClass.LIVE)) if truth.stopped else Why.NOTHING_LEAKED()
    pools: Counter[PoolState] = Counter()
    for pool in truth.pools:
        if pool.opacity:
            pools[replace(pool, reserved=0, process=None)] += pool.reserved
    hidden = [Why.OPAQUE_POOL(pool=replace(pool, reserved=held)) for pool, held in pools.most_common()]
    rising = {line.source for line in truth.lines if line.rate}
    carved = (share for process in truth.processes for share in process.statement.carved)
    hidden += [Why.CARVED_UP(origin=share.origin) for share in carved if share.origin.source not in rising][:1]
    return with_accumulation(Why.OUTSIDE_POOLS(reason=reason, pools=hidden) if hidden else reason, truth.lines)


def judge_program(
    truth: Truth, lines: Sequence[Line], doubts: Sequence[Reason], threshold: int, last_words: str | None
) -> tuple[Verdict, Reason]:
    run = truth.run
    if run.failure and not run.problem and run.record and run.record.ending != "duration":
        live = _live(lines, ItemClass.LEAK, ItemClass.LIVE)
        why = Why.FAILED_HOLDING if live else Why.PROGRAM_FAILED
        return Verdict.FAILED, why(failure=run.failure, live=live, last_words=last_words, problem=truth.problem)
    if found := faults((line for line in lines if line.grows or not truth.had_no_chance(line)), FAIL_ON, threshold):
        return Verdict.LEAKS, Why.FAULTS(lines=found)
    if truth.failed_children and not truth.problem:
        return Verdict.FAILED, Why.ALL_OF(reasons=truth.failed_children[:MAX_NAMED])
    if doubts:
        return Verdict.UNKNOWN, Why.ALL_OF(reasons=list(doubts))
    return Verdict.OK, all_clear(truth)
