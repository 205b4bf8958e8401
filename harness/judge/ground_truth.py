"""What one rank really lost, from its probe pass."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from posixpath import basename
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..model.analysis import Analysis, Item, Origin, PoolState, ScopeState, Share
from ..model.errors import InputError
from ..model.reasons import Reason, Why
from ..model.records import ALLOCATIONS, DEVICE_METER, PARTS, Capture, Holding, PassRecord
from ..model.results import ItemClass, Sample
from ..store.files import NewerFormatError
from ..store.runs import RankFolder
from .deaths import is_death_test
from .endings import Fate, failure_of, fate_of
from .memory.analysis import analyse
from .memory.balance import choose_meter
from .memory.estimates import with_estimated_peak
from .passes import Pass

_DETACHED = {
    "starting": Why.DIED_STARTING,
    "full": Why.SCRATCH_FULL,
    "unreadable": Why.SCRATCH_UNREADABLE,
}
_SHOWN_BY_SIZE = (ItemClass.OVERHEAD, ItemClass.RETAINED)


class Process(NamedTuple):
    capture: Capture
    meter: int | None
    analysis: Analysis
    name: str | None = None
    is_death_test: bool = False
    fate: Fate = Fate.FINISHED

    @property
    def may_have_leaked(self) -> bool:
        return not self.is_death_test and self.fate is not Fate.STOPPED


class Block(NamedTuple):
    """A holding that a tool might report, and the item that it is part of."""

    holding: Holding
    origin: Origin
    is_leak: bool
    item: Item


@dataclass
class GroundTruth:
    run: Pass
    problem: Reason | None = None
    """Why the live table is missing or incomplete."""
    processes: list[Process] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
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
        items = (item for process in self.processes for item in process.analysis.items)
        return [Block(*part, item) for item in items for part in item.parts]

    @cached_property
    def blocks(self) -> list[Block]:
        """The driver's, which are all that a tool is held to."""
        return [block for block in self._held if block.holding.kind not in PARTS]

    @cached_property
    def lost_parts(self) -> list[Block]:
        return [block for block in self._held if block.holding.kind in PARTS and block.is_leak]

    @property
    def pools(self) -> list[PoolState]:
        return [pool for process in self.processes for pool in process.analysis.pools]

    @property
    def stopped(self) -> bool:
        """Every process that used the GPU was, so nothing can have leaked."""
        return bool(self.processes) and all(process.fate is Fate.STOPPED for process in self.processes)

    @property
    def is_integrated(self) -> bool:
        """Its GPUs share the host's memory."""
        devices = [device for process in self.processes for device in process.capture.devices]
        return bool(devices) and all(device.integrated for device in devices)

    @property
    def lacks_a_meter(self) -> bool:
        """An integrated GPU may have none at all, so there the live table has to do."""
        return self.meter is None and not self.is_integrated

    @property
    def _failed_children(self) -> list[Process]:
        return [each for each in self.processes if each.fate is Fate.FAILED and each.capture.is_child]

    @property
    def failures_of_children(self) -> list[Reason]:
        """The program's own ending does not show these, as with `app | tee log`."""
        return [Why.PROCESS_FAILED(process=n.name, failure=failure_of(n.capture)) for n in self._failed_children]

    @property
    def crashed(self) -> bool:
        """A process was killed. What it would have done next is unknown, even if it held nothing."""
        statuses = (each.capture.exit_status for each in self._failed_children)
        return self.died or any(status is None or status < 0 for status in statuses)

    def had_no_chance(self, item: Item) -> bool:
        """Its process failed before it could free this."""
        return self.died or any(each.fate is Fate.FAILED and each.name == item.process for each in self.processes)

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


def largest_first(items: Iterable[Item]) -> list[Item]:
    """With what grows first, however small it is, and overhead last."""

    def order(item: Item) -> tuple[object, ...]:
        is_overhead = item.item_class is ItemClass.OVERHEAD
        return (
            not item.grows,
            is_overhead,
            item.cause in ("host-growth", "host-heap"),
            -item.bytes,
            item.item_class,
            item.origin.path,
        )

    return sorted(items, key=order)


def _detached(capture: Capture) -> Reason | None:
    if capture.problem:
        return Why.QUOTED(text=capture.problem)
    return _DETACHED[capture.status]() if capture.status in _DETACHED else None


def samples_of(process: Process) -> list[Sample]:
    points, meter = process.capture.checkpoints, process.meter
    return [
        Sample(
            point.at.microseconds / 1e6,
            None if meter is None else point.measured[meter],
            point.live_bytes,
            point.host_private - points[0].host_private,
            point.at.calls,
        )
        for point in points
    ]


def _from_outside(truth: GroundTruth, record: PassRecord, context_bytes: int | None) -> None:
    """The readings include the context, so they mean something only if its size is known."""
    truth.timeline = [Sample(at / 1e6, held, None, None) for at, held in record.outside]
    settled = [held for _, held in record.outside if context_bytes and held >= context_bytes]
    truth.measured = settled[-1] - context_bytes if settled and context_bytes else None
    truth.meter, truth.unexplained = "outside" if truth.measured is not None else None, truth.measured
    truth.peak_bytes, truth.peak = None, []


def highest_together(captures: Sequence[Capture], peaks: Sequence[int]) -> list[int]:
    """Of the processes that were alive at once, the indices of those whose peaks are largest together."""
    spans = [
        (capture.started_microseconds or 0, capture.end.microseconds, peak)
        for capture, peak in zip(captures, peaks, strict=True)
    ]
    changes = [(start, False, peak) for start, _, peak in spans]
    changes += [(start + length, True, -peak) for start, length, peak in spans]
    changes.sort()
    totals = list(accumulate(change for _, _, change in changes))
    when = changes[totals.index(max(totals))][0]
    return [index for index, (start, length, _) in enumerate(spans) if start <= when <= start + length]


def _sum_up(truth: GroundTruth) -> None:
    processes = truth.processes
    items = (item for process in processes for item in process.analysis.items)
    truth.items = largest_first(item for item in items if item.bytes or item.item_class not in _SHOWN_BY_SIZE)
    judged = (process for process in processes if process.may_have_leaked)
    never_freed = (h for process in judged for h in process.capture.holdings if h.kind in ALLOCATIONS)
    truth.leaked = None if truth.stopped else sum(holding.total for holding in never_freed)
    metered = [process for process in processes if process.capture.devices]
    if metered and all(process.meter is not None for process in metered):
        truth.measured = sum(process.analysis.measured or 0 for process in metered)
        truth.unexplained = sum(process.analysis.unexplained or 0 for process in metered)
        truth.meter = "device" if metered[0].meter == DEVICE_METER else "process"
    if all(process.capture.peak_bytes is not None for process in processes):
        captures = [process.capture for process in processes]
        together = [
            processes[index] for index in highest_together(captures, [capture.peak_bytes or 0 for capture in captures])
        ]
        truth.peak_bytes = sum(process.capture.peak_bytes or 0 for process in together)
        truth.peak = sorted((share for each in together for share in each.analysis.peak), key=lambda s: -s.bytes)
    truth.own_peaks = sorted((share for each in processes for share in each.analysis.own_peaks), key=lambda s: -s.bytes)
    truth.charted = max(
        processes, key=lambda p: (not p.is_death_test, abs(p.analysis.measured or 0), len(p.capture.checkpoints))
    )
    truth.timeline = samples_of(truth.charted)


def _named(found: Analysis, name: str) -> Analysis:
    def named(items: Iterable[Item]) -> tuple[Item, ...]:
        return tuple(replace(item, process=name) for item in items)

    return replace(
        found,
        items=named(found.items),
        peak=tuple(share._replace(process=name) for share in found.peak),
        pools=tuple(replace(pool, process=name) for pool in found.pools),
        scopes=tuple(scope._replace(process=name, items=named(scope.items)) for scope in found.scopes),
    )


def _meant_to_die(found: Analysis) -> Analysis:
    """What it lost is only live."""

    def excused(item: Item) -> Item:
        parts = tuple(part._replace(is_leak=False) for part in item.parts)
        if item.item_class in _SHOWN_BY_SIZE:
            return item
        return replace(item, item_class=ItemClass.LIVE, trend=None, parts=parts)

    held = (item for item in found.items if item.item_class is not ItemClass.ACCUMULATION)
    return replace(found, items=tuple(map(excused, held)))


def _process(capture: Capture, number: int, captures: Sequence[Capture], meter: int | None, fate: Fate) -> Process:
    dies = is_death_test(capture, captures)
    fate = Fate.FINISHED if dies else fate
    capture = with_estimated_peak(capture, meter)
    found, name = analyse(replace(capture, stopped=fate is Fate.STOPPED), meter), None
    if capture.worker is not None and capture.is_child:
        name = f"rank {capture.worker}"
    elif capture.is_child or (len(captures) > 1 and not capture.runner):
        name = f"{basename(capture.program) or 'process'} #{number}"
    found = _meant_to_die(found) if dies else found
    return Process(capture, meter, _named(found, name) if name else found, name, dies, fate)


def find_ground_truth(
    run: Pass, folder: RankFolder, *, alone: bool, wants_device: bool, context_bytes: int | None, crashes: bool = False
) -> GroundTruth:
    """`alone` says that leakcov put nothing else on this rank's GPU, and `crashes` that it is a case built to."""
    truth = GroundTruth(run, run.problem)
    if run.record is None or (run.record.ending in ("running", "not-started") and not run.record.snapshot):
        return truth
    try:
        captures = folder.read_processes(run.record)
    except NewerFormatError:
        raise
    except InputError as error:
        truth.problem = Why.CAPTURE_DAMAGED(error=str(error))
        return truth
    users = [capture for capture in captures if capture.status == "attached" and (capture.devices or capture.sites)]
    truth.gpu = next((device.uuid for capture in captures for device in capture.devices), None)
    for number, capture in enumerate(users, start=1):
        meter = choose_meter(capture, alone and len(users) == 1, wants_device)
        truth.processes.append(_process(capture, number, captures, meter, fate_of(capture, run.record, crashes)))
    truth.scopes = [scope for process in truth.processes for scope in process.analysis.scopes]
    without_gpu = (capture for capture in captures if not any(capture is user for user in users))
    truth.scopes += [ScopeState(scope, peak=0) for capture in without_gpu for scope in capture.scopes]
    if users:
        _sum_up(truth)
    no_probe = Why.QUOTED(text=run.record.no_probe) if run.record.no_probe else None
    if detached := no_probe or next(filter(None, map(_detached, captures)), None):
        truth.problem, truth.leaked = truth.problem or detached, None
        _from_outside(truth, run.record, context_bytes)
    elif not any(capture.devices or capture.holdings for capture in users):
        truth.problem, truth.leaked, truth.peak_bytes = truth.problem or Why.NO_GPU_USE(), None, None
    return truth
