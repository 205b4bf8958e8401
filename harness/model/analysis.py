"""The judge's analysis of one process's memory. It holds typed causes; `report` chooses the words."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from .records import Frame, Holder, Holding, Kind, Room, Scope
from .results import ItemClass, Space

Cause = (
    Kind
    | Literal[
        "library-object", "hidden", "heap-block", "exported",
        "cache", "private-pool", "cycle", "host-growth", "unexplained-growth",
        "pool-cache", "graph-cache", "driver-cache", "local-memory", "device-heap", "code", "contended",
        "first-use", "granularity", "managed-pages", "returned", "adjustment",
    ]
)  # fmt: skip
"""A kind of block or handle stands for one that was never given back."""

Unit = Literal["step", "second", "cycle", "call"]

Trend = Literal["abandoned", "bounded", "used", "unknown", "unrecorded"]
"""Why a site holds more and more. The first is growth, and the others are accumulation."""


class Rate(NamedTuple):
    bytes: int
    steps: float
    unit: Unit
    range: str = ""
    """The range that counts the steps, where the site shows none."""


Purpose = Literal[
    "weights", "gradients", "optimiser state", "activations", "other tensors", "workspaces", "code and handles",
    "free in the pool",
]  # fmt: skip


class Origin(Struct, frozen=True, gc=False):
    """What a stack says: which of the user's lines made the call, and through which library."""

    api: str = ""
    path: tuple[str, ...] = ()
    """The user's frames, innermost first, as "function (file:line)"."""
    site: str | None = None
    """"file.c:12", or "module+0x1f2e" without debug information."""
    function: str | None = None
    text: str = ""
    """The site's line of source, where that could be published."""
    library: str | None = None
    call: str | None = None
    """What the program itself called."""
    owner: str | None = None
    """The framework or runtime that made this for itself or for its cache."""
    asker: str | None = None
    """The innermost library that did more than pass the call on."""
    pool: str | None = None
    """The pool that this is a part of."""
    device: int | None = None
    """Its GPU's ordinal in its process."""
    among_gpus: bool = False
    """Its process used others too."""
    frames: tuple[Frame, ...] = ()
    unsure: bool = False
    """Its class would depend on a stack or on names that the capture lacks."""

    @property
    def called(self) -> str:
        """What the program called, or else the driver's call."""
        return self.call or self.api

    @property
    def source(self) -> tuple[object, ...]:
        return self.path, self.library, self.called


class Part(NamedTuple):
    """A holding that a tool might report."""

    holding: Holding
    origin: Origin
    is_leak: bool


class Item(Struct, frozen=True, eq=False, gc=False):
    item_class: ItemClass
    cause: Cause
    bytes: int
    metered: int
    """Its share of the meter's change. That is 0 for host memory, or for a pile that was released."""
    origin: Origin = Origin()
    count: int = 1
    space: Space = "device"
    rate: Rate | None = None
    per_second: float = 0
    full_in: float | None = None
    """At that pace, the seconds until the GPU has no more room."""
    trend: Trend | None = None
    generations: int | None = None
    """Of blocks that were never used again."""
    still_rising: bool = False
    """When memory ran out, or the program was stopped."""
    released: bool = False
    """It piled up and was given back when the work was over, or was given back after its test had ended."""
    blocks: int | None = None
    """Of a library's objects, which hold several each."""
    at_least: bool = False
    """The count is a lower bound."""
    label: str = ""
    stack_bytes: int = 0
    destroyer: str | None = None
    """The library's call that ends such an object."""
    cache_switch: str | None = None
    """What turns its owner's cache off."""
    in_use: int | None = None
    """The part of a pool that the program's working set and the framework's workspaces take, if it is known."""
    holder: Holder | None = None
    role: Purpose | None = None
    shape: str = ""
    view_bytes: int = 0
    """What the program sees of each tensor, where that is a small view of its block."""
    parts: tuple[Part, ...] = ()
    process: str | None = None
    unconfirmed: bool = False
    range: str = ""
    """The NVTX range in which it was made."""

    @property
    def grows(self) -> bool:
        """A longer run would lose more: it is growth, is lost at every step, or was cut short while it rose."""
        return self.item_class is ItemClass.GROWTH or self.trend == "abandoned" or self.still_rising

    @property
    def source(self) -> tuple[object, ...]:
        """Equal for a test's item and the whole run's item that holds the same blocks."""
        return self.origin.source


class Share(NamedTuple):
    """What one path held at the peak."""

    bytes: int
    objects: int
    origin: Origin
    process: str | None = None
    role: Purpose | None = None
    idle_bytes: int = 0
    """The part that was never used again."""
    parts: tuple[tuple[Origin, int], ...] = ()
    """Its ways through the library, with their bytes."""


class Holdings(NamedTuple):
    """What one path holds in a process that is still running."""

    origin: Origin
    bytes: int
    objects: int
    on_host: bool
    item: Item | None
    """Its growth or accumulation."""


Opacity = Literal["unhooked", "counter", "events", "hook", "bypassed"]


class PoolState(Struct, frozen=True):
    name: str
    reserved: int
    opacity: Opacity | None = None
    """Why its contents are not known."""
    on_host: bool = False
    used: int | None = None
    most_used: int | None = None
    counter: int | None = None
    fragmented: int = 0
    """By how much its reserve rose over flat contents."""
    defragment: str = ""
    """What would help, if anything would."""
    cache_switch: str | None = None
    needs_agent: bool = False
    """It is hooked from inside the program's Python."""
    process: str | None = None


OutOfMemoryCause = Literal["leak", "working-set", "fragmentation", "neighbour"]


class OutOfMemory(NamedTuple):
    """An allocation that failed."""

    asked: int
    origin: Origin | None
    got_over_it: bool = False
    cause: OutOfMemoryCause | None = None
    in_use: int = 0
    spare: int | None = None
    """Free in the pool, but in pieces."""
    room: Room | None = None
    largest: tuple[Share, ...] = ()
    defragment: str = ""
    cap: int | None = None
    """The size at which a pool refused to grow, though the GPU had room."""
    cap_setting: str = ""
    on_host: bool = False


class ScopeState(NamedTuple):
    record: Scope
    items: tuple[Item, ...] = ()
    """What a test or fixture left behind."""
    peak: int | None = None
    process: str | None = None


class History(NamedTuple):
    """Levels in bytes, at moments that are `step` microseconds apart."""

    step: int
    layers: Sequence[tuple[Origin | None, Sequence[int]]]
    """The largest paths, and then all others together."""
    pools: Sequence[tuple[str, Sequence[int], Sequence[int]]]
    """Each one's name, contents and reserve."""
    peak_microseconds: int | None


class Analysis(Struct, frozen=True):
    """The items' metered bytes and `unexplained` add up to `measured`."""

    items: tuple[Item, ...]
    measured: int | None
    unexplained: int | None
    peak: tuple[Share, ...]
    own_peaks: tuple[Share, ...]
    """The most that each path ever held."""
    carved: tuple[Share, ...]
    """Blocks that an arena seems to hand out in parts, which cannot be seen."""
    origins: tuple[Origin, ...]
    """One for each of the capture's sites."""
    pools: tuple[PoolState, ...]
    oom: OutOfMemory | None
    scopes: tuple[ScopeState, ...]
