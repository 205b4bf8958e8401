"""Items for a library's objects, such as plans and communicators, counted as the user counts them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import gcd

from msgspec.structs import replace

from ...model.analysis import Item, Part
from ...model.records import ALLOCATIONS, Capture
from ...model.results import ItemClass
from .blocks import BLOCK_KINDS, metered_bytes, with_pile
from .growth import LEAST_GROWTH_BYTES, Pile
from .handles import Prices
from .libraries import Role, library_named
from .paths import Path, ResolvedSite, grouped, together


def is_object_part(site: ResolvedSite) -> bool:
    """A library's blocks belong to its objects. So do the handles that come with making one."""
    origin, kind = site.origin, site.facts.kind
    library = library_named(origin.library)
    if origin.owner or origin.call is None or library.role is not Role.OBJECTS or not site.facts.allocated:
        return False
    return kind in ALLOCATIONS or (kind not in (*BLOCK_KINDS, "library") and bool(library.destroyer(origin.call)))


def _kept_for_itself(path: Path, capture: Capture) -> list[ResolvedSite]:
    """What a library allocated on first use, and would have freed at exit if its context had lived.

    It is known by this: the call made handles too, and each has been destroyed, so no object of that call is left.
    """
    handles = [site for site in path.sites if site.facts.kind not in ALLOCATIONS]
    if not handles or any(site.holdings for site in handles):
        return []
    allocated_once = (site for site in path.sites if site.holdings and site.facts.allocated <= capture.contexts)
    return [site for site in allocated_once if all(holding.torn_down for holding in site.holdings)]


def _objects(counts: Sequence[int]) -> tuple[int, bool]:
    """How many objects there are, from the number of parts in each site, and whether that is only a lower bound.

    Four plans that each take two blocks here and three there leave counts of 8 and 12, so the number of objects
    divides every count. A site with one part beside fuller ones is of what the first call made for all.
    """
    repeated = sorted(count for count in counts if count > 1)
    singles = len(counts) - len(repeated)
    is_one_object = not repeated or (repeated[-1] == 2 and len(repeated) < singles)
    if is_one_object:
        return (1 if counts else 0), False
    if (divisor := gcd(*repeated)) > 1:
        return divisor, False
    typical = repeated[len(repeated) // 2]  # the objects are not alike
    return typical, True


def _is_one_call(sites: Sequence[ResolvedSite]) -> bool:
    """What is made once is made by the first call. If that came after all the rest, that call made the rest too."""
    all_facts = [site.facts for site in sites]
    once = [facts.first.microseconds for facts in all_facts if facts.allocated == 1]
    repeated = [facts.last.microseconds for facts in all_facts if facts.allocated > 1]
    return bool(once and repeated) and max(once) > max(repeated)


def _held(path: Path, prices: Prices) -> Item:
    holdings = path.holdings
    blocks = [holding for holding in holdings if holding.kind in ALLOCATIONS]
    handles = sum(prices.of(site) for site in path.sites)
    count, at_least = _objects([sum(h.count for h in site.holdings) for site in path.sites if site.holdings])
    count, at_least = (min(count, 1), False) if _is_one_call(path.sites) else (count, at_least)
    origin = path.origin
    return Item(
        ItemClass.LEAK if blocks else ItemClass.HANDLE,
        "library-object",
        sum(block.total for block in blocks) + handles,
        metered_bytes(blocks) + handles,
        replace(origin, api=origin.called, call=None),
        count=count,
        at_least=at_least,
        space="host" if path.sites[0].facts.on_host else "device",
        blocks=sum(block.count for block in blocks),
        destroyer=library_named(origin.library).destroyer(origin.call),
        parts=tuple(Part(part.holding, part.origin, part.holding.kind in ALLOCATIONS) for part in path.parts(False)),
    )


def _pile_in_objects(path: Path, is_in_use: bool) -> Pile | None:
    """Its parts are counted as whole objects, and share their fate."""
    if (leading := path.pile) is None:
        return None
    parts = [site.pile for site in path.sites if site.pile]
    pile = together(parts)._replace(trend=leading.trend)
    if is_in_use:
        pile = pile._replace(trend="used", generations=0)
    objects = _objects([part.objects for part in parts])[0]
    pile = pile._replace(objects=objects, kept_objects=objects if 2 * pile.kept_objects > pile.objects else 0)
    return pile if pile.trend == "abandoned" or pile.bytes >= LEAST_GROWTH_BYTES else None


def _in_use(sites: Sequence[ResolvedSite]) -> set[object]:
    """An object is in use if one of its blocks is. Its handles say nothing, since destroying it waits on them."""
    blocks = (site for site in sites if site.facts.kind in ALLOCATIONS)
    return {site.origin.source for site in blocks if site.pile and site.pile.trend == "used"}


def _own_item(sites: Sequence[ResolvedSite]) -> Item:
    path = Path(sites)
    holdings, origin = path.holdings, replace(path.origin, owner=path.origin.library)
    size, count = sum(holding.total for holding in holdings), sum(holding.count for holding in holdings)
    return Item(
        ItemClass.RETAINED, holdings[0].kind, size, metered_bytes(holdings), origin, count, parts=path.parts(False)
    )


def object_items(sites: Sequence[ResolvedSite], capture: Capture, prices: Prices) -> Iterator[Item]:
    libraries: dict[str | None, list[ResolvedSite]] = defaultdict(list)
    for site in sites:
        libraries[site.origin.library].append(site)
    for theirs in libraries.values():
        own = [
            each
            for path in grouped(theirs, lambda site: site.origin.source)
            for each in _kept_for_itself(path, capture)
        ]
        if own:
            yield _own_item(own)
        taken = {id(site) for site in own}
        rest = (site for site in theirs if id(site) not in taken)
        paths = grouped(rest, lambda site: (site.origin.path, site.origin.call, site.facts.on_host))
        in_use = _in_use(theirs)
        for path in paths:
            # A library fills an object's parts with copies as it makes them, and those are not the program's work.
            may_repeat = capture.end.launches and not _is_one_call(path.sites)
            pile = _pile_in_objects(path, path.origin.source in in_use) if may_repeat else None
            yield from with_pile(_held(path, prices), pile, capture.stopped)
