"""Says in which NVTX range the bytes of a line were made."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec.structs import replace

from ...model.records import LEVELS, RANGE_SEPARATOR, Book
from ...model.results import LOST, ItemClass
from ...model.statements import Line, ScopeState
from .paths import Member

MOST = 3 / 4
"""A range is named if it made this share of the bytes."""


def _with_parents(name: str) -> Iterator[str]:
    return accumulate(name.split(RANGE_SEPARATOR), lambda parent, child: parent + RANGE_SEPARATOR + child)


def _range_of(line: Line, members: Sequence[Member]) -> str:
    """The innermost that qualifies. Of a pile that is gone, only the range of all its births is known."""
    shares: Counter[str] = Counter()
    total = 0
    for account, _, holdings, _ in members:
        born = account.made * account.largest
        total += born if line.released else sum(h.count * (h.bytes + h.price) for h in holdings)
        for name, size in [(account.range, born)] if line.released else account.kept_in:
            shares.update(dict.fromkeys(_with_parents(name), size))
    return max((name for name, size in shares.items() if size and size >= MOST * total), key=len, default="")


def with_ranges(lines: Sequence[Line], book: Book, members: Sequence[Member]) -> list[Line]:
    if not any(scope.kind == "range" for scope in book.scopes):
        return list(lines)
    makers: dict[object, list[Member]] = defaultdict(list)
    for member in (member for member in members if member.account.made):
        makers[member.origin.path, member.origin.pool, member.origin.called].append(member)

    def placed(line: Line) -> Line:
        is_lost = line.item_class in (*LOST, ItemClass.ACCUMULATION)
        is_of_blocks = line.cause not in LEVELS and not line.cause.endswith("growth")
        theirs = makers[line.origin.path, line.origin.pool, line.origin.called] if is_lost and is_of_blocks else ()
        return replace(line, range=name) if (name := _range_of(line, theirs)) else line

    return list(map(placed, lines))


def range_states(book: Book) -> list[ScopeState]:
    """A range has no lines of its own: those of the whole run name it."""
    return [ScopeState(scope) for scope in book.scopes if scope.kind == "range"]
