"""Gathers the live table's entries into holdings."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...model.records import Holding, Site
from ...model.units import PAGE
from .layout import CONSTANTS


class _Alike(NamedTuple):
    site: int
    bytes: int
    device: int
    traits: int
    state: int


_LIVE = CONSTANTS["LIVE"], CONSTANTS["TORN_DOWN"]


def is_live(entry: Any) -> bool:
    return entry.state in _LIVE


def is_freed_late(entry: Any) -> bool:
    """After its test had ended."""
    return bool(entry.state == CONSTANTS["FREED_LATE"])


def named_in(entry: Any) -> int:
    """The position of the site that its holding belongs to."""
    return int(entry.label or entry.site)


class Gatherer:
    def __init__(self, sites: Sequence[Site], indices: Mapping[int, int], with_addresses: bool) -> None:
        """`indices` gives each site's index by its position in the file."""
        self._sites, self._indices, self._with_addresses = sites, indices, with_addresses

    def _kind(self, position: int) -> str:
        return self._sites[self._indices[position]].kind

    def _carved(self, keys: Mapping[_Alike, list[int]]) -> Counter[_Alike]:
        """For each of the driver's blocks, the bytes of the live regions that lie in it."""
        regions = [alike for alike in keys if self._kind(alike.site) == "region"]
        arenas = (alike for alike in keys if self._kind(alike.site) in ("device", "managed", "pinned", "pooled"))
        blocks = sorted((address, alike) for alike in arenas for address in keys[alike]) if regions else []
        carved: Counter[_Alike] = Counter()
        for region in regions:
            for address in keys[region]:
                after = bisect_right(blocks, address, key=lambda block: block[0])
                start, arena = blocks[after - 1] if after else (0, None)
                if arena and address < start + arena.bytes:
                    carved[arena] += region.bytes
        return carved

    def _holding(self, alike: _Alike, addresses: list[int], carved: int) -> Holding:
        index, priced = self._indices[alike.site], alike.traits & CONSTANTS["PRICED"]
        return Holding(
            site=index,
            kind=self._sites[index].kind,
            bytes=0 if priced else alike.bytes,
            count=len(addresses),
            device=alike.device,
            on_host=bool(alike.traits & CONSTANTS["ON_HOST"]),
            torn_down=alike.state == CONSTANTS["TORN_DOWN"],
            price=alike.bytes if priced else 0,
            unpriced=bool(alike.traits & CONSTANTS["PRICE_UNKNOWN"]),
            carved=carved,
            addresses=tuple(addresses) if self._with_addresses and not priced else (),
        )

    def holdings(self, entries: Iterable[Any]) -> list[Holding]:
        found: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for entry in entries:
            found[named_in(entry), entry.bytes, entry.device, entry.traits, entry.state].append(entry.key)
        keys = {_Alike(*alike): addresses for alike, addresses in sorted(found.items())}
        carved = self._carved(keys)
        return [self._holding(alike, addresses, carved[alike]) for alike, addresses in keys.items()]

    def page_bytes(self, entries: Iterable[Any]) -> int:
        """The whole pages that plain blocks touch."""
        plain = {position for position in self._indices if self._kind(position) == "device"}
        small: set[tuple[int, int, int]] = set()
        pages = 0
        for block in (entry for entry in entries if entry.site in plain):
            if block.bytes < PAGE:
                small.add((block.context, block.state, block.key // PAGE))
            else:
                pages += -(-block.bytes // PAGE)
        return PAGE * (pages + len(small))
