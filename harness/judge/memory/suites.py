"""What each test or fixture left behind: the live table's own items, over the entries that were allocated in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ...model.analysis import Item, ScopeState
from ...model.records import Capture, Holding, Scope
from ...model.results import ItemClass
from ...model.units import KIB
from .blocks import space_of
from .handles import UNBOUNDED, Prices
from .libraries import Role, library_named
from .live_table import live_table_items
from .paths import Path, ResolvedSite, by_path, grouped
from .pools import Pools
from .sites import WORKSPACE

UNHELD_STATE_BYTES = 64 * KIB
"""Less than this, where no Python object holds it, is a framework's state, such as a generator's."""


def _is_programs_tensor(site: ResolvedSite) -> bool:
    """A workspace is the framework's own."""
    return site.facts.kind == "tensor" and site.facts.api != WORKSPACE


def _is_kept_by_its_framework(site: ResolvedSite) -> bool:
    holder = site.facts.holder
    return holder is not None and holder.package in library_named(site.facts.pool).packages


def _is_native_state(path: Path) -> bool:
    """One tensor that a framework's own code made, and that only its C++ side holds, as cuDNN's dropout state."""
    packages = library_named(path.origin.pool).packages
    is_made_inside = any(f"-packages/{name}/" in frame.file for frame in path.origin.frames[:1] for name in packages)
    is_unheld = all(each.facts.holder and each.facts.holder.through == "native" for each in path.sites)
    return is_made_inside and is_unheld and sum(holding.count for holding in path.holdings) == 1


def _tensor_item(path: Path, capture: Capture) -> Item:
    size, holder = sum(holding.total for holding in path.holdings), path.holder
    is_state = capture.runner == "pytest" and holder is None and size < UNHELD_STATE_BYTES
    is_frameworks = is_state or _is_native_state(path) or _is_kept_by_its_framework(path.sites[0])
    count = sum(holding.count for holding in path.holdings if holding.bytes)
    item_class = ItemClass.RETAINED if is_frameworks else ItemClass.LEAK
    return Item(item_class, "tensor", size, 0, path.origin, count, space_of(path.sites[0].facts), holder=holder)


def _is_first_use(item: Item) -> bool:
    """A library took it for a framework, which decides when it goes. Or took it in a call that makes no object."""
    library, asker = library_named(item.origin.library), library_named(item.origin.asker)
    if library.role is Role.FRAMEWORK:
        return bool(asker.destroyers)
    return item.cause == "library-object" and bool(library.destroyers) and item.destroyer is None


def _merged(items: Iterable[Item]) -> list[Item]:
    """One item for what several tests left through one path."""
    merged: dict[object, Item] = {}
    for item in items:
        key = item.source, item.space, item.cause, item.released
        if known := merged.get(key):
            item = replace(known, bytes=known.bytes + item.bytes, count=known.count + item.count)
        merged[key] = item
    return list(merged.values())


class Suite:
    def __init__(self, capture: Capture, sites: Sequence[ResolvedSite], pools: Pools) -> None:
        self._capture, self._sites, self._pools = capture, sites, pools
        self._outlived: set[object] = {site.origin.source for site in sites if site.facts.handed_over}
        """Where tests added to something that lived on, and were not blamed for it."""
        self.states = [self._state(scope) for scope in capture.scopes if scope.kind != "range"]
        judged = [item for state in self.states for item in state.items]
        self._settled = {item.source for item in judged if item.item_class is ItemClass.LEAK or item.holder}

    def _items(self, scope: Scope, holdings: Sequence[Holding]) -> Iterator[Item]:
        if not holdings:
            return
        held: dict[int, list[Holding]] = defaultdict(list)
        for holding in holdings:
            held[holding.site].append(holding)
        holders, sites = dict(scope.holders), []
        for index, theirs in held.items():
            site = self._sites[index]
            facts = replace(site.facts, cohorts=[], highs=[], holder=holders.get(index))
            sites.append(ResolvedSite(facts, site.origin, theirs))

        tensors = (site for site in sites if _is_programs_tensor(site) and site.facts.pool in self._pools.seen)
        paths = grouped(tensors, lambda site: (by_path(site), _is_kept_by_its_framework(site)))
        yield from (item for path in paths if (item := _tensor_item(path, self._capture)).bytes)
        prices = Prices(sites, [0] * len(sites), {site.facts.cause: UNBOUNDED for site in sites})
        for item in live_table_items(replace(self._capture, stopped=False), sites, prices, self._pools, ()):
            if item.item_class in (ItemClass.LEAK, ItemClass.HANDLE) and not _is_first_use(item):
                yield replace(item, metered=0, parts=())

    def _peak(self, scope: Scope) -> int | None:
        """Without what a pool took for itself, since its contents are counted."""
        theirs = (holding for holding in (*scope.holdings, *scope.freed_late) if not holding.on_host)
        reserve = sum(each.total for each in theirs if self._sites[each.site].origin.owner in self._pools.seen)
        return None if scope.sampled else max(scope.peak_bytes - reserve, 0)

    def _state(self, scope: Scope) -> ScopeState:
        """A test that did not reach its end had no chance to tidy up.

        C++ frees a static at exit, so there what is released later is no leak. Python would free everything.
        """
        late = [replace(item, released=True) for item in self._items(scope, scope.freed_late)]
        self._outlived.update(item.source for item in late if self._capture.runner == "gtest")
        items = [*self._items(scope, scope.holdings), *(late if self._capture.runner == "pytest" else ())]
        reached_its_end = scope.ending in ("passed", "skipped")
        return ScopeState(scope, tuple(items) if reached_its_end else (), self._peak(scope))

    def unlisted_items(self) -> list[Item]:
        """What tests lost, and the end of the run does not show: tensors, and whatever was released later."""
        items = (item for state in self.states for item in state.items if item.item_class is not ItemClass.RETAINED)
        return _merged(item for item in items if item.cause == "tensor" or item.released)

    def stands(self, item: Item) -> bool:
        """An item of the whole run gives way where the tests say it better, or show that a pile was one test's own."""
        if item.item_class not in (ItemClass.GROWTH, ItemClass.ACCUMULATION) or not self.states:
            return True
        if item.released:
            return item.source in self._outlived
        return item.cause != "tensor" or item.source not in self._settled
