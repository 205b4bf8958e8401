"""The rank wrapper: runs the program once, owns its time-out, and seals its records.

It exits 0 whatever the program does, since a launcher would kill the other ranks, and it never
initialises MPI.
"""

import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from ..model.records import PASS_FORMAT, Ending, PassRecord, Running
from ..store.files import write_json
from ..store.runs import RankFolder
from . import scratch
from .attach import Beacon, probe_environment, reachable, unprobed
from .launchers import rank_from, wrong_mpi
from .nvml import OutsideMeter
from .order import Order
from .seal import seal
from .tree import GRACE_SECONDS, STOP_SIGNALS, Tree, signal_all

POLL_SECONDS = 0.05
MAX_OUTSIDE_READINGS = 256


def _head(path: str | Path, limit: int = 1 << 20) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(limit)
    except OSError:
        return b""


class _Watch:
    """Follows one run of the program to its end."""

    def __init__(self, order: Order, record: PassRecord, scratch_folder: Path, parent: int, beacon: Beacon) -> None:
        self._beacon = beacon
        self._order, self._record, self._scratch, self._parent = order, record, scratch_folder, parent
        self._began = time.monotonic()
        self._meter: OutsideMeter | None = None
        self._next_look = 0.0

    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    def _read_outside(self, tree: Tree) -> None:
        meter = self._meter = self._meter or OutsideMeter()
        held, readings = meter.read(tree.members()), self._record.outside
        if held is not None:
            if len(readings) == MAX_OUTSIDE_READINGS:
                del readings[1::2]
            readings.append((int(self._elapsed() * 1e6), held))

    def _note(self, troubles: Iterable[str | None]) -> None:
        found = list(filter(None, troubles))
        self._record.no_probe = self._record.no_probe or next(iter(found), "")

    def _look(self, tree: Tree) -> None:
        order, record = self._order, self._record
        if not order.tool and (not order.probe or record.no_probe or scratch.any_detached(self._scratch)):
            self._read_outside(tree)
        if record.problem or self._elapsed() < self._next_look:
            return
        self._next_look = min(1.5 * self._elapsed(), self._elapsed() + 5)
        for pid in tree.members():
            maps = _head(f"/proc/{pid}/maps", limit=-1)
            if (record.world_size or 1) > 1:
                record.problem = record.problem or wrong_mpi(os.environ, maps) or ""
            if order.probe and not order.tool:
                self._note([unprobed(pid, maps)])

    def _why_stop(self, received: int | None) -> Ending | None:
        if received == signal.SIGINT:
            return "interrupted"
        if received or os.getppid() != self._parent:
            return "killed"
        if self._order.duration is not None and self._elapsed() >= self._order.duration:
            return "duration"
        return "timeout" if self._elapsed() >= self._order.timeout else None

    def follow(self, tree: Tree, when_over: Callable[[], None]) -> None:
        record, stop, ended_at = self._record, None, None
        while not tree.empty and not stop:
            stop = self._why_stop(tree.wait(POLL_SECONDS))
            self._note(self._beacon.troubles())
            if tree.status is None:
                self._look(tree)
            elif not tree.empty:
                # Children that use the GPU are waited for; any other has a moment to finish.
                ended_at = ended_at or self._elapsed()
                lingering = self._elapsed() > ended_at + GRACE_SECONDS
                if lingering and not scratch.pids(self._scratch) & set(tree.members()):
                    break
        record.seconds = round(self._elapsed(), 3)
        if stop == "interrupted" and tree.empty:
            scratch.freeze(self._scratch, None)  # Ctrl-C reached the program first
        elif stop and not tree.empty:
            scratch.freeze(self._scratch, set(tree.members()), stopped=stop != "killed")
        if stop and (stop == "interrupted" or not tree.empty):
            record.ending = stop
        elif tree.status is not None:
            record.ending, record.status = "signalled" if tree.status < 0 else "exited", abs(tree.status)
        when_over()
        tree.end()
        self._note([*self._beacon.troubles(), *self._beacon.lost_files(self._scratch)])


def _run(order: Order, folder: RankFolder, record: PassRecord, work: Path, parent: int, stack: ExitStack) -> int | None:
    """Return the pid of the program, if it started."""
    command, environment = order.command, os.environ | order.environment
    program = shutil.which(command[0], path=environment.get("PATH"))
    if (record.world_size or 1) > 1 and program and (head := _head(program)).startswith(b"\x7fELF"):
        record.problem = wrong_mpi(os.environ, head) or ""
    if record.problem or not program:
        record.ending = "not-started"
        record.problem = record.problem or f"{command[0]} does not exist, or is not executable"
        return None
    if order.tool:
        from .tools import tool_command

        environment.pop("CUDA_INJECTION64_PATH", None)
        environment["LEAKCOV_RUN"] = ""  # `pytest --leakcov` judges its tests in the probe's pass alone
        environment.setdefault("GTEST_DEATH_TEST_USE_FORK", "1")  # compute-sanitizer hangs after a plain `clone`
        command = tool_command(order.tool, folder.log, command)
    beacon = stack.enter_context(closing(Beacon()))
    if order.probe:
        probe = stack.enter_context(reachable(Path(order.probe)))
        environment |= probe_environment(order, probe, work, environment) | {"LEAKCOV_BEACON": beacon.name}
    watch = _Watch(order, record, work, parent, beacon)
    try:
        tree = Tree(command, environment, str(folder.output) if order.capture else None)
    except OSError as error:
        record.ending, record.problem = "not-started", f"{command[0]} could not be started: {error.strerror}"
        return None

    def announce(running: Running | None) -> None:
        """So that `leakcov report` can look at an audit while it runs. The program must not suffer if this fails."""
        if order.probe and not order.tool and not order.capture:
            with suppress(OSError):
                write_json(folder.record, replace(record, ending="running", running=running))

    try:
        announce(Running(str(work), tree.pid, time.monotonic()))
        watch.follow(tree, when_over=lambda: announce(None))
    except BaseException:
        tree.end()
        raise
    return tree.pid


def _observe(order: Order, parent: int) -> None:
    rank, world_size = (rank_from(os.environ) or (0, None)) if order.launched else (0, 1)
    folder = RankFolder(Path(order.folder, str(rank)))
    record = PassRecord(
        format=PASS_FORMAT,
        rank=rank,
        world_size=world_size,
        host=socket.gethostname(),
        ending="running",
        no_probe=order.no_probe,
    )
    with folder.writing():
        write_json(folder.record, record)
        with ExitStack() as stack:
            work = stack.enter_context(tempfile.TemporaryDirectory(prefix="leakcov-"))
            pid = _run(order, folder, record, Path(work), parent, stack)
            for process in seal(Path(work)):
                process.is_child = process.pid != pid
                write_json(folder.process(record.processes), process)
                record.processes += 1
        write_json(folder.record, record)


def _relay(keeper: int) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: signal_all([keeper], received))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    with suppress(ChildProcessError):
        os.waitpid(keeper, 0)


def carry_out(order: Order) -> NoReturn:
    """When one rank aborts, launchers kill the process groups of the others, some with SIGKILL.

    So under a launcher the work is done by a child in a group of its own, which sees its parent
    die, ends the program, and still seals the records.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    parent = os.getpid() if order.launched else os.getppid()
    if order.launched:
        if keeper := os.fork():
            _relay(keeper)
            os._exit(0)
        os.setsid()
    try:
        _observe(order, parent)
    except OSError as error:
        with suppress(OSError):
            print(f"leakcov: this rank's record could not be written: {error}", file=sys.stderr, flush=True)
    os._exit(0)
