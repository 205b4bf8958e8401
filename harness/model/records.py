"""What one rank leaves behind from one pass. Records state facts; the judge interprets them."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

PASS_FORMAT = 1
CAPTURE_FORMAT = 3

Count = Annotated[int, Meta(ge=0, le=1 << 62)]
Signed = Annotated[int, Meta(ge=-(1 << 62), le=1 << 62)]
Pair = tuple[Signed, Signed]
"""One figure for each meter, indexed by DEVICE_METER and PROCESS_METER."""
DEVICE_METER, PROCESS_METER = 0, 1

Kind = Literal[
    "none", "device", "managed", "pinned", "pooled", "graph", "ipc", "registered", "array", "mipmap", "vmm",
    "imported", "stream", "event", "texture", "surface", "module", "library", "graph-exec", "context",
    "green-context", "pool", "external", "acc-mapping", "omp-mapping", "region", "tensor", "host-heap", "reach",
]  # fmt: skip
ALLOCATIONS = frozenset({"device", "managed", "pinned", "registered", "pooled", "graph", "array", "mipmap", "vmm"})
"""The driver's own blocks, which are what a tool can be held to."""
MAPPINGS = frozenset({"ipc", "imported"})
"""Handles to memory that another process allocated."""
PARTS = frozenset({"acc-mapping", "omp-mapping", "region"})
"""Parts of a pool that the program must give back itself. A tensor goes with its last reference instead."""
LEVELS = frozenset({"host-heap", "reach"})
"""Bytes that are no block: what CUDA's libraries hold of the C heap, and how far kernels reach into a site's blocks."""

ProbeStatus = Literal["starting", "attached", "full", "unreadable"]
Ending = Literal[
    "running", "not-started", "exited", "signalled", "killed", "timeout", "duration", "interrupted", "flooded"
]
"""`killed` is by a launcher, a batch system or SIGKILL to leakcov. `interrupted` is by a signal that asks to stop.
`flooded` is a tool's pass that was ended because the tool only went on printing a kernel's errors."""
Runner = Literal["pytest", "gtest"]
ScopeEnding = Literal["passed", "failed", "skipped", "running", "forked"]
RANGE_SEPARATOR = " / "

_STORED_AS = {
    "site": "account",
    "sites": "accounts",
    "sites_full": "accounts_full",
    "allocated": "made",
    "charged": "booked",
    "freed_late": "released_late",
    "metered_live_bytes": "metered_ledger_bytes",
    "warning": "doubt",
}
"""The keys in the files, where they differ from the fields' names."""


class Frame(Struct, frozen=True, omit_defaults=True, gc=False):
    module: str = ""
    offset: int = 0
    function: str = ""
    file: str = ""
    line: int = 0
    text: str = ""
    """That line of the source, up to its first string or comment."""


class Moment(Struct, frozen=True, array_like=True, gc=False):
    microseconds: Count = 0
    launches: Count = 0
    copies: Count = 0
    waits: Count = 0
    allocations: Count = 0
    """The allocations of the whole process so far."""

    @property
    def calls(self) -> int:
        return self.launches + self.copies + self.waits


Use = Literal["idle", "used", "unknown"]
"""Whether a block was used after its site's last allocation."""


class Cohort(Struct, frozen=True, array_like=True, gc=False):
    """Blocks of about one age and of the same use, which their site held when it last allocated.

    No cohort straddles a power of two times the site's longest life.
    """

    use: Use
    age: Count
    """Of the oldest, in the site's own allocations. The newest block has age 1."""
    generation: Count
    """The longest chain that ends in one of them. In a chain, each block was last used before the next was made,
    and there was work between the two allocations."""
    steps: Count
    """How many were the first after some work. Idle blocks are counted among themselves."""
    objects: Count
    bytes: Signed
    kept_objects: Count
    kept_bytes: Signed
    """The part that was never released."""


class High(Struct, frozen=True, array_like=True, gc=False):
    """A moment at which a site held more than ever before."""

    at: Moment
    bytes: Signed


class Holder(Struct, frozen=True, omit_defaults=True):
    """What kept a site's tensors alive when a Python program or a test ended."""

    objects: Count
    container: str
    """The name of its type. It is empty if no holder could be named."""
    through: Literal["", "graph", "exception", "closure", "cache", "cycle", "sum", "native"] = ""
    """`sum` is the graph of a running total. `native` says that no Python object leads to them."""
    name: str = ""
    file: str = ""
    function: str = ""
    package: str = ""
    """The one whose objects alone lead to them, if there is one."""
    bounded: bool = False
    """It declares a limit, as `deque(maxlen)` and `lru_cache(maxsize)` do."""
    is_early: bool = False
    """It was found while the program ran, so it may have gained objects since."""
    shape: str = ""
    nbytes: Count = 0
    """Both of a typical tensor, as the program sees it. A view is smaller than the block that it keeps."""


class Pool(Struct, frozen=True, omit_defaults=True, rename=_STORED_AS):
    """An allocator that hands out parts of the driver's blocks."""

    name: str
    warning: Literal["none", "counter", "events", "hook"] = "none"
    held_bytes: Signed = 0
    peak_bytes: Count = 0
    counter: Count | None = None
    """The framework's own figure for `held_bytes`, when they were last compared."""
    most_reserved: Count | None = None
    peak_microseconds: Count | None = None
    other_streams: Count = 0
    """What it reserved for streams other than its busiest."""
    sees_host: bool = False
    """Its pinned memory is hooked too."""


class Site(Struct, omit_defaults=True, gc=False, rename=_STORED_AS):
    """One call and kind, reached through one whole stack. Stacks are indices into the capture's frames."""

    api: str
    cause: str = ""
    kind: Kind = "none"
    on_host: bool = False
    stack: list[Count] = []
    python_stack: list[Count] = []
    stackless: bool = False
    """The table of sites was full, so this one stands for all further stacks of its call."""
    pool: str = ""
    """The name of its allocator, unless that is the driver."""
    device: Count | None = None
    """Its ordinal, where that is known."""
    captured: bool = False
    """It allocated while a graph was being captured."""
    label: str = ""
    holder: Holder | None = None
    allocated: Count = 0
    freed: Count = 0
    smallest: Count = 0
    largest: Count = 0
    steps: Count = 0
    """Allocations with work since the one before."""
    outgrown: Count = 0
    """Allocations that were larger than any before."""
    first: Moment = Moment()
    last: Moment = Moment()
    """Of its allocations."""
    most_at_once: Count = 0
    most_bytes: Signed = 0
    longest_life: Count = 0
    """In its own allocations, of what it released before the last of them."""
    cohorts: list[Cohort] = []
    """Oldest first."""
    highs: list[High] = []
    """Evenly thinned, and always with the last."""
    peak_count: Signed = 0
    peak_bytes: Signed = 0
    """What it held at the peak of its pool or process."""
    idle_at_peak: Signed = 0
    """The part of that which was never used again."""
    charged: Pair = (0, 0)
    """The meters' change during its calls."""
    disturbed: Count = 0
    """Calls with no reading of their own: another thread moved memory meanwhile, or the meter had had its share."""
    bad_frees: Count = 0
    """Calls that the driver refused, for an address that was no block's."""
    local_bytes: Signed = 0
    stack_bytes: Count = 0
    heap_bytes: Count = 0
    handed_over: bool = False
    """A test left some of its entries to a fixture."""
    range: str = ""
    """The innermost range that all its allocations were in."""
    kept_in: list[tuple[str, Signed]] = []
    """The bytes that it still holds from each range."""
    levels: list[tuple[Count, Signed]] = []
    """Each sample at which it held something else than before: microseconds and bytes."""


class Holding(Struct, frozen=True, omit_defaults=True, gc=False, rename=_STORED_AS):
    """Equal blocks or handles of one site that were never given back."""

    site: Count
    kind: Kind
    bytes: Count
    count: Annotated[int, Meta(gt=0, le=1 << 40)]
    device: int = 0
    on_host: bool = False
    torn_down: bool = False
    price: Count = 0
    """What the meter showed for each handle."""
    unpriced: bool = False
    """Some of its readings are missing, so the price is a lower bound."""
    carved: Count = 0
    """The bytes of an arena's live regions that lie in these blocks."""
    addresses: tuple[int, ...] = ()
    """Only in a tool's pass, where they pair with the tool's log."""

    @property
    def total(self) -> int:
        return self.bytes * self.count


class Scope(Struct, omit_defaults=True, gc=False, rename=_STORED_AS):
    """A test, a fixture that outlives a test, or all NVTX ranges of one name. It holds what was allocated in it."""

    name: str
    kind: Literal["test", "fixture", "range"]
    ending: ScopeEnding = "passed"
    """By its runner. GoogleTest says only whether it passed."""
    max_leak: Count | None = None
    max_peak: Count | None = None
    bad_mark: str = ""
    """What is wrong with its marker."""
    began: Count | None = None
    ended: Count | None = None
    """In microseconds, as far as the probe noticed."""
    count: Count = 0
    """How often a range has ended."""
    peak_bytes: Signed = 0
    sampled: bool = False
    """It made JAX arrays, whose sizes are learnt late or never, so its peak is a guess."""
    holdings: list[Holding] = []
    freed_late: list[Holding] = []
    """Still held at its end, but not at the process's."""
    holders: list[tuple[Count, Holder]] = []
    """Each with its site."""


class Cycles(Struct):
    """What all calls of one cause had cost, each time that one of them destroyed a handle."""

    cause: str
    count: Count
    floors: tuple[list[Signed], list[Signed]]


class Checkpoint(Struct, frozen=True, array_like=True):
    at: Moment
    measured: Pair
    live_bytes: Signed
    host_private: Signed
    host_data: Signed
    site: Count | None
    """The call that happened to be running."""


class Room(Struct, frozen=True, omit_defaults=True):
    """Where the memory was when an allocation failed."""

    process_bytes: Signed
    device_free: Count = 0
    device_total: Count = 0
    pool_held: Signed = 0
    pool_reserved: Signed = 0
    largest: tuple[tuple[Count, Signed, Signed], ...] = ()
    """The sites that held most, each with its count and bytes."""

    @property
    def neighbours(self) -> int:
        return max(self.device_total - self.device_free - self.process_bytes, 0)


class Mark(Struct, frozen=True, omit_defaults=True, rename=_STORED_AS):
    name: Literal["exit", "out-of-memory"]
    at: Moment
    bytes: Count = 0
    site: Count | None = None
    room: Room | None = None


class Device(Struct, frozen=True):
    ordinal: int
    uuid: str
    name: str
    capability: int = 0
    memory_bytes: int = 0
    driver: str = ""
    cuda_version: int = 0
    integrated: bool = False
    """Its memory is the host's."""
    context_bytes: Count | None = None
    peak_bytes: Count | None = None
    measured: Pair | None = None
    """Its share of the process's. Earlier releases recorded none of these three."""


class Capture(Struct, kw_only=True, omit_defaults=True, rename=_STORED_AS):
    """All that the probe knows of one process."""

    FORMAT: ClassVar[int] = CAPTURE_FORMAT

    format: int
    pid: int
    program: str
    status: ProbeStatus
    problem: str = ""
    """Why the probe recorded nothing, where its status does not say."""
    is_child: bool = False
    """The program started it; it is not the program itself."""
    worker: Count | None = None
    """Its rank under torchrun or an MPI launcher."""
    parent: int | None = None
    runner: Runner | None = None
    stopped: bool = False
    """leakcov stopped it, so what it holds is live rather than leaked."""
    exit_status: int | None = None
    """Its own, where that is known. It is negative for a signal."""
    vanished: bool = False
    """It ended without calling `exit`, and its parent's wait was not seen."""
    started_microseconds: Count | None = None
    """By the node's monotonic clock. Every moment is counted from here."""
    end: Moment = Moment()
    contexts: Count = 1
    unfinished_captures: Signed = 0
    peak_bytes: Count | None = None
    peak_microseconds: Count | None = None
    level_microseconds: Count = 0
    """The time between two samples of the sites' levels."""
    sites_full: bool = False
    python_unread: int | None = None
    """The minor version of a CPython whose frames the probe cannot read."""
    unnamed: list[str] = []
    """Modules whose symbols could not be read."""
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
    metered_live_bytes: Count = 0
    """The live table's device bytes when the meters were last read."""
    page_bytes: Count = 0
    """The whole pages that live plain blocks touch."""
    torn_down_bytes: Count = 0
    """Blocks that died with a context while another context kept the device metered."""
    frames: list[Frame] = []
    pools: list[Pool] = []
    sites: list[Site] = []
    holdings: list[Holding] = []
    cycles: list[Cycles] = []
    checkpoints: list[Checkpoint] = []
    marks: list[Mark] = []
    scopes: list[Scope] = []
    running_sum: Holder | None = None
    """A variable to which the program kept adding tensors, and their autograd graphs with them."""
    use_recorded: bool = True
    """False where an earlier release made the record."""

    def __post_init__(self) -> None:
        entries: list[Holding | Checkpoint | Mark] = [*self.holdings, *self.checkpoints, *self.marks]
        entries += [holding for scope in self.scopes for holding in (*scope.holdings, *scope.freed_late)]
        sites = [entry.site for entry in entries if entry.site is not None]
        sites += [share[0] for mark in self.marks if mark.room for share in mark.room.largest]
        frames = (max(stack) for each in self.sites for stack in (each.stack, each.python_stack) if stack)
        if max(sites, default=-1) >= len(self.sites) or max(frames, default=-1) >= len(self.frames):
            raise ValueError("it refers to a site or a frame that it does not hold")


def peak_on(device: Device, capture: Capture) -> int | None:
    return capture.peak_bytes if len(capture.devices) == 1 else device.peak_bytes


def may_share_a_device(one: int | None, other: int | None) -> bool:
    return one is None or other is None or one == other


class Running(Struct, frozen=True):
    """Where the scratch files are, until they have been sealed."""

    scratch: str
    pid: int
    since: float
    """By the node's monotonic clock."""


class PassRecord(Struct, kw_only=True, omit_defaults=True):
    FORMAT: ClassVar[int] = PASS_FORMAT

    format: int
    rank: int
    world_size: int | None
    host: str
    ending: Ending
    status: int | None = None
    """The exit status, or the signal's number."""
    problem: str = ""
    no_probe: str = ""
    """Why the probe was missing from the pass, or from one of its processes."""
    seconds: float = 0.0
    processes: Count = 0
    """How many process records lie beside this one."""
    outside: list[tuple[Count, Count]] = []
    """Microseconds and bytes by the per-process meter, read from outside if the probe did not attach."""
    running: Running | None = None
    batch_job: str = ""
    launch: str = ""
    """The launcher's own name for this launch, if it has one."""
    unseen: list[str] = []
    """What the program started that may have used a GPU out of the probe's sight."""
    snapshot: bool = False
    """The process records were taken while the program ran on."""

    def exited_with(self, status: int) -> bool:
        return self.ending == "exited" and self.status == status and not self.problem

    @property
    def succeeded(self) -> bool:
        return self.exited_with(0)
