"""Says in which NVTX range the bytes of an item were made."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec.structs import replace

from ...model.analysis import Item, ScopeState
from ...model.records import LEVELS, RANGE_SEPARATOR, Capture
from ...model.results import LOST, ItemClass
from .paths import ResolvedSite

MOST = 3 / 4
"""A range is named if it made this share of the bytes."""


def _with_parents(name: str) -> Iterator[str]:
    return accumulate(name.split(RANGE_SEPARATOR), lambda parent, child: parent + RANGE_SEPARATOR + child)


def _range_of(item: Item, sites: Sequence[ResolvedSite]) -> str:
    """The innermost that qualifies. Of a pile that is gone, only the range of all its allocations is known."""
    shares: Counter[str] = Counter()
    total = 0
    for site, _, holdings, _ in sites:
        in_all = site.allocated * site.largest
        total += in_all if item.released else sum(h.count * (h.bytes + h.price) for h in holdings)
        for name, size in [(site.range, in_all)] if item.released else site.kept_in:
            shares.update(dict.fromkeys(_with_parents(name), size))
    return max((name for name, size in shares.items() if size and size >= MOST * total), key=len, default="")


def with_ranges(items: Sequence[Item], capture: Capture, sites: Sequence[ResolvedSite]) -> list[Item]:
    if not any(scope.kind == "range" for scope in capture.scopes):
        return list(items)
    makers: dict[object, list[ResolvedSite]] = defaultdict(list)
    for site in (site for site in sites if site.facts.allocated):
        makers[site.origin.path, site.origin.pool, site.origin.called].append(site)

    def placed(item: Item) -> Item:
        is_lost = item.item_class in (*LOST, ItemClass.ACCUMULATION)
        is_of_blocks = item.cause not in LEVELS and not item.cause.endswith("growth")
        theirs = makers[item.origin.path, item.origin.pool, item.origin.called] if is_lost and is_of_blocks else ()
        return replace(item, range=name) if (name := _range_of(item, theirs)) else item

    return list(map(placed, items))


def range_states(capture: Capture) -> list[ScopeState]:
    """A range has no items of its own: those of the whole run name it."""
    return [ScopeState(scope) for scope in capture.scopes if scope.kind == "range"]
