"""Prices the modules of a library that loads their functions through private driver calls.

The meter moves between the calls that the probe books, so such modules seem to cost nothing.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.records import Book, Period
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
    return sum(period.kept_count + period.let_go_count for period in member.account.periods)


def _dearer(period: Period, each: int) -> Period:
    kept, let_go = period.kept_bytes + each * period.kept_count, period.let_go_bytes + each * period.let_go_count
    return replace(period, kept_bytes=kept, let_go_bytes=let_go)


def _repriced(member: Member, each: int) -> Member:
    account, extra = member.account, each * _survivors(member)
    periods = [_dearer(period, each) for period in account.periods]
    account = replace(account, periods=periods, booked=(account.booked[0] + extra, account.booked[1] + extra))
    return Member(account, member.origin, [replace(held, price=held.price + each) for held in member.holdings])


def with_unseen_prices(book: Book, members: Sequence[Member], meter: int) -> Sequence[Member]:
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
