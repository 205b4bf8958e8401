"""Live memory over time: the largest paths, and each pool's contents beside its reserve."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ...model.records import Account, Book
from ...model.statements import History, Origin
from .paths import Member, grouped, members_of
from .pools import Pools, bytes_at_peak

MAX_LAYERS = 7


class _Grid(NamedTuple):
    """The moments at which every account was sampled. The last one lies at or past the end."""

    step: int
    points: int
    peak: int | None
    """The point that is given the figures of the peak, which may have been too brief for any sample."""
    pool: str
    """Whose peak that is. It is empty for the process's."""

    def at(self, microseconds: int) -> int:
        return min(-(-microseconds // self.step), self.points - 1)

    def total(self, members: Sequence[Member]) -> list[int]:
        changes = [0] * self.points
        for member in members:
            before = 0
            for microseconds, level in member.account.levels:
                changes[self.at(microseconds)] += level - before
                before = level
        levels = list(accumulate(changes))
        if self.peak is not None and all(member.account.pool == self.pool for member in members):
            levels[self.at(self.peak)] = bytes_at_peak(members)
        return levels


def _last_change(account: Account) -> int:
    return account.levels[-1][0] if account.levels else 0


def _as_named(member: Member) -> object:
    return member.account.pool, member.origin.owner, member.origin.path or member.origin.called


def history_of(book: Book) -> History | None:
    if not book.level_microseconds:
        return None
    end = max(book.end.microseconds, *map(_last_change, book.accounts))
    step, members = book.level_microseconds, members_of(book)
    pools = Pools(book, members)
    filled = {name: pool for name, pool in pools.seen.items() if pool.backing}
    # A reserve reaches its peak early and stays there, so it is the contents' peak that is marked.
    fullest = max((pool.record for pool in filled.values()), key=lambda record: record.peak_bytes, default=None)
    grid = _Grid(step, -(-end // step) + 1, (fullest or book).peak_microseconds, fullest.name if fullest else "")

    sites = (member for member in members if member.account.levels or member.account.peak_bytes)
    shown = (member for member in sites if member.account.pool in ("", *filled) and not pools.is_backing(member))
    paths = sorted(((grid.total(path.members), path) for path in grouped(shown, _as_named)), key=lambda e: -sum(e[0]))
    layers: list[tuple[Origin | None, Sequence[int]]] = [(path.origin, levels) for levels, path in paths[:MAX_LAYERS]]
    if rest := [levels for levels, _ in paths[MAX_LAYERS:]]:
        layers.append((None, list(map(sum, zip(*rest, strict=True)))))

    in_pools = []
    for name, pool in filled.items():
        used = grid.total(pool.contents)
        in_pools.append((name, used, list(map(max, used, grid.total(pool.backing)))))
    return History(step, layers, in_pools, None if grid.peak is None else grid.at(grid.peak) * step)
