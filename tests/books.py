"""Builds hand-made books, to test how the meter is shared out. None of this is a measurement.

A test states which blocks were abandoned. How the probe finds that out is tested on the probe itself.
"""

from collections import Counter
from dataclasses import dataclass, field

from harness.judge.memory.statement import statement
from harness.model.records import (
    BOOK_FORMAT,
    PROCESS_METER,
    Account,
    Book,
    Checkpoint,
    Cohort,
    Device,
    Holding,
    Mark,
    Moment,
)
from tests.handmade import at

MIB = 1 << 20
PLAIN = ("device", "array", "mipmap", "vmm")
CAUSES = {"module": "module", "library": "module", "graph-exec": "graph", "ipc": "import"}
CAUSES |= {kind: kind for kind in ("stream", "event", "context", "green-context")}
APIS = {"module": "cuModuleLoad", "library": "cuLibraryLoadData", "stream": "cuStreamCreate"}


@dataclass(eq=False)
class Thing:
    account: int
    size: int
    unpriced: bool = False
    torn_down: bool = False
    unbooked: int = 0


@dataclass
class Program:
    accounts: list = field(default_factory=list)
    live: list = field(default_factory=list)
    frames: dict = field(default_factory=dict)
    checkpoints: list = field(default_factory=lambda: [Checkpoint(Moment(), (0, 0), 0, 0, 0, None)])
    now: Moment = field(default_factory=Moment)
    unbooked: int = 0
    crowded: bool = False
    """Other threads disturb the reading of every handle but an account's first."""
    _numbers: dict = field(default_factory=dict)
    _abandoned: list = field(default_factory=list)

    def account(self, *stack, kind="none", cause=None, api=None, **fields):
        """A number in the stack is a line of app.c."""
        frames = [at(frame) if isinstance(frame, int) else frame for frame in stack or (10,)]
        key, cause = (*frames, kind, cause, api), cause or CAUSES.get(kind, "")
        if key not in self._numbers:
            indices = [self.frames.setdefault(frame, len(self.frames)) for frame in frames]
            self._numbers[key] = len(self.accounts)
            name = api or APIS.get(kind, "cuMemAlloc_v2")
            self.accounts.append(Account(name, cause, kind, kind == "pinned", indices))
        for name, value in fields.items():
            setattr(self.accounts[self._numbers[key]], name, value)
        return self._numbers[key]

    def _book(self, number, amount):
        account = self.accounts[number]
        account.booked = (account.booked[0] + amount, account.booked[1] + amount)

    def call(self, cause, amount, *stack, **fields):
        """A metered call that makes no handle."""
        self._book(self.account(*stack, cause=cause, **fields), amount)

    def make(self, size=MIB, *stack, kind="device", unpriced=False, **fields):
        """For a handle, the size is its price."""
        number = self.account(*stack, kind=kind, **fields)
        account = self.accounts[number]
        disturbed = self.crowded and account.made > 0 and bool(account.cause) and kind != "ipc"
        unpriced = unpriced or disturbed
        thing = Thing(number, size * (not unpriced), unpriced, unbooked=size * disturbed)
        self.unbooked += thing.unbooked
        account.disturbed += disturbed
        if account.cause and kind != "ipc":
            self._book(number, size - thing.unbooked)
        else:
            account.smallest, account.largest = min(account.smallest or size, size), max(account.largest, size)
        account.made += 1
        account.most_at_once = max(account.most_at_once, account.made - account.freed)
        self.live.append(thing)
        return thing

    def free(self, *things, returns=True):
        for thing in things:
            account = self.accounts[thing.account]
            self.live.remove(thing)
            account.freed += 1
            if account.cause and account.kind != "ipc" and returns:
                self.unbooked -= thing.unbooked
                self.call(account.cause, -thing.size, 99, api="cuDestroy")

    def loop(self, steps, *stack, size=MIB, **fields):
        """Each step makes one thing, and abandons it."""
        things = [self.make(size, *stack, **fields) for _ in range(steps)]
        self._abandoned += things
        self.now = Moment(launches=self.now.launches + steps)
        return things

    def tidy(self):
        self.free(*self.live)

    def _holding(self, thing, count):
        account = self.accounts[thing[0]]
        size, price = (0, thing[1]) if account.cause and account.kind != "ipc" else (thing[1], 0)
        return Holding(thing[0], account.kind, size, count, 0, account.on_host, thing[3], price, thing[2])

    def _pile(self, account):
        sizes = [thing.size for thing in self._abandoned if thing.account == account]
        kept = [thing.size for thing in self._abandoned if thing.account == account and thing in self.live]
        return Cohort("idle", len(sizes), len(sizes), len(sizes), len(sizes), sum(sizes), len(kept), sum(kept))

    def book(self, exits=True, **fields):
        counts = Counter((thing.account, thing.size, thing.unpriced, thing.torn_down) for thing in self.live)
        holdings = [self._holding(*entry) for entry in counts.items()]
        ledger = sum(holding.total for holding in holdings if holding.kind in PLAIN)
        reserved = fields.get("pool_reserved", 0) + fields.get("graph_reserved", 0)
        measured = ledger + reserved + self.unbooked + sum(account.booked[0] for account in self.accounts)
        defaults = {
            "end": self.now,
            "readings": 2,
            "measured": (measured, measured),
            "metered_ledger_bytes": ledger,
            "checkpoints": self.checkpoints,
            "marks": [Mark("exit", self.now)] if exits and not fields.get("stopped") else [],
            "devices": [Device(0, "GPU-0", "Hand-made")],
        }
        for number in {thing.account for thing in self._abandoned}:
            self.accounts[number].cohorts = [self._pile(number)]
        parts = {"frames": list(self.frames), "accounts": self.accounts, "holdings": holdings}
        return Book(format=BOOK_FORMAT, pid=1, program="/bin/app", status="attached", **parts, **defaults | fields)

    def statement(self, meter=PROCESS_METER, **fields):
        return statement(self.book(**fields), meter)

    def lines(self, *classes, **fields):
        return [line for line in self.statement(**fields).lines if line.item_class in classes]

    def grown(self, **fields):
        """The MiB and the count of each line of growth."""
        return [(line.bytes / MIB, line.count) for line in self.lines("growth", **fields)]

    def summary(self, **fields):
        """The MiB of each class and cause, and of what is unexplained."""
        found, totals = self.statement(**fields), Counter()
        for line in found.lines:
            totals[f"{line.item_class} {line.cause}"] += line.bytes / MIB
        totals["unexplained"] = (found.unexplained or 0) / MIB
        return {name: total for name, total in totals.items() if total}
