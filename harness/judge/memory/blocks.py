"""Items for the live table's blocks and mappings: leaks, frameworks' caches, and growth."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...model.analysis import Item
from ...model.records import ALLOCATIONS, MAPPINGS, PARTS, Holding, Site
from ...model.results import ItemClass, Space
from .growth import GENERATIONS, Pile
from .libraries import NVHPC, library_named
from .paths import Path, ResolvedSite, by_path, grouped
from .pools import Pools

BLOCK_KINDS = ALLOCATIONS | MAPPINGS | PARTS
MAX_LABELS = 3
DESCRIPTOR_BYTES = 512


def space_of(site: Site) -> Space:
    if site.kind in MAPPINGS:
        return "mapped"
    return "host" if site.on_host else "managed" if site.kind == "managed" else "device"


def metered_bytes(holdings: Sequence[Holding]) -> int:
    """The meters are held to the bytes of these blocks. Managed ones come and go, and are settled apart."""
    return sum(h.total for h in holdings if h.kind in ALLOCATIONS and h.kind != "managed" and not h.on_host)


def _labels(path: Path) -> str:
    labels = list(dict.fromkeys(site.facts.label for site in path.sites if site.facts.label and site.holdings))
    return ", ".join([*labels[:MAX_LABELS], "..."] if len(labels) > MAX_LABELS else labels)


def _descriptors(path: Path) -> int:
    """A directive maps a Fortran array as two blocks: its data, and a small descriptor."""
    is_a_directive = (path.origin.call or "").startswith(("acc ", "omp "))
    if not is_a_directive or not re.search(r"\.f\w*:\d+$", path.origin.site or "", re.IGNORECASE):
        return 0
    small = sum(holding.count for holding in path.holdings if holding.bytes <= DESCRIPTOR_BYTES)
    return min(small, sum(holding.count for holding in path.holdings) - small)


def _held(path: Path) -> Item:
    site, holdings = path.sites[0].facts, path.holdings
    size = sum(holding.total for holding in holdings)
    is_leak = size > 0 and site.kind not in MAPPINGS  # a sparse array has no memory of its own
    return Item(
        ItemClass.LEAK if is_leak else ItemClass.HANDLE,
        site.kind,
        size if path.origin.owner else max(size - sum(holding.carved for holding in holdings), 0),
        metered_bytes(holdings),
        path.origin,
        count=sum(holding.count for holding in holdings) - _descriptors(path),
        space=space_of(site),
        label=_labels(path),
        parts=path.parts(is_leak),
    )


def pile_item(like: Item, pile: Pile) -> Item:
    """It has no share of the meter. That stays with the item of what is still held."""
    return replace(
        like,
        item_class=ItemClass.GROWTH if pile.trend == "abandoned" else ItemClass.ACCUMULATION,
        cause="cache" if like.cause in ALLOCATIONS else like.cause,
        bytes=pile.bytes,
        metered=0,
        count=pile.objects,
        rate=None if pile.trend == "unrecorded" else pile.rate,
        per_second=pile.per_second if pile.trend != "bounded" else 0,
        trend=pile.trend,
        generations=pile.generations if pile.generations >= GENERATIONS else None,
        still_rising=pile.still_rising,
        released=2 * pile.kept_objects < pile.objects,
        in_use=None,
        parts=(),
    )


def _take_growth(held: Item, pile: Pile, like: Item) -> tuple[Item, Item]:
    """The growth, and what is left of an item that is no fault in itself."""
    size = min(pile.kept_bytes, held.bytes)
    metered, count = min(held.metered, size), max(held.count - pile.kept_objects, 0)
    rest = replace(held, bytes=held.bytes - size, metered=held.metered - metered, count=count)
    return replace(pile_item(like, pile), metered=metered), rest


def with_pile(held: Item, pile: Pile | None, stopped: bool) -> Iterator[Item]:
    """What was never released keeps its class, and is lost at every step. Only a stopped process had no chance to."""
    if stopped:
        held = replace(held, item_class=ItemClass.LIVE, parts=tuple(p._replace(is_leak=False) for p in held.parts))
    if pile and pile.trend != "abandoned":
        yield pile_item(held, pile)
    elif pile and stopped:
        growth, held = _take_growth(held, pile, held)
        yield growth
    elif pile:
        released, is_lost = pile.objects - pile.kept_objects, pile.kept_objects >= GENERATIONS
        if released >= pile.kept_objects or not is_lost:
            yield replace(pile_item(held, pile), bytes=pile.bytes - pile.kept_bytes, count=released, released=True)
        if is_lost:
            held = replace(
                held, rate=pile.rate, per_second=pile.per_second, trend=pile.trend, generations=pile.generations
            )
    if held.count or held.bytes or held.metered:
        yield held


def _top(paths: Sequence[Path], weights: Mapping[Path, int]) -> Path:
    """A path through the line that asked for most, preferring those whose line is known."""
    by_site: Counter[str | None] = Counter()
    for path in paths:
        by_site[path.origin.site] += weights[path]
    return max(paths, key=lambda path: (bool(path.origin.path), by_site[path.origin.site], weights[path]))


class _Inside(NamedTuple):
    """What is known of a pool's contents."""

    lost: int = 0
    """Parts that the program never gave back."""
    piles: Sequence[Item] = ()
    """Of its tensors."""
    in_use: int | None = None


def _cache_items(paths: Sequence[Path], inside: _Inside, stopped: bool) -> Iterator[Item]:
    """One owner's blocks. They are held, not lost, apart from those that piled up."""
    weights = {path: sum(holding.total for holding in path.holdings) for path in paths}
    top, whole = _top(paths, weights), Path([site for path in paths for site in path.sites])
    switch = library_named(top.origin.owner).cache_switch
    held = replace(
        _held(whole),
        item_class=ItemClass.RETAINED,
        cause=top.sites[0].facts.kind,
        origin=top.origin,
        cache_switch=switch,
        in_use=inside.in_use,
        parts=whole.parts(is_leak=inside.lost > 0 and not stopped),
    )
    held = replace(held, bytes=max(held.bytes - inside.lost - sum(item.bytes for item in inside.piles), 0))
    if pile := whole.pile:
        piled = {path: sum(site.pile.bytes for site in path.sites if site.pile) for path in paths}
        culprit = _top([path for path in paths if piled[path]] or paths, piled)
        culprit = culprit if culprit.origin.path else top  # a framework's own thread has no line of the user's
        is_private = any(site.facts.captured for site in culprit.piled)
        like = replace(held, origin=culprit.origin, cause="private-pool" if is_private else "cache")
        counted = sum(item.bytes for item in inside.piles if item.origin.path == culprit.origin.path)
        pile = pile._replace(bytes=max(pile.bytes - counted, 0), kept_bytes=max(pile.kept_bytes - counted, 0))
        item, held = _take_growth(held, pile, like) if pile.trend == "abandoned" else (pile_item(like, pile), held)
        if item.bytes:
            yield item
    if held.parts:
        yield held


def _pool_of(site: Site) -> str:
    return NVHPC if site.kind == "acc-mapping" else site.pool


def _inside(owner: str, on_host: bool, sites: Sequence[ResolvedSite], pools: Pools, piles: Sequence[Item]) -> _Inside:
    """A pool's parts have items of their own, so their bytes are taken from the pool's."""
    parts = (site for site in sites if _pool_of(site.facts) == owner and site.facts.on_host == on_host)
    lost = sum(holding.total for site in parts for holding in site.holdings)
    theirs = (item for item in piles if item.origin.pool == owner and (item.space == "host") == on_host)
    grown = [item for item in theirs if item.item_class is not ItemClass.ACCUMULATION and not item.released]
    if on_host or owner not in pools.seen:
        return _Inside(lost, grown)
    return _Inside(lost, grown, max(pools.seen[owner].record.held_bytes - lost - sum(n.bytes for n in grown), 0))


def block_items(sites: Sequence[ResolvedSite], stopped: bool, pools: Pools, piles: Sequence[Item]) -> Iterator[Item]:
    """`piles` are the items of the tensors that grew."""
    caches: dict[tuple[str, bool], list[Path]] = defaultdict(list)
    for path in grouped(sites, by_path):
        if path.origin.owner:
            caches[path.origin.owner, path.sites[0].facts.on_host].append(path)
        elif path.holdings or any(site.pile for site in path.sites):
            yield from with_pile(_held(path), path.pile, stopped)
    for (owner, on_host), owned in caches.items():
        yield from _cache_items(owned, _inside(owner, on_host, sites, pools, piles), stopped)
