"""Lines for what the meter booked to calls and no handle holds: local memory, the heap, one-time costs."""

from collections.abc import Iterator, Sequence

from ...model.records import Book
from ...model.results import ItemClass
from ...model.statements import Line
from ...model.units import MIB
from .handles import CODE
from .paths import Member
from .trends import cycle_growth

DEFAULT_HEAP = 8 * MIB
FIRST_USE_BYTES = 256 * MIB
"""For each context. The most that was measured is 150 MiB, by a kernel that calls malloc."""
_ONE_TIME = (CODE, "limit", "context", "peer")


def _local_memory(members: Sequence[Member], booked: Sequence[int]) -> dict[int, int]:
    """The part of each account's booking that its stack limit predicts. A disturbed reading cannot cap that."""
    parts = {}
    for index, member in enumerate(members):
        predicted = member.account.local_bytes
        if predicted and member.account.disturbed:
            parts[index] = predicted
        elif predicted * booked[index] > 0:
            parts[index] = min(predicted, booked[index], key=abs)
    return parts


def _local_memory_line(members: Sequence[Member], parts: dict[int, int]) -> Line:
    net = sum(parts.values())
    if net < 0:
        return Line(ItemClass.OVERHEAD, "returned", net, net, members[min(parts, key=parts.__getitem__)].origin)
    account, origin, *_ = members[max(parts, key=lambda index: (parts[index] > 0, members[index].account.stack_bytes))]
    return Line(
        ItemClass.RETAINED, "local-memory", net, net, origin, label=account.label, stack_bytes=account.stack_bytes
    )


def take_reserves(members: Sequence[Member], booked: Sequence[int]) -> tuple[list[Line], list[int]]:
    """Lines for local memory and the device heap, and each account's booking without them.

    A heap of the default size is part of the first launch's cost. A larger one is the program's choice.
    """
    parts, rest = _local_memory(members, booked), list(booked)
    lines = [_local_memory_line(members, parts)] if sum(parts.values()) else []
    for index, part in parts.items():
        rest[index] -= part
    for index, (account, origin, *_) in enumerate(members):
        heap = account.heap_bytes
        if heap > DEFAULT_HEAP and rest[index] >= heap - DEFAULT_HEAP and account.cause != "graph":
            taken = min(rest[index], heap)
            lines.append(Line(ItemClass.RETAINED, "device-heap", taken, taken, origin))
            rest[index] -= taken
            break
    return lines, rest


def cycle_line(book: Book, meter: int, fund: str, amount: int, payer: Member) -> Line | None:
    """Objects that were all destroyed have left this much, and it rose with each of them."""
    cycles = next((cycles for cycles in book.cycles if cycles.cause == fund), None)
    rise = cycle_growth(cycles, meter) if cycles else None
    if not cycles or not rise or 2 * amount < rise.bytes:
        return None
    return Line(ItemClass.GROWTH, "cycle", amount, amount, payer.origin, cycles.count, rate=rise.rate)


def remainder_lines(book: Book, fund: str, amount: int, payer: Member) -> Iterator[Line]:
    """What is left in a fund once its handles are paid for. Beyond the bound on overhead, the driver retains it."""
    if amount < 0:
        yield Line(ItemClass.OVERHEAD, "returned", amount, amount, payer.origin)
        return
    once = min(amount, FIRST_USE_BYTES * max(book.contexts, 1)) if fund in _ONE_TIME else 0
    if once:
        yield Line(ItemClass.OVERHEAD, "first-use", once, once, payer.origin)
    if amount > once:
        yield Line(ItemClass.RETAINED, "driver-cache", amount - once, amount - once, payer.origin)
