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


def together(piles: Sequence[Pile]) -> Pile:
    """It has the trend and the clock of the largest."""
    largest = max(piles, key=lambda pile: pile.bytes)
    rates = [pile.rate for pile in piles if pile.rate.unit == largest.rate.unit]
    return Pile(
        largest.trend,
        Rate(sum(rate.bytes for rate in rates), max(rate.steps for rate in rates), largest.rate.unit),
        max(pile.generations for pile in piles),
        sum(pile.objects for pile in piles),
        sum(pile.bytes for pile in piles),
        sum(pile.kept_objects for pile in piles),
        sum(pile.kept_bytes for pile in piles),
        any(pile.still_rising for pile in piles),
        per_second=sum(pile.per_second for pile in piles),
    )


def _weight(member: Member) -> tuple[int, int]:
    return member.pile.bytes if member.pile else 0, sum(holding.total for holding in member.holdings)


class Path(Struct, frozen=True, eq=False):
    """Accounts that the user sees as one: other ways through a library, from the same lines."""

    members: Sequence[Member]

    @property
    def origin(self) -> Origin:
        """That of the member with the largest pile, or else of the one that holds most."""
        return max(self.members, key=_weight).origin

    @property
    def holdings(self) -> list[Holding]:
        return [holding for member in self.members for holding in member.holdings]

    def parts(self, is_leak: bool) -> tuple[Part, ...]:
        return tuple([Part(holding, each.origin, is_leak) for each in self.members for holding in each.holdings])

    @property
    def piled(self) -> list[Member]:
        """Those that grow, or else those that accumulate."""
        piled = [member for member in self.members if member.pile]
        return [member for member in piled if member.pile and member.pile.trend == "abandoned"] or piled

    @property
    def pile(self) -> Pile | None:
        """Accumulation of a few MiB is not worth a line."""
        if not (piles := [member.pile for member in self.piled if member.pile]):
            return None
        pile = together(piles)
        least = {"abandoned": 0, "unrecorded": LEAST_GROWTH_BYTES}.get(pile.trend, LEAST_RISE_BYTES)
        return pile if pile.bytes >= least else None

    @property
    def holder(self) -> Holder | None:
        """The one that holds most of its bytes."""
        counts: Counter[Holder] = Counter()
        sizes: Counter[Holder] = Counter()
        for account in (member.account for member in self.piled or self.members):
            if account.holder and account.holder.container:
                holder = replace(account.holder, objects=0, shape="", nbytes=0)
                counts[holder] += account.holder.objects
                sizes[holder] += account.holder.objects * account.largest
        return next((replace(holder, objects=counts[holder]) for holder, _ in sizes.most_common(1)), None)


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
    return origin.path, origin.library, origin.called, origin.owner, origin.device, account.kind, account.on_host
