"""What one rank really lost, from its probe pass."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from harness.judge.balance import Balance, balance, choose_meter
from harness.judge.passes import Pass
from harness.judge.sheet import ALLOCATIONS, Block, Sheet, process_name
from harness.model.errors import InputError
from harness.model.records import DEVICE_METER, PassRecord, ProcessRecord
from harness.model.results import Item, ItemClass, Sample
from harness.store.files import NewerFormatError
from harness.store.runs import RankFolder

_DETACHED = {
    "starting": "the program died while the probe was starting",
    "no-cupti": "the probe could not load CUPTI",
    "refused": "the probe could not attach: CUPTI gave error {error}",
    "displaced": "the probe stood aside, because the program uses CUPTI itself and CUPTI takes one subscriber",
    "full": "the probe ran out of room for its scratch file; free some disk, or set TMPDIR",
    "unreadable": "the probe's scratch file could not be written or was damaged; is TMPDIR full?",
}
_MULTIPLE_SUBSCRIBERS = 39


@dataclass
class Truth:
    run: Pass
    problem: str | None = None
    """Why the ledger is missing or incomplete."""
    items: list[Item] = field(default_factory=list)
    balances: list[Balance] = field(default_factory=list)
    leaked: int | None = None
    measured: int | None = None
    unexplained: int | None = None
    meter: Literal["device", "process", "outside"] | None = None
    gpu: str | None = None
    timeline: list[Sample] = field(default_factory=list)

    @property
    def blocks(self) -> list[Block]:
        return [block for each in self.balances for block in each.sheet.blocks]

    @property
    def stopped(self) -> bool:
        return any(each.sheet.process.stopped for each in self.balances)

    @property
    def died(self) -> bool:
        """It had no chance to free what it held."""
        record = self.run.record
        if record and record.ending == "exited":
            return bool(record.status) and (record.world_size or 1) > 1  # as MPI_Abort leaves it
        return record is not None and record.ending != "duration"

    @property
    def leak_sizes(self) -> Counter[tuple[str, int]]:
        sizes: Counter[tuple[str, int]] = Counter()
        for block in self.blocks:
            if block.is_leak:
                sizes[block.holding.kind, block.holding.bytes] += block.holding.count
        return sizes


def largest_first(items: Iterable[Item]) -> list[Item]:
    """With overhead last."""
    return sorted(items, key=lambda i: (i.item_class is ItemClass.OVERHEAD, -i.bytes, i.item_class, i.site or ""))


def _detached(process: ProcessRecord) -> str | None:
    if process.status == "refused" and process.error == _MULTIPLE_SUBSCRIBERS:
        return "the probe could not attach, because the program already uses CUPTI, which takes one subscriber"
    return _DETACHED[process.status].format(error=process.error) if process.status in _DETACHED else None


def _samples(each: Balance) -> list[Sample]:
    process, meter = each.sheet.process, each.sheet.meter
    host = process.timeline[0].host_private if process.timeline else 0
    return [
        Sample(
            p.microseconds / 1e6, None if meter is None else p.measured[meter], p.ledger_bytes, p.host_private - host
        )
        for p in process.timeline
    ]


def _from_outside(truth: Truth, record: PassRecord, context_bytes: int | None) -> None:
    """The readings include the context, so they mean something only if its size is known."""
    truth.timeline = [Sample(at / 1e6, held, None, None) for at, held in record.outside]
    settled = [held for _, held in record.outside if context_bytes and held >= context_bytes]
    truth.measured = settled[-1] - context_bytes if settled and context_bytes else None
    truth.meter, truth.unexplained = "outside" if truth.measured is not None else None, truth.measured


def _sum_up(truth: Truth) -> None:
    balances = truth.balances
    truth.items = largest_first(item for each in balances for item in each.sheet.items)
    never_freed = (h for each in balances for h in each.sheet.process.holdings if h.kind in ALLOCATIONS)
    truth.leaked = None if truth.stopped else sum(holding.total for holding in never_freed)
    metered = [each for each in balances if each.sheet.process.devices]
    if metered and all(each.measured is not None for each in metered):
        truth.measured = sum(each.measured or 0 for each in metered)
        truth.unexplained = sum(each.unexplained or 0 for each in metered)
        truth.meter = "device" if metered[0].sheet.meter == DEVICE_METER else "process"
    truth.timeline = _samples(
        max(balances, key=lambda each: (abs(each.measured or 0), len(each.sheet.process.timeline)))
    )


def find_truth(
    run: Pass,
    folder: RankFolder,
    stacks: dict[str, list[str]],
    *,
    alone: bool,
    wants_device: bool,
    context_bytes: int | None,
) -> Truth:
    """`alone` says that leakcov put nothing else on this rank's GPU."""
    truth = Truth(run, run.problem)
    if run.record is None or run.record.ending in ("running", "not-started"):
        return truth
    try:
        processes = folder.read_processes(run.record)
    except NewerFormatError:
        raise
    except InputError as error:
        truth.problem = f"a process's record is missing or damaged: {error}"
        return truth
    detached = run.record.no_probe or next(filter(None, map(_detached, processes)), None)
    users = [process for process in processes if process.status == "attached" and (process.devices or process.sites)]
    truth.gpu = next((device.uuid for process in processes for device in process.devices), None)
    for index, process in enumerate(users):
        meter = choose_meter(process, alone and len(users) == 1, wants_device)
        name = process_name(process, index) if len(processes) > 1 or process.is_child else None
        truth.balances.append(balance(Sheet(process, meter, name, stacks)))
    if users:
        _sum_up(truth)
    if detached:
        truth.problem, truth.leaked = truth.problem or detached, None
        _from_outside(truth, run.record, context_bytes)
    elif not any(process.devices or process.holdings for process in users):
        truth.problem, truth.leaked = (truth.problem or "the program never used the GPU: it made no CUDA context", None)
    return truth
