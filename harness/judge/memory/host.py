"""Host memory. A rise inside CUDA's libraries is growth, and one of the program's own heap is accumulation."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.analysis import Item, Origin, Rate, Trend
from ...model.records import Capture
from ...model.results import ItemClass
from .growth import GENERATIONS, LEAST_GROWTH_BYTES
from .libraries import RUNTIME
from .paths import ResolvedSite, by_path, grouped
from .rises import LEAST_RISE_BYTES
from .trends import Rise, checkpoint_rise, level_rise

LEAST_SITE_BYTES = LEAST_GROWTH_BYTES // 8
LEAST_CALLS = 100
"""A process's size follows its caches and its allocator's moods. Over fewer calls, it shows no trend."""


def _keeps_objects(site: ResolvedSite) -> bool:
    """The libraries' notes on each block or handle are bounded if those are."""
    is_abandoned = site.pile is not None and site.pile.trend == "abandoned"
    return site.facts.most_at_once >= GENERATIONS and not site.facts.pool and not is_abandoned


def _library_items(sites: Sequence[ResolvedSite], capture: Capture) -> Iterator[Item]:
    found = {
        id(site): level_rise(site.facts, capture, LEAST_SITE_BYTES) for site in sites if site.facts.kind == "host-heap"
    }
    rises = {key: rise for key, rise in found.items() if rise}
    with_objects = (
        {(site.origin.path, site.origin.library) for site in sites if _keeps_objects(site)} if rises else set()
    )
    for path in grouped((site for site in sites if id(site) in rises), by_path):
        theirs = [rises[id(site)] for site in path.sites]
        size = sum(rise.bytes for rise in theirs)
        rate = Rate(size, max(rise.rate.steps for rise in theirs), "call")
        whole = Rise(size, rate, sum(rise.per_second for rise in theirs))
        item = whole.item(ItemClass.GROWTH, "host-growth", path.origin, "host")
        is_explained = capture.runner or (path.origin.path, path.origin.library) in with_objects
        yield replace(item, item_class=ItemClass.ACCUMULATION, trend="unknown") if is_explained else item


def _own_heap(sites: Sequence[ResolvedSite], capture: Capture) -> Rise | None:
    """An interpreter or a library may gain a few MiB as it settles.

    A buffer that is allocated once and filled bit by bit becomes resident, but maps nothing new.
    """
    is_shared = any(each.facts.python_stack or each.origin.library not in (None, RUNTIME) for each in sites)
    least = LEAST_RISE_BYTES if is_shared else LEAST_GROWTH_BYTES
    rise = checkpoint_rise(capture, lambda point: point.host_private, least)
    if rise is None or (rise.rate.unit == "call" and rise.rate.steps < LEAST_CALLS):
        return None
    mapped = [point.host_data for point in capture.checkpoints if 0 < point.at.calls < capture.end.calls]
    return rise if not any(mapped) or 2 * (mapped[-1] - mapped[0]) >= rise.bytes else None


def host_items(sites: Sequence[ResolvedSite], capture: Capture, others: Sequence[Item], running: Origin) -> list[Item]:
    """`running` is the busiest call, by which earlier releases placed a rise, and so do their suppressions."""
    libraries = list(_library_items(sites, capture))
    grown = [item for item in libraries if item.grows]
    items = grown if sum(item.bytes for item in grown) >= LEAST_GROWTH_BYTES else []
    items += [item for item in libraries if not item.grows and item.bytes >= LEAST_RISE_BYTES]

    explained = sum(item.bytes for item in (*libraries, *others) if item.space == "host" and item.rate)
    if (rise := _own_heap(sites, capture)) and rise.bytes > 2 * explained:
        trend: Trend = "unknown" if capture.use_recorded else "unrecorded"
        origin = Origin() if capture.use_recorded else running
        own = rise.item(ItemClass.ACCUMULATION, "host-heap", origin, "host")
        items.append(replace(own, trend=trend, holder=capture.running_sum))
    return items
