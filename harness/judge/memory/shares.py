"""Who held the memory at the peak, and who holds it now. A pool's known contents stand for its blocks."""

from collections.abc import Iterable, Iterator, Sequence

from ...model.records import Book
from ...model.statements import Holdings, Line, Origin, Share
from .growth import was_cut_short
from .paths import Member, Path, by_path, grouped
from .pools import Pools, bytes_at_peak, held_bytes
from .roles import role_of


def _idle_bytes(member: Member, book: Book) -> int:
    """A program that was cut short had no chance to use anything again, so there only what piled up counts."""
    is_the_programs = role_of(member) != "workspaces" and not member.origin.owner
    idle = min(member.account.idle_at_peak, member.account.peak_bytes) if is_the_programs else 0
    if not was_cut_short(book):
        return idle
    return min(idle, member.pile.bytes) if member.pile and member.pile.trend == "abandoned" else 0


def _share(path: Path, book: Book) -> Share:
    members = sorted(path.members, key=lambda member: -member.account.peak_bytes)
    return Share(
        bytes_at_peak(members),
        sum(member.account.peak_count for member in members),
        members[0].origin,
        role=role_of(members[0]),
        idle_bytes=sum(_idle_bytes(member, book) for member in members),
        parts=tuple((member.origin, member.account.peak_bytes) for member in members),
    )


def _shares(members: Iterable[Member], book: Book) -> Iterator[Share]:
    at_the_peak = (member for member in members if member.account.peak_bytes > 0)
    return (_share(path, book) for path in grouped(at_the_peak, lambda member: (by_path(member), role_of(member))))


def peak_shares(members: Sequence[Member], pools: Pools, book: Book) -> tuple[Share, ...]:
    """A pool's contents are those at its own peak, so they are used only if they fit its blocks at the process's."""
    shares: list[Share] = []
    replaced: set[int] = set()
    for name, pool in pools.seen.items():
        spare = bytes_at_peak(pool.backing) - bytes_at_peak(pool.contents)
        if pool.backing and spare >= 0:
            replaced |= set(map(id, pool.backing))
            shares += _shares(pool.contents, book)
            if spare:
                shares.append(Share(spare, 0, Origin("free in the pool", library=name), role="free in the pool"))
    return (*_shares((m for m in members if not m.account.pool and id(m) not in replaced), book), *shares)


def _paths(members: Sequence[Member], pools: Pools) -> list[Path]:
    sites = (member for member in members if member.account.made and member.account.pool in ("", *pools.seen))
    return grouped((member for member in sites if member.account.most_bytes and not pools.is_backing(member)), by_path)


def own_peaks(members: Sequence[Member], pools: Pools) -> tuple[Share, ...]:
    def own_peak(path: Path) -> Share:
        accounts = [member.account for member in path.members]
        return Share(
            sum(each.most_bytes for each in accounts), sum(each.most_at_once for each in accounts), path.origin
        )

    return tuple(map(own_peak, _paths(members, pools)))


def holdings(members: Sequence[Member], pools: Pools, lines: Sequence[Line]) -> Iterator[Holdings]:
    piles = {line.source: line for line in reversed(lines) if line.trend}
    for path in _paths(members, pools):
        size = held_bytes(path.members) + sum(each.count * each.price for each in path.holdings)
        objects, on_host = sum(each.count for each in path.holdings), path.members[0].account.on_host
        if size:
            yield Holdings(path.origin, size, objects, on_host, piles.get(path.origin.source))
