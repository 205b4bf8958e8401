"""Classes the ledger's allocations: leaks, caches, and growth."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from harness.judge.frames import NVHPC
from harness.judge.growth import Rise, ledger_growth
from harness.judge.sheet import ALLOCATIONS, Block, Sheet
from harness.model.records import Holding
from harness.model.results import Item, ItemClass, Space


def _space(holding: Holding) -> Space:
    return "host" if holding.on_host else "managed" if holding.kind == "managed" else "device"


def _total(holdings: Sequence[Holding]) -> int:
    return sum(holding.total for holding in holdings)


def _group_key(sheet: Sheet, index: int) -> tuple[object, ...]:
    origin, site = sheet.origin(index), sheet.process.sites[index]
    if origin.owner:
        return origin.owner, site.kind in ("pinned", "registered")
    if origin.is_library_object:
        return origin.site, origin.call
    return origin.site, origin.function, origin.call, site.kind


def _calls(holdings: Sequence[Holding]) -> int:
    """How many library calls made these blocks: most stacks inside the library ran once for each."""
    counts: Counter[int] = Counter()
    for holding in sorted(holdings, key=lambda holding: -holding.bytes):
        counts[holding.count] += 1
    return counts.most_common(1)[0][0]


def _culprit(sheet: Sheet, sites: Sequence[int]) -> int:
    """The site on the line that allocated most, preferring those whose line is known."""
    weights: Counter[str | None] = Counter()
    for index in sites:
        peak = sheet.process.sites[index].peak
        weights[sheet.origin(index).site] += peak.bytes if peak else 0

    def rank(index: int) -> tuple[bool, int, int]:
        origin = sheet.origin(index)
        return bool(origin.places), weights[origin.site], sheet.process.sites[index].made

    return max(sites, key=rank)


def _add_growth(sheet: Sheet, sites: Sequence[int], rise: Rise, held: int, owner: str | None) -> Item:
    records = [sheet.process.sites[index] for index in sites]
    space: Space = "host" if records[0].kind in ("pinned", "registered") else "device"
    count = sum(site.made for site in records)
    item = sheet.add(ItemClass.GROWTH, "cache", held or rise.bytes, count, _culprit(sheet, sites), space, owner)
    item.rate = rise.rate
    if not held:
        item.cause += "; they are freed before it ends"
    return item


def _add_held(sheet: Sheet, holdings: Sequence[Holding], owner: str | None) -> Item:
    largest = max(holdings, key=lambda holding: holding.total)
    blocks, origin = sum(holding.count for holding in holdings), sheet.origin(largest.site)
    if owner:
        return sheet.add(
            ItemClass.RETAINED, largest.kind, _total(holdings), blocks, largest.site, _space(largest), owner
        )
    if not _total(holdings):  # a sparse array, which has no memory of its own
        return sheet.add(ItemClass.HANDLE, largest.kind, 0, blocks, largest.site)
    if not origin.is_library_object:
        return sheet.add(ItemClass.LEAK, largest.kind, _total(holdings), blocks, largest.site, _space(largest))
    item = sheet.add(
        ItemClass.LEAK, "library-object", _total(holdings), _calls(holdings), largest.site, _space(largest)
    )
    item.api, item.call, item.blocks = origin.call or item.api, None, blocks
    return item


def class_blocks(sheet: Sheet) -> None:
    process = sheet.process
    groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
    by_site: dict[int, list[Holding]] = defaultdict(list)
    for holding in process.holdings:
        if holding.kind in ALLOCATIONS or holding.kind == "acc-mapping":
            by_site[holding.site].append(holding)
    for index, site in enumerate(process.sites):
        if site.kind in ALLOCATIONS or site.kind == "acc-mapping" or index in by_site:
            groups[_group_key(sheet, index)].append(index)
    # A runtime that reports its mappings carves them out of its pool, and the tool sees only the pool.
    mapped = _total([holding for holding in process.holdings if holding.kind == "acc-mapping"])

    for sites in groups.values():
        holdings = [holding for index in sites for holding in by_site.get(index, ())]
        owner = sheet.origin(sites[0]).owner
        rise = ledger_growth(process, [process.sites[index] for index in sites])
        if rise and (owner or process.stopped or 2 * _total(holdings) < rise.bytes):
            leaked = bool(holdings) and not owner and not process.stopped
            item = _add_growth(sheet, sites, rise, 0 if leaked else _total(holdings), owner)
            item = _add_held(sheet, holdings, None) if leaked else item
        elif holdings:
            item = _add_held(sheet, holdings, owner)
            item.rate = rise.rate if rise else None
        else:
            continue
        hides_mappings = owner == NVHPC and mapped > 0 and item.space == "device"
        if hides_mappings:
            item.bytes = max(item.bytes - mapped, 0)
        is_leak = item.item_class is ItemClass.LEAK or (hides_mappings and not process.stopped)
        sheet.blocks += [Block(h, sheet.origin(h.site), item, is_leak) for h in holdings if h.kind in ALLOCATIONS]
