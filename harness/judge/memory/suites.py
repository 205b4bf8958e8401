"""What each test or fixture left behind: the ledger's own lines, over the entries that were born in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ...model.records import Book, Holding, Scope
from ...model.results import ItemClass
from ...model.statements import Line, ScopeState
from ...model.units import KIB
from .blocks import space_of
from .handles import UNBOUNDED, Prices
from .ledger import ledger_lines
from .libraries import Role, library_named
from .paths import Member, Path, by_path, grouped
from .pools import Pools
from .sites import WORKSPACE

UNHELD_STATE_BYTES = 64 * KIB
"""Less than this, where no Python object holds it, is a framework's state, such as a generator's."""


def _is_programs_tensor(member: Member) -> bool:
    """A workspace is the framework's own."""
    return member.account.kind == "tensor" and member.account.api != WORKSPACE


def _is_kept_by_its_framework(member: Member) -> bool:
    holder = member.account.holder
    return holder is not None and holder.package in library_named(member.account.pool).packages


def _is_native_state(path: Path) -> bool:
    """One tensor that a framework's own code made, and that only its C++ side holds, as cuDNN's dropout state."""
    packages = library_named(path.origin.pool).packages
    is_made_inside = any(f"-packages/{name}/" in frame.file for frame in path.origin.frames[:1] for name in packages)
    is_unheld = all(each.account.holder and each.account.holder.through == "native" for each in path.members)
    return is_made_inside and is_unheld and sum(holding.count for holding in path.holdings) == 1


def _tensor_line(path: Path, book: Book) -> Line:
    size, holder = sum(holding.total for holding in path.holdings), path.holder
    is_state = book.runner == "pytest" and holder is None and size < UNHELD_STATE_BYTES
    is_frameworks = is_state or _is_native_state(path) or _is_kept_by_its_framework(path.members[0])
    count = sum(holding.count for holding in path.holdings if holding.bytes)
    item_class = ItemClass.RETAINED if is_frameworks else ItemClass.LEAK
    return Line(item_class, "tensor", size, 0, path.origin, count, space_of(path.members[0].account), holder=holder)


def _is_first_use(line: Line) -> bool:
    """A library took it for a framework, which decides when it goes. Or took it in a call that makes no object."""
    library, asker = library_named(line.origin.library), library_named(line.origin.asker)
    if library.role is Role.FRAMEWORK:
        return bool(asker.destroyers)
    return line.cause == "library-object" and bool(library.destroyers) and line.destroyer is None


def _merged(lines: Iterable[Line]) -> list[Line]:
    """One line for what several tests left through one path."""
    merged: dict[object, Line] = {}
    for line in lines:
        key = line.source, line.space, line.cause, line.released
        if known := merged.get(key):
            line = replace(known, bytes=known.bytes + line.bytes, count=known.count + line.count)
        merged[key] = line
    return list(merged.values())


class Suite:
    def __init__(self, book: Book, members: Sequence[Member], pools: Pools) -> None:
        self._book, self._members, self._pools = book, members, pools
        self._outlived: set[object] = {member.origin.source for member in members if member.account.handed_over}
        """Where tests added to something that lived on, and were not blamed for it."""
        self.states = [self._state(scope) for scope in book.scopes if scope.kind != "range"]
        judged = [line for state in self.states for line in state.lines]
        self._settled = {line.source for line in judged if line.item_class is ItemClass.LEAK or line.holder}

    def _lines(self, scope: Scope, holdings: Sequence[Holding]) -> Iterator[Line]:
        if not holdings:
            return
        held: dict[int, list[Holding]] = defaultdict(list)
        for holding in holdings:
            held[holding.account].append(holding)
        holders, members = dict(scope.holders), []
        for index, theirs in held.items():
            member = self._members[index]
            account = replace(member.account, cohorts=[], highs=[], holder=holders.get(index))
            members.append(Member(account, member.origin, theirs))

        tensors = (m for m in members if _is_programs_tensor(m) and m.account.pool in self._pools.seen)
        paths = grouped(tensors, lambda member: (by_path(member), _is_kept_by_its_framework(member)))
        yield from (line for path in paths if (line := _tensor_line(path, self._book)).bytes)
        prices = Prices(members, [0] * len(members), {member.account.cause: UNBOUNDED for member in members})
        for line in ledger_lines(replace(self._book, stopped=False), members, prices, self._pools, ()):
            if line.item_class in (ItemClass.LEAK, ItemClass.HANDLE) and not _is_first_use(line):
                yield replace(line, metered=0, parts=())

    def _peak(self, scope: Scope) -> int | None:
        """Without what a pool took for itself, since its contents are counted."""
        theirs = (holding for holding in (*scope.holdings, *scope.released_late) if not holding.on_host)
        reserve = sum(each.total for each in theirs if self._members[each.account].origin.owner in self._pools.seen)
        return None if scope.sampled else max(scope.peak_bytes - reserve, 0)

    def _state(self, scope: Scope) -> ScopeState:
        """A test that did not reach its end had no chance to tidy up.

        C++ frees a static at exit, so there what is released later is no leak. Python would free everything.
        """
        late = [replace(line, released=True) for line in self._lines(scope, scope.released_late)]
        self._outlived.update(line.source for line in late if self._book.runner == "gtest")
        lines = [*self._lines(scope, scope.holdings), *(late if self._book.runner == "pytest" else ())]
        reached_its_end = scope.ending in ("passed", "skipped")
        return ScopeState(scope, tuple(lines) if reached_its_end else (), self._peak(scope))

    def unlisted_lines(self) -> list[Line]:
        """What tests lost, and the end of the run does not show: tensors, and whatever was released later."""
        lines = (line for state in self.states for line in state.lines if line.item_class is not ItemClass.RETAINED)
        return _merged(line for line in lines if line.cause == "tensor" or line.released)

    def stands(self, line: Line) -> bool:
        """A line of the whole run gives way where the tests say it better, or show that a pile was one test's own."""
        if line.item_class not in (ItemClass.GROWTH, ItemClass.ACCUMULATION) or not self.states:
            return True
        if line.released:
            return line.source in self._outlived
        return line.cause != "tensor" or line.source not in self._settled
