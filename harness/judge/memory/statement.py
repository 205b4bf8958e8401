"""The judge's core: one process's book becomes lines that add up to the meter's change."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.records import DEVICE_METER, LEVELS, PROCESS_METER, Book
from ...model.results import ItemClass
from ...model.statements import Holdings, Line, Origin, ScopeState, Statement
from ...model.units import clamped
from . import balance
from .arenas import arena_lines, carved_blocks
from .calls import cycle_line, remainder_lines, take_reserves
from .estimates import with_estimates
from .handles import UNBOUNDED, Prices, fund_of, is_library_code
from .host import host_lines
from .ledger import ledger_lines
from .objects import is_object_part
from .paths import Member, members_of
from .pools import Pools
from .ranges import range_states, with_ranges
from .rates import with_rates
from .set_up import Models
from .shares import holdings, own_peaks, peak_shares
from .shortage import find_shortage
from .sites import with_piles
from .suites import Suite
from .tensors import state_of, tensor_lines
from .trends import busiest_account, checkpoint_rise


class _Funds:
    """The net booking of each kind of call, which pays first for that kind's live handles.

    Where other threads disturbed some calls, a handle's making may be booked and its destruction not.
    Such a fund's net means nothing, so its handles are paid from the meter's own total. So are
    imports, since their memory is charged to a process when its owner frees it, and not in any call.
    """

    def __init__(self, book: Book, members: Sequence[Member], booked: Sequence[int]) -> None:
        self._members, self._booked = members, booked
        self.unsound = {"import", *(fund_of(member.account) for member in members if member.account.disturbed)}
        self.net: Counter[str] = Counter()
        self._one_off: Counter[str] = Counter()
        for account, amount in zip((member.account for member in members), booked, strict=True):
            if amount:
                self.net[fund_of(account)] += amount
            if amount > 0 and not account.disturbed and not account.freed:
                self._one_off[fund_of(account)] += amount
        if "context" in self.net:
            self.net["context"] += book.torn_down_bytes  # those blocks have lines of their own
        self.prices = Prices(members, booked, {**self.net, **dict.fromkeys(self.unsound, UNBOUNDED)})

    def payer(self, fund: str, sign: int) -> Member:
        """The account that moved the fund most, in this direction."""
        theirs = (index for index, member in enumerate(self._members) if fund_of(member.account) == fund)
        return self._members[max(theirs, key=lambda index: sign * self._booked[index])]

    def remainders(self, left: int) -> Iterator[tuple[str, int]]:
        """What each fund holds beyond its handles. `left` is what the meter shows beyond all lines so far."""
        rest = {fund: net - self.prices.paid.get(fund, 0) for fund, net in self.net.items()}
        sound = {fund: amount for fund, amount in rest.items() if fund not in self.unsound}
        left -= sum(sound.values())
        for fund, amount in sound.items():
            # A call may give back what was taken between calls.
            cancelled = clamped(-amount, 0, left)
            left -= cancelled
            yield fund, amount + cancelled
        for fund in rest.keys() & self.unsound:
            amount = clamped(self._one_off[fund] - self.prices.paid.get(fund, 0), 0, left)
            left -= amount
            yield fund, amount


def _left(measured: int, lines: Sequence[Line]) -> int:
    return measured - sum(line.metered for line in lines)


def _is_a_site(member: Member, pools: Pools) -> bool:
    """A pool's contents are judged in place of its blocks. A library's code is judged with all the rest of it."""
    if member.account.kind in LEVELS or member.account.pool not in ("", *pools.seen):
        return False
    if pools.is_backing(member):
        return pools.is_private(member)
    return is_object_part(member) or not is_library_code(member)


def _members(book: Book, meter: int | None) -> list[Member]:
    members = members_of(book) if meter is None else with_estimates(book, members_of(book), meter)
    pools = Pools(book, members)
    sites = [member for member in members if _is_a_site(member, pools)]
    judged = dict(zip(map(id, sites), with_piles(sites, book, Models(members)), strict=True))
    return [judged.get(id(member), member) for member in members]


def _account_lines(book: Book, members: Sequence[Member], prices: Prices, pools: Pools, suite: Suite) -> list[Line]:
    first = [*filter(suite.stands, tensor_lines(members, pools)), *suite.unlisted_lines()]
    rest = filter(suite.stands, ledger_lines(book, members, prices, pools, first))
    return with_ranges([*first, *rest], book, members)


def _with_remainders(lines: list[Line], book: Book, meter: int, funds: _Funds, left: int) -> list[Line]:
    lines = list(lines)
    for fund, amount in sorted(funds.remainders(left)):
        # The driver may keep the memory of handles that piled up, after they are destroyed.
        for index, line in enumerate(lines if amount > 0 else ()):
            if line.released and line.cause.startswith(fund):
                kept = min(amount, line.bytes)
                lines[index], amount = replace(line, metered=line.metered + kept), amount - kept
        if amount:
            payer = funds.payer(fund, 1 if amount > 0 else -1)
            cycle = cycle_line(book, meter, fund, amount, payer) if amount > 0 else None
            lines += [cycle] if cycle else remainder_lines(book, fund, amount, payer)
    return lines


def _settled(
    lines: list[Line], book: Book, meter: int, measured: int, members: Sequence[Member], funds: _Funds
) -> list[Line]:
    """Add a line for each thing that explains more of the meter's change, the most certain first."""
    lines = [*lines, *balance.reserve_lines(book, members)]
    lines = _with_remainders(lines, book, meter, funds, _left(measured, lines))
    managed = [balance.managed] if meter == DEVICE_METER else []
    for allowance in (balance.granularity, balance.mappings, balance.exported, *managed, balance.contended):
        lines += [line for line in allowance(book, members, _left(measured, lines)) if line.metered]
    return lines


def _running(book: Book, members: Sequence[Member]) -> Origin:
    index = busiest_account(book)
    return Origin() if index is None else members[index].origin


def _unexplained_growth(book: Book, members: Sequence[Member], unexplained: int) -> Iterator[Line]:
    """Its bytes stay unexplained; the line adds their rate and place. Only NVML's figure is free of neighbours."""
    rise = checkpoint_rise(book, lambda point: point.measured[PROCESS_METER] - point.ledger_bytes)
    if rise and not book.failed_readings[PROCESS_METER] and 2 * unexplained > rise.bytes:
        line = rise.line(ItemClass.GROWTH, "unexplained-growth", _running(book, members))
        yield replace(line, bytes=min(rise.bytes, unexplained))


def statement(book: Book, meter: int | None) -> Statement:
    """With no meter, only the ledger speaks."""
    members = _members(book, meter)
    booked = [0 if meter is None else member.account.booked[meter] for member in members]
    reserves, booked = take_reserves(members, booked)
    funds = _Funds(book, members, booked)
    pools = Pools(book, members)
    suite = Suite(book, members, pools)
    lines = [*_account_lines(book, members, funds.prices, pools, suite), *reserves]
    measured = unexplained = None
    if meter is not None:
        measured = book.measured[meter] + book.torn_down_bytes
        lines = _settled(lines, book, meter, measured, members, funds)
        unexplained = _left(measured, lines)
        lines += _unexplained_growth(book, members, unexplained)
    lines += list(arena_lines(members, book, pools, lines))
    lines += host_lines(members, book, lines, _running(book, members))
    return Statement(
        lines=tuple(with_rates(line, book) for line in lines),
        measured=measured,
        unexplained=unexplained,
        peak=peak_shares(members, pools, book),
        own_peaks=own_peaks(members, pools),
        carved=carved_blocks(members, pools),
        origins=tuple(member.origin for member in members),
        pools=(*(state_of(pool, lines, book) for pool in pools.seen.values()), *pools.opaque()),
        shortage=find_shortage(book, members, pools, lines),
        scopes=(*suite.states, *range_states(book)),
    )


def held_now(book: Book) -> list[Holdings]:
    """For a process that is still running. It needs no meter."""
    members = members_of(book)
    return list(holdings(members, Pools(book, members), statement(book, None).lines))


def left_by_tests(book: Book) -> list[ScopeState]:
    """The part of the statement that needs no meter, and no account but the tests' own."""
    members = members_of(book)
    return Suite(book, members, Pools(book, members)).states
