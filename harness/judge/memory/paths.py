"""Gathers accounts into paths, and finds the paths that grew: each alone, and then together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from ...model.records import Account, Book, Holding, Moment
from ...model.statements import Origin, Part, Rate
from .growth import SEVERAL_STEPS, Growth, Run, growth_of
from .origins import read_origins
from .piles import Cohort, pile_of


class Member(NamedTuple):
    """An account, with what its stack says and what it never gave back."""

    account: Account
    origin: Origin
    holdings: Sequence[Holding]


class Path(Struct, frozen=True, eq=False):
    """Accounts that the user sees as one: other threads, or other ways through a library, from the same lines."""

    members: Sequence[Member]

    @property
    def origin(self) -> Origin:
        return self.members[0].origin

    @property
    def holdings(self) -> list[Holding]:
        return [holding for member in self.members for holding in member.holdings]

    def parts(self, is_leak: bool) -> tuple[Part, ...]:
        return tuple([Part(holding, each.origin, is_leak) for each in self.members for holding in each.holdings])


class Piled(NamedTuple):
    """What one path added as the work went on."""

    rate: Rate
    objects: int
    bytes: int
    kept_objects: int
    kept_bytes: int

    @property
    def released_bytes(self) -> int:
        return self.bytes - self.kept_bytes


def members_of(book: Book) -> list[Member]:
    origins = read_origins(book)
    held: dict[int, list[Holding]] = defaultdict(list)
    for holding in book.holdings:
        held[holding.account].append(holding)
    return [Member(each, origins[index], held.get(index, ())) for index, each in enumerate(book.accounts)]


def grouped(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[Path]:
    groups: dict[Hashable, list[Member]] = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return [Path(group) for group in groups.values()]


def by_path(member: Member) -> Hashable:
    origin, account = member.origin, member.account
    return origin.path, origin.library, origin.called, origin.owner, account.kind, account.on_host


def _piled(pile: Sequence[Cohort], growth: Growth, share: float = 1) -> Piled:
    _, *columns = zip(*filter(growth.grew, pile), strict=True)
    rate = growth.rate
    return Piled(Rate(round(rate.bytes * share), rate.steps, rate.unit), *map(sum, columns))


def _repeated(piles: dict[Path, list[Cohort]]) -> Iterable[Path]:
    """A path that allocated once is a variable, not a pile. A recursion is one path at all its depths.

    A pool's blocks count wherever they were asked for, since any line may happen to exhaust it.
    """
    once = {path: tuple(sorted(set(path.origin.path))) for path, pile in piles.items() if len(pile) == 1}
    births: dict[tuple[str, ...], set[Moment]] = defaultdict(set)
    for path, lines in once.items():
        births[lines].add(piles[path][0].born)
    return (path for path in piles if path.origin.owner or path not in once or len(births[once[path]]) > 1)


def _together(piles: dict[Path, list[Cohort]], run: Run, least_bytes: int) -> dict[Path, Piled]:
    growth = growth_of([cohort for pile in piles.values() for cohort in pile], run, least_bytes, SEVERAL_STEPS)
    if growth is None:
        return {}
    added = Counter({path: sum(c.bytes for c in pile if growth.grew(c)) for path, pile in piles.items()})
    total = added.total()
    return {path: _piled(piles[path], growth, added[path] / total) for path in +added}


def _pile_of_path(path: Path, run: Run) -> list[Cohort]:
    """Without what the same line allocated just once, and larger than any step, such as a workspace."""
    piles = [pile_of(member.account, run.end) for member in path.members]
    if len(piles) == 1:
        return piles[0]
    largest_step = max((cohort.bytes for pile in piles if len(pile) > 1 for cohort in pile), default=None)
    return [cohort for pile in piles for cohort in pile if largest_step is None or cohort.bytes <= largest_step]


def find_growth(paths: Iterable[Path], run: Run, least_bytes: int) -> dict[Path, Piled]:
    found: dict[Path, Piled] = {}
    small: dict[Path, list[Cohort]] = {}
    for path in paths:
        pile = _pile_of_path(path, run)
        if growth := growth_of(pile, run, least_bytes):
            found[path] = _piled(pile, growth)
        elif pile and (path.origin.owner or not _is_set_up(pile, run)):
            small[path] = pile

    groups: dict[Hashable, dict[Path, list[Cohort]]] = defaultdict(dict)
    for path in _repeated(small):
        groups[path.origin.owner, path.members[0].account.on_host][path] = small[path]
    for piles in groups.values():
        found |= _together(piles, run, least_bytes)
    return found


def _is_set_up(pile: Sequence[Cohort], run: Run) -> bool:
    """It had steps enough to be judged alone, and its shape was not growth, whatever its size."""
    return len(pile) >= SEVERAL_STEPS and growth_of(pile, run, least_bytes=0) is None
