"""Follows a running program: passes signals on to it, and ends it only when a limit is up."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ...model.records import Ending, PassRecord
from ..capture import scratch
from ..launching.ranks import wrong_mpi
from ..system.nvml import OutsideMeter
from .attach import Beacon, went_elsewhere
from .bypass import BypassDetector
from .flood import Flood
from .order import Order
from .procfs import head_of, is_in_the_jobs_group, maps_of, name_of
from .signals import STOP_SIGNALS, meant_by
from .tree import Tree, signal_all

POLL_SECONDS = 0.05
MAX_OUTSIDE_READINGS = 256
LINGER_SECONDS = 10
"""How long processes that outlive the program are waited for, unless they keep working on the GPU."""
DYING_SECONDS = 20
"""How long a killed process may take to give its GPU back."""


def say(message: str) -> None:
    with suppress(OSError):
        os.write(2, os.fsencode(f"leakcov: {message}\n"))


class Watch:
    def __init__(
        self,
        order: Order,
        record: PassRecord,
        scratch_folder: Path,
        parent: int,
        beacon: Beacon,
        tree: Tree,
        alive: Callable[[], None],
        flood: Flood | None,
    ) -> None:
        self._order, self._record, self._scratch, self._parent = order, record, scratch_folder, parent
        self._beacon, self._tree, self._alive, self._flood = beacon, tree, alive, flood
        self._began = time.monotonic()
        self._meter: OutsideMeter | None = None
        self._bypass = BypassDetector()
        self._next_look = 0.0
        self._last_work: tuple[float, int | None] = 0.0, None
        self._is_orphan = False

    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    def _read_outside(self) -> None:
        meter = self._meter = self._meter or OutsideMeter()
        held, readings = meter.read(self._tree.members()), self._record.outside
        if held is not None:
            if len(readings) == MAX_OUTSIDE_READINGS:
                del readings[1::2]
            readings.append((int(self._elapsed() * 1e6), held))

    def _note(self, troubles: Iterable[str | None]) -> None:
        found = list(filter(None, troubles))
        self._record.no_probe = self._record.no_probe or next(iter(found), "")

    def _look(self) -> None:
        order, record = self._order, self._record
        if order.probe and not order.tool and not record.no_probe:
            self._note([self._bypass.look()])
        if not order.tool and (not order.probe or record.no_probe or scratch.any_detached(self._scratch)):
            self._read_outside()
        if (record.world_size or 1) > 1 and not record.problem and self._elapsed() >= self._next_look:
            self._next_look = min(1.5 * self._elapsed(), self._elapsed() + 5)
            problems = (wrong_mpi(os.environ, maps_of(pid)) for pid in self._tree.members())
            record.problem = next(filter(None, problems), "")

    def _program(self) -> list[int]:
        """Under a tool, it is the eldest process that is not the tool's own."""
        tree = self._tree
        if tree.status is not None:
            return []
        members = sorted(tree.members()) if self._order.tool else []
        commands = ((pid, head_of(f"/proc/{pid}/cmdline")) for pid in members)
        theirs = (pid for pid, words in commands if b"\0--log-file\0" not in words and b"TreeLauncher" not in words)
        return [next(theirs, tree.pid)]

    def _tick(self) -> int | None:
        """Waits a moment. Returns the signal that came meanwhile, if any."""
        received = self._tree.wait(POLL_SECONDS)
        self._note(self._beacon.troubles())
        self._alive()
        if meant := meant_by(received):
            signal_all(self._program(), meant)
        if not self._is_orphan and os.getppid() != self._parent:
            self._is_orphan = True
            if self._program() and not self._order.capture:
                say("leakcov was killed, and the program with it; `leakcov report` shows what was recorded")
            signal_all(self._program(), signal.SIGKILL)
        return meant or received

    def _limit_reached(self) -> Ending | None:
        if self._order.duration is not None and self._elapsed() >= self._order.duration:
            return "duration"
        if self._flood and self._flood.has_begun():
            return "flooded"
        return "timeout" if self._elapsed() >= self._order.timeout else None

    def _tool_crashed(self) -> bool:
        """The program then waits for ever for an answer from the tool, so nothing is gained by waiting for it."""
        status = self._tree.status or 0
        return self._order.tool is not None and status < 0 and -status not in STOP_SIGNALS

    def _is_worth_waiting_for_the_rest(self) -> bool:
        """A background job is, while it gives the GPU work. A daemon is not: the user's next step may be its client."""
        work = scratch.work_of(self._scratch, is_in_the_jobs_group)
        if work != self._last_work[1]:
            self._last_work = self._elapsed(), work
        return self._order.duration is not None or self._elapsed() < self._last_work[0] + LINGER_SECONDS

    def _wait(self) -> Ending | None:
        """Returns the limit that is up, if one is."""
        while not self._tree.empty:
            had_ended = self._tree.status is not None
            received = self._tick()
            if self._tree.empty or self._tool_crashed() or (had_ended and received in STOP_SIGNALS):
                break
            if limit := self._limit_reached():
                return limit
            if had_ended and (self._is_orphan or not self._is_worth_waiting_for_the_rest()):
                break
            self._look()
        return None

    def _own_ending(self, status: int) -> Ending:
        if status >= 0:
            return "exited"
        if self._is_orphan or (self._order.launched and -status in STOP_SIGNALS):
            return "killed"
        return "interrupted" if -status in STOP_SIGNALS else "signalled"

    def _name_the_unchecked(self, pids: Sequence[int]) -> None:
        names = ", ".join(sorted(set(map(name_of, pids)) - {""})[:4])
        fate = "was left running" if self._order.is_the_job else "was ended"
        self._record.unseen.append(
            f"a background process ({names}) outlived the program and {fate}, so the rest of its work is unchecked;"
            " have the program wait for it, or end it"
        )

    def _end_all(self, grace: float) -> None:
        """Asks once, and kills only what has not ended within the grace."""
        signal_all(self._tree.members(), signal.SIGTERM)
        deadline = time.monotonic() + grace
        while not self._tree.empty and not self._is_orphan and time.monotonic() < deadline:
            self._tick()
        deadline = time.monotonic() + DYING_SECONDS
        while not self._tree.empty and time.monotonic() < deadline:
            signal_all(self._tree.members(), signal.SIGKILL)
            self._tick()

    def follow(self, when_over: Callable[[], None]) -> None:
        order, record, limit = self._order, self._record, self._wait()
        record.seconds, status, rest = round(self._elapsed(), 3), self._tree.status, self._tree.members()
        scratch.freeze(self._scratch, set(rest))
        if limit:
            record.ending = limit
        elif status is not None:
            record.ending, record.status = self._own_ending(status), abs(status)
        if rest and record.ending in ("exited", "signalled") and not self._tool_crashed():
            self._name_the_unchecked(rest)
        with suppress(OSError):
            record.unseen += went_elsewhere(self._scratch, is_one_of_several=(record.world_size or 1) > 1)
        when_over()
        if limit in ("timeout", "duration") and order.is_the_job and record.rank == 0:
            say(f"--{limit} is up: the program gets SIGTERM now, and SIGKILL if it runs {order.grace:g} s later")
        if limit or not order.is_the_job:
            self._end_all(0 if self._tool_crashed() else order.grace)
        self._note([*self._beacon.troubles(), *self._beacon.lost_files(self._scratch)])
