"""Rises that no block or handle holds: of the meter, of the driver's cycles, and of a level that a site keeps."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ...model.records import Account, Book, Checkpoint, Cycles
from ...model.results import ItemClass, Space
from ...model.statements import Cause, Line, Origin, Rate, Unit
from .rises import LEAST_RISE_BYTES, Series, pace, rises


class Rise(NamedTuple):
    bytes: int
    rate: Rate
    per_second: float = 0

    def line(self, item_class: ItemClass, cause: Cause, origin: Origin, space: Space = "device") -> Line:
        """It has no share of the meter."""
        return Line(item_class, cause, self.bytes, 0, origin, space=space, rate=self.rate, per_second=self.per_second)


def pace_of(account: Account) -> float:
    return pace([(high.at.microseconds, high.bytes) for high in account.highs])


def _rise(series: Series, unit: Unit, least_bytes: int, per_second: float = 0) -> Rise | None:
    if not rises(series, least_bytes):
        return None
    (start, first), (end, last) = series[0], series[-1]
    steps = (end - start) / 1e6 if unit == "second" else end - start
    return Rise(last - first, Rate(last - first, steps, unit), per_second)


def cycle_growth(cycles: Cycles, meter: int) -> Rise | None:
    """From what a kind of object had cost each time that one was destroyed."""
    floors = cycles.floors[meter]
    cycles_each = 1 << (max(cycles.count - 1, 0) // max(len(floors), 1)).bit_length()
    return _rise([(index * cycles_each, floor) for index, floor in enumerate(floors)], "cycle", LEAST_RISE_BYTES)


def level_rise(account: Account, book: Book, least_bytes: int) -> Rise | None:
    """It must rise until the work ends, so a library that only warms up has none."""
    highs = [(high.at.calls, high.bytes) for high in account.highs]
    return _rise([*highs, (book.end.calls, highs[-1][1])], "call", least_bytes, pace_of(account)) if highs else None


def checkpoint_rise(book: Book, level: Callable[[Checkpoint], int], least_bytes: int = LEAST_RISE_BYTES) -> Rise | None:
    """Without set-up and tidying up. A stopped process that did no work is followed in time."""
    is_idle = book.stopped and not book.end.calls
    points = [point for point in book.checkpoints if is_idle or 0 < point.at.calls < book.end.calls]
    in_time = [(point.at.microseconds, level(point)) for point in points]
    if is_idle:
        return _rise(in_time, "second", least_bytes, pace(in_time))
    in_calls = {point.at.calls: level(point) for point in reversed(points)}
    return _rise(sorted(in_calls.items()), "call", least_bytes, pace(in_time))


def busiest_account(book: Book) -> int | None:
    """The call that checkpoints most often found running."""
    running = Counter(point.account for point in book.checkpoints if point.account is not None and point.at.calls)
    return running.most_common(1)[0][0] if running else None
