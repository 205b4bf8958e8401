"""Live memory over time: the largest paths, and each pool's contents beside its reserve."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from ...model.records import Account, Book
from ...model.statements import History, Origin
from .paths import Member, grouped, members_of
from .pools import Pools

MAX_LAYERS = 7


class _Grid(NamedTuple):
    """The moments at which every account was sampled. The last one lies at or past the end."""

    step: int
    points: int

    def total(self, members: Iterable[Member]) -> list[int]:
        changes = [0] * self.points
        for member in members:
            before = 0
            for microseconds, level in member.account.levels:
                changes[min(-(-microseconds // self.step), self.points - 1)] += level - before
                before = level
        return list(accumulate(changes))


def _last_change(account: Account) -> int:
    return account.levels[-1][0] if account.levels else 0


def _as_named(member: Member) -> object:
    return member.origin.owner, member.origin.path or member.origin.called


def history_of(book: Book) -> History | None:
    if not book.level_microseconds:
        return None
    end = max(book.end.microseconds, *map(_last_change, book.accounts))
    step = book.level_microseconds
    grid, members = _Grid(step, -(-end // step) + 1), members_of(book)
    pools = Pools(book, members)
    filled = {name: pool for name, pool in pools.seen.items() if pool.backing}
    shown = (m for m in members if m.account.levels and m.account.pool in ("", *filled) and not pools.is_backing(m))
    paths = sorted(((grid.total(path.members), path) for path in grouped(shown, _as_named)), key=lambda e: -sum(e[0]))
    layers: list[tuple[Origin | None, Sequence[int]]] = [(path.origin, levels) for levels, path in paths[:MAX_LAYERS]]
    if rest := paths[MAX_LAYERS:]:
        layers.append((None, grid.total(member for _, path in rest for member in path.members)))
    in_pools = [(name, grid.total(pool.contents), grid.total(pool.backing)) for name, pool in filled.items()]
    # A reserve reaches its peak early and stays there, so it is the contents' peak that is marked.
    fullest = max((pool.record for pool in filled.values()), key=lambda record: record.peak_bytes, default=None)
    return History(step, layers, in_pools, (fullest or book).peak_microseconds)
