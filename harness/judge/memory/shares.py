"""Who held the memory at the peak. Where a pool's contents are known, they stand for its blocks."""

from collections.abc import Iterable, Iterator, Sequence

from ...model.statements import Origin, Share
from .paths import Member, by_path, grouped
from .pools import Pools, bytes_at_peak

SPARE = "free in the pool"


def _by_path(members: Iterable[Member]) -> Iterator[Share]:
    for path in grouped((member for member in members if member.account.peak_bytes > 0), by_path):
        count = sum(member.account.peak_count for member in path.members)
        yield Share(bytes_at_peak(path.members), count, path.origin)


def own_peaks(members: Sequence[Member], pools: Pools) -> tuple[Share, ...]:
    sites = (m for m in members if m.account.made and m.account.most_bytes and m.account.pool in ("", *pools.seen))
    paths = grouped((member for member in sites if not pools.is_backing(member)), by_path)
    return tuple(
        Share(
            sum(m.account.most_bytes for m in each.members),
            sum(m.account.most_at_once for m in each.members),
            each.origin,
        )
        for each in paths
    )


def peak_shares(members: Sequence[Member], pools: Pools) -> tuple[Share, ...]:
    """A pool's contents are those at its own peak, so they are used only if they fit its blocks at the process's."""
    shares: list[Share] = []
    replaced: set[int] = set()
    for name, pool in pools.seen.items():
        spare = bytes_at_peak(pool.backing) - bytes_at_peak(pool.contents)
        if pool.backing and spare >= 0:
            replaced |= set(map(id, pool.backing))
            shares += [*_by_path(pool.contents), *[Share(spare, 0, Origin(SPARE, library=name))] * (spare > 0)]
    return (*_by_path(m for m in members if not m.account.pool and id(m) not in replaced), *shares)
