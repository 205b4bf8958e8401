"""Gives each site its pile, if it has one that is worth a user's attention."""

from collections.abc import Sequence

from ...model.records import ALLOCATIONS, MAPPINGS, Book
from ...model.units import KIB
from .growth import GENERATIONS, LEAST_GROWTH_BYTES, Pile, accumulation, growth
from .paths import Member
from .set_up import Models
from .trends import pace_of

LEAST_HANDLE_BYTES = KIB
"""What a handle counts as, though the meter shows nothing for it."""
WORKSPACE = "workspace"


def _is_bounded(member: Member, pile: Pile) -> bool:
    account, origin = member.account, member.origin
    if account.holder and account.holder.bounded:
        return True
    is_frameworks_own = account.api == WORKSPACE or origin.owner not in (None, origin.asker)
    is_cached = account.kind in ALLOCATIONS and (origin.owner is not None or not pile.kept_objects)
    needs_ever_larger_blocks = is_cached and 2 * account.outgrown > account.made
    is_anothers_memory = account.kind in MAPPINGS and origin.owner is not None
    return is_frameworks_own or needs_ever_larger_blocks or is_anothers_memory


def _pile_of(member: Member, book: Book) -> Pile | None:
    pile = growth(member.account)
    if pile and not _is_bounded(member, pile):
        return pile
    rising = accumulation(member.account, book)
    if rising and rising.still_rising:
        return rising
    return pile._replace(trend="bounded", rose=True) if pile else rising


def _is_lost_at_every_step(member: Member, pile: Pile, book: Book) -> bool:
    """What the program had to free itself, and never did, needs no least size."""
    is_the_programs = member.account.kind != "tensor" and not member.origin.owner
    return is_the_programs and not book.stopped and pile.kept_objects >= GENERATIONS


def _weight(member: Member, pile: Pile) -> int:
    """A handle counts even where the meter showed nothing for it."""
    is_handle = bool(member.account.cause)
    return max(pile.bytes, pile.objects * LEAST_HANDLE_BYTES) if is_handle else pile.bytes


def _with_pile(member: Member, pile: Pile) -> Member:
    return member._replace(pile=pile._replace(per_second=pace_of(member.account)))


def with_piles(members: Sequence[Member], book: Book, models: Models | None = None) -> list[Member]:
    found = [(member, _pile_of(member, book)) for member in members]
    found = [(member, None if pile and models and models.explains(member, pile) else pile) for member, pile in found]
    growing = [(member, pile) for member, pile in found if pile and pile.trend == "abandoned"]
    small = [(member, pile) for member, pile in growing if not _is_lost_at_every_step(member, pile, book)]
    total = sum(_weight(member, pile) for member, pile in small)
    too_small = {id(member) for member, _ in small} if total < LEAST_GROWTH_BYTES else set()
    return [_with_pile(member, pile) if pile and id(member) not in too_small else member for member, pile in found]
