"""Builds hand-made captures, to test how the meter is shared out. None of this is a measurement.

A test states which blocks were abandoned. How the probe finds that out is tested on the probe itself.
"""

from collections import Counter
from dataclasses import dataclass, field

from harness.judge.memory.analysis import analyse
from harness.model.records import (
    CAPTURE_FORMAT,
    PROCESS_METER,
    Capture,
    Checkpoint,
    Cohort,
    Device,
    Holding,
    Mark,
    Moment,
    Site,
)
from tests.handmade import at

MIB = 1 << 20
PLAIN = ("device", "array", "mipmap", "vmm")
CAUSES = {"module": "module", "library": "module", "graph-exec": "graph", "ipc": "import"}
CAUSES |= {kind: kind for kind in ("stream", "event", "context", "green-context")}
APIS = {"module": "cuModuleLoad", "library": "cuLibraryLoadData", "stream": "cuStreamCreate"}


@dataclass(eq=False)
class Thing:
    site: int
    size: int
    unpriced: bool = False
    torn_down: bool = False
    uncharged: int = 0


@dataclass
class Program:
    sites: list = field(default_factory=list)
    live: list = field(default_factory=list)
    frames: dict = field(default_factory=dict)
    checkpoints: list = field(default_factory=lambda: [Checkpoint(Moment(), (0, 0), 0, 0, 0, None)])
    now: Moment = field(default_factory=Moment)
    uncharged: int = 0
    crowded: bool = False
    """Other threads disturb the reading of every handle but a site's first."""
    _numbers: dict = field(default_factory=dict)
    _abandoned: list = field(default_factory=list)

    def site(self, *stack, kind="none", cause=None, api=None, **fields):
        """A number in the stack is a line of app.c."""
        frames = [at(frame) if isinstance(frame, int) else frame for frame in stack or (10,)]
        key, cause = (*frames, kind, cause, api), cause or CAUSES.get(kind, "")
        if key not in self._numbers:
            indices = [self.frames.setdefault(frame, len(self.frames)) for frame in frames]
            self._numbers[key] = len(self.sites)
            name = api or APIS.get(kind, "cuMemAlloc_v2")
            self.sites.append(Site(name, cause, kind, kind == "pinned", indices))
        for name, value in fields.items():
            setattr(self.sites[self._numbers[key]], name, value)
        return self._numbers[key]

    def _capture(self, number, amount):
        site = self.sites[number]
        site.charged = (site.charged[0] + amount, site.charged[1] + amount)

    def call(self, cause, amount, *stack, **fields):
        """A metered call that makes no handle."""
        self._capture(self.site(*stack, cause=cause, **fields), amount)

    def make(self, size=MIB, *stack, kind="device", unpriced=False, **fields):
        """For a handle, the size is its price."""
        number = self.site(*stack, kind=kind, **fields)
        site = self.sites[number]
        disturbed = self.crowded and site.allocated > 0 and bool(site.cause) and kind != "ipc"
        unpriced = unpriced or disturbed
        thing = Thing(number, size * (not unpriced), unpriced, uncharged=size * disturbed)
        self.uncharged += thing.uncharged
        site.disturbed += disturbed
        if site.cause and kind != "ipc":
            self._capture(number, size - thing.uncharged)
        else:
            site.smallest, site.largest = min(site.smallest or size, size), max(site.largest, size)
        site.allocated += 1
        site.most_at_once = max(site.most_at_once, site.allocated - site.freed)
        self.live.append(thing)
        return thing

    def free(self, *things, returns=True):
        for thing in things:
            site = self.sites[thing.site]
            self.live.remove(thing)
            site.freed += 1
            if site.cause and site.kind != "ipc" and returns:
                self.uncharged -= thing.uncharged
                self.call(site.cause, -thing.size, 99, api="cuDestroy")

    def loop(self, steps, *stack, size=MIB, **fields):
        """Each step makes one thing, and abandons it."""
        things = [self.make(size, *stack, **fields) for _ in range(steps)]
        self._abandoned += things
        self.now = Moment(launches=self.now.launches + steps)
        return things

    def tidy(self):
        self.free(*self.live)

    def _holding(self, thing, count):
        site = self.sites[thing[0]]
        size, price = (0, thing[1]) if site.cause and site.kind != "ipc" else (thing[1], 0)
        return Holding(thing[0], site.kind, size, count, 0, site.on_host, thing[3], price, thing[2])

    def _pile(self, site):
        sizes = [thing.size for thing in self._abandoned if thing.site == site]
        kept = [thing.size for thing in self._abandoned if thing.site == site and thing in self.live]
        return Cohort("idle", len(sizes), len(sizes), len(sizes), len(sizes), sum(sizes), len(kept), sum(kept))

    def capture(self, exits=True, **fields):
        counts = Counter((thing.site, thing.size, thing.unpriced, thing.torn_down) for thing in self.live)
        holdings = [self._holding(*entry) for entry in counts.items()]
        live_table = sum(holding.total for holding in holdings if holding.kind in PLAIN)
        reserved = fields.get("pool_reserved", 0) + fields.get("graph_reserved", 0)
        measured = live_table + reserved + self.uncharged + sum(site.charged[0] for site in self.sites)
        defaults = {
            "end": self.now,
            "readings": 2,
            "measured": (measured, measured),
            "metered_live_bytes": live_table,
            "checkpoints": self.checkpoints,
            "marks": [Mark("exit", self.now)] if exits and not fields.get("stopped") else [],
            "devices": [Device(0, "GPU-0", "Hand-made")],
        }
        for number in {thing.site for thing in self._abandoned}:
            self.sites[number].cohorts = [self._pile(number)]
        parts = {"frames": list(self.frames), "sites": self.sites, "holdings": holdings}
        return Capture(
            format=CAPTURE_FORMAT, pid=1, program="/bin/app", status="attached", **parts, **defaults | fields
        )

    def analysis(self, meter=PROCESS_METER, **fields):
        return analyse(self.capture(**fields), meter)

    def items(self, *classes, **fields):
        return [item for item in self.analysis(**fields).items if item.item_class in classes]

    def grown(self, **fields):
        """The MiB and the count of each item of growth."""
        return [(item.bytes / MIB, item.count) for item in self.items("growth", **fields)]

    def summary(self, **fields):
        """The MiB of each class and cause, and of what is unexplained."""
        found, totals = self.analysis(**fields), Counter()
        for item in found.items:
            totals[f"{item.item_class} {item.cause}"] += item.bytes / MIB
        totals["unexplained"] = (found.unexplained or 0) / MIB
        return {name: total for name, total in totals.items() if total}
