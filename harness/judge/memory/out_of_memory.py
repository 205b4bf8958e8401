"""Says why an allocation failed: a leak, fragmentation, a neighbour, or a working set that is too large."""

from collections import defaultdict
from collections.abc import Sequence

from ...model.analysis import Item, OutOfMemory, OutOfMemoryCause, Share
from ...model.records import Capture, Mark, Room, may_share_a_device
from .libraries import library_named
from .paths import ResolvedSite, by_path
from .pools import Pools
from .roles import role_of

SIGNIFICANT = 1 / 10
"""A cause explains the failure only if it took this share of the memory."""


def _last_failure(capture: Capture, sites: Sequence[ResolvedSite], pools: Pools) -> Mark | None:
    """A pool knows more of its failure than the driver that refused it."""

    def pool_of(mark: Mark) -> str:
        return "" if mark.site is None else sites[mark.site].facts.pool

    failures = [mark for mark in capture.marks if mark.name == "out-of-memory"]
    return max(failures, key=lambda mark: (mark.at.calls, pool_of(mark) in pools.seen), default=None)


def _largest(room: Room, sites: Sequence[ResolvedSite], pools: Pools) -> tuple[Share, ...]:
    paths: dict[object, list[Share]] = defaultdict(list)
    for facts, objects, size in room.largest:
        site = sites[facts]
        if site.facts.pool in ("", *pools.seen) and not pools.is_backing(site):
            role = role_of(site)
            paths[by_path(site), role].append(Share(size, objects, site.origin, role=role))
    shares = (
        each[0]._replace(bytes=sum(s.bytes for s in each), objects=sum(s.objects for s in each))
        for each in paths.values()
    )
    return tuple(sorted(shares, key=lambda share: -share.bytes))


def _had_room(asked: int, room: Room) -> bool:
    return room.device_total > 0 and room.device_free >= max(asked, SIGNIFICANT * room.device_total)


def _cause(asked: int, room: Room, in_use: int, piled: int, spare: int) -> OutOfMemoryCause:
    """What still rose, or else the largest of the causes without which the request would have fitted."""
    device_is_full = room.device_total > 0 and not _had_room(asked, room)
    lacking = asked - room.device_free if device_is_full else asked
    amounts: dict[OutOfMemoryCause, int] = {
        "fragmentation": spare,
        "neighbour": room.neighbours if device_is_full else 0,
    }
    if piled >= max(SIGNIFICANT * in_use, 1):
        return "leak"  # whatever else was in the way, it would have filled the memory
    cause = max(amounts, key=amounts.__getitem__)
    explains = amounts[cause] >= max(lacking, SIGNIFICANT * in_use, 1)
    return cause if explains else "working-set"


def find_out_of_memory(
    capture: Capture, sites: Sequence[ResolvedSite], pools: Pools, items: Sequence[Item]
) -> OutOfMemory | None:
    mark = _last_failure(capture, sites, pools)
    if mark is None or mark.site is None:
        return OutOfMemory(mark.bytes, None) if mark else None
    site, room = sites[mark.site], mark.room
    pool = pools.seen.get(site.facts.pool)
    # A pool retries after it has freed its cache, and libraries try large workspaces first.
    got_over_it = (pool is not None or pools.is_backing(site)) and capture.end.launches > mark.at.launches
    if room is None:
        return OutOfMemory(mark.bytes, site.origin)
    in_use = room.pool_held if pool else room.process_bytes
    spare = max(room.pool_reserved - room.pool_held, 0) if pool else 0
    nearby = (item for item in items if may_share_a_device(item.origin.device, site.origin.device))
    piled = sum(item.bytes for item in nearby if item.grows and item.space != "host")
    return OutOfMemory(
        mark.bytes,
        site.origin,
        got_over_it,
        None if site.facts.on_host else _cause(mark.bytes, room, in_use, piled, spare),
        in_use,
        spare if pool else None,
        room,
        _largest(room, sites, pools),
        pool.remedy(spare) if pool else "",
        room.pool_reserved if pool and _had_room(mark.bytes, room) else None,
        library_named(site.facts.pool).cap_setting,
        site.facts.on_host,
    )
