"""report.json: the judge's output, from which every other report derives."""

from enum import StrEnum
from typing import ClassVar, Literal

from msgspec import Struct

from .machine import Environment, Seat, tool_label
from .units import PAGE

REPORT_FORMAT = 1
MATRIX_HEADING = "# The coverage matrix"


class Finding(StrEnum):
    """The judgement of the tool. The first that applies wins."""

    SKIPPED = "skipped"
    INCONCLUSIVE = "inconclusive"
    MISSED = "missed"
    PARTIAL = "partial"
    FALSE_ALARM = "false-alarm"
    BLIND_SPOT = "blind-spot"
    DETECTED = "detected"
    CLEAN = "clean"


TOOL_WRONG = frozenset({Finding.MISSED, Finding.PARTIAL, Finding.FALSE_ALARM})
FLAGGED = TOOL_WRONG | {Finding.BLIND_SPOT}
PASSING = frozenset({Finding.DETECTED, Finding.CLEAN})


class ProgramVerdict(StrEnum):
    """The judgement of the program."""

    OK = "ok"
    LEAKS = "leaks"
    FAILED = "failed"
    UNKNOWN = "unknown"


class ItemClass(StrEnum):
    LEAK = "leak"
    HANDLE = "handle"
    RETAINED = "retained"
    GROWTH = "growth"
    ACCUMULATION = "accumulation"
    OVERHEAD = "overhead"
    LIVE = "live"


LOST = frozenset({ItemClass.LEAK, ItemClass.HANDLE, ItemClass.GROWTH})


class Outcome(StrEnum):
    PASSED = "passed"
    FAILURE = "failure"
    ERROR = "error"
    SKIPPED = "skipped"


WORST_FIRST = Outcome.FAILURE, Outcome.ERROR, Outcome.SKIPPED, Outcome.PASSED
TROUBLE = frozenset({Outcome.FAILURE, Outcome.ERROR})

Space = Literal["device", "host", "managed", "mapped"]


class ItemResult(Struct, kw_only=True, omit_defaults=True, gc=False, rename={"item_class": "class"}):
    item_class: ItemClass
    api: str
    bytes: int
    count: int
    site: str | None
    kind: str
    space: Space = "device"
    call: str | None = None
    """What the program itself called, where that is not the driver."""
    function: str | None = None
    library: str | None = None
    process: str | None = None
    device: int | None = None
    """Its GPU's ordinal in its process."""
    among_gpus: bool = False
    """Its process used others too."""
    path: tuple[str, ...] = ()
    """The user's frames, innermost first."""
    allocator: str | None = None
    label: str | None = None
    held_by: str | None = None
    range: str | None = None
    released: bool = False
    """It piled up, and was given back when the work was over."""
    at_least: bool = False
    """The count is a lower bound."""
    blocks: int | None = None
    """Where a library call made several blocks each time."""
    rate: str | None = None
    bytes_per_hour: int | None = None
    seconds_until_full: int | None = None
    role: str | None = None
    shape: str | None = None
    source: str | None = None
    """The text of its site's line."""
    generations: int | None = None
    """The longest chain of its blocks in which each was last used before the next was made."""
    cause: str = ""
    remedy: str = ""
    stack: str | None = None
    """A key of the report's `stacks`."""
    unconfirmed: bool = False
    waived: str | None = None
    blamed: bool = False
    """It is why the program's check fails."""
    overlooked: bool = False
    """It is what the tool's finding, or the result's fault, is about."""


class PeakShare(Struct, kw_only=True, omit_defaults=True):
    """What one path held at a peak."""

    bytes: int
    count: int
    call: str
    path: tuple[str, ...] = ()
    library: str | None = None
    process: str | None = None
    device: int | None = None
    """Where its process used several."""
    role: str | None = None
    unused_bytes: int = 0
    """The part that was never used again."""
    inside: list[tuple[int, tuple[str, ...]]] = []
    """Its largest ways through the library: bytes, and frames from the innermost."""


class DeviceResult(Struct, kw_only=True):
    """One GPU's share of a rank's figures."""

    ordinal: int
    uuid: str
    name: str
    peak_bytes: int | None
    leaked_bytes: int | None
    measured_bytes: int | None
    context_bytes: int | None


class ProcessResult(Struct, kw_only=True, omit_defaults=True):
    """One of a rank's several processes."""

    name: str
    gpu_uuids: list[str] = []
    peak_bytes: int | None = None
    peak_paths: list[PeakShare] = []
    peak_roles: dict[str, int] = {}
    timeline: str | None = None


class PoolUse(Struct, kw_only=True, omit_defaults=True):
    """The last three figures are missing for a pool that leakcov cannot see into."""

    allocator: str
    reserved_bytes: int
    space: Space = "device"
    process: str | None = None
    used_bytes: int | None = None
    peak_used_bytes: int | None = None
    counter_bytes: int | None = None
    """The framework's own figure for `used_bytes`."""


Subject = Literal["tool", "program", "peak", "completion"]


BAD_FREE = "Free of memory that is not allocated"


class InvalidAccess(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Alike memory errors: invalid accesses that the tool found, or frees that the driver refused."""

    kind: str
    kernel: str
    """Or the call that freed."""
    site: str | None = None
    """The kernel's own line, if it was built with -lineinfo."""
    launched_at: str | None = None
    count: int = 1


class Check(Struct, frozen=True):
    """One JUnit case."""

    subject: Subject
    outcome: Outcome
    message: str


class ScopeResult(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One test, fixture or range."""

    name: str
    outcome: Outcome
    items: list[ItemResult]
    kind: Literal["test", "fixture", "range"]
    message: str = ""
    peak_bytes: int | None = None
    process: str | None = None

    @property
    def lost_bytes(self) -> int:
        return sum(
            item.bytes for item in self.items if item.item_class is not ItemClass.RETAINED and item.space != "host"
        )


FaultKind = Literal[
    "array-size", "vmm", "abrupt-exit", "arena", "missed", "false-alarm", "crash", "tool-crash", "hang", "blind",
    "cycle", "driver-growth", "library-growth",
    "reserve", "inside-pool", "handles", "shared", "cache", "growth", "host-growth", "unexplained",
]  # fmt: skip


class Fault(Struct, frozen=True, omit_defaults=True):
    """Why a tool went wrong, or what the driver or a library loses."""

    kind: FaultKind
    where: str = ""
    """The call or the cases, where the kind alone does not tell one bug from another."""


class Result(Struct, kw_only=True):
    case: str
    world_size: int = 1
    rank: int = 0
    tool: str | None = None
    tool_version: str | None = None
    tool_variant: str | None = None
    finding: Finding | None = None
    program: ProgramVerdict = ProgramVerdict.UNKNOWN
    reason: str = ""
    reported_bytes: int | None = None
    leaked_bytes: int | None = None
    measured_bytes: int | None = None
    unexplained_bytes: int | None = None
    peak_bytes: int | None = None
    items: list[ItemResult] = []
    peak_paths: list[PeakShare] = []
    peak_roles: dict[str, int] = {}
    """The peak's bytes by what they were for, largest first. It is empty if nothing has a role."""
    out_of_memory: str | None = None
    """The limit that was hit."""
    processes: list[ProcessResult] = []
    site_peaks: list[PeakShare] = []
    """The most that each of the largest paths ever held, whenever that was."""
    pools: list[PoolUse] = []
    scopes: list[ScopeResult] = []
    notes: list[str] = []
    program_reason: str = ""
    meter: Literal["device", "process", "outside"] | None = None
    host: str | None = None
    gpu_uuid: str | None = None
    """Of the GPU that lost most, or else of the one with the highest peak."""
    devices: list[DeviceResult] = []
    memory_errors: list[InvalidAccess] = []
    paired_by: Literal["address", "size"] | None = None
    """By address, with the live table of the tool's own run; or by size and site, with that of the probe's."""
    tool_options: tuple[str, ...] = ()
    tool_blind: bool = False
    tool_crashed: bool = False
    """The program ran to its end alone, but not under the tool."""
    fault: Fault | None = None
    promised: bool | None = None
    promise: str = ""
    unconfirmed: bool = False
    waived: str | None = None
    checks: list[Check] = []
    seconds: float = 0.0
    timeline: str | None = None
    log: str | None = None
    output: str | None = None
    """The last three are keys of the report's `timelines` and `texts`."""

    @property
    def tool_label(self) -> str:
        return tool_label(self.tool, self.tool_version, self.tool_variant)

    @property
    def key(self) -> tuple[str, int, int, str]:
        return self.case, self.world_size, self.rank, self.tool_label

    def total(self, *classes: ItemClass) -> int:
        return sum(item.bytes for item in self.items if item.item_class in classes)

    def on_host(self, *classes: ItemClass) -> int:
        return sum(item.bytes for item in self.items if item.item_class in classes and item.space == "host")

    def on_gpu(self, *classes: ItemClass) -> int:
        return self.total(*classes) - self.on_host(*classes)

    @property
    def lost_bytes(self) -> int | None:
        """What leaked or piled up on the GPU, and what is unexplained."""
        if self.leaked_bytes is None and not self.items:
            return self.measured_bytes
        counted_twice = sum(item.bytes for item in self.items if item.kind == "unexplained-growth")
        return self.on_gpu(*LOST) - counted_twice + max(self.unexplained_bytes or 0, 0)

    @property
    def failed_scopes(self) -> list[ScopeResult]:
        return [scope for scope in self.scopes if scope.outcome in TROUBLE]

    @property
    def worst_outcome(self) -> Outcome:
        """A check of no tool says nothing."""
        outcomes = [check.outcome for check in self.checks if check.subject != "tool" or self.tool]
        outcomes += [scope.outcome for scope in self.failed_scopes]
        return min(outcomes, key=WORST_FIRST.index, default=Outcome.PASSED)

    @property
    def unreturned_bytes(self) -> int | None:
        """All that a leak checker might have spoken of on the GPU: lost, or retained."""
        return None if self.lost_bytes is None else self.lost_bytes + self.on_gpu(ItemClass.RETAINED)

    @property
    def signature(self) -> tuple[object, ...]:
        """Equal for ranks that can be shown as one."""
        if self.world_size == 1:
            return self.key
        items = tuple(
            (item.item_class, item.api, item.bytes, item.count, item.site, item.path, item.stack)
            for item in self.items
            if item.item_class is not ItemClass.OVERHEAD
        )
        outcomes = tuple(check.outcome for check in self.checks), tuple(scope.name for scope in self.failed_scopes)
        trouble = self.finding is Finding.INCONCLUSIVE or self.program in (
            ProgramVerdict.FAILED,
            ProgramVerdict.UNKNOWN,
        )
        reasons = (self.reason, self.program_reason) if trouble else None
        unexplained = self.unexplained_bytes if abs(self.unexplained_bytes or 0) > PAGE else 0
        figures = self.finding, self.program, self.reported_bytes, self.leaked_bytes, unexplained
        return self.case, self.world_size, self.tool_label, figures, items, outcomes, reasons, tuple(self.notes)


class Sample(Struct, frozen=True, array_like=True):
    seconds: float
    measured_bytes: int | None
    live_bytes: int | None
    host_bytes: int | None
    calls: int | None = None
    """The launches, copies and waits so far."""


class Series(Struct, frozen=True):
    name: str
    bytes: list[int]


class Span(Struct, frozen=True, array_like=True):
    """A test or a range on the chart."""

    name: str
    failed: bool
    began: float
    ended: float


class Chart(Struct, kw_only=True, omit_defaults=True):
    """One process's live memory, at moments that are `step` seconds apart."""

    step: float
    layers: list[Series]
    pools: list[tuple[Series, Series]] = []
    """Each one's contents and reserve."""
    peak_seconds: float | None = None
    spans: list[Span] = []


class CaseNote(Struct, kw_only=True, omit_defaults=True, rename={"preflight": "census"}):
    case: str
    world_size: int
    claim: str = ""
    sibling_of: str | None = None
    repeat: list[str] = []
    preflight: list[Seat] = []


class Report(Struct, kw_only=True):
    FORMAT: ClassVar[int] = REPORT_FORMAT

    format: int = REPORT_FORMAT
    environment: Environment
    results: list[Result]
    mode: Literal["run", "audit"] = "run"
    recorded: bool = False
    unfinished: bool = False
    """The program was still running."""
    cases: list[CaseNote] = []
    notes: list[str] = []
    input_errors: list[str] = []
    stacks: dict[str, list[str]] = {}
    timelines: dict[str, list[Sample]] = {}
    charts: dict[str, Chart] = {}
    """Under the keys of `timelines`."""
    texts: dict[str, str] = {}
    digests: dict[str, str] = {}
    """The SHA-256 of each report that was written beside this one."""
