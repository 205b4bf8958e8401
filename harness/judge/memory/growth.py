"""Says of one site whether it grows, accumulates, or holds a working set."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...model.analysis import Rate, Trend
from ...model.records import Capture, Cohort, Moment, Site, may_share_a_device
from ...model.units import MIB
from .rises import rises

LEAST_GROWTH_BYTES = MIB
"""For all growing sites together."""
GENERATIONS = 3
"""So many are repetition. Two are a block and its replacement."""
ACCUMULATING_STEPS = 4

_Clock = Literal["launch", "copy", "second"]


class Pile(NamedTuple):
    """What a site, or a path, added as the work went on."""

    trend: Trend
    rate: Rate
    generations: int
    objects: int
    bytes: int
    kept_objects: int = 0
    kept_bytes: int = 0
    """The part that was never released."""
    still_rising: bool = False
    rose: bool = False
    """Its level kept rising for as long as it allocated."""
    per_second: float = 0


def _generations(cohorts: Sequence[Cohort]) -> int:
    return max((cohort.generation for cohort in cohorts), default=0)


def _old(site: Site) -> list[Cohort]:
    """A site that released blocks and went on has shown a bound. Only blocks over twice as old are beyond it."""
    return [cohort for cohort in site.cohorts if cohort.age > 2 * site.longest_life]


def _pile(trend: Trend, cohorts: Sequence[Cohort]) -> Pile:
    objects, size = sum(c.objects for c in cohorts), sum(c.bytes for c in cohorts)
    kept = sum(c.kept_objects for c in cohorts), sum(c.kept_bytes for c in cohorts)
    rate = Rate(size, max(sum(c.steps for c in cohorts), 1), "step")
    return Pile(trend, rate, _generations(cohorts), objects, size, *kept)


def _with_the_young(pile: Pile, site: Site) -> Pile:
    """The young blocks are mixed with the working set, so only as many count as the pile's own pace would add."""
    young = _pile(pile.trend, [cohort for cohort in site.cohorts if cohort.age <= 2 * site.longest_life])
    old_allocations = max(cohort.age for cohort in site.cohorts) - 2 * site.longest_life
    objects = min(round(pile.objects * 2 * site.longest_life / old_allocations), young.objects)
    size = min(objects * pile.bytes // pile.objects, young.bytes)
    return pile._replace(
        generations=min(pile.generations + objects, _generations(site.cohorts)),
        objects=pile.objects + objects,
        bytes=pile.bytes + size,
        kept_objects=pile.kept_objects + min(objects, young.kept_objects),
        kept_bytes=pile.kept_bytes + min(size, young.kept_bytes),
    )


def growth(site: Site) -> Pile | None:
    """It allocated again and again, while it held blocks that it never used again.

    The pile is those blocks, and the ones that came after them, whose turn had not yet come.
    """
    old = _old(site)
    if _generations(old) < GENERATIONS:
        return None
    youngest_idle = min((cohort.age for cohort in old if cohort.use == "idle"), default=0)
    piled = [cohort for cohort in old if cohort.use == "idle" or cohort.age <= youngest_idle] or old
    return _with_the_young(_pile("abandoned", piled), site)


def _clock(site: Site, capture: Capture) -> _Clock | None:
    """A site that allocated with no work in between was setting up, unless the program never got past that."""
    if site.last.launches > site.first.launches:
        return "launch"
    if site.last.copies > site.first.copies and not capture.end.launches:
        return "copy"
    return "second" if capture.stopped else None


def _position(moment: Moment, clock: _Clock) -> int:
    return {"launch": moment.launches, "copy": moment.copies, "second": moment.microseconds}[clock]


def _levels(site: Site, clock: _Clock, end: Moment) -> list[tuple[int, int]]:
    highs = [(_position(high.at, clock), high.bytes) for high in site.highs]
    return [*highs, (max(_position(end, clock), highs[-1][0]), highs[-1][1])]


def was_cut_short(capture: Capture, device: int | None = None) -> bool:
    """It was stopped, or ran out of memory on this device and launched nothing more."""
    failures = (
        mark for mark in capture.marks if mark.name == "out-of-memory" and mark.at.launches == capture.end.launches
    )
    devices = (None if mark.site is None else capture.sites[mark.site].device for mark in failures)
    return capture.stopped or any(may_share_a_device(each, device) for each in devices)


def _in_bytes(site: Site, clock: _Clock, trend: Trend) -> Pile:
    (start, first), *_, (end, last) = _levels(site, clock, site.last)
    if clock == "second":
        rate = Rate(last - first, (end - start) / 1e6, "second")
    else:
        each_step = (end - _position(site.first, clock)) / max(site.steps - 1, 1)
        rate = Rate(last - first, (end - start) / each_step, "step")
    held = _pile(trend, site.cohorts)
    return held._replace(rate=rate, generations=0, objects=site.most_at_once, bytes=last)


def accumulation(site: Site, capture: Capture) -> Pile | None:
    """It holds more and more, but uses it, or has shown a bound, or its use is unknown."""
    clock = _clock(site, capture) if site.highs else None
    is_unknown = any(cohort.use == "unknown" for cohort in site.cohorts)
    trend: Trend = "unrecorded" if not capture.use_recorded else "unknown" if is_unknown else "used"
    rose = still_rising = False
    if clock:
        to_the_end = _levels(site, clock, capture.end)
        still_rising = capture.use_recorded and was_cut_short(capture, site.device) and rises(to_the_end)
        own_span = to_the_end if clock == "second" else _levels(site, clock, site.last)
        rose = still_rising or rises(own_span, least_steps=GENERATIONS)

    if sum(cohort.steps for cohort in _old(site)) >= ACCUMULATING_STEPS:
        pile = _with_the_young(_pile(trend, _old(site)), site)
    elif clock and rose:
        pile = _in_bytes(site, clock, trend)
    elif _generations(site.cohorts) >= GENERATIONS:
        pile = _pile("bounded", site.cohorts)
    else:
        return None
    return pile._replace(rose=rose, still_rising=still_rising)
