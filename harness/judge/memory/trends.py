"""Growth that no account holds: the meter or host memory rises, though nothing that the book saw piles up."""

from collections import Counter
from typing import NamedTuple

from ...model.records import Book, Checkpoint, Cycles
from ...model.statements import Rate, Unit
from ...model.units import KIB, MIB
from .rises import Series, gains, rises

LEAST_HOST_BYTES = 512 * KIB
LEAST_HOST_CALLS = 100
HOST_WARM_UP_BYTES = 4 * MIB
"""What an interpreter's or a library's heap may gain while it settles."""
HOST_PROOF_CALLS = 1000
"""A smaller rise than that is told from warming up only by keeping its pace for this many calls."""
HOST_BYTES_PER_BLOCK = 8 * KIB
"""The driver's own notes on each device block, of which about 3 KiB were measured."""
MANY_TENSORS = 24


class Rise(NamedTuple):
    bytes: int
    rate: Rate


def cycle_growth(cycles: Cycles, meter: int) -> Rise | None:
    """From what a kind of object had cost each time that one was destroyed."""
    floors = cycles.floors[meter]
    if not rises(list(enumerate(floors))):
        return None
    cycles_each = 1 << (max(cycles.count - 1, 0) // len(floors)).bit_length()
    gained = floors[-1] - floors[0]
    return Rise(gained, Rate(gained, (len(floors) - 1) * cycles_each, "cycle"))


def _while_working(book: Book) -> tuple[dict[int, Checkpoint], Unit]:
    """One checkpoint for each value of the clock. What follows the last work is tidying up.

    A stopped process that did no work is followed in time.
    """
    if book.stopped and not book.end.calls:
        return {point.at.microseconds: point for point in book.checkpoints}, "second"
    firsts = {point.at.calls: point for point in reversed(book.checkpoints) if 0 < point.at.calls < book.end.calls}
    return dict(sorted(firsts.items())), "call"


def _rate(gained: int, ticks: int, unit: Unit) -> Rate:
    return Rate(gained, ticks / 1e6 if unit == "second" else ticks, unit)


def metered_growth(book: Book, meter: int) -> Rise | None:
    """Growth of what the meter sees beyond the ledger."""
    points, unit = _while_working(book)
    series = [(position, point.measured[meter] - point.ledger_bytes) for position, point in points.items()]
    if not rises(series):
        return None
    (start, first), (end, last) = series[0], series[-1]
    return Rise(last - first, _rate(last - first, end - start, unit))


def _host_allowance(book: Book) -> int:
    """A pool's many accounts of a few tensors each would add up to an allowance that hides a leak."""
    counts = ((account.most_at_once, account.pool) for account in book.accounts if account.largest)
    blocks = sum(count for count, pool in counts if not pool or count >= MANY_TENSORS)
    return blocks * HOST_BYTES_PER_BLOCK


def _is_beyond_warming_up(series: Series, size: int, has_other_heaps: bool) -> bool:
    if size >= HOST_WARM_UP_BYTES:
        return True
    _, _, *eighths = gains(series, 8)
    is_straight = min(eighths) >= sum(eighths) / len(eighths) / 2
    return not has_other_heaps and is_straight and series[-1][0] - series[0][0] >= HOST_PROOF_CALLS


def host_growth(book: Book, has_other_heaps: bool) -> tuple[Rise, bool] | None:
    """The rise, and whether it can be told from warming up.

    `has_other_heaps` says that an interpreter or a library allocates beside the program's own code.
    """
    points, unit = _while_working(book)
    series = [(position, point.host_private) for position, point in points.items()]
    allowance = _host_allowance(book)
    if not rises(series, LEAST_HOST_BYTES + allowance) or series[-1][0] - series[0][0] < LEAST_HOST_CALLS:
        return None
    start, end = series[0][0], series[-1][0]
    warm = max(position for position in points if position <= start + (end - start) / 4)
    warm = next(position for position in points if position > warm)
    gained = points[end].host_private - points[warm].host_private
    # A buffer that is allocated once and filled bit by bit becomes resident, but maps nothing new.
    mapped = points[end].host_data - points[warm].host_data
    if gained <= 0 or (points[warm].host_data and 2 * mapped < gained):
        return None
    size = gained * (end - start) // (end - warm)
    return Rise(size, _rate(size, end - start, unit)), _is_beyond_warming_up(series, size - allowance, has_other_heaps)


def busiest_account(book: Book) -> int | None:
    """The call that checkpoints most often found running."""
    running = Counter(point.account for point in book.checkpoints if point.account is not None and point.at.calls)
    return running.most_common(1)[0][0] if running else None
