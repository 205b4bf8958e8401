"""Gathers accounts into paths, as the user sees them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...model.records import Account, Book, Holder, Holding
from ...model.statements import Origin, Part, Rate
from .growth import LEAST_GROWTH_BYTES, Pile
from .origins import read_origins
from .rises import LEAST_RISE_BYTES


class Member(NamedTuple):
    """An account, with what its stack says, what it never gave back, and what piled up there."""

    account: Account
    origin: Origin
    holdings: Sequence[Holding]
    pile: Pile | None = None


def _together(piles: Sequence[Pile]) -> Pile:
    """It has the trend and the clock of the largest."""
    largest = max(piles, key=lambda pile: pile.bytes)
    _, steps, unit = largest.rate
    each_step = sum(pile.rate.bytes / pile.rate.steps for pile in piles if pile.rate.unit == unit)
    return Pile(
        largest.trend,
        Rate(round(each_step * steps), steps, unit),
        max(pile.generations for pile in piles),
        sum(pile.objects for pile in piles),
        sum(pile.bytes for pile in piles),
        sum(pile.kept_objects for pile in piles),
        sum(pile.kept_bytes for pile in piles),
        any(pile.still_rising for pile in piles),
    )


class Path(Struct, frozen=True, eq=False):
    """Accounts that the user sees as one: other ways through a library, from the same lines."""

    members: Sequence[Member]

    @property
    def origin(self) -> Origin:
        return self.members[0].origin

    @property
    def holdings(self) -> list[Holding]:
        return [holding for member in self.members for holding in member.holdings]

    def parts(self, is_leak: bool) -> tuple[Part, ...]:
        return tuple([Part(holding, each.origin, is_leak) for each in self.members for holding in each.holdings])

    @property
    def pile(self) -> Pile | None:
        """Its growth, or else its accumulation, if that is more than a few MiB."""
        piles = [member.pile for member in self.members if member.pile]
        if growing := [pile for pile in piles if pile.trend == "abandoned"]:
            return _together(growing)
        may_be_growth = any(pile.trend == "unrecorded" for pile in piles)
        least = LEAST_GROWTH_BYTES if may_be_growth else LEAST_RISE_BYTES
        return _together(piles) if sum(pile.bytes for pile in piles) >= least else None

    @property
    def holder(self) -> Holder | None:
        """The one that holds most of its tensors."""
        counts: Counter[Holder] = Counter()
        for member in self.members:
            if holder := member.account.holder:
                counts[replace(holder, objects=0)] += holder.objects
        return next((replace(holder, objects=count) for holder, count in counts.most_common(1)), None)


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
