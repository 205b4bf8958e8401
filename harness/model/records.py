"""What one rank leaves behind from one pass. Records state facts; the judge interprets them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

RECORD_FORMAT = 1

Count = Annotated[int, Meta(ge=0, le=1 << 62)]
Signed = Annotated[int, Meta(ge=-(1 << 62), le=1 << 62)]
Pair = tuple[Signed, Signed]
"""One figure for each meter, indexed by DEVICE_METER and PROCESS_METER."""
DEVICE_METER, PROCESS_METER = 0, 1

Kind = Literal[
    "none", "device", "managed", "pinned", "pooled", "graph", "ipc", "registered", "array", "mipmap", "vmm",
    "imported", "stream", "event", "texture", "surface", "module", "library", "graph-exec", "context",
    "green-context", "pool", "external", "acc-mapping",
]  # fmt: skip
"""In the order of `enum kind` in the probe's ledger.h."""

ProbeStatus = Literal["starting", "attached", "no-cupti", "refused", "displaced", "full", "unreadable"]
Ending = Literal["running", "not-started", "exited", "signalled", "killed", "timeout", "duration", "interrupted"]
"""`killed` is by the launcher or the batch system; the last three are by leakcov."""


class Frame(Struct, frozen=True, omit_defaults=True):
    module: str = ""
    offset: int = 0
    function: str = ""
    file: str = ""
    line: int = 0


class Step(Struct, frozen=True, array_like=True):
    work: Count
    launches: Count
    bytes: Signed


class Site(Struct, omit_defaults=True):
    """One driver call, reached through one stack. Stacks are indices into the process's frames."""

    api: str
    cause: str = ""
    kind: Kind = "none"
    stack: list[Count] = []
    python_stack: list[Count] = []
    detail: str = ""
    made: Count = 0
    freed: Count = 0
    smallest: Count = 0
    largest: Count = 0
    live_bytes: Signed = 0
    peak: Step | None = None
    held_until: Count | None = None
    """The work clock when the peak was given up."""
    history: list[Step] = []
    booked: Pair = (0, 0)
    local_bytes: Signed = 0
    stack_bytes: Count = 0
    heap_bytes: Count = 0


class Holding(Struct, frozen=True, omit_defaults=True):
    """Equal blocks or handles from one site that were never given back."""

    site: Count
    kind: Kind
    bytes: Count
    count: Annotated[int, Meta(gt=0, le=1 << 40)]
    device: int = 0
    on_host: bool = False
    torn_down: bool = False

    @property
    def total(self) -> int:
        return self.bytes * self.count


class Cycles(Struct):
    """What all calls of one cause had cost, each time that one of them destroyed a handle."""

    cause: str
    count: Count
    floors: tuple[list[Signed], list[Signed]]


class Point(Struct, frozen=True, array_like=True):
    microseconds: Count
    work: Count
    measured: Pair
    ledger_bytes: Signed
    host_private: Signed
    host_data: Signed
    site: Count | None


class Device(Struct, frozen=True):
    ordinal: int
    uuid: str
    name: str
    capability: int = 0
    memory_bytes: int = 0
    driver: str = ""
    cuda_version: int = 0


class ProcessRecord(Struct, kw_only=True, omit_defaults=True):
    format: int
    pid: int
    program: str
    status: ProbeStatus
    error: int = 0
    is_child: bool = False
    """The program started it; it is not the program itself."""
    stopped: bool = False
    """leakcov stopped it, so what it holds is live rather than leaked."""
    work: Count = 0
    launches: Count = 0
    devices: list[Device] = []
    scratch_bytes: Count = 0
    """The probe's own memory."""
    readings: Count = 0
    failed_readings: Pair = (0, 0)
    measured: Pair = (0, 0)
    shared: bool = False
    context_bytes: Count | None = None
    pool_reserved: Count = 0
    graph_reserved: Count = 0
    metered_ledger_bytes: Count = 0
    """The ledger's device bytes when the meters were last read."""
    page_bytes: Count = 0
    """The whole pages that live plain blocks touch."""
    torn_down_bytes: Count = 0
    """Blocks that died with a context while another context kept the device metered."""
    frames: list[Frame] = []
    sites: list[Site] = []
    holdings: list[Holding] = []
    cycles: list[Cycles] = []
    timeline: list[Point] = []

    def __post_init__(self) -> None:
        sites = [holding.site for holding in self.holdings]
        sites += [point.site for point in self.timeline if point.site is not None]
        frames = (index for site in self.sites for index in (*site.stack, *site.python_stack))
        if max(sites, default=-1) >= len(self.sites) or max(frames, default=-1) >= len(self.frames):
            raise ValueError("it refers to a site or a frame that it does not hold")


class PassRecord(Struct, kw_only=True, omit_defaults=True):
    format: int
    rank: int
    world_size: int | None
    host: str
    ending: Ending
    status: int | None = None
    """The exit status, or the signal's number."""
    problem: str = ""
    no_probe: str = ""
    """Why a probe pass ran without the probe."""
    seconds: float = 0.0
    processes: Count = 0
    """How many process records lie beside this one."""
    outside: list[tuple[Count, Count]] = []
    """Microseconds and bytes by the per-process meter, read from outside if the probe did not attach."""

    @property
    def succeeded(self) -> bool:
        return self.ending == "exited" and self.status == 0 and not self.problem
