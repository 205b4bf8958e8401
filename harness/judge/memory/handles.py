"""Lines for handles, each at the price that the meter showed for it, and for the code that libraries load."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ...model.records import Account, Book
from ...model.results import ItemClass
from ...model.statements import Line
from ...model.units import clamped
from .blocks import pile_line, with_pile
from .libraries import BINDINGS, RUNTIME, library_named
from .paths import Member, Path, by_path, grouped
from .rises import LEAST_RISE_BYTES
from .sites import with_piles

CODE = "module"
UNBOUNDED = 1 << 62
"""A fund that pays whatever its handles cost."""


def fund_of(account: Account) -> str:
    """The calls whose bookings pay for a handle. Code may be loaded as late as its first launch."""
    return CODE if account.cause == "launch" else account.cause


def is_library_code(member: Member) -> bool:
    """Runtimes and libraries load code for their own lifetime, and a program cannot unload it."""
    origin = member.origin
    if member.account.cause != CODE:
        return False
    if origin.library:
        loaded_on_request = origin.library == RUNTIME and "LibraryLoad" in (origin.call or "")
        return origin.library != BINDINGS and not loaded_on_request
    # A stripped program has no names by which to know its static runtime, which loads libraries.
    return not origin.function and not origin.api.startswith("cuModule")


class Prices:
    """What each account's live handles cost. Those of one fund never cost more than the fund holds."""

    def __init__(self, members: Sequence[Member], booked: Sequence[int], funds: Mapping[str, int]) -> None:
        spent: Counter[str] = Counter()
        made: Counter[str] = Counter()
        for member, amount in zip(members, booked, strict=True):
            if not is_library_code(member):
                spent[member.account.cause] += max(amount, 0)
                made[member.account.cause] += max(member.account.made - member.account.disturbed, 0)

        left = dict(funds)
        self._prices: dict[int, int] = {}
        holders = (member for member in members if member.holdings and member.account.cause)
        for member in sorted(holders, key=is_library_code):
            cause = member.account.cause
            # An average stands in only where a reading is missing.
            average = 0 if is_library_code(member) else spent[cause] / max(made[cause], 1)
            handles = (holding for holding in member.holdings if not holding.bytes)
            wanted = round(sum(h.count * (max(h.price, average) if h.unpriced else h.price) for h in handles))
            self._prices[id(member.account)] = price = clamped(wanted, 0, left.get(cause, 0))
            left[cause] = left.get(cause, 0) - price
        self.paid = {cause: funds.get(cause, 0) - rest for cause, rest in left.items()}

    def of(self, member: Member) -> int:
        return self._prices.get(id(member.account), 0)


def _held(path: Path, prices: Prices, item_class: ItemClass = ItemClass.HANDLE) -> Line:
    price, count = sum(map(prices.of, path.members)), sum(holding.count for holding in path.holdings)
    return Line(item_class, path.members[0].account.kind, price, price, path.origin, count, parts=path.parts(False))


def _dearest_first(members: Sequence[Member], prices: Prices) -> Path:
    return Path(sorted(members, key=prices.of, reverse=True))


def _code_lines(members: Sequence[Member], book: Book, prices: Prices) -> Iterator[Line]:
    """A library has only so many kernels of its own. What it compiles for the program can pile up as any handle can.

    Code is priced in whole pages, so a few MiB show nothing. In a suite, each test brings new code to compile.
    """
    library = library_named(members[0].origin.library)
    ever_held = sum(cohort.bytes for member in members for cohort in member.account.cohorts)
    may_pile_up = (library.compiles or ever_held > library.code_bytes) and not book.runner
    rest: list[Member] = []
    for path in grouped(with_piles(members, book) if may_pile_up else members, by_path):
        if (pile := path.pile) and pile.bytes >= LEAST_RISE_BYTES:
            held = _held(path, prices, ItemClass.HANDLE if pile.trend == "abandoned" else ItemClass.RETAINED)
            yield from with_pile(held if pile.trend == "abandoned" else replace(held, cause="code"), pile, book.stopped)
        else:
            rest += path.members
    if not rest:
        return
    whole = _held(_dearest_first(rest, prices), prices, ItemClass.OVERHEAD)
    if whole.bytes <= library.code_bytes:
        yield replace(whole, cause="first-use")
        return
    for path in grouped(rest, by_path):
        if (held := _held(path, prices)).count:
            is_the_programs = library.compiles and not book.runner
            yield held if is_the_programs else replace(held, item_class=ItemClass.RETAINED, cause="code")


def _is_worth_a_line(held: Line) -> bool:
    """A handle that cost nothing is shown only if the program itself can destroy it."""
    is_the_programs = held.origin.library in (None, RUNTIME, BINDINGS)
    return held.bytes > 0 or (is_the_programs and held.cause != "context")


def handle_lines(members: Sequence[Member], book: Book, prices: Prices) -> Iterator[Line]:
    code: dict[str | None, list[Member]] = defaultdict(list)
    others: list[Member] = []
    for member in members:
        (code[member.origin.library] if is_library_code(member) else others).append(member)
    for theirs in code.values():
        yield from _code_lines(theirs, book, prices)

    owned: dict[tuple[str, str], list[Member]] = defaultdict(list)
    for path in grouped(others, by_path):
        held, pile = _held(path, prices), path.pile
        if path.origin.owner and not (pile and pile.trend == "abandoned"):
            owned[path.origin.owner, path.members[0].account.kind] += path.members
            yield from [pile_line(held, pile)] if pile else []
        else:
            yield from filter(_is_worth_a_line, with_pile(held, pile, book.stopped))
    for (owner, _), theirs in owned.items():
        held = _held(_dearest_first(theirs, prices), prices, ItemClass.RETAINED)
        if held.bytes:
            yield replace(held, cache_switch=library_named(owner).cache_switch)
