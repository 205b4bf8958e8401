"""Rises that no block or handle holds: of the meter, of the driver's cycles, and of a level that a site keeps."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ...model.records import Account, Book, Checkpoint, Cycles
from ...model.statements import Rate, Unit
from .rises import LEAST_RISE_BYTES, Series, rises


class Rise(NamedTuple):
    bytes: int
    rate: Rate


def _rise(series: Series, unit: Unit, least_bytes: int) -> Rise | None:
    if not rises(series, least_bytes):
        return None
    (start, first), (end, last) = series[0], series[-1]
    return Rise(last - first, Rate(last - first, (end - start) / 1e6 if unit == "second" else end - start, unit))


def cycle_growth(cycles: Cycles, meter: int) -> Rise | None:
    """From what a kind of object had cost each time that one was destroyed."""
    floors = cycles.floors[meter]
    cycles_each = 1 << (max(cycles.count - 1, 0) // max(len(floors), 1)).bit_length()
    return _rise([(index * cycles_each, floor) for index, floor in enumerate(floors)], "cycle", LEAST_RISE_BYTES)


def level_rise(account: Account, book: Book, least_bytes: int) -> Rise | None:
    """It must rise until the work ends, so a library that only warms up has none."""
    highs = [(high.at.calls, high.bytes) for high in account.highs]
    return _rise([*highs, (book.end.calls, highs[-1][1])], "call", least_bytes) if highs else None


def checkpoint_rise(book: Book, level: Callable[[Checkpoint], int], least_bytes: int = LEAST_RISE_BYTES) -> Rise | None:
    """Without set-up and tidying up. A stopped process that did no work is followed in time."""
    if book.stopped and not book.end.calls:
        return _rise([(point.at.microseconds, level(point)) for point in book.checkpoints], "second", least_bytes)
    at_work = (point for point in reversed(book.checkpoints) if 0 < point.at.calls < book.end.calls)
    return _rise(sorted({point.at.calls: level(point) for point in at_work}.items()), "call", least_bytes)


def busiest_account(book: Book) -> int | None:
    """The call that checkpoints most often found running."""
    running = Counter(point.account for point in book.checkpoints if point.account is not None and point.at.calls)
    return running.most_common(1)[0][0] if running else None
