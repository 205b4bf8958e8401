"""Host memory. A rise inside CUDA's libraries is growth, and one of the program's own heap is accumulation."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.records import Book
from ...model.results import ItemClass
from ...model.statements import Line, Origin, Rate, Trend
from .growth import GENERATIONS, LEAST_GROWTH_BYTES
from .libraries import RUNTIME
from .paths import Member, by_path, grouped
from .rises import LEAST_RISE_BYTES
from .trends import Rise, checkpoint_rise, level_rise

LEAST_SITE_BYTES = LEAST_GROWTH_BYTES // 8
LEAST_CALLS = 100
"""A process's size follows its caches and its allocator's moods. Over fewer calls, it shows no trend."""


def _keeps_objects(member: Member) -> bool:
    """The libraries' notes on each block or handle are bounded if those are."""
    is_abandoned = member.pile is not None and member.pile.trend == "abandoned"
    return member.account.most_at_once >= GENERATIONS and not member.account.pool and not is_abandoned


def _library_lines(members: Sequence[Member], book: Book) -> Iterator[Line]:
    found = {id(m): level_rise(m.account, book, LEAST_SITE_BYTES) for m in members if m.account.kind == "host-heap"}
    rises = {key: rise for key, rise in found.items() if rise}
    with_objects = {(m.origin.path, m.origin.library) for m in members if _keeps_objects(m)} if rises else set()
    for path in grouped((member for member in members if id(member) in rises), by_path):
        theirs = [rises[id(member)] for member in path.members]
        size = sum(rise.bytes for rise in theirs)
        rate = Rate(size, max(rise.rate.steps for rise in theirs), "call")
        whole = Rise(size, rate, sum(rise.per_second for rise in theirs))
        line = whole.line(ItemClass.GROWTH, "host-growth", path.origin, "host")
        is_explained = book.runner or (path.origin.path, path.origin.library) in with_objects
        yield replace(line, item_class=ItemClass.ACCUMULATION, trend="unknown") if is_explained else line


def _own_heap(members: Sequence[Member], book: Book) -> Rise | None:
    """An interpreter or a library may gain a few MiB as it settles.

    A buffer that is allocated once and filled bit by bit becomes resident, but maps nothing new.
    """
    is_shared = any(each.account.python_stack or each.origin.library not in (None, RUNTIME) for each in members)
    least = LEAST_RISE_BYTES if is_shared else LEAST_GROWTH_BYTES
    rise = checkpoint_rise(book, lambda point: point.host_private, least)
    if rise is None or (rise.rate.unit == "call" and rise.rate.steps < LEAST_CALLS):
        return None
    mapped = [point.host_data for point in book.checkpoints if 0 < point.at.calls < book.end.calls]
    return rise if not any(mapped) or 2 * (mapped[-1] - mapped[0]) >= rise.bytes else None


def host_lines(members: Sequence[Member], book: Book, others: Sequence[Line], running: Origin) -> list[Line]:
    """`running` is the busiest call, by which earlier releases placed a rise, and so do their suppressions."""
    libraries = list(_library_lines(members, book))
    grown = [line for line in libraries if line.grows]
    lines = grown if sum(line.bytes for line in grown) >= LEAST_GROWTH_BYTES else []
    lines += [line for line in libraries if not line.grows and line.bytes >= LEAST_RISE_BYTES]

    explained = sum(line.bytes for line in (*libraries, *others) if line.space == "host" and line.rate)
    if (rise := _own_heap(members, book)) and rise.bytes > 2 * explained:
        trend: Trend = "unknown" if book.use_recorded else "unrecorded"
        origin = Origin() if book.use_recorded else running
        own = rise.line(ItemClass.ACCUMULATION, "host-heap", origin, "host")
        lines.append(replace(own, trend=trend, holder=book.running_sum))
    return lines
