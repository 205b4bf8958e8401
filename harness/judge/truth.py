"""What one rank really lost, from its probe pass."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from posixpath import basename
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..model.errors import InputError
from ..model.reasons import Reason, Why
from ..model.records import ALLOCATIONS, DEVICE_METER, PARTS, Book, Holding, PassRecord
from ..model.results import ItemClass, Sample
from ..model.statements import Line, Origin, PoolState, ScopeState, Share, Statement
from ..store.files import NewerFormatError
from ..store.runs import RankFolder
from .deaths import is_death_test
from .endings import Fate, failure_of, fate_of
from .memory.balance import choose_meter
from .memory.statement import statement
from .passes import Pass

_DETACHED = {
    "starting": Why.DIED_STARTING,
    "full": Why.SCRATCH_FULL,
    "unreadable": Why.SCRATCH_UNREADABLE,
}
_SHOWN_BY_SIZE = (ItemClass.OVERHEAD, ItemClass.RETAINED)


class Process(NamedTuple):
    book: Book
    meter: int | None
    statement: Statement
    name: str | None = None
    is_death_test: bool = False
    fate: Fate = Fate.FINISHED

    @property
    def may_have_leaked(self) -> bool:
        return not self.is_death_test and self.fate is not Fate.STOPPED


class Block(NamedTuple):
    """A holding that a tool might report, and the line that it is part of."""

    holding: Holding
    origin: Origin
    is_leak: bool
    line: Line


@dataclass
class Truth:
    run: Pass
    problem: Reason | None = None
    """Why the ledger is missing or incomplete."""
    processes: list[Process] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    leaked: int | None = None
    measured: int | None = None
    unexplained: int | None = None
    peak_bytes: int | None = None
    peak: list[Share] = field(default_factory=list)
    own_peaks: list[Share] = field(default_factory=list)
    meter: Literal["device", "process", "outside"] | None = None
    gpu: str | None = None
    timeline: list[Sample] = field(default_factory=list)
    charted: Process | None = None
    """Whose timeline that is."""
    scopes: list[ScopeState] = field(default_factory=list)

    @cached_property
    def _held(self) -> list[Block]:
        lines = (line for process in self.processes for line in process.statement.lines)
        return [Block(*part, line) for line in lines for part in line.parts]

    @cached_property
    def blocks(self) -> list[Block]:
        """The driver's, which are all that a tool is held to."""
        return [block for block in self._held if block.holding.kind not in PARTS]

    @cached_property
    def lost_parts(self) -> list[Block]:
        return [block for block in self._held if block.holding.kind in PARTS and block.is_leak]

    @property
    def pools(self) -> list[PoolState]:
        return [pool for process in self.processes for pool in process.statement.pools]

    @property
    def stopped(self) -> bool:
        """Every process that used the GPU was, so nothing can have leaked."""
        return bool(self.processes) and all(process.fate is Fate.STOPPED for process in self.processes)

    @property
    def is_integrated(self) -> bool:
        """Its GPUs share the host's memory."""
        devices = [device for process in self.processes for device in process.book.devices]
        return bool(devices) and all(device.integrated for device in devices)

    @property
    def lacks_a_meter(self) -> bool:
        """An integrated GPU may have none at all, so there the ledger has to do."""
        return self.meter is None and not self.is_integrated

    @property
    def failed_children(self) -> list[Reason]:
        """The program's own ending does not show these, as with `app | tee log`."""
        failed = (each for each in self.processes if each.fate is Fate.FAILED and each.book.is_child)
        return [Why.PROCESS_FAILED(process=each.name, failure=failure_of(each.book)) for each in failed]

    def had_no_chance(self, line: Line) -> bool:
        """Its process failed before it could free this."""
        return self.died or any(each.fate is Fate.FAILED and each.name == line.process for each in self.processes)

    @property
    def never_used_the_gpu(self) -> bool:
        saw_it_all = self.run.record is not None and not self.run.record.snapshot and not self.run.record.unseen
        return saw_it_all and self.problem is not None and self.problem.why is Why.NO_GPU_USE

    @property
    def died(self) -> bool:
        """The whole program was cut short."""
        record = self.run.record
        if record and record.ending == "exited":
            return bool(record.status) and (record.world_size or 1) > 1  # as MPI_Abort leaves it
        return record is not None and record.ending != "duration" and not record.snapshot

    @property
    def leak_sizes(self) -> Counter[tuple[str, int]]:
        sizes: Counter[tuple[str, int]] = Counter()
        for block in self.blocks:
            if block.is_leak:
                sizes[block.holding.kind, block.holding.bytes] += block.holding.count
        return sizes


def largest_first(lines: Iterable[Line]) -> list[Line]:
    """With what grows first, however small it is, and overhead last."""

    def order(line: Line) -> tuple[object, ...]:
        is_overhead = line.item_class is ItemClass.OVERHEAD
        return (
            not line.grows,
            is_overhead,
            line.cause in ("host-growth", "host-heap"),
            -line.bytes,
            line.item_class,
            line.origin.path,
        )

    return sorted(lines, key=order)


def _detached(book: Book) -> Reason | None:
    if book.problem:
        return Why.QUOTED(text=book.problem)
    return _DETACHED[book.status]() if book.status in _DETACHED else None


def samples_of(process: Process) -> list[Sample]:
    points, meter = process.book.checkpoints, process.meter
    return [
        Sample(
            point.at.microseconds / 1e6,
            None if meter is None else point.measured[meter],
            point.ledger_bytes,
            point.host_private - points[0].host_private,
            point.at.calls,
        )
        for point in points
    ]


def _from_outside(truth: Truth, record: PassRecord, context_bytes: int | None) -> None:
    """The readings include the context, so they mean something only if its size is known."""
    truth.timeline = [Sample(at / 1e6, held, None, None) for at, held in record.outside]
    settled = [held for _, held in record.outside if context_bytes and held >= context_bytes]
    truth.measured = settled[-1] - context_bytes if settled and context_bytes else None
    truth.meter, truth.unexplained = "outside" if truth.measured is not None else None, truth.measured
    truth.peak_bytes, truth.peak = None, []


def highest_together(books: Sequence[Book], peaks: Sequence[int]) -> list[int]:
    """Of the processes that were alive at once, the indices of those whose peaks are largest together."""
    spans = [
        (book.started_microseconds or 0, book.end.microseconds, peak) for book, peak in zip(books, peaks, strict=True)
    ]
    changes = [(start, False, peak) for start, _, peak in spans]
    changes += [(start + length, True, -peak) for start, length, peak in spans]
    changes.sort()
    totals = list(accumulate(change for _, _, change in changes))
    when = changes[totals.index(max(totals))][0]
    return [index for index, (start, length, _) in enumerate(spans) if start <= when <= start + length]


def _sum_up(truth: Truth) -> None:
    processes = truth.processes
    lines = (line for process in processes for line in process.statement.lines)
    truth.lines = largest_first(line for line in lines if line.bytes or line.item_class not in _SHOWN_BY_SIZE)
    judged = (process for process in processes if process.may_have_leaked)
    never_freed = (h for process in judged for h in process.book.holdings if h.kind in ALLOCATIONS)
    truth.leaked = None if truth.stopped else sum(holding.total for holding in never_freed)
    metered = [process for process in processes if process.book.devices]
    if metered and all(process.meter is not None for process in metered):
        truth.measured = sum(process.statement.measured or 0 for process in metered)
        truth.unexplained = sum(process.statement.unexplained or 0 for process in metered)
        truth.meter = "device" if metered[0].meter == DEVICE_METER else "process"
    if all(process.book.peak_bytes is not None for process in processes):
        books = [process.book for process in processes]
        together = [processes[index] for index in highest_together(books, [book.peak_bytes or 0 for book in books])]
        truth.peak_bytes = sum(process.book.peak_bytes or 0 for process in together)
        truth.peak = sorted((share for each in together for share in each.statement.peak), key=lambda s: -s.bytes)
    truth.own_peaks = sorted(
        (share for each in processes for share in each.statement.own_peaks), key=lambda s: -s.bytes
    )
    truth.charted = max(
        processes, key=lambda p: (not p.is_death_test, abs(p.statement.measured or 0), len(p.book.checkpoints))
    )
    truth.timeline = samples_of(truth.charted)


def _named(found: Statement, name: str) -> Statement:
    def named(lines: Iterable[Line]) -> tuple[Line, ...]:
        return tuple(replace(line, process=name) for line in lines)

    return replace(
        found,
        lines=named(found.lines),
        peak=tuple(share._replace(process=name) for share in found.peak),
        pools=tuple(replace(pool, process=name) for pool in found.pools),
        scopes=tuple(scope._replace(process=name, lines=named(scope.lines)) for scope in found.scopes),
    )


def _meant_to_die(found: Statement) -> Statement:
    """What it lost is only live."""

    def excused(line: Line) -> Line:
        parts = tuple(part._replace(is_leak=False) for part in line.parts)
        if line.item_class in _SHOWN_BY_SIZE:
            return line
        return replace(line, item_class=ItemClass.LIVE, trend=None, parts=parts)

    held = (line for line in found.lines if line.item_class is not ItemClass.ACCUMULATION)
    return replace(found, lines=tuple(map(excused, held)))


def _process(book: Book, number: int, books: Sequence[Book], meter: int | None, fate: Fate) -> Process:
    dies = is_death_test(book, books)
    fate = Fate.FINISHED if dies else fate
    found, name = statement(replace(book, stopped=fate is Fate.STOPPED), meter), None
    if book.worker is not None and book.is_child:
        name = f"rank {book.worker}"
    elif book.is_child or (len(books) > 1 and not book.runner):
        name = f"{basename(book.program) or 'process'} #{number}"
    found = _meant_to_die(found) if dies else found
    return Process(book, meter, _named(found, name) if name else found, name, dies, fate)


def find_truth(
    run: Pass, folder: RankFolder, *, alone: bool, wants_device: bool, context_bytes: int | None, crashes: bool = False
) -> Truth:
    """`alone` says that leakcov put nothing else on this rank's GPU, and `crashes` that it is a case built to."""
    truth = Truth(run, run.problem)
    if run.record is None or (run.record.ending in ("running", "not-started") and not run.record.snapshot):
        return truth
    try:
        books = folder.read_processes(run.record)
    except NewerFormatError:
        raise
    except InputError as error:
        truth.problem = Why.BOOK_DAMAGED(error=str(error))
        return truth
    users = [book for book in books if book.status == "attached" and (book.devices or book.accounts)]
    truth.gpu = next((device.uuid for book in books for device in book.devices), None)
    for number, book in enumerate(users, start=1):
        meter = choose_meter(book, alone and len(users) == 1, wants_device)
        truth.processes.append(_process(book, number, books, meter, fate_of(book, run.record, crashes)))
    truth.scopes = [scope for process in truth.processes for scope in process.statement.scopes]
    without_gpu = (book for book in books if not any(book is user for user in users))
    truth.scopes += [ScopeState(scope, peak=0) for book in without_gpu for scope in book.scopes]
    if users:
        _sum_up(truth)
    no_probe = Why.QUOTED(text=run.record.no_probe) if run.record.no_probe else None
    if detached := no_probe or next(filter(None, map(_detached, books)), None):
        truth.problem, truth.leaked = truth.problem or detached, None
        _from_outside(truth, run.record, context_bytes)
    elif not any(book.devices or book.holdings for book in users):
        truth.problem, truth.leaked, truth.peak_bytes = truth.problem or Why.NO_GPU_USE(), None, None
    return truth
