"""Says why an allocation failed: a leak, fragmentation, a neighbour, or a working set that is too large."""

from collections import defaultdict
from collections.abc import Sequence

from ...model.records import Book, Mark, Room, may_share_a_device
from ...model.statements import Line, Share, Shortage, ShortageCause
from .libraries import library_named
from .paths import Member, by_path
from .pools import Pools
from .roles import role_of

SIGNIFICANT = 1 / 10
"""A cause explains the failure only if it took this share of the memory."""


def _last_failure(book: Book, members: Sequence[Member], pools: Pools) -> Mark | None:
    """A pool knows more of its failure than the driver that refused it."""

    def pool_of(mark: Mark) -> str:
        return "" if mark.account is None else members[mark.account].account.pool

    failures = [mark for mark in book.marks if mark.name == "out-of-memory"]
    return max(failures, key=lambda mark: (mark.at.calls, pool_of(mark) in pools.seen), default=None)


def _largest(room: Room, members: Sequence[Member], pools: Pools) -> tuple[Share, ...]:
    paths: dict[object, list[Share]] = defaultdict(list)
    for account, objects, size in room.largest:
        member = members[account]
        if member.account.pool in ("", *pools.seen) and not pools.is_backing(member):
            role = role_of(member)
            paths[by_path(member), role].append(Share(size, objects, member.origin, role=role))
    shares = (
        each[0]._replace(bytes=sum(s.bytes for s in each), objects=sum(s.objects for s in each))
        for each in paths.values()
    )
    return tuple(sorted(shares, key=lambda share: -share.bytes))


def _had_room(asked: int, room: Room) -> bool:
    return room.device_total > 0 and room.device_free >= max(asked, SIGNIFICANT * room.device_total)


def _cause(asked: int, room: Room, in_use: int, piled: int, spare: int) -> ShortageCause:
    """What still rose, or else the largest of the causes without which the request would have fitted."""
    device_is_full = room.device_total > 0 and not _had_room(asked, room)
    lacking = asked - room.device_free if device_is_full else asked
    amounts: dict[ShortageCause, int] = {
        "fragmentation": spare,
        "neighbour": room.neighbours if device_is_full else 0,
    }
    if piled >= max(SIGNIFICANT * in_use, 1):
        return "leak"  # whatever else was in the way, it would have filled the memory
    cause = max(amounts, key=amounts.__getitem__)
    explains = amounts[cause] >= max(lacking, SIGNIFICANT * in_use, 1)
    return cause if explains else "working-set"


def find_shortage(book: Book, members: Sequence[Member], pools: Pools, lines: Sequence[Line]) -> Shortage | None:
    mark = _last_failure(book, members, pools)
    if mark is None or mark.account is None:
        return Shortage(mark.bytes, None) if mark else None
    member, room = members[mark.account], mark.room
    pool = pools.seen.get(member.account.pool)
    # A pool retries after it has freed its cache, and libraries try large workspaces first.
    got_over_it = (pool is not None or pools.is_backing(member)) and book.end.launches > mark.at.launches
    if room is None:
        return Shortage(mark.bytes, member.origin)
    in_use = room.pool_held if pool else room.process_bytes
    spare = max(room.pool_reserved - room.pool_held, 0) if pool else 0
    nearby = (line for line in lines if may_share_a_device(line.origin.device, member.origin.device))
    piled = sum(line.bytes for line in nearby if line.grows and line.space != "host")
    return Shortage(
        mark.bytes,
        member.origin,
        got_over_it,
        None if member.account.on_host else _cause(mark.bytes, room, in_use, piled, spare),
        in_use,
        spare if pool else None,
        room,
        _largest(room, members, pools),
        pool.remedy(spare) if pool else "",
        room.pool_reserved if pool and _had_room(mark.bytes, room) else None,
        library_named(member.account.pool).cap_setting,
        member.account.on_host,
    )
