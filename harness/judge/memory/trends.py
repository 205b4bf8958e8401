"""Rises that no block or handle holds: of the meter, of the driver's cycles, and of a level that a site keeps."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ...model.analysis import Cause, Item, Origin, Rate, Unit
from ...model.records import Capture, Checkpoint, Cycles, Site
from ...model.results import ItemClass, Space
from .rises import LEAST_RISE_BYTES, Series, pace, rises


class Rise(NamedTuple):
    bytes: int
    rate: Rate
    per_second: float = 0

    def item(self, item_class: ItemClass, cause: Cause, origin: Origin, space: Space = "device") -> Item:
        """It has no share of the meter."""
        return Item(item_class, cause, self.bytes, 0, origin, space=space, rate=self.rate, per_second=self.per_second)


def pace_of(site: Site) -> float:
    return pace([(high.at.microseconds, high.bytes) for high in site.highs])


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


def level_rise(site: Site, capture: Capture, least_bytes: int) -> Rise | None:
    """It must rise until the work ends, so a library that only warms up has none."""
    highs = [(high.at.calls, high.bytes) for high in site.highs]
    return _rise([*highs, (capture.end.calls, highs[-1][1])], "call", least_bytes, pace_of(site)) if highs else None


def checkpoint_rise(
    capture: Capture, level: Callable[[Checkpoint], int], least_bytes: int = LEAST_RISE_BYTES
) -> Rise | None:
    """Without set-up and tidying up. A stopped process that did no work is followed in time."""
    is_idle = capture.stopped and not capture.end.calls
    points = [point for point in capture.checkpoints if is_idle or 0 < point.at.calls < capture.end.calls]
    in_time = [(point.at.microseconds, level(point)) for point in points]
    if is_idle:
        return _rise(in_time, "second", least_bytes, pace(in_time))
    in_calls = {point.at.calls: level(point) for point in reversed(points)}
    return _rise(sorted(in_calls.items()), "call", least_bytes, pace(in_time))


def busiest_site(capture: Capture) -> int | None:
    """The call that checkpoints most often found running."""
    running = Counter(point.site for point in capture.checkpoints if point.site is not None and point.at.calls)
    return running.most_common(1)[0][0] if running else None
