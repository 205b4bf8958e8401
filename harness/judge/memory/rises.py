"""The one rule for bytes that rise. It serves sites, the meter, the driver's cycles and the host."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from ...model.units import MIB

LEAST_RISE_BYTES = 8 * MIB
LEAST_TIMED_MICROSECONDS = 40_000
"""Ten ticks of the probe's clock."""
STEADY_STEPS = 6
"""So many steps up are a trend that can fail a program."""

Series = Sequence[tuple[int, int]]
"""Bytes at each position, in order."""


def gains(series: Series, parts: int) -> list[int]:
    """What the series gains in each of so many equal parts of its span."""
    positions = [position for position, _ in series]
    start, length = positions[0], positions[-1] - positions[0]
    ends = [series[bisect_right(positions, start + length * part / parts) - 1][1] for part in range(parts + 1)]
    return [after - before for before, after in pairwise(ends)]


def pace(levels: Series) -> float:
    """Bytes a second, from levels at microseconds. The first half is left out, since starting up is slow."""
    if len(levels) < 2:
        return 0
    (start, first), (end, last) = levels[(len(levels) - 1) // 2], levels[-1]
    return max(last - first, 0) * 1e6 / (end - start) if end - start >= LEAST_TIMED_MICROSECONDS else 0


def rises(series: Series, least_bytes: int = LEAST_RISE_BYTES, least_steps: int = STEADY_STEPS) -> bool:
    """Whether it gains in each of its last three quarters, at a pace that holds. The first is left to warming up."""
    if len(series) < 2:
        return False
    _, second, third, last = gains(series, 4)
    gained = second + third + last
    warm = series[0][0] + (series[-1][0] - series[0][0]) / 4
    changes = [after - before for (_, before), (position, after) in pairwise(series) if position > warm]

    is_large = gained >= least_bytes * 3 / 4
    keeps_its_pace = last >= (second + third) / 4
    is_spread_out = min(second, third) >= last / 8
    comes_in_steps = sum(change > 0 for change in changes) >= least_steps
    seldom_falls = -sum(change for change in changes if change < 0) <= gained / 4
    return is_large and keeps_its_pace and is_spread_out and comes_in_steps and seldom_falls
