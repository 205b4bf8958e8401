"""Fills in the prices of handles for which the probe has no reading."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.records import Book, Cohort
from ...model.units import PAGE
from .libraries import library_named
from .paths import Member


def _between_calls(book: Book, meter: int) -> int:
    """What the meter gained that neither a call nor a block accounts for."""
    booked = sum(account.booked[meter] for account in book.accounts)
    plain = sum(holding.total for holding in book.holdings if holding.kind == "device")
    blocks = book.metered_ledger_bytes + max(book.page_bytes - plain, 0)
    return book.measured[meter] - booked - blocks - book.pool_reserved - book.graph_reserved


def _survivors(member: Member) -> int:
    return sum(cohort.objects for cohort in member.account.cohorts)


def _dearer(member: Member, each: int) -> list[Cohort]:
    return [
        replace(
            cohort,
            bytes=cohort.bytes + each * cohort.objects,
            kept_bytes=cohort.kept_bytes + each * cohort.kept_objects,
        )
        for cohort in member.account.cohorts
    ]


def _repriced(member: Member, each: int) -> Member:
    account, extra = member.account, each * _survivors(member)
    account = replace(
        account, cohorts=_dearer(member, each), booked=(account.booked[0] + extra, account.booked[1] + extra)
    )
    return Member(account, member.origin, [replace(held, price=held.price + each) for held in member.holdings])


def _with_private_calls(book: Book, members: Sequence[Member], meter: int) -> Sequence[Member]:
    """A library may load a module's functions through private calls, so the meter moves between booked ones."""
    modules = ((index, member) for index, member in enumerate(members) if member.account.kind == "module")
    bounds = {index: library_named(member.origin.library).unseen_module_bytes for index, member in modules}
    count = sum(_survivors(members[index]) for index, bound in bounds.items() if bound)
    gained = _between_calls(book, meter) if count else 0
    if gained <= PAGE:
        return members
    return [
        _repriced(member, min(gained // count, bounds[index])) if bounds.get(index) else member
        for index, member in enumerate(members)
    ]


def _with_disturbed_births(member: Member, meter: int) -> Member:
    """In a pile, a handle that was made beside other threads counts as much as those of its account that were not."""
    account = member.account
    priced = account.made - account.disturbed
    if not account.disturbed or priced <= 0:
        return member
    seen = sum(cohort.bytes for cohort in account.cohorts)
    missing = account.booked[meter] * _survivors(member) // priced - seen
    each = max(missing, 0) // max(_survivors(member), 1)
    return member._replace(account=replace(account, cohorts=_dearer(member, each)))


def with_estimates(book: Book, members: Sequence[Member], meter: int) -> Sequence[Member]:
    return _with_private_calls(book, [_with_disturbed_births(member, meter) for member in members], meter)
